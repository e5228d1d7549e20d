"""The hand-over: after a policy's alarm, find the peak and give the tracking loops its timing and frequency.

It sweeps the Doppler span at the alarm's timing, and then compares timings, and then frequencies, around
the best so far. Each round dwells once on every probe, so that fading touches them alike. It compares
energies only with each other and with the noise, and so needs no C/N0.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.peak import PeakModel, level
from pnacq.hw.front_end import CellGrid
from pnacq.kernel import state

BUSY, FOUND, NOTHING = range(3)  # its answers
IDLE, SWEEP, TIMING, FREQUENCY = range(4)
# Its counts: of this comparison's probes, the next of them, its rounds, and those that showed no signal.
PHASE, ALARM, PROBES, NEXT, ROUNDS, QUIET, ALL_ROUNDS, SWEEPS = range(8)
# Its place: the centre in chips and hertz; the alarm's time, timing and slip; the timing found; and now.
CHIPS, HERTZ, ALARM_S, ALARM_CHIPS, ALARM_SLIP, FOUND_CHIPS, LAST_S = range(7)

FEWEST_ROUNDS = 2  # a data bit may spoil any one look
SEEN = 5.0  # nats over noise, from which there is a signal to follow
SWEEP_MARGIN = 2.5  # in levels. A bin that is dropped wrongly costs time, but seldom a false lock
MOST_SWEEPS = 3
SWEEP_CAUTION = 4  # by trial: with 2, a strong signal that fades is left on a sidelobe of its sinc too often
MOVE = 0.75  # steps from the centre, past which it moves. A peak half way then does not move it to and fro


class Patience(NamedTuple):
    sure: float  # nats by which the best place must beat every wrong one
    unevenness: (
        float  # the variance of a dwell's amplitude over its square, from fading, bits and phase noise
    )
    quiet_rounds: int  # with no signal in them, after which there is none
    most_rounds: int  # after which the best place is handed over, sure or not


class HandOver(NamedTuple):
    grid: CellGrid
    own_stage: int  # of its dwells, in the front end's table
    looks: int
    span_hz: Floats  # the sweep's frequencies; none without a Doppler search
    drift: float  # chips a second, which its probes follow as the tracking loops will have to
    probes_a_chip: int  # the timings on which it may dwell
    timing: PeakModel
    frequency: PeakModel
    patience: Patience
    sums: Floats  # of |z|^2, for each probe
    live: Ints  # the probes that are still compared
    counts: Ints
    point: Floats

    def stand_by(self) -> None:
        self.counts[PHASE] = IDLE

    def is_probing(self) -> bool:
        return bool(self.counts[PHASE] != IDLE)

    def take_alarm(self, alarm: int, cell: int, hertz: float, time: float) -> bool:
        """Start on a policy's lock, which is the front end's `cell`. Returns whether there is a hand-over.

        `hertz` is NaN unless an FFT has found the frequency. That saves the first sweep, as a probe does.
        """
        point, grid = self.point, self.grid
        point[CHIPS] = point[ALARM_CHIPS] = grid.timing_of(cell) / grid.cells_per_chip
        point[ALARM_S], point[LAST_S], point[ALARM_SLIP] = time, time, grid.slipped(cell, time)
        point[HERTZ] = grid.hertz(cell) if math.isnan(hertz) else hertz
        sweeps = len(self.span_hz) > 1 and math.isnan(hertz) and cell < grid.timings * grid.bins
        self.counts[ALARM], self.counts[QUIET], self.counts[ALL_ROUNDS] = alarm, 0, 0
        self.counts[SWEEPS] = 1 if sweeps else 0
        self.start_comparison(SWEEP if sweeps else TIMING)
        return True

    def alarm_cell(self) -> int:
        return int(self.counts[ALARM])

    def set_probes(self, cells: Ints) -> tuple[int, int, bool]:
        """The next dwell, as a policy chooses one; and whether it moves a correlator."""
        counts, point = self.counts, self.point
        n = min(len(self.grid.probes) - 1, counts[PROBES] - counts[NEXT])
        for slot in range(n):
            probe, chips, hertz = self.live[counts[NEXT] + slot], point[CHIPS], point[HERTZ]
            if counts[PHASE] == SWEEP:
                hertz = self.span_hz[probe]
            elif counts[PHASE] == TIMING:
                chips += self.timing.probes[probe]
            else:
                hertz += self.frequency.probes[probe]
            cells[slot] = self.put_probe(slot, chips, hertz)
        return n, self.own_stage, n < counts[PROBES] or counts[ROUNDS] == 0

    def weigh_probes(self, z: Complexes, n: int, time: float) -> int:
        """Take the outputs of that dwell. Returns BUSY, FOUND or NOTHING."""
        counts, point = self.counts, self.point
        point[ALARM_SLIP], point[LAST_S] = point[ALARM_SLIP] + self.drift * (time - point[LAST_S]), time
        for index in range(n * self.looks):
            self.sums[self.live[counts[NEXT] + index // self.looks]] += (
                z[index].real ** 2 + z[index].imag ** 2
            )
        counts[NEXT] += n
        if counts[NEXT] < counts[PROBES]:
            return BUSY
        counts[NEXT] = 0
        counts[ROUNDS] += 1
        counts[ALL_ROUNDS] += 1
        if counts[PHASE] == SWEEP:
            self.narrow_sweep()
            return BUSY
        if counts[PHASE] == TIMING:
            # The probes of other frequencies are to part from this one now, and not since the alarm.
            point[ALARM_SLIP] += self.grid.chips_a_cycle * point[HERTZ] * (time - point[ALARM_S])
            point[ALARM_S] = time
        answer = self.climb_peak(self.timing if counts[PHASE] == TIMING else self.frequency)
        if answer == NOTHING and len(self.span_hz) > 1 and counts[SWEEPS] < MOST_SWEEPS:
            self.sweep_beside()
            return BUSY
        if answer != BUSY:
            self.stand_by()
        return answer

    def sweep_beside(self) -> None:
        """An alarm on the flank of the peak may be too faint to show its frequency, so try either side."""
        counts = self.counts
        side = -1 if counts[SWEEPS] == 2 else counts[SWEEPS]
        self.point[CHIPS] = self.point[ALARM_CHIPS] + side * self.timing.step
        counts[SWEEPS], counts[QUIET] = counts[SWEEPS] + 1, 0
        self.start_comparison(SWEEP)

    def handed_over(self, verdict: int) -> int:
        """What the tracking loops were given at this lock, as a cell of the front end's."""
        return self.grid.timings * self.grid.bins + len(self.grid.probes) - 1

    def nearest_cell(self) -> int:
        return self.grid.nearest_to(self.handed_over(0))

    def errors_at(self, front: Any, verdict: int) -> tuple[float, float]:
        """Of what was handed over, in chips and hertz."""
        errors: tuple[float, float] = front.errors(self.handed_over(verdict))
        return errors

    def last_probe(self, slot: int) -> tuple[float, float]:
        """Where this correlator was in the last dwell, in chips and hertz."""
        return float(self.grid.probes[slot, 0] / self.grid.cells_per_chip), float(self.grid.probes[slot, 1])

    def start_comparison(self, phase: int) -> None:
        """Start this comparison afresh."""
        probes = len(self.timing.probes) if phase == TIMING else len(self.frequency.probes)
        probes = len(self.span_hz) if phase == SWEEP else probes
        for probe in range(probes):
            self.sums[probe], self.live[probe] = 0.0, probe
        self.counts[PHASE], self.counts[PROBES], self.counts[NEXT], self.counts[ROUNDS] = phase, probes, 0, 0

    def put_probe(self, slot: int, chips: float, hertz: float) -> int:
        """At another frequency the replica runs at another rate, but from where it stood at the alarm."""
        slip = self.point[ALARM_SLIP] - self.grid.chips_a_cycle * hertz * self.point[ALARM_S]
        return self.grid.steer(slot, chips, hertz, slip)

    def narrow_sweep(self) -> None:
        """Drop the frequencies that have fallen behind, until those that are left lie together."""
        counts, looks, best = self.counts, self.counts[ROUNDS] * self.looks, self.live[0]
        for index in range(counts[PROBES]):
            best = self.live[index] if self.sums[self.live[index]] > self.sums[best] else best
        top, kept, together = level(self.sums[best], looks), 0, True
        uneven = SWEEP_CAUTION * self.patience.sure * self.patience.unevenness * top * top / counts[ROUNDS]
        least = top - math.sqrt(SWEEP_MARGIN**2 + uneven) if counts[ROUNDS] >= FEWEST_ROUNDS else 0.0
        for index in range(counts[PROBES]):
            if level(self.sums[self.live[index]], looks) >= least:
                together = together and abs(self.live[index] - best) <= 1
                self.live[kept] = self.live[index]
                kept += 1
        counts[PROBES], self.point[HERTZ] = kept, self.span_hz[best]
        if together or counts[ROUNDS] >= 2 * self.patience.quiet_rounds:
            self.start_comparison(TIMING)

    def climb_peak(self, comparison: PeakModel) -> int:
        """After a round: move towards the peak, settle on it, or go on."""
        counts, point, patience = self.counts, self.point, self.patience
        looks, axis = counts[ROUNDS] * self.looks, CHIPS if counts[PHASE] == TIMING else HERTZ
        place, misfit, nothing, rival = comparison.fit_peak(self.sums, looks)
        top = 0.0
        for probe in range(counts[PROBES]):
            top = max(top, self.sums[probe] - 2 * looks)
        seen, late = nothing - misfit >= SEEN, counts[ALL_ROUNDS] >= patience.most_rounds
        if not seen:
            counts[QUIET] += 1
            return NOTHING if late or counts[QUIET] >= patience.quiet_rounds else BUSY
        counts[QUIET] = 0
        if abs(place) > MOVE * comparison.step and not late:
            point[axis] += comparison.step * math.floor(place / comparison.step + 0.5)
            self.start_comparison(counts[PHASE])
            return BUSY
        variance = 1 + patience.unevenness * top / counts[ROUNDS]
        if not late and (counts[ROUNDS] < FEWEST_ROUNDS or rival - misfit < patience.sure * variance):
            return BUSY
        if axis == HERTZ:
            point[HERTZ] += place
        else:
            point[FOUND_CHIPS] = point[CHIPS] + place
            if len(self.span_hz):
                point[CHIPS] = math.floor(point[FOUND_CHIPS] * self.probes_a_chip + 0.5) / self.probes_a_chip
                self.start_comparison(FREQUENCY)
                return BUSY
        self.put_probe(len(self.grid.probes) - 1, point[FOUND_CHIPS], point[HERTZ])
        return FOUND


