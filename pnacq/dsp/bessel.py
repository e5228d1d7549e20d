"""ln I0, the heart of noncoherent evidence, in a form that compiles."""

import math
from typing import Any

import numpy as np
from scipy import special

from pnacq.arrays import Floats
from pnacq.kernel import kernel

LIMIT, NODES_A_UNIT = 32, 64
SERIES_LIMIT = 0.05  # where both forms of ln I0 are good to 1e-12 of it


@kernel
def _series(q: Any) -> Any:
    """ln I0 for a small q = x^2 / 4."""
    return q * (1 - q * (1 / 4 - q * (1 / 9 - q * 11 / 192)))


def log_i0_array(x: Floats) -> Floats:
    """ln I0(x) for x >= 0. A small x takes the power series, since x + ln(i0e(x)) would lose its digits."""
    series = _series(np.minimum(x, SERIES_LIMIT) ** 2 / 4)
    return np.asarray(np.where(x < SERIES_LIMIT, series, x + np.log(special.i0e(x))))


def _taylor_terms() -> Floats:
    x = np.arange(LIMIT * NODES_A_UNIT + 1) / NODES_A_UNIT
    slope = special.i1e(x) / special.i0e(x)
    curvature = 1 - np.divide(slope, x, out=np.full_like(x, 0.5), where=x > 0) - slope**2
    return np.column_stack([log_i0_array(x), slope, curvature / 2])


_TERMS = _taylor_terms()


_I0 = special.i0(np.arange(LIMIT * NODES_A_UNIT + 2) / NODES_A_UNIT)
LOG_LARGEST = 300.0  # a product of two such numbers is still a float


@kernel
def i0_times(x: float, factor: float, log_factor: float) -> float:
    """I0(x) times a factor, to 1e-4, and at most exp(LOG_LARGEST). For most x it takes no exponential."""
    if x < LIMIT:
        place = x * NODES_A_UNIT
        node = int(place)
        return float(factor * (_I0[node] + (place - node) * (_I0[node + 1] - _I0[node])))
    return math.exp(min(log_i0(x) + log_factor, LOG_LARGEST))


@kernel
def log_i0(x: float) -> float:
    """ln I0(x) for x >= 0, to 1e-7: a parabola through the nearest node, or the asymptotic series.

    >>> round(log_i0(1.0), 6)
    0.235914
    """
    if x < SERIES_LIMIT:  # the evidence of a very short dwell lies in the x^4 term, which a parabola lacks
        return float(_series(x * x / 4))
    if x < LIMIT:
        node = int(x * NODES_A_UNIT + 0.5)
        step = x - node / NODES_A_UNIT
        return float(_TERMS[node, 0] + step * (_TERMS[node, 1] + step * _TERMS[node, 2]))
    return x - 0.5 * math.log(2 * math.pi * x) + (1 / 8 + (1 / 16 + 25 / 384 / x) / x) / x
