"""A weight for each cell, with the heaviest cell and the total at hand.

The cells are the leaves of two binary trees: one of maxima, one of sums. A change walks from a leaf
to the root, in O(log N). No sum is ever updated by subtraction, so the total cannot drift.
"""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.kernel import kernel, state

# A key is a log weight in fixed point, above the cell's number reversed. One integer comparison
# then ranks two cells, and a tie goes to the lower cell.
CELL_BITS = 24
CELL_MASK = (1 << CELL_BITS) - 1
FIXED_POINT = float(1 << 24)
LOG_LIMIT = 16000.0
HELD = -(1 << 63) + (1 << CELL_BITS)  # below the key of any weight, and above an empty leaf
LOG_HUGE = 690.0


@kernel
def _key(cell: int, log_weight: float) -> int:
    return (int(log_weight * FIXED_POINT) << CELL_BITS) | (CELL_MASK - cell)


class Trees(NamedTuple):
    log_weight: Floats
    keys: Ints  # node i has children 2i and 2i + 1, and the second half are the leaves
    sums: Floats


def prior_trees(prior: Floats) -> Trees:
    cells = len(prior)
    size = 1 << (cells - 1).bit_length()
    with np.errstate(divide="ignore"):
        log_weight = np.maximum(np.log(prior / prior.max()), -LOG_LIMIT)
    keys, sums = np.full(2 * size, -(1 << 63)), np.zeros(2 * size)
    fixed = (log_weight * FIXED_POINT).astype(np.int64)
    keys[size : size + cells] = (fixed << CELL_BITS) | (CELL_MASK - np.arange(cells))
    sums[size : size + cells] = prior / prior.max()
    while size > 1:
        keys[size // 2 : size] = np.maximum(keys[size : 2 * size : 2], keys[size + 1 : 2 * size : 2])
        sums[size // 2 : size] = sums[size : 2 * size : 2] + sums[size + 1 : 2 * size : 2]
        size //= 2
    return Trees(log_weight, keys, sums)


class Belief(NamedTuple):
    prior: Trees
    log_weight: Floats
    keys: Ints
    sums: Floats
    summed: bool  # a policy that only ranks cells saves the sums
    prior_log_nothing: float
    log_nothing: Floats  # the weight of "no signal"
    nothing: Floats
    journal: Ints  # the cells changed, so that a short search is undone in a short time
    changes: Ints

    def restart(self) -> None:
        if self.changes[0] <= len(self.journal):
            for index in range(self.changes[0]):
                cell = self.journal[index]
                self.store(cell, self.prior.log_weight[cell])
        else:
            for cell in range(len(self.log_weight)):
                self.log_weight[cell] = self.prior.log_weight[cell]
            for node in range(len(self.keys)):
                self.keys[node] = self.prior.keys[node]
            for node in range(len(self.sums) if self.summed else 0):
                self.sums[node] = self.prior.sums[node]
        self.changes[0] = 0
        self.log_nothing[0] = self.prior_log_nothing
        self.nothing[0] = math.exp(self.prior_log_nothing)

    def heaviest(self) -> int:
        """The likeliest cell that is not held."""
        return CELL_MASK - int(self.keys[1] & CELL_MASK)

    def weight(self, cell: int) -> float:
        return float(self.sums[(len(self.sums) >> 1) + cell])

    def total(self) -> float:
        return float(self.sums[1] + self.nothing[0])

    def doubt(self, cell: int) -> float:
        """1 - posterior, as the sum of all other weights: accurate however small."""
        others, node = self.nothing[0], (len(self.sums) >> 1) + cell
        while node > 1:
            others += self.sums[node ^ 1]
            node >>= 1
        return float(others / self.total())

    def add(self, cell: int, llr: float) -> None:
        """Bayes' rule: multiply the cell's weight by a likelihood ratio."""
        if self.changes[0] < len(self.journal):
            self.journal[self.changes[0]] = cell
        self.changes[0] += 1
        self.store(cell, min(max(self.log_weight[cell] + llr, -LOG_LIMIT), LOG_LIMIT))

    def store(self, cell: int, log_weight: float) -> None:
        self.log_weight[cell] = log_weight
        node = (len(self.keys) >> 1) + cell
        if self.keys[node] >> CELL_BITS != HELD >> CELL_BITS:
            self.rank(cell, _key(cell, log_weight))
        if self.summed:
            total = math.exp(min(log_weight, LOG_HUGE))
            self.sums[node] = total
            while node > 1:
                total += self.sums[node ^ 1]
                node >>= 1
                self.sums[node] = total

    def rank(self, cell: int, key: int) -> None:
        node = (len(self.keys) >> 1) + cell
        self.keys[node] = key
        while node > 1:
            key = max(key, self.keys[node ^ 1])
            node >>= 1
            self.keys[node] = key

    def hold(self) -> int:
        """Take the likeliest cell out of the ranking, until it is released."""
        cell = self.heaviest()
        self.rank(cell, HELD | (CELL_MASK - cell))
        return cell

    def release(self, cell: int) -> None:
        self.rank(cell, _key(cell, self.log_weight[cell]))

    def keep_in_range(self) -> None:
        """Rescale all weights on the rare occasion that they near the limits of a float or a key."""
        if 1e-100 < self.sums[1] < 1e100 if self.summed else self.log_weight[self.heaviest()] > -4000.0:
            return
        top = -LOG_LIMIT
        for cell in range(len(self.log_weight)):
            top = max(top, self.log_weight[cell])
        for cell in range(len(self.log_weight)):
            self.store(cell, max(self.log_weight[cell] - top, -LOG_LIMIT))
        self.log_nothing[0] -= top
        self.nothing[0] = math.exp(min(self.log_nothing[0], LOG_HUGE))
        self.changes[0] = len(self.journal) + 1

    def posterior(self) -> Floats:
        """Every cell's probability. For pictures: compiled code cannot call it."""
        leaves = len(self.sums) >> 1
        return np.asarray(self.sums)[leaves : leaves + len(self.log_weight)] / self.total()


def new_belief(prior: Trees, p_present: float = 1.0, *, summed: bool = True) -> Belief:
    """A belief to `restart` before each search. `prior` is shared and never changed."""
    absent_odds = (1 - p_present) / p_present
    return Belief(
        prior,
        prior.log_weight.copy(),
        prior.keys.copy(),
        prior.sums.copy() if summed else prior.sums,
        summed,
        math.log(absent_odds * prior.sums[1]) if absent_odds else -math.inf,
        state(float),
        state(float),
        state(size=len(prior.log_weight) // 16),
        state(),
    )
