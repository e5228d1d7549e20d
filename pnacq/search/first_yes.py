"""Exact figures for Smith's search: dwell on the likeliest cell, and stop at the first yes.

Source: M. W. Smith, Technical Report 35, Southern Methodist University, 1969, chapter III. Numbers
such as (3-30) are its equations. They are rearranged here into sums of positive terms, since as
printed they cancel at small alpha.

A `prior` is a list of weights, or the result of `prepare`, which sorts it once for many calls.
For a prior of very many different weights, solve on `prepare(prior).coarse` first.
`pd` is 1 - beta, for when that is known more exactly than the subtraction gives it.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.search import first_yes_sums as sums
from pnacq.search.first_yes_order import Prepared as Prepared
from pnacq.search.first_yes_order import Rates, Rounds, first_visit, listed_dwells, rates
from pnacq.search.first_yes_order import prepare as prepare
from pnacq.search.first_yes_uniform import Figures as Figures
from pnacq.search.first_yes_uniform import uniform_figures as uniform_figures
from pnacq.search.priors import normalised

Prior = ArrayLike | Prepared
# Cells whose log weight lies this far below the second best change no digit of an unlimited search.
_NEGLIGIBLE_DEPTH = 70.0


class CutOff(NamedTuple):
    p_correct: float
    p_wrong: float
    p_no_lock: float
    mean_dwells: float


class Stops(NamedTuple):
    """The chance of stopping at dwell 1, 2, ..."""

    right: Floats
    wrong: Floats


class Bounds(NamedTuple):
    """What a cut-off takes from an unlimited search."""

    p_correct_low: float
    p_correct_high: float
    mean_dwells_high: float
    smith_high: float  # (3-29), another upper bound for p_correct, which is useless at tiny alpha


def figures(prior: Prior, alpha: float, beta: float, pd: float | None = None) -> Figures:
    """The outcome of an unlimited search, (3-28) and (3-44).

    >>> round(figures([6, 3, 2, 2, 2, 1, 1, 1, 1, 1], alpha=0.05, beta=0.1).mean_dwells, 6)
    4.124768
    """
    prior = prepare(prior)
    if prior.flat:
        return uniform_figures(prior.cells, alpha, beta, pd)
    p_correct, p_wrong, _, mean_dwells = within(prior, alpha, beta, math.inf, pd)
    return Figures(p_correct, p_wrong, mean_dwells)


def within(prior: Prior, alpha: float, beta: float, n: float, pd: float | None = None) -> CutOff:
    """The outcome of a search that gives up after `n` dwells. The work does not grow with `n`."""
    if not (n == math.inf or (n >= 0 and n == int(n))):
        raise InputError(f"a search is cut off after a whole number of dwells, not {n}")
    prior, rate = prepare(prior), rates(alpha, beta, pd)
    stay = min(first_visit(prior, rate), n)
    # The first visit is summed apart, so that p_wrong keeps its digits when one cell is nearly certain.
    on_true = prior.weights[0] * sums.geometric(stay, rate.true)
    on_wrong = prior.others * sums.geometric(stay, rate.wrong)
    p_no_lock = prior.weights[0] * math.exp(-stay * rate.true) + prior.others * math.exp(-stay * rate.wrong)
    if n > stay and prior.others:
        rounds, log_scale = _after_first_visit(prior, rate, stay, unlimited=n == math.inf)
        taken = -math.expm1(-rate.weight)  # the share of a cell's weight that a no removes
        later = sums.total(rounds, n - stay, taken)
        true_dwells, all_dwells = (later[[sums.ALIVE, sums.FIRST]] * math.exp(log_scale)) / [taken, 1]
        p_no_lock = 0.0
        if n < math.inf:
            left = math.exp(log_scale + rounds.log_left(n - stay))
            all_dwells += left * sums.geometric(n - stay, rate.wrong)
            p_no_lock = left * math.exp(-(n - stay) * rate.wrong)
        on_true += true_dwells
        on_wrong += max(all_dwells - true_dwells, 0.0)
    p_correct, p_wrong = min(float(rate.pd * on_true), 1.0), min(float(alpha * on_wrong), 1.0)
    return CutOff(p_correct, p_wrong, float(p_no_lock), float(on_true + on_wrong))


@np.errstate(over="ignore", invalid="ignore")  # past 1e150 dwells the square overflows
def time_moments(
    prior: Prior, alpha: float, beta: float, dwell_s: float, switch_s: float = 0.0, pd: float | None = None
) -> tuple[float, float]:
    """The mean and standard deviation of the time to the stop. Each move to another cell costs `switch_s`."""
    prior, rate = prepare(prior), rates(alpha, beta, pd)
    stay = first_visit(prior, rate)
    # These are moments of the time after the first dwell, lest the variance of a near-certain stop cancel.
    mean = square = 0.0
    for chance, decay in ((prior.weights[0], rate.true), (prior.others, rate.wrong)):
        mean += chance * math.exp(-decay) * dwell_s * sums.geometric(stay - 1, decay)
        square += chance * math.exp(-decay) * dwell_s**2 * sums.odd_geometric(stay - 1, decay)
    if prior.others:
        rounds, log_scale = _after_first_visit(prior, rate, stay, unlimited=True)
        later = sums.total(rounds, math.inf, -math.expm1(-rate.weight), second=True) * math.exp(log_scale)
        step_s = dwell_s + switch_s
        mean += step_s * later[sums.FIRST]
        square += step_s * (step_s * later[sums.SECOND] + 2 * (stay - 1) * dwell_s * later[sums.FIRST])
    return float(dwell_s + mean), math.sqrt(max(square - mean**2, 0.0)) if square < math.inf else math.inf


def schedule(prior: ArrayLike, alpha: float, beta: float, n: int, pd: float | None = None) -> Ints:
    """The cells, numbered from 0, of the first `n` dwells if all say no. Ties go to the lower number.

    >>> schedule([0.7, 0.2, 0.1], alpha=0.1, beta=0.3, n=6).tolist()
    [0, 0, 1, 2, 0, 1]
    """
    return listed_dwells(normalised(prior), rates(alpha, beta, pd), n)[0]


def stop_distribution(prior: ArrayLike, alpha: float, beta: float, n: int, pd: float | None = None) -> Stops:
    """The chance of a right stop (3-27), and of a wrong one, at each of the first `n` dwells."""
    chances, rate = normalised(prior), rates(alpha, beta, pd)
    cells, weights = listed_dwells(chances, rate, n)
    left = chances * np.exp(-rate.weight * np.bincount(cells, minlength=chances.size))
    # The weight of the other cells at each dwell, summed from the far end, where it is smallest.
    removed_later = np.append(np.cumsum(weights[:0:-1])[::-1], 0.0)[:n] * -math.expm1(-rate.weight)
    elsewhere = left.sum() + removed_later - weights * math.exp(-rate.weight)
    elsewhere[np.cumprod(cells == chances.argmax(), dtype=bool)] = np.delete(chances, chances.argmax()).sum()
    alive = np.exp(-rate.wrong * np.arange(n))
    return Stops(rate.pd * alive * weights, alpha * alive * np.maximum(elsewhere, 0.0))


def quantiles(
    prior: Prior, alpha: float, beta: float, levels: Iterable[float], pd: float | None = None
) -> list[int]:
    """For each level, the fewest dwells within which the search stops, right or wrong, with that chance."""
    prior, rate = prepare(prior), rates(alpha, beta, pd)
    rounds = Rounds(prior.logs[0] - prior.logs, prior.counts, rate)

    def quantile(level: float) -> int:
        if not 0 <= level < 1:
            raise InputError(f"a quantile's level should be at least 0 and below 1, not {level:g}")
        # The margin lets a level that is met exactly count as met, despite rounding.
        allowed = math.log1p(-level) - prior.logs[0] + 1e-12
        low, high = 0, math.ceil(uniform_figures(prior.cells, alpha, beta, pd).mean_dwells / (1 - level))
        while high - low > 1:
            middle = (low + high) // 2
            met = rounds.log_left(float(middle)) - middle * rate.wrong <= allowed
            low, high = (low, middle) if met else (middle, high)
        return high

    return [quantile(level) for level in levels]


def truncation_bounds(prior: ArrayLike, alpha: float, beta: float, n: int, pd: float | None = None) -> Bounds:
    """Bounds on the p_correct and the mean dwells that are lost by stopping after `n` >= 1 dwells.

    What is left is a search with some prior, and none is worse than the uniform one.
    """
    if n < 1:
        raise InputError(f"the bounds need at least one dwell, not {n}")
    prepared, rate = prepare(prior), rates(alpha, beta, pd)
    going = within(prepared, alpha, beta, n, pd).p_no_lock
    worst = uniform_figures(prepared.cells, alpha, beta, pd)
    rounds = Rounds(prepared.logs[0] - prepared.logs, prepared.counts, rate)
    number, rest = rounds.locate(n - 1)
    level = np.searchsorted(np.cumsum(rounds.counts * (rounds.joins <= number)), rest, side="right")
    alive = prepared.weights[0] * rounds.weights[level] * math.exp(-number * rate.weight - n * rate.wrong)
    smith = float(rate.pd * alive / alpha) if alpha else math.inf
    return Bounds(going * worst.p_correct, going, going * worst.mean_dwells, smith)


def least_confidence(cells: int, alpha: float, beta: float) -> float:
    """The declared cell's posterior is at least this, for every prior and history (3-33)."""
    pd = rates(alpha, beta).pd
    return pd / (pd + (cells - 1) * alpha)


