"""The order in which the first-yes search dwells on its cells, for as long as every answer is no.

A no multiplies a cell's weight by rho = beta / (1 - alpha). So the search runs in rounds: a cell
joins once the best weight has fallen to within a factor rho of its own, and from then on has one
dwell a round, always at the same place among the others.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.search.priors import normalised

# Stand-ins for a decay rate of 0 and of infinity, which give the same answers and need no cases.
SLOWEST, FASTEST = 1e-305, 1e4
# Log weights that agree to this many decimals are a tie.
TIE_DECIMALS = 11
MAX_LISTED_DWELLS = 2**25


class Rates(NamedTuple):
    """A detector's errors, and the rates at which noes wear down each chance."""

    alpha: float
    pd: float
    wrong: float  # -ln(1 - alpha)
    true: float  # -ln(beta)
    weight: float  # -ln(rho)


def rates(alpha: float, beta: float, pd: float | None = None) -> Rates:
    """`pd` is 1 - beta, for when that is known more exactly than the subtraction gives it."""
    pd = 1 - beta if pd is None else pd
    for name, value in (("alpha", alpha), ("beta", beta), ("pd", pd)):
        if not 0 <= value <= 1:
            raise InputError(f"{name} = {value:g}: should be between 0 and 1")
    if pd <= alpha or (pd == 1 - beta and alpha + beta >= 1 and pd > 1e-9):
        raise InputError(f"alpha + beta = {alpha + beta:g} must be below 1: a coin does as well")
    wrong = -math.log1p(-alpha)
    true = FASTEST if beta == 0 else -math.log(beta) if beta < 0.5 else -math.log1p(-pd)
    weight = true - wrong if true > 2 * wrong else -math.log1p((alpha - pd) / (1 - alpha))
    return Rates(alpha, pd, max(wrong, SLOWEST), true, max(weight, SLOWEST))


@dataclass(frozen=True)
class Prepared:
    """A prior as its different weights above 0, largest first. The best cell has a level to itself."""

    weights: Floats
    counts: Floats
    best_wins_ties: bool  # its number is below those of all the next best cells

    @cached_property
    def cells(self) -> int:
        """How many cells may hold the signal."""
        return int(self.counts.sum())

    @cached_property
    def logs(self) -> Floats:
        return np.log(self.weights)

    @cached_property
    def others(self) -> float:
        """The chance that the best cell is not the true one."""
        return float((self.weights[1:] * self.counts[1:]).sum())

    @property
    def flat(self) -> bool:
        return bool(self.weights[0] == self.weights[-1])

    @cached_property
    def coarse(self) -> "Prepared":
        """A stand-in for solvers to search on: cells of nearly equal weight share their mean.

        Its figures take about a millisecond, and are within about 2e-4 of the prior's own. A prior
        of few levels is its own stand-in.
        """
        steps = np.linspace(0, 1, 96)
        if self.weights.size <= 4 * steps.size:
            return self
        masses = self.weights * self.counts
        depth = self.logs[1] - self.logs[1:]
        scales = (np.cumsum(masses[1:]), np.cumsum(self.counts[1:]), np.minimum(depth, 25.0), depth)
        cuts = [1 + np.searchsorted(scale, steps[:-1] * scale[-1]) for scale in scales]
        starts = np.unique(np.concatenate([[0], *cuts]))
        counts = np.add.reduceat(self.counts, starts)
        means = np.minimum.accumulate(np.add.reduceat(masses, starts) / counts)
        return Prepared(means, counts, self.best_wins_ties)


def prepare(prior: ArrayLike | Prepared) -> Prepared:
    """Check and sort `prior` once, for many calls."""
    if isinstance(prior, Prepared):
        return prior
    chances = normalised(prior)
    best = int(chances.argmax())
    rest = np.delete(chances, best)
    weights, counts = np.unique(rest[rest > 0], return_counts=True)
    wins = not rest.size or best <= rest.argmax()
    return Prepared(np.append(chances[best], weights[::-1]), np.append(1.0, counts[::-1]), bool(wins))


