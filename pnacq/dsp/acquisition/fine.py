"""Refine a peak between the grid's points, and subtract its signal.

Here looks start where the code does, so a data bit never changes within a period.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.acquisition.coarse import Peak
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.baseband import Samples, phasor, stretched

# A look is cut into this many sums, whose spectrum shows Doppler well beyond the peak's row.
PIECES = 32
OVERSAMPLING = 16
TIMING_STEPS = np.linspace(-1.5, 1.5, 7)


class Fit(NamedTuple):
    """A signal in the stretched samples."""

    stretch: int
    lag: float
    # Cycles a look.
    frequency: float
    # Summed over the looks, with that of the noise.
    energy: float
    looks: int


class _Looks(NamedTuple):
    """The samples, a look to a row. Zeros pad the first and last; `shares` says how much is real."""

    rows: Samples
    shares: Floats
    lead: int

    @classmethod
    def of(cls, samples: Samples, lag: int, size: int) -> "_Looks":
        lead = -lag % size
        count = -(-(lead + samples.size) // size)
        rows = np.zeros(count * size, np.complex64)
        rows[lead : lead + samples.size] = samples
        edges = np.clip(np.arange(count + 1) * size, lead, lead + samples.size)
        return cls(rows.reshape(count, size), np.diff(edges) / size, lead)

    def energy(self, sums: Samples) -> Floats:
        """Of `sums` with shape (looks, hypotheses), weighted so that every look has the same noise."""
        return np.asarray((np.abs(sums) ** 2 / self.shares[:, None]).sum(axis=0))

    def correlate(self, templates: Samples) -> Samples:
        # Not a matrix product: BLAS would start threads of its own, which cost more than they save.
        return np.asarray(np.vecdot(templates, self.rows[:, None]))


def refine(samples: Samples, grid: SearchGrid, replica: Samples, peak: Peak) -> Fit:
    fit = _fit(samples, grid, replica, peak.stretch, peak.lag, peak.row / 2)
    # Neighbouring stretches score much alike, and the refined Doppler says which ones can be true.
    stretches = {round(gain) for gain in _gains(grid, fit, samples.size)}
    if fit.stretch in stretches:
        return fit
    others = [
        _fit(samples, grid, replica, stretch, round(fit.lag + (stretch - fit.stretch) / 2), fit.frequency)
        for stretch in stretches
    ]
    best = max(others, key=lambda other: other.energy)
    return best if best.energy > 0.8 * fit.energy else fit


def refit(samples: Samples, grid: SearchGrid, replica: Samples, fit: Fit) -> Fit:
    return _fit(samples, grid, replica, fit.stretch, round(fit.lag), fit.frequency)


def motion(fit: Fit, grid: SearchGrid, size: int) -> tuple[float, float, float]:
    """When a period starts, in seconds from the first of `size` samples; the Doppler in hertz; the drift."""
    left = min((gain - fit.stretch for gain in _gains(grid, fit, size)), key=abs)
    # Under half a sample, the direction of the drift is not known.
    left = left if fit.stretch and abs(left) < 1 else 0
    # The lag is a mean over the recording, so half of the drift that the stretch left is in it.
    scale = 1 + fit.stretch / size
    start_s = (fit.lag + left / 2) / scale / grid.rate_hz
    return start_s, fit.frequency * scale / grid.look_s, (fit.stretch + left) / size


def fitted_signal(samples: Samples, grid: SearchGrid, replica: Samples, fit: Fit) -> Samples:
    """The signal's part of `samples`. Each look has a few taps of its own, for data, filter and drift."""
    lag = round(fit.lag)
    looks = _Looks.of(stretched(samples, fit.stretch), lag, grid.look_size)
    templates = _templates(grid, replica, fit.lag - lag + cancelling_taps(grid), fit.frequency)
    sums = looks.correlate(templates)
    weights = np.einsum("ts,ls->lt", _inverse_gram(templates), sums)
    end = looks.lead + samples.size + fit.stretch
    for row in {0, len(sums) - 1}:
        held = slice(max(0, looks.lead - row * grid.look_size), end - row * grid.look_size)
        weights[row] = _inverse_gram(templates[:, held]) @ sums[row]
    # In real numbers, for which einsum is quick: (a + jb) t = a t + b (jt).
    both = np.stack([templates, 1j * templates], axis=1).view(np.float32).reshape(2 * len(templates), -1)
    model = np.einsum("lt,ts->ls", np.ascontiguousarray(weights).view(np.float32), both).view(np.complex64)
    return stretched(model.ravel()[looks.lead : end], -fit.stretch)


