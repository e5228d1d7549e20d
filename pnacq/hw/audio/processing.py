"""Models of what a sound system does to its input. Each reads ahead in its source, so it adds no delay."""

import math

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.hw.audio.link import Source
from pnacq.hw.audio.track import Track

HOP = 256
TARGET, MOST_GAIN_DB = 0.05, 30  # Automatic gain aims at this RMS.
ATTACK_S, RELEASE_S = 0.05, 0.6  # In which its gain falls and rises.
LEARNING_S, SMOOTHING_S = 0.5, 0.05  # Noise suppression's memory of the noise, and of the sound.
OVERSUBTRACTION, LEAST_GAIN = 1.5, 0.15


def with_automatic_gain(source: Source, rate_hz: int, keep: int) -> Track:
    gain_db = 0.0

    def more(first: int) -> Floats:
        nonlocal gain_db
        sound, before = source(first, first + HOP), gain_db
        wanted = min(10 * math.log10(TARGET**2 / (np.mean(sound**2) + 1e-30)), MOST_GAIN_DB)
        gain_db += (wanted - gain_db) * _share(ATTACK_S if wanted < gain_db else RELEASE_S, rate_hz)
        return np.asarray(sound * 10 ** (np.linspace(before, gain_db, HOP) / 20))

    return Track(more, keep, float)


def with_noise_suppression(source: Source, rate_hz: int, keep: int) -> Track:
    """Spectral subtraction, which takes whatever is steady for noise."""
    window = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP))
    noise, power, overlap = np.zeros(HOP + 1), np.zeros(HOP + 1), np.zeros(HOP)

    def more(first: int) -> Floats:
        spectrum = fft.rfft(window * source(first, first + 2 * HOP))
        for level, seconds in ((noise, LEARNING_S), (power, SMOOTHING_S)):
            level += (np.abs(spectrum) ** 2 - level) * _share(seconds, rate_hz)
        gain = np.maximum(1 - OVERSUBTRACTION * noise / (power + 1e-30), LEAST_GAIN)
        early, late = (window * fft.irfft(gain * spectrum)).reshape(2, HOP)
        early += overlap
        overlap[:] = late
        return np.asarray(early)

    return Track(more, keep, float)


def _share(seconds: float, rate_hz: int) -> float:
    """Of the way that a level with this time constant goes in one hop."""
    return -math.expm1(-HOP / (seconds * rate_hz))