def alpha_for_confidence(cells: int, beta: float, confidence: float) -> float:
    """The largest alpha at which `least_confidence` reaches `confidence` (3-34)."""
    if not (0 < confidence <= 1 and 0 <= beta < 1):
        raise InputError(f"need 0 < confidence <= 1 and 0 <= beta < 1, not {confidence:g} and {beta:g}")
    return (1 - beta) * min((1 - confidence) / confidence / (cells - 1) if cells > 1 else 1.0, 1.0)


def false_lock(alpha: float, n: float) -> float:
    """With no signal in any cell: the chance of a lock within `n` dwells (3-46)."""
    if not (0 <= alpha <= 1 and n >= 0):
        raise InputError(f"need 0 <= alpha <= 1 and n >= 0, not {alpha:g} and {n:g}")
    return -math.expm1(n * math.log1p(-alpha)) if 0 < alpha < 1 else float(alpha == 1 and n > 0)


def alpha_for_false_lock(chance: float, n: float) -> float:
    """The inverse of `false_lock`: the alpha of one dwell, if `n` dwells may lock falsely with `chance`."""
    if not n >= 1:
        raise InputError(f"a search has at least one dwell, not {n:g}")
    return false_lock(chance, 1 / n)


def _after_first_visit(prior: Prepared, rate: Rates, stay: float, *, unlimited: bool) -> tuple[Rounds, float]:
    """The rest of the search, and the log of the factor that turns its weights into chances."""
    depths = prior.logs[1] - prior.logs[1:]
    if unlimited:
        depths = depths[: np.searchsorted(depths, _NEGLIGIBLE_DEPTH)]
    fallen = max(prior.logs[1] - prior.logs[0] + stay * rate.weight, 0.0)
    place = np.searchsorted(depths, fallen)
    counts = np.insert(prior.counts[1 : 1 + depths.size], place, 1.0)
    return Rounds(np.insert(depths, place, fallen), counts, rate), prior.logs[1] - stay * rate.wrong
