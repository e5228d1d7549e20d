"""Refine a peak between the grid's points, and subtract its signal."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.acquisition.chance import middle
from pnacq.dsp.acquisition.coarse import Peak
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.acquisition.lines import segments
from pnacq.dsp.acquisition.looks import AlignedLooks, templates
from pnacq.dsp.acquisition.onset import onset
from pnacq.dsp.acquisition.rate import MOST_GAIN, gains_tried, slip
from pnacq.dsp.baseband import Samples, phasor, stretched

# A look is cut into this many sums, whose spectrum shows Doppler well beyond the peak's row.
PIECES = 32
OVERSAMPLING = 16
# The nearest row is up to a quarter of a cycle a look from the truth.
NEAR_CYCLES = 0.4
# The rate that the Doppler implies is taken if it keeps this share of the peak.
NEARLY_AS_HIGH = 0.8
# If the peak moves by fewer samples than this, no other stretch is looked for.
STILL = 0.6


class Fit(NamedTuple):
    """A signal in the stretched samples."""

    stretch: int
    # At the middle of the recording.
    lag: float
    # Cycles a look.
    frequency: float
    # Summed over the looks, with that of the noise.
    energy: float
    looks: int
    # The sample at which the signal begins.
    begins: int
    # Whether its sign changes between many of the looks.
    flickers: bool
    # The samples that the code gains beyond the stretch.
    left: float
    # Whether the code's rate is none that the grid expects at this Doppler.
    own_rate: bool = False


def refine(samples: Samples, grid: SearchGrid, replica: Samples, peak: Peak) -> Fit:
    def fit_at(stretch: int, lag: float, frequency: float) -> tuple[Fit, AlignedLooks]:
        looks = AlignedLooks.of(stretched(samples, stretch), round(lag), grid.look_size)
        return _fit(looks, grid, replica, stretch, round(lag), frequency), looks

    def faster(fit: Fit, gain: int, delay: float = 0.0) -> tuple[Fit, AlignedLooks]:
        size = samples.size + fit.stretch
        return fit_at(fit.stretch + gain, fit.lag + delay + gain / 2, fit.frequency * size / (size + gain))

    fit, looks = fit_at(peak.stretch, peak.lag, peak.row / 2)
    # Neighbouring stretches score much alike, and the refined Doppler says which ones are likely.
    gains = {round(gain) for gain in _expected_gains(fit, grid, samples.size)}
    if 0 not in gains:
        other = max((faster(fit, gain) for gain in sorted(gains)), key=lambda other: other[0].energy)
        if other[0].energy - peak.floor > NEARLY_AS_HIGH * (fit.energy - peak.floor):
            fit, looks = other
    expected = fit.stretch
    for _ in range(3 + gains_tried(samples.size) // MOST_GAIN):
        if abs(fit.left) < STILL:
            break
        gain, delay = slip(
            looks, grid, replica, math.remainder(fit.lag + looks.lead, grid.size), fit.frequency
        )
        if not gain or (other := faster(fit, gain, delay))[0].energy <= fit.energy:
            break
        fit, looks = other
    left = min(_expected_gains(fit, grid, samples.size), key=abs)
    measured = fit.left if abs(fit.left) < 1 else 0.0
    if abs(left) >= 1 or (fit.stretch != expected and abs(left - measured) > 0.5):
        return fit._replace(left=measured, own_rate=True)
    # Under half a sample, the direction of the drift is not known.
    return fit._replace(left=left if fit.stretch else 0.0)


def refit(samples: Samples, grid: SearchGrid, replica: Samples, fit: Fit) -> Fit:
    """At the same rate."""
    looks = AlignedLooks.of(stretched(samples, fit.stretch), round(fit.lag), grid.look_size)
    again = _fit(looks, grid, replica, fit.stretch, round(fit.lag), fit.frequency)
    return again._replace(left=fit.left, own_rate=fit.own_rate)


def motion(fit: Fit, grid: SearchGrid, size: int) -> tuple[float, float, float]:
    """When a period starts, in seconds from the first of `size` samples; the Doppler in hertz; the drift."""
    # The lag is a mean over the recording, so half of the drift that the stretch left is in it.
    scale = 1 + fit.stretch / size
    start_s = (fit.lag + fit.left / 2) / scale / grid.rate_hz
    return start_s, fit.frequency * scale / grid.look_s, (fit.stretch + fit.left) / size


def fitted_signal(samples: Samples, grid: SearchGrid, replica: Samples, fit: Fit) -> tuple[Samples, float]:
    """The signal's part of `samples`, and the energy that the fit has in them.

    Each look has a few taps of its own, for data, filter and drift.
    """
    lag = round(fit.lag)
    looks = AlignedLooks.of(stretched(samples, fit.stretch), lag, grid.look_size)
    taps = templates(grid, replica, fit.lag - lag + cancelling_taps(grid), fit.frequency)
    sums = looks.correlate(taps)
    weights = np.einsum("ts,ls->lt", _inverse_gram(taps), sums)
    end = looks.lead + looks.size
    for row in {0, len(sums) - 1}:
        held = slice(max(0, looks.lead - row * grid.look_size), end - row * grid.look_size)
        weights[row] = _inverse_gram(taps[:, held]) @ sums[row]
    # In real numbers, for which einsum is quick: (a + jb) t = a t + b (jt).
    both = np.stack([taps, 1j * taps], axis=1).view(np.float32).reshape(2 * len(taps), -1)
    model = np.einsum("lt,ts->ls", np.ascontiguousarray(weights).view(np.float32), both).view(np.complex64)
    return stretched(model.ravel()[looks.lead : end], -fit.stretch), float(looks.energy(sums)[len(taps) // 2])


def cancelling_taps(grid: SearchGrid) -> Floats:
    """Their delays in samples. Each tap also takes some noise, which a short code cannot spare."""
    reach = 2 if grid.chips > 100 else 1
    return np.arange(-reach, reach + 1.0)


def _inverse_gram(taps: Samples) -> Samples:
    """With a little added to the diagonal, since a sliver of a look cannot tell its taps apart."""
    gram = np.vecdot(taps[:, None], taps)
    return np.linalg.inv(gram + (1e-5 * gram.trace() + 1e-12) * np.eye(len(gram))).astype(np.complex64)


def _expected_gains(fit: Fit, grid: SearchGrid, size: int) -> list[float]:
    """The samples that the code may gain beyond the fit's stretch, at its Doppler."""
    return [drift * size - fit.stretch for drift in grid.drifts_at(motion(fit, grid, size)[1])]


