"""A code's own rate, from how its peak moves from look to look."""

import math

import numpy as np
from scipy import fft

from pnacq.dsp.acquisition.grid import CLOCK_ERROR, SearchGrid
from pnacq.dsp.acquisition.lines import line_sums, segments
from pnacq.dsp.acquisition.looks import AlignedLooks, delayed
from pnacq.dsp.baseband import Samples, phasor

# Samples gained that are tried at once, each way. A greater gain is reached in steps.
MOST_GAIN = 64
# The logarithm of the likelihood ratio by which another rate must win: 3.5 standard deviations.
CONVINCING = 6.0


def gains_tried(size: int) -> int:
    """Each way, in a recording of `size` samples."""
    return math.ceil(CLOCK_ERROR * size)


def slip(
    looks: AlignedLooks, grid: SearchGrid, replica: Samples, delay: float, frequency: float
) -> tuple[int, float]:
    """The samples that the code gains over the looks, and how far after `delay` it lies at their middle.

    Both are 0 unless the looks clearly favour another rate than that of their stretch.
    """
    reach = min(gains_tried(looks.size), MOST_GAIN)
    steady = looks.rows * phasor(-frequency / grid.look_size, grid.look_size)
    spectra = fft.fft(steady.reshape(len(steady), grid.periods, -1).sum(axis=1), overwrite_x=True)
    firsts, times = segments(looks.shares, 4 * reach)
    # A sliver of a look is not weighted up here, or a click in it could decide the rate.
    halves = [
        np.add.reduceat(np.abs(fft.ifft(spectra * shifted.conj(), overwrite_x=True)) ** 2, firsts)
        for shifted in delayed(grid, replica, delay + np.array([0, 0.5]))
    ]
    noise = float(halves[0].sum()) / grid.size / looks.shares.sum()
    # Lags are half samples from here on. A smeared peak may lie at either end of its line.
    width = reach + math.ceil(grid.peak_reach)
    near = np.arange(-width, width + 1) % grid.size
    energies = np.stack([half[:, near] for half in halves], axis=2).reshape(firsts.size, -1)
    lines = line_sums(energies, times, 2 * np.arange(-reach, reach + 1))[:, reach:-reach]
    gain, lag = np.unravel_index(lines.argmax(), lines.shape)
    best = float(lines[gain, lag])
    # In weak looks, a difference of energy is worth the signal's share of it.
    if (best - lines[reach].max()) * (best - noise * looks.shares.sum()) > CONVINCING * noise * best > 0:
        return int(gain) - reach, (int(lag) + reach) / 2 - width
    return 0, 0.0
