"""The orders of a serial search. Any order goes with any cell test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pnacq.arrays import Floats, Ints

ORDERS = ("straight", "z", "expanding")
MAX_WINDOWS = 12


@dataclass(frozen=True, eq=False)
class Order:
    """Visit `cells` in turn, then `cells[loop:]` again and again. With loop = len(cells), stop."""

    cells: Ints
    loop: int

    def cut(self, visits: int) -> "Order":
        cycle = np.resize(self.cells[self.loop :], max(visits - self.loop, 0))
        return Order(np.concatenate([self.cells[: min(self.loop, visits)], cycle]), visits)

    def without_repeats(self) -> "Order":
        """No cell twice running, before the loop."""
        kept = np.diff(self.cells, prepend=-1) != 0
        kept[self.loop :] = True
        return Order(self.cells[kept], int(kept[: self.loop].sum()))

    @cached_property
    def earlier_visits(self) -> Ints:
        """How often each entry's cell has come before it, counted afresh from `loop`."""
        names = 2 * self.cells + (np.arange(len(self.cells)) >= self.loop)
        by_name = np.argsort(names, kind="stable")
        counts = np.bincount(names)
        earlier = np.empty_like(names)
        earlier[by_name] = np.arange(len(names)) - np.repeat(np.cumsum(counts) - counts, counts)
        return earlier


def straight(cells: int) -> Order:
    """Round and round, from the first cell."""
    return Order(np.arange(cells + 1) % cells, 1)


def z_order(prior: Floats) -> Order:
    """From the prior's centre to the last cell, then from edge to edge."""
    last, centre = len(prior) - 1, _centre(prior)
    if last == 0:
        return straight(1)
    there_and_back = [np.arange(last - 1, -1, -1), np.arange(1, last + 1)]
    return Order(np.concatenate([np.arange(centre, last + 1), *there_and_back]), last + 1 - centre)


def expanding(prior: Floats, tail: float) -> Order:
    """Windows searched outwards from the centre. The k-th leaves out tail^k of the prior."""
    outwards = np.argsort(np.abs(np.arange(len(prior)) - _centre(prior)), kind="stable")
    outside = np.cumsum(prior[outwards][::-1])[::-1]
    widths = [np.count_nonzero(outside > tail**k) for k in range(1, MAX_WINDOWS + 1)]
    lead = np.concatenate([*(outwards[:width] for width in widths if width < len(prior)), outwards[:1]])
    return Order(np.concatenate([lead, np.roll(outwards, -1)]), len(lead))


def likeliest_first(prior: Floats, no_llr: Floats, depth: float) -> Order:
    """Smith's order when a no is worth `no_llr` in each cell, until weights fall by `depth` nats."""
    with np.errstate(divide="ignore"):
        log_prior = np.log(prior / prior.max())
    visits = np.maximum(np.floor((log_prior + depth) / -no_llr) + 1, 0).astype(np.int64)
    cells = np.repeat(np.arange(len(prior)), visits)
    earlier = np.arange(len(cells)) - np.repeat(np.cumsum(visits) - visits, visits)
    return Order(cells[np.argsort(-(log_prior[cells] + earlier * no_llr[cells]), kind="stable")], len(cells))


def _centre(prior: Floats) -> int:
    return int(np.searchsorted(np.cumsum(prior), 0.5 - 1e-9))
