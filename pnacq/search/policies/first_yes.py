"""Smith's rule: dwell on the likeliest cell, and stop at the first yes."""

from typing import NamedTuple

from pnacq.arrays import Floats, Ints
from pnacq.search.belief import FIXED_POINT, Belief
from pnacq.search.policies import ABSENT, GO_ON

# The ranking tells no finer steps apart. A no that counted for less would not pass a tie on to the next cell.
WEAKEST_NO = -1 / FIXED_POINT


class FirstYes(NamedTuple):
    belief: Belief
    no_llr: Floats  # what a no is worth, for all cells or for each: a false lock counts as one
    correlators: int
    patience: int  # noes in a row after which the signal is taken to be absent
    noes: Ints

    def reset(self) -> None:
        self.belief.restart()
        self.noes[0] = 0

    def choose(self, cells: Ints) -> tuple[int, int]:
        if self.correlators == 1:
            cells[0] = self.belief.heaviest()
            return 1, 0
        for index in range(self.correlators):
            cells[index] = self.belief.hold()
        for index in range(self.correlators):
            self.belief.release(cells[index])
        return self.correlators, 0

    def observe(self, cells: Ints, llr: Floats, m: int) -> int:
        verdict, strongest = GO_ON, 0.0
        for index in range(m):
            if llr[index] <= 0:
                self.belief.add(cells[index], min(llr[index], WEAKEST_NO))
            elif llr[index] > strongest:
                verdict, strongest = cells[index], llr[index]
        self.belief.keep_in_range()
        self.noes[0] += m
        return ABSENT if verdict == GO_ON and self.noes[0] >= self.patience else verdict

    def reject(self, cell: int) -> None:
        self.belief.add(cell, min(self.no_llr[cell % len(self.no_llr)], WEAKEST_NO))
