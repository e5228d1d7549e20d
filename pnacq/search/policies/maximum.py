"""Maximum search: dwell on every cell, and take the largest if it is a yes. Otherwise go round again."""

from typing import NamedTuple

from pnacq.arrays import Floats, Ints
from pnacq.kernel import state
from pnacq.search.policies import ABSENT, GO_ON


class Maximum(NamedTuple):
    """A pass takes the cells in order, a bank at a time. Nothing of it is kept for the next."""

    size: int  # cells in all
    correlators: int
    patience: int  # passes after which the signal is taken to be absent
    scanned: Ints  # cells, in this pass
    leader: Ints  # its largest yes so far, or GO_ON
    leading_llr: Floats
    passes: Ints

    def reset(self) -> None:
        self.scanned[0] = self.passes[0] = 0

    def choose(self, cells: Ints) -> tuple[int, int]:
        n = min(self.correlators, self.size - self.scanned[0])
        for index in range(n):
            cells[index] = self.scanned[0] + index
        return n, 0

    def observe(self, cells: Ints, llr: Floats, m: int) -> int:
        if self.passes[0] >= self.patience:
            return ABSENT  # the last pass ended in a lock that proved false
        if self.scanned[0] == 0:
            self.leader[0], self.leading_llr[0] = GO_ON, 0.0
        for index in range(m):
            if llr[index] > self.leading_llr[0]:
                self.leader[0], self.leading_llr[0] = cells[index], llr[index]
        self.scanned[0] += m
        if self.scanned[0] < self.size:
            return GO_ON
        self.scanned[0] = 0
        self.passes[0] += 1
        return ABSENT if self.leader[0] == GO_ON and self.passes[0] >= self.patience else int(self.leader[0])

    def reject(self, cell: int) -> None:
        """The next pass starts afresh."""


def new_maximum(cells: int, correlators: int, patience: int) -> Maximum:
    return Maximum(cells, correlators, patience, state(), state(), state(float), state())
