"""Cell-averaging CFAR: the energy detector when the noise power has to be estimated.

The estimate is the mean energy of one look over `reference` other cells, each of `looks` looks, that
hold noise alone. The detector says yes when the cell's energy exceeds `threshold` times that estimate.
So `threshold` has the unit of `pnacq.dsp.detector`, and tends to its value as `reference` grows.
The energy's share of the total follows a beta law, whatever the noise power.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pnacq.dsp import detector
from pnacq.dsp.detector import OperatingPoint, checked, plain
from pnacq.errors import InputError

MAX_REFERENCE_LOOKS = 2**26
FAINTEST_ENERGY, LARGEST_ENERGY = 1e-12, 1e6  # for SciPy's noncentral F law


class EnergyLaw(NamedTuple):
    """The energy detector's laws, with the noise power known or estimated from `reference` cells."""

    reference: int | None = None

    def threshold_for(self, alpha: ArrayLike, looks: ArrayLike) -> Any:
        if self.reference:
            return cfar_threshold(alpha, self.reference, looks)
        return detector.threshold_for(alpha, looks)

    def false_alarm(self, threshold: ArrayLike, looks: ArrayLike) -> Any:
        if self.reference:
            return cfar_false_alarm(threshold, self.reference, looks)
        return detector.false_alarm(threshold, looks)

    def detection(self, d: ArrayLike, threshold: ArrayLike, looks: ArrayLike) -> Any:
        if self.reference:
            return cfar_detection(d, threshold, self.reference, looks)
        return detector.detection(d, threshold, looks)

    def miss(self, d: ArrayLike, threshold: ArrayLike, looks: ArrayLike) -> Any:
        if self.reference:
            return cfar_miss(d, threshold, self.reference, looks)
        return detector.miss(d, threshold, looks)

    def operating_point(
        self, d: float | None, alpha: float | None, beta: float | None, looks: int
    ) -> OperatingPoint:
        if self.reference:
            return cfar_operating_point(self.reference, d, alpha, beta, looks)
        return detector.operating_point(d, alpha, beta, looks)

    def like(self, threshold: ArrayLike, looks: ArrayLike) -> Any:
        """The threshold that noise crosses as often as it crosses this one when its power is known."""
        return (
            self.threshold_for(detector.false_alarm(threshold, looks), looks) if self.reference else threshold
        )


def cfar_threshold(alpha: ArrayLike, reference: ArrayLike, looks: ArrayLike = 1) -> Any:
    """The threshold that noise alone exceeds with probability `alpha`: N (alpha^(-1/N) - 1) for one look.

    >>> round(cfar_threshold(1e-6, reference=16), 3)
    21.942
    """
    chance, (own, others) = checked("alpha", alpha, 0, 1), _looks(reference, looks)
    with np.errstate(divide="ignore", over="ignore"):
        return plain(
            others * special.betainccinv(own, others, chance) / special.betaincinv(others, own, chance)
        )


def cfar_false_alarm(threshold: ArrayLike, reference: ArrayLike, looks: ArrayLike = 1) -> Any:
    """alpha: the chance that noise alone exceeds `threshold`."""
    own, others = _looks(reference, looks)
    return plain(special.betainc(others, own, others / (others + checked("threshold", threshold, 0))))


def cfar_detection(d: ArrayLike, threshold: ArrayLike, reference: ArrayLike, looks: ArrayLike = 1) -> Any:
    """pd: the chance that the true cell exceeds `threshold`."""
    return _tails(d, threshold, reference, looks, upper=True)


def cfar_miss(d: ArrayLike, threshold: ArrayLike, reference: ArrayLike, looks: ArrayLike = 1) -> Any:
    """beta = 1 - pd, but accurate when it is tiny."""
    return _tails(d, threshold, reference, looks, upper=False)


