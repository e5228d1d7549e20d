"""A policy of one's own: pnacq simulate --policy configs/two_in_a_row.py:TwoInARow"""

from typing import NamedTuple

import numpy as np

from pnacq.search.policies import GO_ON


class TwoInARow(NamedTuple):
    """Sweep the cells, likeliest first, and lock when one says yes `needed` times in a row."""

    order: np.ndarray
    needed: int
    state: np.ndarray  # the place in the order, and the yeses so far

    @classmethod
    def build(cls, prior, needed=2):
        return cls(np.argsort(-prior, kind="stable"), needed, np.zeros(2, np.int64))

    def reset(self):
        self.state[0] = self.state[1] = 0

    def choose(self, cells):
        cells[0] = self.order[self.state[0]]
        return 1, 0  # one cell, first stage

    def observe(self, cells, llr, m):
        self.state[1] = self.state[1] + 1 if llr[0] > 0 else 0
        verdict = cells[0] if self.state[1] == self.needed else GO_ON
        if self.state[1] % self.needed == 0:
            self.state[0], self.state[1] = (self.state[0] + 1) % len(self.order), 0
        return verdict
