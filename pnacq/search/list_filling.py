"""How a list of bounded length fills with false alarms: binomial tails, accurate when tiny."""

import math

import numpy as np
from scipy import special

from pnacq.arrays import Floats


def at_most(n: int, k: int, alpha: float) -> float:
    """B(n, k): the chance of at most k false alarms in n comparisons."""
    return float(special.betaincc(k + 1, n - k, alpha) if 0 <= k < n else k >= n)


def more_than(n: int, k: int, alpha: float) -> float:
    """1 - B(n, k)."""
    return float(special.betainc(k + 1, n - k, alpha) if 0 <= k < n else k < n)


def at_most_each(count: int, k: int, alpha: float) -> Floats:
    """B(n, k) for n = 0 .. count - 1, with only two calls of the incomplete beta function.

    B(n, k) exceeds B(last, k) by the chance that alarm k + 1 falls between the two. That chance is a sum
    of terms b(j, k), built by their ratios outwards from the largest, so that nothing cancels.
    """
    last = count - 1
    if not (0 <= k < last and 0 < alpha < 1):
        return np.where((np.arange(count) <= k) | (alpha == 0 and k >= 0), 1.0, 0.0)
    log_ratios = np.log1p(k / np.arange(1.0, last - k)) + math.log1p(-alpha)
    peak = np.count_nonzero(log_ratios > 0)
    terms = np.exp(np.concatenate([-sums_from(log_ratios[:peak]), log_ratios[peak:].cumsum()]))
    later = sums_from(terms)
    later = at_most(last, k, alpha) + more_than(last, k, alpha) / later[0] * later
    return np.concatenate([np.ones(k + 1), later[1:]])


def sums_from(terms: Floats) -> Floats:
    """sum(terms[i:]) for i = 0 .. len(terms)."""
    sums = np.zeros(terms.size + 1)
    terms[::-1].cumsum(out=sums[-2::-1])
    return sums


def false_cells_reached(ahead: Floats, behind: Floats) -> Floats:
    """For each position of the match, the mean number of other objects that the scan reaches.

    The object with j false ones before it is reached with chance `ahead[j]` if it comes before the
    match, and `behind[j]` if it comes after. There are only N - 1 of them: the last entries are unused.
    """
    reached = sums_from(behind[:-1])
    reached[1:] += ahead[:-1].cumsum()
    return reached


def scan(objects: int, capacity: int, alpha: float, pd: float) -> tuple[Floats, Floats]:
    """For each position of the match: the chance that the scan reaches it, and the mean comparisons."""
    room, room_for_two = (at_most_each(objects, capacity - spare, alpha) for spare in (1, 2))
    return room, room + false_cells_reached(room, (1 - pd) * room + pd * room_for_two)
