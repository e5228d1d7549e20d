"""A visit of Wald's test, by quadrature. Chances are good to about 0.2 %."""

import math
from functools import cache, lru_cache

import numpy as np
from scipy import special

from pnacq.arrays import Floats
from pnacq.dsp import detector
from pnacq.dsp.bessel import log_i0_array
from pnacq.search.cell_tests import Wald
from pnacq.search.visits import Visit, absorbed

ENVELOPE_STEP = 0.1
MAX_DWELLS = 200_000


@cache
def _log_i0_table() -> tuple[Floats, Floats]:
    x = np.concatenate([[0], np.geomspace(1e-3, 1e11, 40_000)])
    return np.sqrt(log_i0_array(x)), x


def _envelope_at(evidence: Floats, d: float, dwells: float | Floats) -> Floats:
    """The envelope whose evidence this is; 0 if even that has more."""
    return np.interp(np.sqrt(np.maximum(evidence + dwells * d * d / 2, 0)), *_log_i0_table()) / d


def dwell_by_dwell(test: Wald, d: float, true_d: float, seconds: float) -> Visit:
    """The sum of each dwell's own evidence, as a Markov chain on bins between the bounds."""
    width = test.upper - test.lower
    bins = int(np.clip(24 * width / d**2, 240, 1200))
    step = width / bins

    def beyond(rise: Floats) -> Floats:
        return np.asarray(detector.detection(true_d, _envelope_at(rise, d, 1) ** 2 / 2))

    # Row i holds the chances of passing each bin edge. Row 0 is the start, at exactly zero.
    shifted = beyond((np.arange(-bins, bins + 1) - 0.5) * step)
    from_bins = shifted[bins + np.arange(bins + 1) - np.arange(bins)[:, None]]
    passing = np.vstack([beyond(test.lower + step * np.arange(bins + 1)), from_bins])
    moves = np.column_stack([np.zeros(bins + 1), -np.diff(passing)])
    return absorbed(moves, passing[:, -1], 1 - passing[:, 0], np.full(bins + 1, seconds))


@lru_cache(maxsize=256)
def _kernel(first: int, size: int) -> Floats:
    """The chances that noise takes an envelope from each bin to each, among `size` bins from `first`."""
    r = (np.arange(first, first + size) + 0.5) * ENVELOPE_STEP
    return np.asarray(r * np.exp(-((r - r[:, None]) ** 2) / 2) * special.i0e(r * r[:, None]) * ENVELOPE_STEP)


def coherent(test: Wald, d: float, true_d: Floats, seconds: float) -> Visit:
    """The evidence of the running sum, for each of `true_d`.

    Under noise the sum's envelope is a Markov process, whose density is carried forward between the
    bounds. With a signal the density is that one times the likelihood ratio.
    """
    reach = int((7 + true_d.max()) / ENVELOPE_STEP)
    tile = 64  # windows start and end on multiples of this, so that few kernels are built
    ends = np.zeros((2, 3, len(true_d)))
    first, r = 0, (np.arange(2 * reach) + 0.5) * ENVELOPE_STEP
    mass = r * np.exp(-(r**2) / 2)
    mass /= mass.sum()
    log_scale, alive = 0.0, np.ones(len(true_d))
    for dwells in range(1, MAX_DWELLS):
        low, high = _envelope_at(np.array(test), d, dwells) / ENVELOPE_STEP - first
        above, below = _share_above(high, mass), 1 - _share_above(low, mass)
        x = true_d[:, None] * ENVELOPE_STEP * (first + 0.5 + np.arange(len(mass)))
        ratio = np.exp(np.minimum(x + log_scale - dwells * true_d[:, None] ** 2 / 2, 600)) * special.i0e(x)
        accept, stay = ratio @ (mass * above), ratio @ (mass * (1 - above - below))
        powers = (dwells * seconds) ** np.arange(3)[:, None]
        ends[0] += powers * accept
        ends[1] += powers * np.maximum(alive - accept - stay, 0)
        alive = stay
        if np.all(alive <= 1e-6 * ends[0, 0] + 1e-30):
            break
        inside = slice(int(max(low, 0)), min(int(high) + 1, len(mass)))
        kept = (mass * (1 - above - below))[inside]
        start = max(first + inside.start - tile // 2, 0) // tile * tile
        size = math.ceil((first + inside.stop + reach - start) / tile) * tile
        offset = first + inside.start - start
        log_scale += math.log(kept.sum())
        mass, first = kept / kept.sum() @ _kernel(start, size)[offset : offset + len(kept)], start
    ends[1, 0] = np.maximum(1 - ends[0, 0], ends[1, 0])
    ends /= ends[0, 0] + ends[1, 0]
    return Visit(ends[0], ends[1], (ends[0, 1] + ends[1, 1]) / seconds)


def _share_above(edge: float, mass: Floats) -> Floats:
    return np.clip(np.arange(1, len(mass) + 1) - edge, 0, 1)
