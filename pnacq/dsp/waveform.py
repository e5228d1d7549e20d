"""BPSK samples, white noise and the correlator, on buffers that the caller owns.

Samples are complex baseband with noise of variance 1 in each part. A signal of amplitude a then has
C/N0 = a^2 fs / 2 at sample rate fs, and n samples of it correlate to d = a sqrt(n).
"""

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Complexes
from pnacq.kernel import kernel

# The 2-bit quantiser of least loss has levels 1 and 3, and switches at this many standard deviations.
TWO_BIT_STEP = 0.996


def amplitude_for(cn0_hz: float, sample_rate: float) -> float:
    return math.sqrt(2 * cn0_hz / sample_rate)


@kernel
def noise(rng: np.random.Generator) -> complex:
    return complex(rng.standard_normal(), rng.standard_normal())


@kernel
def phasor(turns: float) -> complex:
    return cmath.rect(1.0, 2 * math.pi * turns)


@kernel
def bpsk_in_noise(
    samples: Complexes, chips: NDArray[Any], carrier: complex, rng: np.random.Generator
) -> None:
    """Fill `samples` with the chips on a carrier of this amplitude and phase, plus noise."""
    for index in range(len(samples)):
        samples[index] = noise(rng)
    # Apart from the generator's calls, this loop runs on several samples at once.
    for index in range(len(samples)):
        samples[index] += complex(carrier.real * chips[index], carrier.imag * chips[index])


@kernel
def correlate(samples: Complexes, replica: NDArray[Any]) -> complex:
    """Despread and sum."""
    real = imag = 0.0
    for index in range(len(samples)):
        real += samples[index].real * replica[index]
        imag += samples[index].imag * replica[index]
    return complex(real, imag)


@kernel
def mix(out: Complexes, samples: Complexes, turns: float, turns_a_sample: float) -> None:
    """Shift `samples` in frequency, with an oscillator that starts at `turns`."""
    oscillator, step = phasor(turns), phasor(turns_a_sample)
    for index in range(len(samples)):
        out[index] = samples[index] * oscillator
        oscillator *= step


@kernel
def quantise(value: float, bits: int) -> float:
    """One or two bits of a value whose standard deviation is 1."""
    return math.copysign(3.0 if bits == 2 and abs(value) > TWO_BIT_STEP else 1.0, value)
