"""Bayesian search that asks about a group of cells in each dwell: noisy group testing."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.search.belief import LOG_LIMIT, Belief
from pnacq.search.policies.bayes import Stop

# The information table's columns are at these log odds that the group holds the true cell.
ODDS_LIMIT, ODDS_STEP = 24.0, 0.25
LOG_ODDS = np.arange(-ODDS_LIMIT, ODDS_LIMIT + 2 * ODDS_STEP, ODDS_STEP)


def group_sizes(cells: int) -> Ints:
    """The sizes worth telling apart: each about 15 % above the last."""
    sizes = np.geomspace(1, cells, 2 + int(math.log(cells) / 0.14))
    return np.unique(np.round(sizes)).astype(np.int64)


class Group(NamedTuple):
    belief: Belief
    stop: Stop
    sizes: Ints
    log_information: Floats  # [size, odds]: what one dwell tells of whether the group holds the signal

    def reset(self) -> None:
        self.belief.restart()

    def choose(self, cells: Ints) -> tuple[int, int]:
        """The entropy rule: as many of the likeliest cells as make the answer most informative."""
        taken, weight, best_size, best = 0, 0.0, 1, -math.inf
        for row in range(len(self.sizes)):
            while taken < self.sizes[row]:
                cells[taken] = self.belief.hold()
                weight += self.belief.weight(cells[taken])
                taken += 1
            information = self.worth(row, weight / self.belief.total())
            if information > best:
                best_size, best = taken, information
            elif information < best - 0.1:  # well past the peak
                break
        for index in range(taken):
            self.belief.release(cells[index])
        return best_size, 0

    def worth(self, row: int, share: float) -> float:
        log_odds = math.log(max(share, 1e-300) / max(1 - share, 1e-300))
        place = (min(max(log_odds, -ODDS_LIMIT), ODDS_LIMIT) + ODDS_LIMIT) / ODDS_STEP
        below = self.log_information[row, int(place)]
        return float(below + (place - int(place)) * (self.log_information[row, int(place) + 1] - below))

    def observe(self, cells: Ints, llr: Floats, m: int) -> int:
        for index in range(m):
            self.belief.add(cells[index], llr[index])
        self.belief.keep_in_range()
        return self.stop.verdict(self.belief, self.belief.heaviest())

    def reject(self, cell: int) -> None:
        self.belief.add(cell, -2 * LOG_LIMIT)
        self.belief.keep_in_range()