def cancelling_taps(grid: SearchGrid) -> Floats:
    """Their delays in samples. Each tap also takes some noise, which a short code cannot spare."""
    reach = 2 if grid.chips > 100 else 1
    return np.arange(-reach, reach + 1.0)


def _inverse_gram(templates: Samples) -> Samples:
    """With a little added to the diagonal, since a sliver of a look cannot tell its taps apart."""
    gram = np.vecdot(templates[:, None], templates)
    return np.linalg.inv(gram + (1e-5 * gram.trace() + 1e-12) * np.eye(len(gram))).astype(np.complex64)


def _gains(grid: SearchGrid, fit: Fit, size: int) -> list[float]:
    """The samples that the code may gain over the recording, at the fit's Doppler."""
    return [drift * fit.frequency / grid.look_s * size for drift in grid.drifts]


def _fit(
    samples: Samples, grid: SearchGrid, replica: Samples, stretch: int, lag: int, frequency: float
) -> Fit:
    looks = _Looks.of(stretched(samples, stretch), lag, grid.look_size)
    energies = looks.energy(looks.correlate(_templates(grid, replica, TIMING_STEPS, frequency)))
    shift = float(np.interp(_summit(energies), np.arange(TIMING_STEPS.size), TIMING_STEPS))
    offset, spread = _doppler_within_looks(looks, _templates(grid, replica, np.array([shift]), frequency)[0])
    frequency += offset
    sums = looks.correlate(_templates(grid, replica, np.array([shift]), frequency))
    frequency += _doppler_between_looks(sums[looks.shares == 1, 0], frequency, spread)
    return Fit(stretch, lag + shift, frequency, float(looks.energy(sums)[0]), len(sums))


def _templates(grid: SearchGrid, replica: Samples, delays: Floats, frequency: float) -> Samples:
    """Shape (delays, samples of a look): the signal that would arrive at each delay."""
    turns = (np.outer(delays, grid.lines) * (-2 * np.pi / grid.size)).astype(np.float32)
    periods = fft.ifft(replica * (np.cos(turns) + 1j * np.sin(turns)), overwrite_x=True)
    return np.asarray(np.tile(periods, grid.periods) * phasor(frequency / grid.look_size, grid.look_size))


def _doppler_within_looks(looks: _Looks, template: Samples) -> tuple[float, float]:
    """The offset at which the looks hold the most energy, and its standard error, in cycles a look."""
    pieces = min(PIECES, template.size // 4)
    sums = np.add.reduceat(looks.rows * template.conj(), np.arange(pieces) * template.size // pieces, axis=1)
    energies = fft.fftshift(looks.energy(fft.fft(sums, pieces * OVERSAMPLING)))
    excess = max(energies.max() / (np.median(energies) or 1) - 1, 1e-3)
    spread = math.sqrt(6 * (1 + 1 / excess) / (excess * looks.shares.sum())) / (2 * math.pi)
    return (_summit(energies) - energies.size // 2) / OVERSAMPLING, spread


def _doppler_between_looks(sums: Samples, frequency: float, spread: float) -> float:
    """A finer offset, from how the phase turns from look to look. Squaring removes the data bits."""
    if sums.size < 3:
        return 0.0
    size: int = fft.next_fast_len(OVERSAMPLING * sums.size)
    turned = (sums * phasor(-frequency, sums.size)).astype(complex) ** 2
    heights = fft.fftshift(np.abs(fft.fft(turned, size)))
    reach = min(size // 2 - 1, math.ceil(4 * spread * 2 * size))
    return (_summit(heights[size // 2 - reach : size // 2 + reach + 1]) - reach) / (2 * size)


def _summit(heights: Floats) -> float:
    """The index of the maximum, between samples, from a parabola through three."""
    top = int(heights.argmax())
    if top in (0, heights.size - 1):
        return top
    before, middle, after = heights[top - 1 : top + 2].astype(float)
    return top + float((before - after) / (2 * (before - 2 * middle + after)))