class NoHandOver(NamedTuple):
    """Where the signal lies on one cell, a policy's lock is final."""

    own_stage: int  # the first that is not the policy's
    probe: int = 0

    def stand_by(self) -> None:
        pass

    def is_probing(self) -> bool:
        return False

    def take_alarm(self, alarm: int, cell: int, hertz: float, time: float) -> bool:
        return False

    def alarm_cell(self) -> int:
        return 0

    def set_probes(self, cells: Ints) -> tuple[int, int, bool]:
        return 0, self.own_stage, False

    def weigh_probes(self, z: Complexes, n: int, time: float) -> int:
        return NOTHING

    def handed_over(self, verdict: int) -> int:
        return verdict

    def nearest_cell(self) -> int:
        return 0

    def errors_at(self, front: Any, verdict: int) -> tuple[float, float]:
        return math.nan, math.nan


class OwnHandOver(NoHandOver):
    """A policy that finds the peak by itself hands over the probe that its lock was steered to."""

    __slots__ = ()

    def handed_over(self, verdict: int) -> int:
        return self.probe

    def errors_at(self, front: Any, verdict: int) -> tuple[float, float]:
        errors: tuple[float, float] = front.errors(self.probe)
        return errors


def new_hand_over(
    grid: CellGrid,
    stage: int,
    looks: int,
    span_hz: Floats,
    drift: float,
    probes_a_chip: int,
    timing: PeakModel,
    frequency: PeakModel,
    patience: Patience,
) -> HandOver:
    probes = max(len(span_hz), len(timing.probes), len(frequency.probes))
    buffers = state(float, probes), state(np.int64, probes), state(size=8), state(float, 7)
    return HandOver(grid, stage, looks, span_hz, drift, probes_a_chip, timing, frequency, patience, *buffers)