def _fit(
    looks: AlignedLooks, grid: SearchGrid, replica: Samples, stretch: int, lag: int, frequency: float
) -> Fit:
    """The looks start at `lag`."""

    def template(delay: float, frequency: float) -> Samples:
        return np.asarray(templates(grid, replica, np.array([delay]), frequency)[0])

    count = min(PIECES, grid.look_size // 4)
    # One more than needed makes a multiple of four, which is transformed sooner.
    delays = np.arange(-2 * grid.peak_reach, 2 * grid.peak_reach + 2) / 2
    for _ in range(3):
        by_delay = looks.correlate(templates(grid, replica, delays, frequency))
        delay = float(delays[0] + _summit(looks.energy(by_delay)) / 2)
        pieces, firsts = looks.pieces(template(delay, frequency), count)
        offset, spread, noise = _doppler_within_looks(looks, pieces)
        frequency += offset
        # Otherwise the timing was measured well off the peak, as from beyond the span or from a split peak.
        if abs(offset) < NEAR_CYCLES:
            break
    begins = onset(looks, pieces * phasor(-offset / count, count), firsts, noise)
    sums = looks.correlate(template(delay, frequency)[None])
    frequency += _doppler_between_looks(sums[looks.shares == 1, 0], frequency, spread)
    turns = sums[1:, 0] * sums[:-1, 0].conj() * np.exp(-2j * np.pi * frequency)
    flickers = bool(turns.real.sum() < np.abs(turns).sum() / 2)
    energy, left = float(looks.energy(sums)[0]), _gain_between_halves(by_delay, looks.shares, noise)
    return Fit(stretch, lag + delay, frequency, energy, len(sums), begins, flickers, left)


def _gain_between_halves(by_delay: Samples, shares: Floats, noise: float) -> float:
    """In samples, from each look's sums at delays half a sample apart. Infinite if a half lacks the peak."""
    firsts, times = segments(shares, 2)
    halves = np.add.reduceat(np.abs(by_delay) ** 2, firsts)
    heights = halves.max(axis=1) - noise * np.add.reduceat(shares, firsts)
    if firsts.size < 2 or heights.min() < heights.max() / 3:
        return math.inf
    return float((_summit(halves[0]) - _summit(halves[1])) / 2 / (times[1] - times[0]))


def _doppler_within_looks(looks: AlignedLooks, pieces: Samples) -> tuple[float, float, float]:
    """The offset at which the looks hold the most energy, and its standard error, in cycles a look.

    The third value is the energy of one look at other offsets.
    """
    energies = fft.fftshift(looks.energy(fft.fft(pieces, pieces.shape[1] * OVERSAMPLING)))
    floor = middle(energies)
    excess = max(energies.max() / (floor or 1) - 1, 1e-3)
    spread = math.sqrt(6 * (1 + 1 / excess) / (excess * looks.shares.sum())) / (2 * math.pi)
    return (_summit(energies) - energies.size // 2) / OVERSAMPLING, spread, floor / len(pieces)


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
