"""A policy that locks on the first cell after m dwells."""

from typing import NamedTuple

import numpy as np


class Waiter(NamedTuple):
    m: int
    done: np.ndarray

    @classmethod
    def build(cls, prior, m=1):
        return cls(m, np.zeros(1, np.int64))

    def reset(self):
        self.done[0] = 0

    def choose(self, cells):
        cells[0] = 0
        return 1, 0

    def observe(self, cells, llr, m):
        self.done[0] += 1
        return 0 if self.done[0] == self.m else -1
