"""Policies: where to dwell next, and when to stop. None ever sees the true cell, z or d."""

from typing import Protocol

from pnacq.arrays import Floats, Ints

GO_ON = -1
ABSENT = -2


class Policy(Protocol):
    def reset(self) -> None:
        """Start a new search."""

    def choose(self, cells: Ints) -> tuple[int, int]:
        """Put the cells of the next dwell in cells[:n]. Returns n, and the dwell's stage."""

    def observe(self, cells: Ints, llr: Floats, m: int) -> int:
        """Take the log likelihood ratios of cells[:m]; a yes is positive.

        Returns the cell to lock on, GO_ON or ABSENT.
        """

    def reject(self, cell: int) -> None:
        """The lock on this cell proved false, and the search goes on."""
