"""The recording front end: a dwell is the next samples of a file."""

import math

import numpy as np

from pnacq.arrays import Complexes, Ints
from pnacq.dsp.acquisition.symbols import Symbols
from pnacq.hw.front_end import TICKS_A_SAMPLE, Dwells


class RecordingFront:
    """Cells lie a chip apart. Each trial starts at a random chip, and goes round from end to start."""

    def __init__(self, symbols: Symbols, dwells: Dwells) -> None:
        self.dwells, self.period = dwells, symbols.code.size
        self.lengths: list[int] = (dwells.ticks // TICKS_A_SAMPLE).tolist()
        self.values = symbols.values
        self.code = np.resize(symbols.code, self.period + max(self.lengths)).astype(np.float32)
        self.true_cell = self.start = 0

    @property
    def ticks(self) -> int:
        """For how long a trial can go on without meeting a sample twice."""
        return self._lap * TICKS_A_SAMPLE

    @property
    def _lap(self) -> int:
        # No look may run off the end.
        return self.values.size - max(self.lengths)

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        """The recording's timing is fixed, so it is the window of cells that is placed around it."""
        self.true_cell, self.start = cell, int(rng.integers(self._lap))

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        length, looks = self.lengths[stage], int(self.dwells.looks[stage])
        for look in range(looks):
            first = (self.start + now // TICKS_A_SAMPLE + look * length) % self._lap
            heard = self.values[first : first + length]
            shifts = ((first + self.true_cell - cell) % self.period for cell in cells[:n].tolist())
            sums = [heard @ self.code[shift : shift + length] / math.sqrt(length) for shift in shifts]
            if self.dwells.summed:
                z[look] = sum(sums) / math.sqrt(n)
            else:
                z[look : n * looks : looks] = sums
        return looks * length * TICKS_A_SAMPLE

    def is_right(self, cell: int) -> bool:
        return cell == self.true_cell
