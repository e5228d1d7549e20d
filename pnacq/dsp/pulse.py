"""Band-limited pulses on a carrier, and filtering at instants that fall between samples."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pnacq.arrays import Floats

PULSE_CHIPS = 8  # A pulse is cut off this far from its centre, which leaves chips 50 dB clear of each other.
PHASES = 1024  # Instants are rounded to this fraction of a sample.
BATCH = 1024  # Outputs at a time, so that their windows stay in the cache.


def root_raised_cosine(t: Floats, roll_off: float) -> Floats:
    """The pulse of unit energy, `t` chips from its centre. It fills (1 + roll_off) times the chip rate.

    Filtered with itself it is zero at every other chip (Nyquist's criterion).

    >>> root_raised_cosine(np.array([0.0, 1.0]), 0.25).round(4).tolist()
    [1.0683, -0.0642]
    """
    # The usual quotient is 0/0 at three instants. As a sum of sincs it has no such points.
    edge = np.sinc(roll_off * t + 0.25) * np.cos(np.pi * (t + 0.25))
    mirrored = np.sinc(roll_off * t - 0.25) * np.cos(np.pi * (t - 0.25))
    return (1 - roll_off) * np.sinc((1 - roll_off) * t) + roll_off * (edge + mirrored)


def windowed_sinc(t: NDArray[Any], reach: int, width: float = 1.0) -> Floats:
    """A low-pass filter for this share of the band, `t` samples from its centre, in a Kaiser window."""
    return np.asarray(width * np.sinc(width * t) * np.i0(7 * np.sqrt(1 - (t / reach) ** 2)) / np.i0(7))


class Kernel(NamedTuple):
    """A filter that can be read at any instant. It uses `reach` samples on each side."""

    taps: NDArray[Any]
    reach: int

    @classmethod
    def of(cls, response: Callable[[Floats], NDArray[Any]], reach: int) -> "Kernel":
        """`response` is a function of the time, in samples, from an input to the output."""
        lags = np.arange(PHASES + 1)[:, None] / PHASES - np.arange(1 - reach, reach + 1)
        taps = response(lags)
        return cls(taps.astype(np.complex64 if np.iscomplexobj(taps) else np.float32), reach)

    def span(self, instants: Floats) -> tuple[int, int]:
        """The samples, first and one past the last, that these rising instants need."""
        return int(np.floor(instants[0])) + 1 - self.reach, int(np.floor(instants[-1])) + 1 + self.reach

    def read(self, samples: NDArray[Any], instants: Floats) -> NDArray[Any]:
        """The filter's output at `instants`, given exactly the samples of their `span`."""
        whole = np.floor(instants)
        rows = np.rint((instants - whole) * PHASES).astype(np.intp)
        starts = (whole - whole[0]).astype(np.intp)
        # vecdot conjugates its first argument.
        windows = sliding_window_view(samples.astype(self.taps.dtype).conj(), 2 * self.reach)
        batches = (slice(first, first + BATCH) for first in range(0, len(instants), BATCH))
        return np.concatenate([np.vecdot(windows[starts[part]], self.taps[rows[part]]) for part in batches])


@lru_cache(maxsize=8)
def carrier_pulse(samples_per_chip: float, cycles_per_chip: float, roll_off: float) -> Kernel:
    """The pulse on its carrier, with unit gain from chips to chips when it is used twice.

    With one sample a chip it turns chips into a waveform. At the waveform's rate it is the matched
    filter, and mixes down as well.
    """

    def response(lags: Floats) -> NDArray[Any]:
        t = lags / samples_per_chip
        pulse = root_raised_cosine(t, roll_off) * np.exp(2j * np.pi * cycles_per_chip * t)
        return np.asarray(pulse * np.sqrt(2) / samples_per_chip)

    return Kernel.of(response, int(np.ceil(PULSE_CHIPS * samples_per_chip)))


@lru_cache(maxsize=1)
def interpolator() -> Kernel:
    """A windowed sinc: flat to 0.1 % up to 0.4 of the sample rate, and exact on the samples."""
    reach = 12
    return Kernel.of(lambda t: windowed_sinc(t, reach), reach)
