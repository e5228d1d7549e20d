"""95 % intervals."""

import math

from scipy import special

Interval = tuple[float, float]


def binomial_interval(hits: int, trials: int, tail: float = 0.025) -> Interval:
    """Clopper and Pearson's interval, which never covers less than it says.

    >>> [round(edge, 4) for edge in binomial_interval(0, 100)]
    [0.0, 0.0362]
    """
    low = special.betaincinv(hits, trials - hits + 1, tail) if hits else 0.0
    high = special.betaincinv(hits + 1, trials - hits, 1 - tail) if hits < trials else 1.0
    return float(low), float(high)


def share_of(hits: int, among: int) -> tuple[float, Interval]:
    """A counted share and its interval, which are NaN if there was nothing to count."""
    return (hits / among, binomial_interval(hits, among)) if among else (math.nan, (math.nan, math.nan))


def mean_interval(total: float, total_of_squares: float, count: int, tail: float = 0.025) -> Interval:
    """Student's interval for the mean of values that cannot be negative. One value has none."""
    if count < 2:
        return math.nan, math.nan
    total, mean = float(total), float(total) / count
    variance = max(total_of_squares - total * mean, 0.0) / (count - 1)
    margin = float(special.stdtrit(count - 1, 1 - tail)) * math.sqrt(variance / count)
    return max(mean - margin, 0.0), mean + margin
