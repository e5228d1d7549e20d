"""Classifying n units, each defective with chance p, by testing them in groups (Section 10)."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.search.arguments import number, whole
from pnacq.search.general.matrix import Search
from pnacq.search.general.problems import defective_units
from pnacq.search.general.tree import solve

MAX_UNITS = 20_000
TIE = 1e-12


class Procedure(NamedTuple):
    """A non-mixing procedure. Each test takes the first units, of the defective group if there is one."""

    mean_tests: float
    pool_sizes: Ints  # [n]: how many to test, of n units of which nothing is known
    defective_sizes: Ints  # [D]: how many to test, of D > 1 units known to hold a defective


def optimal_non_mixing(units: int, p: float) -> Procedure:
    """Hwang's optimum: find each first defective by the optimal alphabetic tree.

    >>> round(optimal_non_mixing(100, 0.01).mean_tests, 6)
    8.32038
    """
    return _non_mixing(units, p, lambda costs, _: int(np.argmax(costs <= costs.min() * (1 + TIE))) + 1)


def entropy_non_mixing(units: int, p: float) -> Procedure:
    """Each test has the size whose chance of a positive answer is nearest 1/2."""
    return _non_mixing(units, p, lambda costs, known: min(entropy_group_size(p, known), costs.size))


def _non_mixing(units: int, p: float, pick: Callable[[Floats, int | None], int]) -> Procedure:
    """`pick(costs, D)` chooses a size, given the cost of going on after a test of 1, 2, ... units.

    The weights p q^i are geometric, so the cost of a subtree depends only on its length, times a power of q.
    """
    units, log_q = whole("units", units, 1, MAX_UNITS), _log_q(p)
    clean, dirty = np.exp(log_q * np.arange(units + 1)), -np.expm1(log_q * np.arange(units + 1))
    # Mean tests: to the first defective of a defective group (times its chance), of a pool, and in all.
    group, pool, total = np.zeros((3, units + 1))
    pool_sizes, defective_sizes = np.zeros((2, units + 1), np.int64)
    for n in range(1, units + 1):
        if n > 1:
            costs = group[1:n] + clean[1:n] * group[n - 1 : 0 : -1]
            defective_sizes[n] = pick(costs, n)
            group[n] = dirty[n] + costs[defective_sizes[n] - 1]
        costs = group[1 : n + 1] + clean[1 : n + 1] * pool[n - 1 :: -1]
        pool_sizes[n] = pick(costs, None)
        pool[n] = 1 + costs[pool_sizes[n] - 1]
        total[n] = pool[n] + p * (clean[:n] * total[n - 1 :: -1]).sum()
    return Procedure(float(total[units]), pool_sizes, defective_sizes)


def halving_size(p: float, defective_group: int | None = None) -> float:
    """The size, not a whole number, at which a test is positive half of the time."""
    log_q = _log_q(p)
    if defective_group is None:
        return math.log(0.5) / log_q
    return math.log1p(math.expm1(whole("defective_group", defective_group, 2) * log_q) / 2) / log_q


def entropy_group_size(p: float, defective_group: int | None = None) -> int:
    """The whole size next to `halving_size` whose chance of a positive answer is nearer 1/2."""
    size, log_q = max(math.floor(halving_size(p, defective_group)), 1), _log_q(p)
    known = -math.expm1(defective_group * log_q) if defective_group else 1.0
    low, high = (abs(-math.expm1(k * log_q) / known - 0.5) for k in (size, size + 1))
    return size + (high < low - TIE)


def entropy_unrestricted(units: int, p: float) -> float:
    """The mean number of tests if each is the one, of all groups, whose answer is nearest to even odds."""

    def unevenness(search: Search, tests: Ints) -> Floats:
        return np.abs(search.block_table(search.belief, tests)[:, 1] - 0.5)

    p = number("p", p, 1e-9, 1)  # for a rarer defective, all groups would tie
    return solve(defective_units(units, p), unevenness, tie=TIE).mean


def entropy_bound(units: int, p: float) -> float:
    """The entropy of the units in bits: no procedure of yes and no takes fewer tests on average."""
    log_q = _log_q(p)
    return whole("units", units, 1) * -(p * math.log(p) + (1 - p) * log_q) / math.log(2)


def power_of_two_split(units: int) -> int:
    """The power of two from units/3 up to, but not including, 2 units/3."""
    return 1 << ((whole("units", units, 2) - 1) // 3).bit_length()


def additive_tests(units: int, p: float) -> float:
    """A(n), the least mean number of tests that answer with the sum of a group's effects.

    Test all, then split each positive group by `power_of_two_split`: subtraction gives the other part.
    """
    log_q = _log_q(p)

    @cache
    def splits(n: int) -> float:
        if n == 1:
            return 0.0
        part = power_of_two_split(n)
        return -math.expm1(n * log_q) + splits(part) + splits(n - part)

    return 1 + splits(whole("units", units, 1, 2**53))


def _log_q(p: float) -> float:
    return math.log1p(-number("p", p, 1e-300, 1))