def cfar_operating_point(
    reference: int,
    d: float | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    looks: int = 1,
) -> OperatingPoint:
    """The detector's operating point, from exactly two of `d`, `alpha` and `beta`."""
    # With the noise power known, the same input is checked, and gives a place to start from.
    known = detector.operating_point(d, alpha, beta, looks)

    def missed(index: float, threshold: float) -> float:
        return float(cfar_miss(index, threshold, reference, looks))

    if alpha is None:
        threshold = _crossing(lambda level: missed(known.d, level) - known.beta, known.threshold)
        return known._replace(alpha=cfar_false_alarm(threshold, reference, looks), threshold=threshold)
    threshold = cfar_threshold(alpha, reference, looks)
    if d is None:
        needed = _crossing(lambda index: known.beta - missed(index, threshold), known.d)
        return known._replace(d=needed, threshold=threshold)
    pd = cfar_detection(d, threshold, reference, looks)
    return known._replace(beta=missed(d, threshold), pd=pd, threshold=threshold)


def cfar_loss_db(alpha: float, beta: float, reference: int, looks: int = 1) -> float:
    """The extra SNR that `alpha` and `beta` take when the noise power is estimated.

    >>> round(cfar_loss_db(1e-6, 0.1, reference=16), 1)
    2.1
    """
    needed = cfar_operating_point(reference, alpha=alpha, beta=beta, looks=looks).d
    return 20 * math.log10(needed / detector.required_d(alpha, beta, looks))


def _looks(reference: ArrayLike, looks: ArrayLike) -> tuple[Any, Any]:
    """The looks at the cell under test, and at all the reference cells."""
    own = checked("looks", looks, 1)
    others = checked("reference cells x looks", own * checked("cfar", reference, 1), 1, MAX_REFERENCE_LOOKS)
    if np.any(np.asarray(reference) % 1):
        raise InputError("CFAR takes a whole number of reference cells")
    return own, others


def _tails(d: ArrayLike, threshold: ArrayLike, reference: ArrayLike, looks: ArrayLike, *, upper: bool) -> Any:
    given = checked("d", d, 0), checked("threshold", threshold, 0), *_looks(reference, looks)
    index, level, own, others = arrays = np.broadcast_arrays(*given)
    energy = own * index**2
    # SciPy's series is slow or wrong with next to no signal, where the central law holds.
    faint, modest = energy < FAINTEST_ENERGY, (energy < LARGEST_ENERGY) & (level < math.inf)
    usual = modest & ~faint
    energy, ratio = np.where(usual, energy, 1), np.where(usual, level / own, 1)
    if upper:
        from scipy.stats import ncf  # slow to import

        chance = ncf.sf(ratio, 2 * own, 2 * others, energy)
    else:
        chance = special.ncfdtr(2 * own, 2 * others, energy, ratio)
    central = (special.betainc if upper else special.betaincc)(others, own, others / (others + level))
    chance = np.where(faint, central, chance)
    hard = ~modest | np.isnan(chance)
    chance[hard] = [_tail(upper, *each) for each in np.stack(arrays, axis=-1)[hard]]
    return plain(chance)


def _tail(upper: bool, d: float, threshold: float, own: float, others: float) -> float:
    """For whole `others`, the noncentral beta law is a finite Poisson mixture of central ones."""
    if threshold == math.inf:
        return float(not upper)
    rest = others / (others + threshold)
    mean = min(own * d * d / 2 * rest, 1e300)
    reach = 40 * math.sqrt(mean) + 400  # Poisson weights further out underflow
    k = np.arange(math.floor(min(max(mean - reach, 0), others)), min(mean + reach, others))
    weights = np.exp(special.xlogy(k, mean) - mean - special.gammaln(k + 1))
    if upper:
        chance = weights @ special.betainc(others - k, own + k, rest) + special.gammainc(others, mean)
    else:
        chance = weights @ special.betaincc(others - k, own + k, rest)
    return min(float(chance), 1.0)


def _crossing(rising: Callable[[float], float], start: float) -> float:
    """Where a rising function of a positive number crosses 0."""
    from scipy.optimize import brentq

    low, high = start, start
    for factor in (1.01, 1.1, *[2.0] * 8, *[16.0] * 120):
        low, high = (low, high) if rising(low) <= 0 else (low / factor, low)
        low, high = (low, high) if rising(high) >= 0 else (high, high * factor)
        if rising(low) <= 0 <= rising(high):
            return float(brentq(rising, low, high, xtol=1e-300, rtol=1e-14, maxiter=300))
    raise InputError("no CFAR detector has these error rates: use more reference cells")
