"""The noncoherent energy detector: any two of d, alpha and beta give the third.

A look is z = d exp(j phi) + x + jy, with x and y standard normal. The detector says yes when
sum |z|^2 / 2 over its looks exceeds `threshold`, which is thus in units of the mean noise energy of
one look. `d` is per look. Arguments broadcast, and scalars give a Python float.
Source: Marcum, "A statistical theory of target detection by pulsed radar", 1960.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pnacq.dsp import marcum
from pnacq.errors import InputError


class OperatingPoint(NamedTuple):
    d: float
    alpha: float
    beta: float
    pd: float  # 1 - beta, but accurate when it is tiny
    threshold: float
    looks: int


def threshold_for(alpha: ArrayLike, looks: ArrayLike = 1) -> Any:
    """The threshold that noise alone exceeds with probability `alpha`: -ln(alpha) for one look.

    >>> round(threshold_for(1e-6), 4)
    13.8155
    """
    chance, count = checked("alpha", alpha, 0, 1), checked("looks", looks, 1)
    if type(count) is float and count == 1:
        if type(chance) is float:
            return abs(math.log(chance)) if chance else math.inf
        with np.errstate(divide="ignore"):
            return np.abs(np.log(chance))
    return plain(special.gammainccinv(count, chance))


def false_alarm(threshold: ArrayLike, looks: ArrayLike = 1) -> Any:
    """alpha: the chance that noise alone exceeds `threshold`."""
    level, count = checked("threshold", threshold, 0), checked("looks", looks, 1)
    return plain(np.exp(-level) if type(count) is float and count == 1 else special.gammaincc(count, level))


def miss(d: ArrayLike, threshold: ArrayLike, looks: ArrayLike = 1) -> Any:
    """beta: the chance that the true cell stays at or below `threshold`.

    >>> f"{miss(30, threshold_for(1e-6)):.3e}"
    '7.604e-136'
    """
    return _tail(d, threshold, looks, upper=False)


def detection(d: ArrayLike, threshold: ArrayLike, looks: ArrayLike = 1) -> Any:
    """pd = 1 - beta: the chance that the true cell exceeds `threshold`."""
    return _tail(d, threshold, looks, upper=True)


def required_d(alpha: ArrayLike, beta: ArrayLike, looks: ArrayLike = 1) -> Any:
    """The d at which a detector set for `alpha` misses with probability `beta`.

    >>> round(required_d(1.7e-4, 0.11), 2)
    5.29
    """
    chance, missed, count = _inside("alpha", alpha), _inside("beta", beta), checked("looks", looks, 1)
    if np.any(chance + missed > 1):
        raise InputError("alpha + beta must be below 1: a detector with no signal at all does better")
    threshold, target = threshold_for(chance, count), special.ndtri(missed)
    # The score falls almost linearly with the energy's standard deviation, sqrt(looks + 2 signal).
    floor = np.sqrt(count)

    def signal(rise: Any) -> Any:
        return plain(rise * (rise / 2 + floor))

    guess = np.maximum(-special.ndtri(chance) - target, 0.0)
    rise = _root(lambda x: target - marcum.score(signal(x), threshold, count), guess, lowest=0.0)
    return plain(np.sqrt(2 * signal(rise) / count))


def threshold_for_miss(d: ArrayLike, beta: ArrayLike, looks: ArrayLike = 1) -> Any:
    """The threshold at which a signal of index `d` is missed with probability `beta`."""
    missed, count = _inside("beta", beta), checked("looks", looks, 1)
    signal, target = count * checked("d", d, 0, 1e6) ** 2 / 2, special.ndtri(missed)
    # Start from the gamma law that has the same mean and variance.
    scale = (count + 2 * signal) / (count + signal)
    guess = np.log(scale * special.gammaincinv((count + signal) / scale, missed))
    found = _root(lambda x: marcum.score(signal, plain(np.exp(x)), count) - target, guess, lowest=-700.0)
    return plain(np.exp(found))


def alpha_for(d: ArrayLike, beta: ArrayLike, looks: ArrayLike = 1) -> Any:
    """The false-alarm chance at which a signal of index `d` is missed with probability `beta`."""
    return false_alarm(threshold_for_miss(d, beta, looks), looks)


def snr_db(d: ArrayLike) -> Any:
    """The signal-to-noise ratio of one look, 10 log10(d^2 / 2)."""
    with np.errstate(divide="ignore"):
        return plain(20 * np.log10(checked("d", d, 0) / math.sqrt(2)))


def d_from_snr_db(snr_db: ArrayLike) -> Any:
    """The inverse of `snr_db`."""
    return plain(math.sqrt(2) * 10 ** (checked("snr-db", snr_db, -math.inf, 3000) / 20))


def operating_point(
    d: float | None = None, alpha: float | None = None, beta: float | None = None, looks: int = 1
) -> OperatingPoint:
    """The detector's figures, from exactly two of `d`, `alpha` and `beta`.

    >>> round(operating_point(d=5, alpha=1.7e-4).beta, 4)
    0.1726
    """
    if d is not None and alpha is not None and beta is None:
        threshold = threshold_for(alpha, looks)
        missed, pd = miss(d, threshold, looks), detection(d, threshold, looks)
        return OperatingPoint(float(d), float(alpha), missed, pd, threshold, looks)
    if d is None and alpha is not None and beta is not None:
        if alpha + beta >= 1:
            raise InputError(f"alpha + beta = {alpha + beta:g} must be below 1: a coin does as well")
        needed = required_d(alpha, beta, looks)
        return OperatingPoint(needed, alpha, beta, 1 - beta, threshold_for(alpha, looks), looks)
    if d is not None and alpha is None and beta is not None:
        threshold = threshold_for_miss(d, beta, looks)
        return OperatingPoint(float(d), false_alarm(threshold, looks), beta, 1 - beta, threshold, looks)
    raise InputError("give exactly two of d, alpha and beta: they fix the third")


def checked(name: str, value: Any, low: float, high: float = math.inf) -> Any:
    """`value` as a Python float or an array of floats, all within [low, high]."""
    if isinstance(value, float | int):
        if low <= value <= high:
            return float(value)
        bad = value
    else:
        values = np.asarray(value, dtype=float)
        good = (values >= low) & (values <= high)
        if good.all():
            return plain(values)
        bad = values[~good].flat[0]
    bounds = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
    raise InputError(f"{name} = {bad:g}: should be {bounds}")


def plain(value: Any) -> Any:
    """An array as it is, and a NumPy scalar as a Python float."""
    return value if isinstance(value, np.ndarray) and value.ndim else float(value)


def _inside(name: str, value: ArrayLike) -> Any:
    chance = checked(name, value, 0, 1)
    if np.any((chance < 1e-300) | (chance == 1)):
        raise InputError(f"{name} must be at least 1e-300 and below 1 for the rest to be solved for")
    return chance


def _tail(d: ArrayLike, threshold: ArrayLike, looks: ArrayLike, *, upper: bool) -> Any:
    index, count = checked("d", d, 0), checked("looks", looks, 1)
    return marcum.tail(count * index * index / 2, checked("threshold", threshold, 0), count, upper=upper)


def _root(rising: Callable[[Any], Any], guess: Any, lowest: float) -> Any:
    """Where each element of a smooth, nearly straight function crosses 0, by the secant method."""
    before, x = guess + 1e-4, guess
    value_before, settled = rising(before), np.False_
    for _ in range(60):
        value = rising(x)
        change = value - value_before
        settled = settled | (change == 0)
        step = ~settled * value * (x - before) / (change + settled * (change == 0))
        before, value_before, x = x, value, np.maximum(x - step, lowest)
        settled = settled | (np.abs(x - before) < 1e-12)
        if settled.all():
            break
    return x
