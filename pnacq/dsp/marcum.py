"""Both tails of the energy of M looks at a steady signal in noise: Marcum's Q function.

Energies are in units of the mean noise energy of one look, and `signal` is that of all M looks.
The energy stays below `threshold` just when Poisson(threshold) - Poisson(signal) >= M.
"""

from typing import Any

import numpy as np
from scipy import special

# SciPy's noncentral chi-square CDF is quick, but underflows early, has no upper tail, and slows
# down as the signal grows. Outside these bounds the contour integral takes over.
_SMALLEST_LOWER, _SMALLEST_UPPER, _LARGEST_ENERGY = 1e-25, 1e-2, 2000.0
_NODES = np.arange(24) + 0.5
_CHUNK = 1024


def tail(signal: Any, threshold: Any, looks: Any, *, upper: bool) -> Any:
    """P(energy > threshold) if `upper`, else P(energy <= threshold). Floats or arrays."""
    if type(signal) is type(threshold) is type(looks) is float:
        if signal + threshold + looks < _LARGEST_ENERGY:
            lower = float(special.chndtr(2 * threshold, 2 * looks, 2 * signal))
            if 1 - lower > _SMALLEST_UPPER if upper else lower > _SMALLEST_LOWER:
                return 1 - lower if upper else lower
        return float(_tail_by_contour(signal, threshold, looks, upper))
    signal, threshold, looks = np.broadcast_arrays(signal, threshold, looks)
    modest = signal + threshold + looks < _LARGEST_ENERGY
    lower = special.chndtr(np.where(modest, 2 * threshold, 0), 2 * looks, np.where(modest, 2 * signal, 0))
    chance = np.ravel(1 - lower if upper else lower)
    hard = np.flatnonzero(~(modest.ravel() & (chance > (_SMALLEST_UPPER if upper else _SMALLEST_LOWER))))
    for start in range(0, hard.size, _CHUNK):
        part = hard[start : start + _CHUNK]
        chance[part] = _tail_by_contour(signal.flat[part], threshold.flat[part], looks.flat[part], upper)
    return chance.reshape(signal.shape)


def score(signal: Any, threshold: Any, looks: Any) -> Any:
    """The normal deviate of the lower tail: nearly linear, and finite where a tail underflows."""
    lower = tail(signal, threshold, looks, upper=False)
    if np.all((lower > 1e-300) & (lower < 1 - _SMALLEST_UPPER)):
        return special.ndtri(lower)
    log_chance, is_upper = _far_tail(signal, threshold, looks)
    return (1 - 2 * is_upper) * special.ndtri_exp(log_chance)


def _tail_by_contour(signal: Any, threshold: Any, looks: Any, upper: bool) -> Any:
    log_chance, is_upper = _far_tail(signal, threshold, looks)
    log_chance = np.where(threshold > 0, log_chance, -np.inf)
    return np.where(is_upper == upper, np.exp(log_chance), -np.expm1(log_chance))


def _far_tail(signal: Any, threshold: Any, looks: Any) -> tuple[Any, Any]:
    """The log of the tail that does not hold the mean, and whether that is the upper one.

    The tail is the integral of G(z) / (z^M (z - 1)) round a circle, where G is the generating
    function of the Poisson difference. On the circle through the saddle point, of radius exp(u),
    the integrand is a bell that a few midpoints sum to full precision. The only other error of
    that rule comes from the pole at 1, and is known in closed form.
    """
    signal, threshold = np.minimum(signal, 1e100), np.minimum(np.maximum(threshold, 1e-305), 1e100)
    spread = np.sqrt(looks * looks + 4 * signal * threshold)
    u = np.minimum(np.log(looks + spread) - np.log(2 * threshold), 705.0)
    log_peak = np.minimum(threshold * np.expm1(u) + signal * np.expm1(-u) - looks * u, 0.0)
    points = np.maximum(2.0 * _NODES.size, 12 * np.sqrt(spread))

    angle = np.multiply.outer(_NODES, 2 * np.pi / points)
    sine, versine = np.sin(angle), 2 * np.sin(angle / 2) ** 2
    phase = looks * (sine - angle)
    is_upper = u < 0
    # The real part of exp(j phase) z / (z - 1), in terms of r = min(|z|, 1 / |z|) so that nothing overflows.
    r, gap = np.exp(-np.abs(u)), -np.expm1(-np.abs(u))
    along = gap - versine * is_upper + r * versine * (u >= 0)
    across = sine * (r * (u >= 0) - is_upper)
    bell = np.exp(-spread * versine) / (gap * gap + 2 * r * versine)
    total = (bell * (np.cos(phase) * along + np.sin(phase) * across)).sum(axis=0) * 2 / points
    total = total * r**is_upper

    # Far from the mean the pole's share is below rounding, and its formula does not hold.
    near = np.abs(threshold - signal - looks) < points
    pole = np.exp(np.minimum(special.log_expit(-points * np.abs(u)) - log_peak, 0.0)) * near
    return log_peak + np.log(np.maximum(total + pole, 1e-300)), is_upper
