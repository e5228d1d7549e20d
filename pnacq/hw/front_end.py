"""What an engine asks of a front end, which alone knows the truth."""

import math
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints

NO_SIGNAL = -1
# Time is whole ticks. They are finer than samples, so that a short switch time is not rounded away.
TICKS_A_SAMPLE = 1024
STRONG_ENOUGH = 10 ** (-1 / 20)  # a lock on a path within 1 dB of the strongest is right


class Dwells(NamedTuple):
    """A design's table of dwells, with an entry for each stage."""

    ticks: Ints  # of one look. In a parallel Doppler search each partial sum is one
    looks: Ints
    summed: bool  # a dwell correlates once, with the sum of its cells' replicas


class CellGrid(NamedTuple):
    """Cell = Doppler bin * timings + timing. Numbers past the last cell are a hand-over's probes."""

    timings: int
    cells_per_chip: int
    period_chips: float  # of the code; infinite for ideal cells
    bins: int
    bin_hz: float
    chips_a_cycle: float  # by which Doppler delays the code, and a replica follows its bin
    spreading: float  # chips a second by which the window's edges move outwards, and the cells between them
    pull_in: float  # the largest errors of a right lock, in chips and in hertz
    pull_in_hz: float
    # A row for each correlator, and one for what is handed over: cells, hertz, and the slip at time 0.
    probes: Floats

    def steer(self, slot: int, chips: float, hertz: float, slip: float) -> int:
        """Returns the probe's number.

        One that is dwelt on lies on a cell's timing. In the simulator, on any sample's.
        """
        self.probes[slot, 0], self.probes[slot, 1] = chips * self.cells_per_chip, hertz
        self.probes[slot, 2] = slip
        return self.timings * self.bins + slot

    def timing_of(self, cell: int) -> float:
        """In cells."""
        slot = cell - self.timings * self.bins
        return float(cell % self.timings if slot < 0 else self.probes[slot, 0])

    def hertz(self, cell: int) -> float:
        slot = cell - self.timings * self.bins
        return (
            (cell // self.timings - (self.bins - 1) / 2) * self.bin_hz if slot < 0 else self.probes[slot, 1]
        )

    def slipped(self, cell: int, time: float) -> float:
        """The chips by which its replica has followed its frequency, and the widening window."""
        slot = cell - self.timings * self.bins
        followed = self.chips_a_cycle * self.hertz(cell) * time if self.chips_a_cycle else 0.0
        if slot >= 0:
            return float(followed + self.probes[slot, 2])
        if not self.spreading:
            return followed
        return (
            followed + self.spreading * time * (2 * (cell % self.timings) + 1 - self.timings) / self.timings
        )

    def chips(self, cell: int, time: float) -> float:
        """Its replica's delay then."""
        return self.timing_of(cell) / self.cells_per_chip + self.slipped(cell, time)

    def nearest_to(self, probe: int) -> int:
        """The search's cell."""
        timing = math.floor(self.timing_of(probe) + 0.5)
        if self.timings == self.period_chips * self.cells_per_chip:
            timing %= self.timings
        number = math.floor(self.hertz(probe) / self.bin_hz + self.bins / 2) if self.bins > 1 else 0
        return min(max(number, 0), self.bins - 1) * self.timings + min(max(timing, 0), self.timings - 1)

    def apart(self, chips: float) -> float:
        """The same difference of delays, the short way round the code."""
        period = self.period_chips
        return chips if abs(chips) <= period / 2 else chips - period * math.floor(chips / period + 0.5)

    def pulls_in(self, errors: tuple[float, float]) -> bool:
        return abs(errors[0]) <= self.pull_in + 1e-9 and abs(errors[1]) <= self.pull_in_hz


class Glitch(Exception):
    """A real signal has broken up. What was measured since the last check is void."""


class FrontEnd(Protocol):
    def hide(self, cell: int, rng: np.random.Generator) -> None:
        """Start a trial with the code at this cell, or with NO_SIGNAL."""

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        """Correlate from tick `now` with cells[:n], into z[cell's index * looks + look]. Returns ticks."""

    def is_right(self, cell: int) -> bool:
        """Whether a lock on this cell, now, is right."""


@runtime_checkable
class Steerable(Protocol):
    """A front end whose signal may lie between cells. It dwells on its grid's probes too."""

    @property
    def grid(self) -> CellGrid: ...

    def errors(self, cell: int) -> tuple[float, float]:
        """Chips and hertz from the signal to this cell or probe, now. Infinite if there is no signal."""
