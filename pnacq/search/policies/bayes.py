"""Bayesian search: dwell on the likeliest cell, and stop when the posterior reaches a level.

The `bayes-` policies differ only in the evidence that their detector gives them.
"""

from typing import NamedTuple

from pnacq.arrays import Floats, Ints
from pnacq.kernel import state
from pnacq.search.belief import LOG_LIMIT, Belief
from pnacq.search.policies import ABSENT, GO_ON

FREE = -1


class Stop(NamedTuple):
    level: float
    absent_level: float
    reach: int  # a signal this many cells to either side will do too, as the hand-over finds it

    def verdict(self, belief: Belief, best: int) -> int:
        weight = belief.weight(best)
        for offset in range(1, self.reach + 1):
            weight += belief.weight(best - offset) if best >= offset else 0.0
            weight += belief.weight(best + offset) if best + offset < len(belief.log_weight) else 0.0
        if weight >= self.level * belief.total():
            return best
        return ABSENT if belief.nothing[0] >= self.absent_level * belief.total() else GO_ON


class Bayes(NamedTuple):
    belief: Belief
    stop: Stop
    leave: float  # a visit ends when its evidence is this far below zero, or its cell below another
    bank: Ints  # each correlator's cell
    gain: Floats  # the evidence of its visit so far

    def reset(self) -> None:
        for slot in range(len(self.bank)):
            self.vacate(slot)
        self.belief.restart()

    def choose(self, cells: Ints) -> tuple[int, int]:
        for slot in range(len(self.bank)):
            if self.bank[slot] == FREE:
                self.bank[slot] = self.belief.hold() if len(self.bank) > 1 else self.belief.heaviest()
            cells[slot] = self.bank[slot]
        return len(self.bank), 0

    def observe(self, cells: Ints, llr: Floats, m: int) -> int:
        belief = self.belief
        for index in range(m):
            belief.add(cells[index], llr[index])
        belief.keep_in_range()
        best = belief.heaviest()
        rival = belief.log_weight[best]
        for slot in range(len(self.bank)):
            own = belief.log_weight[cells[slot]]
            if len(self.bank) > 1 and own > belief.log_weight[best]:
                best = cells[slot]
            self.gain[slot] += llr[slot]
            if self.leave == 0 or min(self.gain[slot], own - rival) < -self.leave:
                self.vacate(slot)
        return self.stop.verdict(belief, best)

    def reject(self, cell: int) -> None:
        self.belief.add(cell, -2 * LOG_LIMIT)
        self.belief.keep_in_range()
        for slot in range(len(self.bank)):
            if self.bank[slot] == cell:
                self.vacate(slot)

    def vacate(self, slot: int) -> None:
        if len(self.bank) > 1 and self.bank[slot] != FREE:
            self.belief.release(self.bank[slot])
        self.bank[slot], self.gain[slot] = FREE, 0.0


def new_bayes(belief: Belief, stop: Stop, leave: float, correlators: int) -> Bayes:
    bank = state(size=correlators)
    bank[:] = FREE
    return Bayes(belief, stop, leave, bank, state(float, correlators))