def first_visit(prior: Prepared, rate: Rates) -> float:
    """How many dwells the best cell gets before the first move. Every later dwell is a move."""
    if prior.weights.size == 1:
        return float(np.ceil(800 / rate.true))  # by then the chance of no stop has underflowed
    lead = float(prior.logs[0] - prior.logs[1])
    level = float(round(lead / rate.weight))
    if level and abs(lead - level * rate.weight) < 10.0**-TIE_DECIMALS:
        return level + prior.best_wins_ties
    return lead // rate.weight + 1


class Rounds:
    """Levels of `counts` cells whose log weights lie `depths` below 0, in their order within a round."""

    def __init__(self, depths: Floats, counts: Floats, rate: Rates) -> None:
        joins = np.floor(depths / rate.weight)
        offsets = np.clip(depths - joins * rate.weight, 0, rate.weight)
        order = np.argsort(offsets, kind="stable")
        self.rate = rate
        self.joins, self.counts = joins[order], counts[order]
        self.weights = np.exp(-offsets[order])  # in round r, a dwell has rho^r times this weight
        # A span is a run of rounds with the same cells: its first round, and the dwells of each round.
        firsts = np.flatnonzero(np.diff(joins, prepend=-1))
        self.spans = joins[firsts]
        self.sizes = np.cumsum(np.add.reduceat(counts, firsts))
        self.starts = np.append(0.0, np.cumsum(self.sizes[:-1] * np.diff(self.spans)))
        self._listed: tuple[float, Floats, Floats] = (-1.0, self.spans, self.spans)

    def locate(self, dwells: float) -> tuple[float, float]:
        """After so many dwells: the rounds that are complete, and the dwells of the next one."""
        span = int(np.searchsorted(self.starts, dwells, side="right")) - 1
        whole, rest = divmod(dwells - self.starts[span], self.sizes[span])
        return float(self.spans[span] + whole), float(rest)

    def log_left(self, dwells: float) -> float:
        """The log of all the cells' weight after so many noes."""
        number, rest = self.locate(dwells)
        if self._listed[0] != number:
            self._listed = (number, *self._course(number))
        _, ends, left = self._listed
        level = int(np.searchsorted(ends, rest, side="right"))
        share = (rest - ends[level - 1]) / (ends[level] - ends[level - 1])
        weight = float((1 - share) * left[level - 1] + share * left[level])
        return (math.log(weight) if weight else -math.inf) - number * self.rate.weight

    def _course(self, number: float) -> tuple[Floats, Floats]:
        """At each change of level in one round: the dwells done, and the weight left over rho^round."""
        active = self.joins <= number
        masses = self.weights * self.counts
        waiting = (masses[~active] * np.exp((number - self.joins[~active]) * self.rate.weight)).sum()
        ahead = np.append(np.cumsum(masses[active][::-1])[::-1], 0.0)
        behind = np.append(0.0, np.cumsum(masses[active])) * math.exp(-self.rate.weight)
        return np.append(0.0, np.cumsum(self.counts[active])), waiting + ahead + behind


def listed_dwells(prior: Floats, rate: Rates, n: int) -> tuple[Ints, Floats]:
    """The cell of each of the first `n` dwells, and its weight just before that dwell."""
    if not 0 <= n <= MAX_LISTED_DWELLS:
        raise InputError(f"0 to {MAX_LISTED_DWELLS} dwells can be listed, not {n}")
    cells = np.flatnonzero(prior)
    depths = math.log(prior.max()) - np.log(prior[cells])
    last, _ = Rounds(np.sort(depths), np.ones(cells.size), rate).locate(n)
    # One round more than needed, for ties that straddle two rounds.
    visits = np.maximum(last + 2 - np.floor(depths / rate.weight), 0).astype(np.int64)
    earlier = np.arange(visits.sum()) - np.repeat(np.cumsum(visits) - visits, visits)
    depths = np.repeat(depths, visits) + earlier * rate.weight
    order = np.argsort(np.round(depths / min(rate.weight, 1), TIE_DECIMALS), kind="stable")[:n]
    return np.repeat(cells, visits)[order], prior.max() * np.exp(-depths[order])
