"""How likely a peak is to be nothing, judged by the next highest values of its own surface.

The law of white noise does not hold on real recordings. Other signals repeat with the code's period, so
their cross-correlation does not average away. Both have a tail that falls at least exponentially, and
both look the same at every timing. So the tail is measured at other timings, and extended to the peak.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pnacq.arrays import Floats
from pnacq.dsp.baseband import Samples

MIN_CHIPS = 7
TAIL_VALUES = 64
# A peak may pass any of this many tests, so each has that share of the false alarms.
TESTS = 5
# From this length on, the half period that follows the peak is left to its echoes.
LONG_CODE = 255
# Another sender's cross-correlation is this much above its mean where the two codes' chips line up.
ALIGNED = 1.5
# Its pattern need not be Gaussian, so where its variance is measured, that counts this many times.
PATTERN_MARGIN = 2


def middle(values: NDArray[Any]) -> float:
    """The median, or the higher of the middle two, in a fraction of the time that np.median takes."""
    return float(np.partition(values, values.size // 2)[values.size // 2])


def chance_of_peak(
    profile: NDArray[np.float32], lag: int, floor: float, chips: int, rows: int, looks: int
) -> float:
    """The expected number of timings that reach `profile[lag]` with no signal there.

    `profile` is the highest energy of `rows` rows at each lag, and `floor` the usual energy of a cell.
    """
    # With the peak in the first chip, the others are those from `first` up to `last`.
    guard = 2 if chips > 15 else 1
    first, last = chips // 2 if chips >= LONG_CODE else 1 + guard, chips - guard
    edges = np.arange(first, last + 1) * profile.size // chips
    others = np.concatenate([profile[lag - 1 :], profile[: lag - 1]])[: edges[-1]]
    peak = float(profile[lag])
    # One value a chip, so that they are nearly independent.
    by_tail = chips * _tail_share(
        np.maximum.reduceat(others, edges[:-1]).astype(float), peak, floor, rows, looks
    )
    # Few chips make a poor tail. At worst nothing averages away, and energy is exponential about its mean.
    total = ALIGNED * float(others[edges[0] :].mean(dtype=float)) * (last - first)
    by_mean = profile.size * (total / (total + peak)) ** (last - first) if peak else math.inf
    return min(by_tail, by_mean)


def chance_along_a_line(peak: Samples, others: Samples, independent: float) -> float:
    """That one timing's looks hold this much energy along a line in the plane, as a signal's do in any signs.

    `others` has shape (looks, timings), and is worth `independent` timings. Let x be the peak's looks along
    the line, and v the variance of the others in the direction of x. A sender whose cross-correlation made x
    raises v too. By Cauchy and Schwarz, |x|²/v is at most chi-squared, whatever the looks' covariance.
    """
    line = np.exp(0.5j * np.angle(np.sum(peak.astype(complex) ** 2)))
    along = (peak / line).real
    energy, usual = float(along @ along), float(np.mean(np.abs(others) ** 2)) / 2
    if not (energy and usual):
        return 1.0
    direction = (along / line / math.sqrt(energy)).astype(np.complex64)
    variance = float(np.mean(np.einsum("l,lt->t", direction, others).real ** 2))
    variance = usual + PATTERN_MARGIN * max(variance - usual, 0)
    return float(special.fdtrc(peak.size, independent, energy / variance / peak.size))


def _tail_share(values: Floats, peak: float, floor: float, rows: int, looks: int) -> float:
    """The chance that one more such value reaches `peak`.

    In an exponential tail of scale s, the gaps between ranked values, each times its rank, are
    independent exponentials of mean s (Rényi's representation). If m of them sum to S, the tail falls
    over a height h by (1 + h/S)^-m, which allows for the error of estimating s.
    """
    ranked = np.sort(values)[::-1][: min(TAIL_VALUES, 2 + values.size // 2)]
    # The very highest may be echoes, or a second sender.
    rank = min(4, 1 + values.size // 16)
    level, gaps = ranked[rank - 1], ranked.size - rank
    if peak <= level:
        return 1.0
    total = float(np.arange(rank, ranked.size) @ (ranked[rank - 1 : -1] - ranked[rank:]))
    # Without noise values tie, as a Gold code's sidelobes and a tone's do. No tail is taken to fall faster
    # than that of a Gaussian which reaches this level, or of the noise that would make this floor.
    scale = max((level - floor) / (2 * math.log(rows * values.size / rank)), floor / (4 * math.sqrt(looks)))
    total = max(total, gaps * scale)
    return float(rank / values.size * (total / (total + peak - level)) ** gaps)
