"""The recording front end: a dwell is the next samples of a file."""

import numpy as np

from pnacq.arrays import Complexes, Ints
from pnacq.dsp.acquisition.symbols import Symbols
from pnacq.dsp.baseband import Samples
from pnacq.hw.correlator import ChipCorrelator, put_outputs
from pnacq.hw.front_end import TICKS_A_SAMPLE, Dwells


class RecordingFront:
    """Cells lie a chip apart. Each trial starts at a random chip, and goes round from end to start."""

    def __init__(self, symbols: Symbols, dwells: Dwells) -> None:
        self.dwells, self.correlator = dwells, ChipCorrelator(symbols.code)
        self.lengths: list[int] = (dwells.ticks // TICKS_A_SAMPLE).tolist()
        self.values = symbols.values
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
        starts = ((self.start + now // TICKS_A_SAMPLE + look * length) % self._lap for look in range(looks))
        lags = np.asarray(cells[:n]) - self.true_cell
        outputs = [self.correlator.look(self._chips, start, length, lags) for start in starts]
        put_outputs(z, np.array(outputs), self.dwells)
        return looks * length * TICKS_A_SAMPLE

    def _chips(self, first: int, count: int) -> Samples:
        return self.values[first : first + count]

    def is_right(self, cell: int) -> bool:
        return cell == self.true_cell
