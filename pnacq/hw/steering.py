"""From the numbers that a policy chooses to where a front end's correlators go."""

import math
from typing import NamedTuple

from pnacq.arrays import Floats, Ints
from pnacq.hw.front_end import CellGrid


class FreeSteering(NamedTuple):
    """For a policy whose places are finer than the cells, and whose lock names a timing and a frequency."""

    grid: CellGrid
    steps_a_chip: int
    first_chips: float  # the timing of its first hypothesis
    margin: int  # and that one's place
    size: int  # of its ring of places
    lock_hertz: Floats
    drift: float  # chips a second, beside what the frequency gives
    seconds: Floats  # the policy's clock

    def tell_time(self, seconds: float) -> None:
        self.seconds[0] = seconds

    def steer_cells(self, cells: Ints, n: int) -> None:
        for slot in range(n):
            cells[slot] = self.steer_probe(slot, cells[slot] - self.margin, 0.0, 0.0)

    def steer_lock(self, lock: int) -> int:
        """The front end's number for it."""
        steps = (lock % self.size + self.margin) % self.size - self.margin
        hertz, slip = self.lock_hertz[lock // self.size], self.drift * self.seconds[0]
        return self.steer_probe(len(self.grid.probes) - 1, steps, hertz, slip)

    def cell_locked(self, probe: int) -> int:
        return self.grid.nearest_to(probe)

    def steer_probe(self, slot: int, steps: int, hertz: float, slip: float) -> int:
        chips, cells = self.first_chips + steps / self.steps_a_chip, self.grid.cells_per_chip
        on_cell = math.floor(chips * cells + 0.5) / cells
        return self.grid.steer(slot, on_cell, hertz, slip + chips - on_cell)


class OnCells(NamedTuple):
    """The policy's numbers are the cells."""

    unused: int = 0

    def tell_time(self, seconds: float) -> None:
        pass

    def steer_cells(self, cells: Ints, n: int) -> None:
        pass

    def steer_lock(self, lock: int) -> int:
        return lock

    def cell_locked(self, probe: int) -> int:
        return probe
