"""What there is to see of a search through a card, gathered as it runs."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.experiments.card.bench import Bench, Run
from pnacq.experiments.engine.clock import Watch
from pnacq.experiments.engine.step import DWELLS, OWN, Rig
from pnacq.experiments.results.moment import Correlation, Lane, Moment, Spectrum
from pnacq.hw.audio.front_end import AudioFrontEnd
from pnacq.search.policies import GO_ON
from pnacq.search.policies.joint import Joint

REFRESH_S = 0.1
MOST_DWELLS = 20_000  # The latest so many are shown.
SEGMENT, SEGMENTS = 256, 64  # Of the sound whose spectrum is shown.

View = Callable[[Moment], None]


@dataclass
class _Search:
    """One policy's, in the trial at hand."""

    run: Run
    rig: Rig | None = None
    now: int = 0
    verdict: int = GO_ON
    dwells: deque[tuple[float, float, float, bool]] = field(
        default_factory=partial(deque, maxlen=MOST_DWELLS)
    )
    counted: int = 0
    visits: dict[int, tuple[complex, int]] = field(default_factory=dict)  # The sum and its dwells, by cell.

    def add(self, rig: Rig, now: int, verdict: int) -> None:
        self.rig, self.now, self.verdict = rig, now, verdict
        if rig.counts[DWELLS] == self.counted:
            return  # The deadline cut it short.
        design, (n, stage), self.counted = self.run.design, rig.chosen[:2], self.counted + 1
        probing, threshold = stage == len(design.stages), math.nan
        if design.family.evidence.coherent and not probing:
            before, self.visits = self.visits, {}
            for cell, z in zip(rig.cells[:n], rig.z[:n].tolist(), strict=True):
                total, count = before.get(cell, (0j, 0))
                self.visits[cell] = total + z, count + 1
            energy = max(abs(total) ** 2 / count for total, count in self.visits.values()) / 2
        else:
            one = design.all_stages[stage]
            outputs = rig.z[: (1 if design.family.evidence.pooled and not probing else n) * one.looks]
            energy, threshold = (
                float((np.abs(outputs) ** 2).reshape(-1, one.looks).sum(1).max() / 2),
                one.threshold,
            )
        self.dwells.append((now * design.tick_s, energy, threshold, probing))

    def lane(self) -> Lane:
        design, rig = self.run.design, self.rig
        cell = self.verdict if self.verdict >= 0 else int(rig.cells[0]) if rig else 0
        doing = (
            "locked on cell" if self.verdict >= 0 else "cell" if self.verdict == GO_ON else "gave up at cell"
        )
        if rig and self.verdict == GO_ON and rig.hand_over.is_probing():
            cell, doing = rig.hand_over.alarm_cell(), "seeks the strongest path from cell"
        heading = (
            f"{design.policy}, d = {design.stages[0].d:.3g}: {self.now * design.tick_s:.2f} s, {doing} {cell}"
        )
        times, energies, thresholds, probing = np.array(self.dwells).reshape(-1, 4).T
        posterior = _posterior(rig) if rig else design.prior
        return Lane(
            heading,
            posterior,
            cell,
            times,
            energies,
            thresholds,
            probing > 0,
            design.family.evidence.coherent,
        )


class Onlooker:
    """Shows the views some of the dwells: as many as they can draw in time, and the very last."""

    latest: Moment | None = None

    def __init__(self, bench: Bench, views: Sequence[View], trials: int):
        self._bench, self._views, self._trials, self._due = bench, views, trials, 0.0
        self._peak: Correlation | None = None

    def watcher(self, runs: Sequence[Run], true_cell: int) -> list[Watch]:
        self._searches, self._true_cell = [_Search(run) for run in runs], true_cell
        return [partial(self._watch, search) for search in self._searches]

    def _watch(self, search: _Search, rig: Rig, now: int, verdict: int) -> None:
        search.add(rig, now, verdict)
        if verdict >= 0:
            self._peak = Correlation(*cast(AudioFrontEnd, rig.front).correlation(), verdict)
        last = verdict != GO_ON and search.run.tally.trials + 1 == self._trials
        if last or (self._views and time.monotonic() >= self._due):
            began = time.monotonic()
            lanes = [each.lane() for each in self._searches]
            self.latest = Moment(lanes, self._true_cell, self._spectrum(), self._peak, self._status())
            for view in self._views:
                view(self.latest)
            # A slow display gets fewer pictures, not the receiver's time.
            self._due = began + max(REFRESH_S, 3 * (time.monotonic() - began))

    def _spectrum(self) -> Spectrum:
        tape, band = self._bench.receiver.tape, self._bench.connection.band
        assert band
        window, hertz = np.hanning(SEGMENT), fft.rfftfreq(SEGMENT, 1 / tape.rate)
        sound = tape.heard(tape.frames - SEGMENT * SEGMENTS, tape.frames).reshape(SEGMENTS, SEGMENT)
        heard = 2 * np.mean(np.abs(fft.rfft(sound * window)) ** 2, axis=0) / (tape.rate * window @ window)
        code = self._bench.receiver.code_density(hertz) * np.interp(hertz, band.hertz, band.gain)
        shown = hertz <= 1.25 * tape.link.band_hz[1]
        return Spectrum(hertz[shown], heard[shown], code[shown])

    def _status(self) -> str:
        search = self._searches[0]
        run, tick = search.run, search.run.design.tick_s
        trial = f"Trial {run.tally.trials + 1} of {self._trials}"
        if len(self._searches) > 1:
            return f"{trial}. Both policies hear the same sound."
        done, ticks, right = run.tally.trials, run.tally.ticks.total, run.tally.right
        if search.verdict != GO_ON and search.rig:
            locked = search.verdict >= 0 and search.rig.front.is_right(
                search.rig.hand_over.handed_over(search.verdict)
            )
            done, ticks, right = done + 1, ticks + search.now, right + locked
        mean = f"{ticks * tick / done:.3f} s" if done else "-"
        if (exact := run.exact) and not run.design.hand_over:
            mean += f" ({'calculated' if exact.approximation else 'exact'} {exact.mean_time_s:.3f} s)"
        return f"{trial}. Mean time {mean}; {right} of {done} right, {run.discarded} discarded"


def _posterior(rig: Rig) -> Floats:
    """A joint search keeps its own. On a calibrated link its timings are the cells."""
    if rig.keeper != OWN:
        return rig.belief.posterior()
    own = cast(Joint, rig.policy).posterior_of
    return np.asarray(own.by_frequency.sum(axis=0) / own.total_weight())
