"""From a recording's samples to complex baseband, by cutting a band out of their spectrum."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from pnacq.errors import InputError

Samples = NDArray[np.complex64]

# A carrier of over this many sample rates is more likely the radio frequency than an undersampled one.
UNDERSAMPLING = 20
# Clicks are cut back to this many times the range of the middle 98 % of samples: 9 sigma of Gaussian noise.
CLICK = 4
# The share of the samples that fades in, and that fades out, when a tone's spectrum must be kept narrow.
FADE = 0.03


def check_carrier(carrier_hz: float, rate_hz: float, real: bool) -> None:
    if abs(carrier_hz) > rate_hz / 2 or (real and abs(carrier_hz) == rate_hz / 2):
        alias = math.remainder(carrier_hz, rate_hz)
        hint = ""
        if abs(carrier_hz) > UNDERSAMPLING * rate_hz:
            hint = ": give the frequency on the air less the one that the receiver was tuned to"
        elif alias != carrier_hz:
            hint = f"; if it was sampled that way on purpose, it lies at {alias:.10g} Hz"
        raise InputError(
            f"a carrier of {carrier_hz:.10g} Hz is not under half the sample rate, {rate_hz:.10g} Hz{hint}"
        )


def without_clicks(samples: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """A copy with rare, huge values clipped, and how many those were. NaN and infinity stay.

    They are not zeroed, so that a brief signal in a quiet recording is still found.
    """
    samples, clipped = samples.copy(), np.zeros(samples.size, bool)
    for part in (samples.real, samples.imag) if np.iscomplexobj(samples) else (samples,):
        some = part[:: part.size // 8192 | 1]
        some = some[np.isfinite(some)]
        low, high = np.quantile(some, [0.01, 0.99], method="nearest").tolist() if some.size else (0, 0)
        if low < high:
            margin, largest = (CLICK - 1) / 2 * (high - low), float(np.finfo(part.dtype).max)
            low, high = max(low - margin, -largest), min(high + margin, largest)
            outside = np.flatnonzero((part < low) | (part > high))
            outside = outside[np.isfinite(part[outside])]
            part[outside], clipped[outside] = part[outside].clip(low, high), True
    return samples, int(np.count_nonzero(clipped))


def levelled(samples: NDArray[Any]) -> NDArray[Any]:
    """Single-precision samples with no mean and a largest part of 1. NaN and infinity become 0."""
    good = np.isfinite(samples)
    if not good.all():
        result = np.zeros(samples.size, np.complex64 if np.iscomplexobj(samples) else np.float32)
        result[good] = levelled(samples[good]) if good.any() else 0
        return result
    # Scaling comes first too, since the sum of huge samples would overflow.
    samples = _unit_peak(samples)
    samples -= samples[0]  # so that a constant leaves exact zeros
    samples -= samples.mean()
    return _unit_peak(samples).astype(np.complex64 if np.iscomplexobj(samples) else np.float32, copy=False)


def _unit_peak(samples: NDArray[Any]) -> NDArray[Any]:
    parts = np.ascontiguousarray(samples).view(samples.real.dtype)
    scaled: NDArray[Any] = parts / (max(parts.max(), -parts.min()) or 1)
    return scaled.view(samples.dtype)


def to_baseband(samples: NDArray[Any], rate_hz: float, carrier_hz: float, new_rate_hz: float) -> Samples:
    """The band of width `new_rate_hz` around the carrier, at that rate. Sample 0 keeps its instant.

    The samples are `levelled` first, so their scale and offset do not matter. Where the band of real
    samples passes 0 or half their rate, what folded there is unfolded. The rates need have no simple ratio.

    >>> tone = np.cos(2 * np.pi * 8100 * np.arange(4410) / 44100)
    >>> z = to_baseband(tone, 44100, 8000, 2000)
    >>> z.size, round(float(np.angle(z[101] / z[100])) * 2000 / (2 * np.pi))
    (200, 100)
    """
    real = not np.iscomplexobj(samples)
    check_carrier(carrier_hz, rate_hz, real)
    ratio = Fraction(new_rate_hz / rate_hz).limit_denominator(max(samples.size, 2**14))
    repeats = fft.next_fast_len(-(-samples.size // ratio.denominator))
    size, new_size = repeats * ratio.denominator, repeats * ratio.numerator
    centre = round(carrier_hz / rate_hz * size)
    width = min(size, new_size)
    low, high = centre - width // 2, centre + (width + 1) // 2
    if real and low >= 0 and high <= size // 2:
        kept = fft.rfft(levelled(samples), size)[low:high]
    else:
        kept = np.roll(fft.fft(levelled(samples), size), -low)[:width]
    band = np.roll(np.pad(kept, (0, new_size - kept.size)), low - centre)
    result: Samples = fft.ifft(band, overwrite_x=True)[: max(1, round(samples.size * ratio))]
    result *= phasor(-(carrier_hz / rate_hz * size - centre) / new_size, result.size) * (new_size / size)
    return result


def phasor(cycles_per_sample: float, count: int) -> Samples:
    """exp(2πj f n) for n below `count`, as the product of a slow and a fast one."""
    side = math.isqrt(count) + 1
    turns = 2j * np.pi * cycles_per_sample * np.arange(side)
    slow, fast = np.exp(turns * side).astype(np.complex64), np.exp(turns).astype(np.complex64)
    return np.outer(slow, fast).ravel()[:count]


def stretched(samples: Samples, extra: int) -> Samples:
    """The same signal over the same time, in `extra` more samples."""
    return stretcher(samples)(extra) if extra else samples


def stretcher(samples: Samples) -> Callable[[int], Samples]:
    """`stretched`, for many values of `extra`."""
    spectrum = cache(lambda: fft.fft(samples, norm="forward"))
    return lambda extra: _resampled(spectrum(), extra) if extra else samples


def _resampled(spectrum: Samples, extra: int) -> Samples:
    band = np.zeros(spectrum.size + extra, np.complex64)
    half = min(spectrum.size, band.size) // 2
    band[:half], band[-half:] = spectrum[:half], spectrum[-half:]
    return np.asarray(fft.ifft(band, norm="forward", overwrite_x=True))


def without_tones(samples: Samples, bands: int) -> Samples:
    """Cut out each of `bands` equal bands that is 10 dB above 95 % of them: spurs, hum, a whistle.

    With a band for each line of a code's spectrum, the code itself never stands out that far.
    """
    spectrum = fft.fft(samples)
    edges = np.unique(np.arange(bands) * samples.size // bands)
    power = np.add.reduceat(np.abs(spectrum) ** 2, edges)
    loud = power > 10 * np.quantile(power, 0.95)
    if not loud.any():
        return samples
    if power.max() > power.size * np.median(power):
        # A tone stronger than all the noise leaks into every band, unless it starts and stops gently.
        spectrum = fft.fft(_faded(samples))
        power = np.add.reduceat(np.abs(spectrum) ** 2, edges)
        loud = power > 10 * np.quantile(power, 0.95)
    spectrum[np.repeat(loud, np.diff(edges, append=samples.size))] = 0
    return np.asarray(fft.ifft(spectrum, overwrite_x=True))


def _faded(samples: Samples) -> Samples:
    ramp = np.sin(np.linspace(0, np.pi / 2, 1 + int(FADE * samples.size))) ** 2
    samples = samples.copy()
    samples[: ramp.size] *= ramp
    samples[-ramp.size :] *= ramp[::-1]
    return samples
