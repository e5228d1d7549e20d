"""Correlate a recording with a code at every lag, look by look, by FFT.

If the sign is steady, looks may start anywhere, and each is one circular correlation. If it may change with
every period, a look must start where the code does. Then the whole recording passes through a filter that
is matched to one period, by overlap and save, which takes about twice as long.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from pnacq.arrays import Floats, Ints
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.acquisition.lines import Energies, line_sums, segments
from pnacq.dsp.baseband import Samples

# Samples in one batch of transforms: so many that threads seldom wait for the GIL, yet few for the cache.
BATCH = 500_000
# SciPy does this many transforms side by side, in little more than the time of one.
ABREAST = 4
# A transform of the matched filter wastes one period, so it has many, as far as the cache holds them.
MOST_PERIODS, MOST_BINS = 12, 2**16
# A shorter look is not weighted up any further, since a few samples' noise need not be Gaussian.
LEAST_SHARE = 1 / 8


class Blocks(NamedTuple):
    """A recording's spectra, ready for any code and Doppler row."""

    # Shape (residues, blocks, bins), shifted down by 0, 1, ... rows. Any other row is whole bins from one.
    spectra: Samples
    grid: SearchGrid
    looks_a_block: int
    # For each look that the recording's ends cut, the factor at each lag that restores its noise.
    weights: dict[int, Energies]
    # The samples that the code may gain. To try them, looks are added in runs, with these edges and times.
    gains: Ints
    edges: list[int]
    times: Floats

    @property
    def looks(self) -> int:
        return self.edges[-1]

    def matched(self, replica: Samples) -> Samples:
        """What `energies` needs of a code: a filter's spectrum, twice over, so that any shift is a slice."""
        bins = self.spectra.shape[2]
        once = (replica if bins == replica.size else fft.fft(fft.ifft(replica), bins)).conj() * (1 / bins)
        return np.concatenate([once, once])

    def batches(self, rows: Sequence[int]) -> list[Sequence[int]]:
        _, blocks, bins = self.spectra.shape
        step = max(BATCH // (blocks * bins), -(-ABREAST // blocks) if bins < 4 * BATCH else 1)
        return [rows[first : first + step] for first in range(0, len(rows), step)]

    def energies(self, matched: Samples, rows: Sequence[int]) -> Energies:
        """Shape (rows, gains, lags): the looks' summed energy."""
        total = np.zeros((len(rows), self.times.size, 2 * self.grid.size), np.float32)
        for first, sums in self._sums(matched, rows):
            for segment, (low, high) in enumerate(pairwise(self.edges)):
                parts = sums[:, max(low - first, 0) : max(high - first, 0)].view(np.float32)
                if parts.size:
                    total[:, segment] += np.einsum("rlk,rlk->rk", parts, parts)
        return line_sums(total[..., ::2] + total[..., 1::2], self.times, self.gains)

    def _sums(self, matched: Samples, rows: Sequence[int]) -> Iterator[tuple[int, Samples]]:
        """Some looks at a time: the number of the first, and their sums with shape (rows, looks, lags)."""
        (residues, blocks, bins), size = self.spectra.shape, self.grid.size
        step = max(-(-blocks // -(-blocks * bins * len(rows) // BATCH)), ABREAST // len(rows))
        # To move the replica up in place of the signal down changes only the phase.
        moved = [matched[-(row * bins // (2 * self.grid.look_size)) % bins :][:bins] for row in rows]
        for block in range(0, blocks, step):
            product = np.empty((len(rows), min(step, blocks - block), bins), np.complex64)
            for index, row in enumerate(rows):
                np.multiply(self.spectra[row % residues, block : block + step], moved[index], product[index])
            valid = fft.ifft(product, norm="forward", overwrite_x=True)[..., : self.looks_a_block * size]
            first, sums = block * self.looks_a_block, valid.reshape(len(rows), -1, size)
            for look, weight in self.weights.items():
                if 0 <= look - first < sums.shape[1]:
                    sums[:, look - first] *= weight
            yield first, sums


def blocks_of(samples: Samples, grid: SearchGrid, size: int) -> Blocks:
    """`size` counts the samples before they were stretched, so that every stretch has the same looks."""
    # Once it has freed so large an array, glibc keeps the batches' memory, instead of having it paged in anew
    # for each. That can take longer than their transforms. See M_MMAP_THRESHOLD in mallopt(3).
    np.empty(30 * 2**20, np.uint8)
    if grid.aligned:
        # What is left after the last whole period is worth a look only if it is more than a sliver.
        periods = max(1, math.ceil(size / grid.size - LEAST_SHARE))
        samples = samples[: periods * grid.size]
        spectra, looks_a_block = _overlapping_spectra(samples, grid.size, periods)
        weights = _edge_weights(samples, grid.size, periods)
        shares = np.r_[0.5, np.ones(periods - 1), 0.5]  # of a whole look, on average over the lags
    else:
        looks, residues = grid.looks(size), 2 * grid.periods
        whole = fft.fft(_padded(samples, 0, looks * grid.look_size).reshape(looks, -1), 2 * grid.look_size)
        spectra = np.ascontiguousarray(whole.reshape(looks, grid.size, residues).transpose(2, 0, 1))
        looks_a_block, weights, shares = 1, {}, np.ones(looks)
    slack = grid.slack(size)
    firsts, times = segments(shares, slack + 1)
    return Blocks(
        spectra,
        grid,
        looks_a_block,
        weights,
        np.arange(-slack, slack + 1),
        [*firsts.tolist(), shares.size],
        times,
    )


def _overlapping_spectra(samples: Samples, size: int, periods: int) -> tuple[Samples, int]:
    """And the looks in a block. The look of number k and lag t starts at sample (k - 1) × size + t."""
    looks = periods + 1
    # A row is whole bins if the length is even.
    length = min(looks + looks % 2, MOST_PERIODS, 2 * max(1, MOST_BINS // size // 2))
    # In a single block, the zeros before the samples also serve as those after.
    step = looks if looks <= length else length - 1
    padded = _padded(samples, size, ((periods // step) * step + length) * size)
    return fft.fft(sliding_window_view(padded, length * size)[:: step * size])[None], step


def _edge_weights(samples: Samples, size: int, periods: int) -> dict[int, Energies]:
    """Weights that give every lag the same number of looks, and all of them the same noise.

    A look's share is taken of the samples' energy, not of their number, so a click at the start stays small.
    """
    usual = float(np.mean(np.abs(samples) ** 2)) * size or 1.0
    shares = {}
    for look in {0, periods - 1, periods}:
        first = (look - 1) * size
        two = _padded(samples[max(first, 0) :], max(-first, 0), 2 * size)
        running = np.concatenate([[0], np.cumsum(np.abs(two) ** 2, dtype=float)])
        shares[look] = (running[size:-1] - running[:size]) / usual
    weights = {look: share.clip(LEAST_SHARE, 1).astype(np.float32) ** -0.5 for look, share in shares.items()}
    # Early lags have a look more than late ones if the last period is not whole. They drop their shortest.
    held = samples.size - (periods - 1) * size
    if held < (1 - LEAST_SHARE) * size:
        weights[0][: held // 2] = weights[periods][held // 2 :] = 0
    return weights


def _padded(samples: Samples, lead: int, size: int) -> Samples:
    """`size` values: `lead` zeros, then as many samples as fit, then zeros."""
    padded, used = np.zeros(size, np.complex64), samples[: size - lead]
    padded[lead : lead + used.size] = used
    return padded
