"""The orders of a serial search. Any order goes with any cell test."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError

ORDERS = ("straight", "z", "expanding")
MAX_WINDOWS = 12
MAX_WINDOW_VISITS = 2**24  # they are listed, at 8 bytes each
SHORTEST_LAP = 2**14  # where the length is free: for fewer visits NumPy's calls cost more than its sums


class Lap(NamedTuple):
    """A piece of an order: visit `cells` in turn, so many `times` over, which may be for ever."""

    cells: Ints
    times: float = 1


@dataclass(frozen=True, eq=False)
class Order:
    """Visit `cells` in turn, then `cells[loop:]` again and again."""

    cells: Ints
    loop: int

    def laps(self) -> Iterator[Lap]:
        """The lead is divided where it returns to its first cell, so no lap is long beside the cells."""
        lead = self.cells[: self.loop]
        returns = np.flatnonzero(lead == lead[0])[1:].tolist() if len(lead) > SHORTEST_LAP else []
        yield from map(Lap, np.split(lead, returns))
        yield Lap(self.cells[self.loop :], math.inf)

    def without_repeats(self) -> "Order":
        """No cell twice running, before the loop."""
        kept = np.diff(self.cells, prepend=-1) != 0
        kept[self.loop :] = True
        return Order(self.cells[kept], int(kept[: self.loop].sum()))


def cut(laps: Iterable[Lap], visits: float) -> Iterator[Lap]:
    """The laps up to so many visits, which may be infinite."""
    for lap in laps:
        if len(lap.cells) * lap.times <= visits or visits == math.inf:
            yield lap
            visits -= len(lap.cells) * lap.times if visits < math.inf else 0
            continue
        whole, rest = divmod(int(visits), len(lap.cells))
        if whole:
            yield Lap(lap.cells, whole)
        if rest:
            yield Lap(lap.cells[:rest])
        return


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
    windows = [outwards[:width] for width in widths if width < len(prior)]
    if (visits := sum(map(len, windows))) > MAX_WINDOW_VISITS:
        raise InputError(
            f"the windows of the expanding order may hold {MAX_WINDOW_VISITS} cells in all, not {visits}: "
            "raise tail, or use the z order"
        )
    return Order(np.concatenate([*windows, outwards, outwards[:1]]), visits + 1)


def likeliest_first(prior: Floats, no_llr: Floats) -> Iterator[Lap]:
    """Smith's order, without end, when a no is worth `no_llr` in all cells or in each."""
    cells = np.flatnonzero(prior)
    behind = -np.log(prior[cells] / prior.max())
    if np.ptp(no_llr) == 0:
        return _in_rounds(cells, behind, -float(no_llr[0]))
    return _in_bands(cells, behind, -no_llr[cells])


def _in_rounds(cells: Ints, behind: Floats, fall: float) -> Iterator[Lap]:
    """A cell joins when the best have fallen to its weight. Until the next joins, all rounds are alike."""
    joins, offsets = np.divmod(behind, fall)
    in_turn = np.argsort(offsets, kind="stable")
    cells, joins, firsts = cells[in_turn], joins[in_turn], np.unique(joins)
    for first, times in zip(firsts, np.diff(firsts, append=math.inf), strict=True):
        yield Lap(cells[joins <= first], times)


def _in_bands(cells: Ints, behind: Floats, fall: Floats) -> Iterator[Lap]:
    """The order never repeats, so each lap lists the visits of one band of log weights."""
    width = max(len(cells), SHORTEST_LAP) / np.sum(1 / fall)
    made = np.zeros(len(cells), np.int64)
    for band in count(1):
        due = np.maximum(np.ceil((band * width - behind) / fall), 0).astype(np.int64)
        visited = np.repeat(np.arange(len(cells)), due - made)
        earlier = np.arange(len(visited)) - (np.cumsum(due - made) - due)[visited]
        if len(visited):
            yield Lap(cells[visited[np.argsort(behind[visited] + earlier * fall[visited], kind="stable")]])
        made = due


def _centre(prior: Floats) -> int:
    return int(np.searchsorted(np.cumsum(prior), 0.5 - 1e-9))
