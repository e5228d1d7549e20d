"""What an engine asks of a front end, which alone knows the truth."""

from typing import NamedTuple, Protocol

import numpy as np

from pnacq.arrays import Complexes, Ints

NO_SIGNAL = -1
# Time is whole ticks. They are finer than samples, so that a short switch time is not rounded away.
TICKS_A_SAMPLE = 1024


class Dwells(NamedTuple):
    """A design's table of dwells, with an entry for each stage."""

    ticks: Ints  # of one look
    looks: Ints
    summed: bool  # a dwell correlates once, with the sum of its cells' replicas


class CellGrid(NamedTuple):
    """Cell = Doppler bin * timings + timing."""

    timings: int
    cells_per_chip: int
    period_chips: float  # of the code; infinite for ideal cells
    bins: int
    bin_hz: float
    pull_in_hz: float  # the largest frequency error of a right lock

    def chips(self, cell: int) -> float:
        return cell % self.timings / self.cells_per_chip

    def hertz(self, cell: int) -> float:
        return (cell // self.timings - (self.bins - 1) / 2) * self.bin_hz


class Glitch(Exception):
    """A real signal has broken up. What was measured since the last check is void."""


class FrontEnd(Protocol):
    def hide(self, cell: int, rng: np.random.Generator) -> None:
        """Start a trial with the code at this cell, or with NO_SIGNAL."""

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        """Correlate from tick `now` with cells[:n], into z[cell's index * looks + look]. Returns ticks."""

    def is_right(self, cell: int) -> bool:
        """Whether a lock on this cell, now, is right."""
