"""Checks on the arguments of functions that users call straight from Python."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.search.priors import normalised, uniform


def whole(name: str, value: object, low: int, high: float = np.inf) -> int:
    if isinstance(value, float) and value.is_integer():  # as in 1e6
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        allowed = f"of at least {low}" if high == np.inf else f"from {low} to {high:,}"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r:.40}")
    return int(value)


def number(name: str, value: object, low: float = -np.inf, high: float = np.inf, ends: bool = False) -> float:
    """`value` lies between the bounds, which are themselves allowed if `ends` is set."""
    if not isinstance(value, Real) or not (low < float(value) < high or (ends and value in (low, high))):
        allowed = f"[{low:g}, {high:g}]" if ends else f"({low:g}, {high:g})"
        raise InputError(f"{name} must be a number in {allowed}, not {value!r:.40}")
    return float(value)


def probability(name: str, value: object) -> float:
    return number(name, value, 0, 1, ends=True)


def distribution(prior: ArrayLike | None, size: int) -> Floats:
    """`size` weights, scaled to sum to 1. None stands for equal weights."""
    chances = uniform(size) if prior is None else normalised(prior)
    if chances.size != size:
        raise InputError(f"the prior needs {size} weights, not {chances.size}")
    return chances
