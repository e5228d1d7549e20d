"""Kulik's bounded candidate list: compare objects in order, and list those accepted until the list is full.

Source: S. D. Kulik, "Model for Evaluating the Effectiveness of Search Operations". His P1 is `pd` here and
his P2 is 1 - `alpha`: taking alpha itself keeps a tiny false-alarm rate exact.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from numpy.typing import ArrayLike
from scipy import special

from pnacq.errors import InputError
from pnacq.search.arguments import distribution, number, probability, whole
from pnacq.search.list_filling import at_most, more_than, scan
from pnacq.search.priors import MAX_CELLS


class Indicator(NamedTuple):
    present: float  # given that one object matches
    absent: float  # given that none does
    overall: float


class Indicators(NamedTuple):
    length: Indicator  # F1, F2, Lx: the mean length of the list
    correct: Indicator  # S1, S2, Vx: the chance that the match is listed, or that no match leaves it empty
    comparisons: Indicator  # W1, W2, Hx
    mean_time: float  # Tx, in the unit of `comparison_time`


def indicators(
    objects: int,
    capacity: int,
    alpha: float,
    pd: float,
    p_present: float = 1.0,
    prior: ArrayLike | None = None,
    comparison_time: float = 1.0,
) -> Indicators:
    """All indicators of one scan. `prior` weighs the positions of the match, in scan order.

    >>> round(indicators(5, 2, alpha=0.3, pd=0.9, p_present=0.6).length.overall, 6)
    1.538322
    """
    objects, capacity, alpha = _checked(objects, capacity, alpha)
    pd, p_present = probability("pd", pd), probability("p_present", p_present)
    comparison_time = number("comparison_time", comparison_time, 0)
    chances = distribution(prior, objects)

    def both(present: float, absent: float) -> Indicator:
        return Indicator(float(present), float(absent), float(p_present * present + (1 - p_present) * absent))

    reached, compared = scan(objects, capacity, alpha, pd)
    with_match, without = 1 + _length(objects - 1, capacity - 1, alpha), _length(objects - 1, capacity, alpha)
    comparisons = both((chances * compared).sum(), reached.sum())
    return Indicators(
        both(pd * with_match + (1 - pd) * without, _length(objects, capacity, alpha)),
        both(pd * min((chances * reached).sum(), 1.0), math.exp(special.xlog1py(objects, -alpha))),
        comparisons,
        comparison_time * comparisons.overall,
    )


def mean_length(objects: int, capacity: int, alpha: float) -> float:
    """F2 = E[min(Bin(objects, alpha), capacity)], the mean length of the list when nothing matches."""
    return _length(*_checked(objects, capacity, alpha))


def alpha_for_length(objects: int, capacity: int, length: float) -> float:
    """The inverse of `mean_length`. It rises with `length`, so bounds on F2 give bounds on alpha."""
    from scipy.optimize import brentq  # slow to import, and needed only here

    objects, capacity, _ = _checked(objects, capacity, 0)
    length = number("the mean length", length, 0, capacity, ends=True)
    unbounded = length / objects  # the answer for a list that never fills, and a floor for any other
    if length == capacity:
        return 1.0
    if _length(objects, capacity, unbounded) >= length:
        return unbounded
    log_alpha = brentq(
        lambda x: _length(objects, capacity, math.exp(x)) - length, math.log(unbounded) - 1, 0, xtol=1e-15
    )
    return math.exp(log_alpha)


def truncation(objects: int, capacity: int, alpha: float, delta: float) -> tuple[int, float]:
    """The least E >= capacity at which Kulik's sum for F2 may be cut within `delta`, and the error left."""
    objects, capacity, alpha = _checked(objects, capacity, alpha)
    last = _rarely_passed(objects, alpha, number("delta", delta, 0) / capacity, capacity, objects)
    return last, capacity * more_than(objects, last, alpha)


def longest_list(required: float, *examiners: Mapping[int, float]) -> int:
    """L_max: the longest list that every examiner handles with at least the `required` accuracy.

    Each examiner is a table of accuracy by list length. Between two lengths the lower accuracy holds.
    """
    required = probability("the required accuracy", required)
    if not examiners or not all(isinstance(table, Mapping) for table in examiners):
        raise InputError("give each examiner as a table of accuracy by list length, such as {10: 0.99}")
    limits: list[int] = []
    for table in examiners:
        rows = sorted((whole("a list length", n, 1), probability("an accuracy", table[n])) for n in table)
        passed = next((i for i, (_, accuracy) in enumerate(rows) if accuracy < required), len(rows))
        if not passed:
            raise InputError(f"examiner {len(limits) + 1} is not accurate to {required} on the shortest list")
        limits.append(rows[passed - 1][0])
    return min(limits)


def examiners_needed(length: float, longest: int) -> int:
    """Kulik's ceil(Lx / L_max): enough for a list of the mean `length`, but not for every list."""
    share = number("the mean length", length, 0, MAX_CELLS, ends=True) / whole("longest", longest, 1)
    return math.ceil(share * (1 - 1e-12))  # a computed 125.00000000000001 needs no sixth examiner


def p_longer(objects: int, capacity: int, alpha: float, entries: int) -> float:
    """The chance that the list has more than `entries` entries when nothing matches."""
    objects, capacity, alpha = _checked(objects, capacity, alpha)
    return more_than(objects, entries, alpha) if whole("entries", entries, 0) < capacity else 0.0


def examiners_for_risk(objects: int, capacity: int, alpha: float, longest: int, risk: float) -> int:
    """The fewest examiners who are overloaded with a chance of at most `risk`, when nothing matches."""
    objects, capacity, alpha = _checked(objects, capacity, alpha)
    return examiners_needed(_rarely_passed(objects, alpha, number("risk", risk, 0, 1), 0, capacity), longest)


def _checked(objects: int, capacity: int, alpha: float) -> tuple[int, int, float]:
    objects = whole("objects", objects, 1, MAX_CELLS)
    return objects, min(whole("capacity", capacity, 1), objects), probability("alpha", alpha)


def _length(n: int, capacity: int, alpha: float) -> float:
    return n * alpha * at_most(n - 1, capacity - 2, alpha) + capacity * more_than(n, capacity - 1, alpha)


def _rarely_passed(objects: int, alpha: float, chance: float, low: int, high: int) -> int:
    """The least count from `low` to `high` that the false alarms exceed with at most `chance`."""
    return low + bisect_left(range(low, high), True, key=lambda k: more_than(objects, k, alpha) <= chance)
