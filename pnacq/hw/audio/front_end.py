"""The front end of a sound card: each dwell is the next chips that arrive."""

import math
from dataclasses import dataclass

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.hw.audio.receiver import Receiver
from pnacq.hw.correlator import ChipCorrelator, put_outputs
from pnacq.hw.front_end import NO_SIGNAL, STRONG_ENOUGH, TICKS_A_SAMPLE, CellGrid, Dwells

MAX_SCORED_CELLS = 64
ECHO = 10 ** (-20 / 20)  # A cell holds an echo if the code is at least this strong there.


@dataclass
class Scores:
    """The detector's answers in every cell, not only the chosen one. No policy sees them."""

    wrong_tests: int = 0
    false_alarms: int = 0
    true_tests: int = 0
    misses: int = 0


class AudioFrontEnd:
    """One sample of the design is one chip, and a later cell is a later timing.

    The transmitter never changes its phase. Each trial renumbers the timings instead, which hides the
    code as well and needs no wait for the round trip. Any method may raise Glitch.
    """

    def __init__(self, receiver: Receiver, grid: CellGrid, dwells: Dwells, threshold: float | None = None):
        """`threshold` is that of stage 0, if it has one: then its dwells are scored."""
        self.scores = Scores()
        self._receiver, self.grid, self._dwells, self._threshold = receiver, grid, dwells, threshold
        self._cells = grid.timings
        self._stages = [
            (int(ticks) // TICKS_A_SAMPLE, int(looks))
            for ticks, looks in zip(dwells.ticks, dwells.looks, strict=True)
        ]
        self._correlator = ChipCorrelator(receiver.code)
        self._true = NO_SIGNAL
        self._start = self._origin = 0
        self._scored = np.zeros(0, np.int64)

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        self._start = self._receiver.switch(cell != NO_SIGNAL)
        self._true, self._origin = cell, max(cell, 0)
        others = np.arange(0, self._cells, math.ceil(self._cells / MAX_SCORED_CELLS))
        self._scored = np.append(cell, others[others != cell])

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        length, looks = self._stages[stage]
        first = self._start - (-now // TICKS_A_SAMPLE)
        chips = self._receiver.chips
        if n == 1 == looks and self._threshold is None:
            z[0] = self._correlator.one_look(chips, first, length, self._lag(int(cells[0])))
            return length * TICKS_A_SAMPLE
        scoring = self._threshold is not None and stage == 0 and self._true != NO_SIGNAL
        lags = np.array([self._lag(cell) for cell in cells[:n]])
        lags = np.concatenate([lags, self._scored - self._origin]) if scoring else lags
        starts = range(first, first + looks * length, length)
        outputs = np.array([self._correlator.look(chips, start, length, lags) for start in starts])
        put_outputs(z, outputs[:, :n], self._dwells)
        if scoring:
            self._score(outputs[:, n:].T)
        return looks * length * TICKS_A_SAMPLE

    def errors(self, cell: int) -> tuple[float, float]:
        """From the strongest path, or from one that is as good."""
        if self._true == NO_SIGNAL:
            return math.inf, math.inf
        return 0.0 if self.is_right(cell) else self.grid.apart(self._lag(cell)), 0.0

    def is_right(self, cell: int) -> bool:
        return self._gain(cell) >= STRONG_ENOUGH

    def is_echo(self, cell: int) -> bool:
        """Whether this cell holds a weaker path of the signal, earlier or later."""
        return ECHO <= self._gain(cell) < STRONG_ENOUGH

    def correlation(self) -> tuple[Ints, Floats]:
        """The cells around the code, and their energies over this trial. No policy sees them."""
        first, count = self._receiver.latest(self._start)
        low = max(min(self._origin - MAX_SCORED_CELLS // 2, self._cells - MAX_SCORED_CELLS), 0)
        cells = np.arange(low, min(low + MAX_SCORED_CELLS, self._cells))
        outputs = self._correlator.look(self._receiver.chips, first, max(count, 1), cells - self._origin)
        return cells, np.abs(outputs) ** 2 / 2

    def _lag(self, cell: int) -> int:
        """Of this cell or probe, in chips after the strongest path."""
        return (cell if cell < self._cells else round(self.grid.timing_of(cell))) - self._origin

    def _gain(self, cell: int) -> float:
        """Of the code there, over the strongest path's."""
        gains = self._receiver.calibration.cells
        return 0.0 if self._true == NO_SIGNAL else float(abs(gains[self._lag(cell) % len(gains)] / gains[0]))

    def _score(self, outputs: Complexes) -> None:
        """Count the detector's errors. `outputs` are [cell, look], with the true cell first."""
        yes = np.vecdot(outputs, outputs).real / 2 > self._threshold
        self.scores.true_tests += 1
        self.scores.misses += int(not yes[0])
        self.scores.wrong_tests += len(yes) - 1
        self.scores.false_alarms += int(np.count_nonzero(yes[1:]))
