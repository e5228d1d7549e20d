"""Watches a joint search. It changes nothing, so that the trial is the one that `simulate` runs."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp.joint_evidence import JointEvidence
from pnacq.experiments.engine.step import Rig
from pnacq.experiments.model.design import Design
from pnacq.experiments.results.dwells import JointDwell
from pnacq.experiments.results.joint_pictures import MOST_DELAYS, MOST_FREQUENCIES, Picture, Plane, plane_of
from pnacq.experiments.results.thinned import Thinned
from pnacq.hw.hand_over import HandOver
from pnacq.hw.simulated.channel import Channel
from pnacq.hw.steering import FreeSteering
from pnacq.search.policies import GO_ON
from pnacq.search.policies.joint import FREE, Joint

MOST_TIMES, FEWEST_TIMES, PICTURE_WORK = 400, 8, 2**27  # each time reads every timing at every frequency
MOST_SNAPSHOTS, MOST_MARKS = 12, 20_000
SUSPECTED = 0.5  # the posterior within a chip, from which a peak gets a close-up


@dataclass(frozen=True)
class Position:
    chips: float  # a delay
    hertz: float


class History(NamedTuple):
    """What the figure of a joint search is drawn from."""

    plane: Plane
    chips: Floats  # the edges between the delays of the trace's `posteriors`
    marks: Floats  # rows of a time and a correlator's delay. In a long search, of some dwells only
    snapshots: list[Picture]  # from the start to the end
    close_ups: list[Picture]  # if it ends on a peak: as that was first suspected, and at the end
    signal: dict[float, Position]  # by time. Its delay is not wrapped round the code
    echoes: list[float]  # chips after that

    def signal_at(self, time_s: float, near: float | None = None) -> Position | None:
        """In the lap of the code that is nearest this delay, or else in that of the pictures."""
        if not self.signal:
            return None
        times, points = list(self.signal), self.signal.values()
        chips = float(np.interp(time_s, times, [each.chips for each in points]))
        chips = self.plane.on_ring(chips) if near is None else self.plane.nearest_lap(chips, near)
        return Position(chips, float(np.interp(time_s, times, [each.hertz for each in points])))


class JointLog:
    def __init__(self, design: Design) -> None:
        self.design, self.plane = design, plane_of(design)
        grid = self.plane.grid
        work = len(grid.prior) * len(grid.hertz) + grid.places
        self.timings = Thinned[Picture](min(max(PICTURE_WORK // work, FEWEST_TIMES), MOST_TIMES))
        self.snapshots = Thinned[Picture](MOST_SNAPSHOTS)
        self.marks = Thinned[list[float]](max(MOST_MARKS // design.correlators, FEWEST_TIMES))
        self.lock: Position | None = None
        self.signal: dict[float, Position] = {}
        self.echoes: list[float] = []
        self.close_ups: list[Picture] = []
        self.peak = 0  # the place of the close-ups
        self.checking, self.gain = False, 1.0  # as the policy left them for the next dwell

        weights = np.broadcast_to(grid.prior / len(grid.hertz), (len(grid.hertz), len(grid.prior)))
        total = 1 / (design.scenario.p_present or 0.5)
        self.timings.by_time[0.0] = self.plane.picture(weights, total, 0.0, 1)
        self.snapshots.by_time[0.0] = self.plane.picture(weights, total, 0.0, MOST_FREQUENCIES)

    def dwell(self, rig: Rig, time_s: float) -> JointDwell:
        """The one that has just been judged."""
        policy, evidence = cast(Joint, rig.policy), cast(JointEvidence, rig.detector)
        n, stage = rig.chosen[:2].tolist()
        self.marks.offer(time_s, lambda: [self._chips(rig, slot, time_s) for slot in range(n)], last=False)
        if isinstance(rig.hand_over, HandOver) and stage == rig.hand_over.own_stage:
            dwell = self._probing(rig, rig.hand_over, n, time_s)
        else:
            dwell = self._searching(rig, n, time_s)
            self._follow_peak(policy, dwell)
        self.checking, self.gain = bool(policy.checking[0] != FREE), float(evidence.attenuation[0])
        return dwell

    def take_pictures(self, rig: Rig, time_s: float, verdict: int) -> None:
        """After each dwell, even one that is cut short."""
        posterior, last = cast(Joint, rig.policy).posterior_of, verdict != GO_ON
        now = posterior.by_frequency, posterior.total_weight(), time_s
        self.timings.offer(time_s, partial(self.plane.picture, *now, 1), last=last)
        self.snapshots.offer(time_s, partial(self.plane.picture, *now, MOST_FREQUENCIES), last=last)
        if not last:
            return
        if verdict >= 0:
            self.lock = self._lock(rig, verdict, time_s)
            self.peak = self.plane.place_at(self.lock.chips)
        if self.close_ups or self.lock:
            earlier = [each for each in self.close_ups if each.time_s < time_s]
            self.close_ups = [*earlier, self.plane.close_up(*now, self.peak)]
        if channel := getattr(rig.front, "channel", None):
            self._read_truth(channel)

    def history(self, true_cell: int | None) -> tuple[History, dict[float, Floats]]:
        """Once the search has ended. Also the posterior of each delay, by time."""
        pictures, signal = self.timings.by_time, self.signal
        low, high = (
            min(each.chips[0] for each in pictures.values()),
            max(each.chips[-1] for each in pictures.values()),
        )
        places = round((high - low) * self.plane.grid.steps_a_chip)
        chips = np.linspace(low, high, math.ceil(places / math.ceil(places / MOST_DELAYS)) + 1)
        marks = np.array([(time_s, each) for time_s, all_ in self.marks.by_time.items() for each in all_])
        if true_cell is None:
            signal = {}
        elif not signal:  # a front end with no channel has the signal on its cell
            signal = {0.0: Position(true_cell / self.design.scenario.cells_per_chip, 0.0)}
        snapshots = list(self.snapshots.by_time.values())
        history = History(
            self.plane, chips, marks.reshape(-1, 2), snapshots, self.close_ups, signal, self.echoes
        )
        return history, {time_s: each.between(chips) for time_s, each in pictures.items()}

    def _searching(self, rig: Rig, n: int, time_s: float) -> JointDwell:
        policy, evidence = cast(Joint, rig.policy), cast(JointEvidence, rig.detector)
        llr = rig.llr[:n].tolist()
        if self.checking:  # the policy then has no use for the ratios, and leaves them out
            llr = [math.log(max(evidence.mean_ratio(slot, policy.heard[slot]), 1e-300)) for slot in range(n)]
        slot = llr.index(max(llr))
        powers = evidence.sums.real[slot] ** 2 + evidence.sums.imag[slot] ** 2
        strongest, chips = int(powers.argmax()), self._chips(rig, slot, time_s)
        return JointDwell(
            time_s=time_s,
            cell=int(rig.steering.cell_locked(rig.cells[slot])),
            cells=n,
            stage=0,
            energy=float(powers[strongest] / (2 * evidence.dwells[slot] * self.gain**2)),
            llr=llr[slot],
            posterior=policy.share_around(self.plane.place_at(chips)),
            hertz=float(self.plane.grid.hertz[strongest]),
            chips=chips,
            checking=self.checking,
        )

    def _probing(self, rig: Rig, hand_over: HandOver, n: int, time_s: float) -> JointDwell:
        policy = cast(Joint, rig.policy)
        energies = (np.abs(rig.z[: n * hand_over.looks]) ** 2).reshape(n, -1).sum(1) / 2
        slot = int(energies.argmax())
        probe_chips, probe_hz = hand_over.last_probe(slot)
        posterior = policy.posterior_of
        frequency, timing = divmod(hand_over.alarm_cell(), posterior.ring.size)
        return JointDwell(
            time_s=time_s,
            cell=hand_over.nearest_cell(),
            cells=n,
            stage=hand_over.own_stage,
            energy=float(energies[slot]),
            llr=0.0,
            posterior=policy.share_around((timing + posterior.offsets[frequency]) % posterior.ring.size),
            probe_chips=probe_chips,
            probe_hz=probe_hz,
            hertz=probe_hz,
            chips=self._chips(rig, slot, time_s),
            checking=False,
        )

    def _follow_peak(self, policy: Joint, dwell: JointDwell) -> None:
        """Keep a close-up of the moment at which the present peak was first suspected."""
        if self.close_ups and policy.share_around(self.peak) < SUSPECTED:
            self.close_ups = []
        if dwell.posterior >= max(SUSPECTED, policy.share_around(self.peak)):
            posterior, self.peak = policy.posterior_of, self.plane.place_at(dwell.chips)
            now = posterior.by_frequency, posterior.total_weight(), dwell.time_s
            self.close_ups = self.close_ups or [self.plane.close_up(*now, self.peak)]

    def _chips(self, rig: Rig, slot: int, time_s: float) -> float:
        """The delay of this correlator."""
        if isinstance(rig.steering, FreeSteering):
            return self.plane.on_ring(float(rig.steering.grid.chips(rig.cells[slot], time_s)))
        return float(self.plane.chips_at(rig.cells[slot]))

    def _lock(self, rig: Rig, verdict: int, time_s: float) -> Position:
        if isinstance(rig.steering, FreeSteering):
            grid, probe = rig.steering.grid, rig.hand_over.handed_over(verdict)
            return Position(self.plane.on_ring(float(grid.chips(probe, time_s))), float(grid.hertz(probe)))
        return Position(verdict / self.design.scenario.cells_per_chip, 0.0)

    def _read_truth(self, channel: Channel) -> None:
        """The signal is the strongest path."""
        delays, strongest = np.asarray(channel.path_delay), int(np.argmax(channel.path_size))
        self.echoes = (np.delete(delays, strongest) - delays[strongest]).tolist()
        self.signal = {
            time_s: Position(float(channel.delay_at(time_s) + delays[strongest]), channel.hertz_at(time_s))
            for time_s in self.timings.by_time
        }
