"""Closed forms for what each impairment costs, as the share of the signal's power that a dwell keeps."""

import math

import numpy as np
from scipy import special

from pnacq.dsp.chips import RECTANGULAR, SimulatedShape
from pnacq.dsp.waveform import TWO_BIT_STEP


def timing(cells_per_chip: int, distance: int = 0, shape: SimulatedShape = RECTANGULAR) -> float:
    """The mean squared correlation, `distance` cells from a signal anywhere in its cell.

    >>> round(timing(1), 4)  # 7/12
    0.5833
    """
    # The correlation is straight over each half of a cell, so Simpson's rule is exact for its square.
    errors = (distance + np.linspace(-0.5, 0.5, 5)) / cells_per_chip
    return float(shape.correlation(errors) ** 2 @ [1, 4, 2, 4, 1]) / 12


def frequency(error_hz: float, seconds: float) -> float:
    return float(np.sinc(error_hz * seconds) ** 2)


def frequency_bin(bin_hz: float, seconds: float) -> float:
    """The mean over a frequency anywhere in a bin."""
    return float(np.mean(np.sinc((np.arange(64) + 0.5) / 128 * bin_hz * seconds) ** 2))


def code_drift(
    chips_a_second: float, seconds: float, looks: int = 1, shape: SimulatedShape = RECTANGULAR
) -> float:
    """For a dwell that is aligned at its middle, and sums the energies of looks of these seconds.

    >>> code_drift(1, 1), round(code_drift(1, 0.002, 1000), 4)  # (1 - 1/4)^2, and the triangle's mean square
    (0.5625, 0.3333)
    """
    slip = abs(chips_a_second) * seconds
    if slip * looks < 1e-9:
        return 1.0
    edges = slip * (np.arange(looks + 1) - looks / 2)
    return float(np.mean((np.diff(shape.area(edges)) / slip) ** 2))


def doppler_rate(hertz_a_second: float, seconds: float) -> float:
    """For a look that is on frequency at its middle."""
    edge = seconds * math.sqrt(abs(hertz_a_second) / 2)
    return float(np.sum(np.square(special.fresnel(edge))) / edge**2) if edge > 1e-6 else 1.0


def phase_noise(linewidth_hz: float, seconds: float) -> float:
    """For a phase that walks with variance 2 pi linewidth t."""
    x = math.pi * linewidth_hz * seconds
    return 2 * (x + math.expm1(-x)) / x**2 if x > 1e-6 else 1.0


def random_steps(rate: float, seconds: float) -> float:
    """For a gain that is drawn afresh `rate` times a second: data bits, or block fading."""
    steps = rate * seconds
    return 1 - steps / 3 if steps < 1 else 1 / steps - 1 / (3 * steps**2)


def quantiser_power(bits: int) -> float:
    """The mean square of `quantise`'s output, for Gaussian input."""
    return 1 + 8 * math.erfc(TWO_BIT_STEP / math.sqrt(2)) if bits == 2 else 1.0


def quantiser(bits: int) -> float:
    """For a signal well below the noise in each sample.

    >>> [round(10 * math.log10(quantiser(bits)), 2) for bits in (1, 2)]
    [-1.96, -0.55]
    """
    steps = 1 + 2 * math.exp(-(TWO_BIT_STEP**2) / 2) if bits == 2 else 1
    return 2 / math.pi * steps**2 / quantiser_power(bits)


def tone_density(
    power_ratio: float,
    offset_hz: float,
    chip_rate: float,
    samples_per_chip: int,
    shape: SimulatedShape = RECTANGULAR,
) -> float:
    """A tone's noise density once despread, over the signal's power, in 1/Hz."""
    chips = np.array(offset_hz / chip_rate)
    return float(
        power_ratio * (abs(shape.spectrum(chips)) / np.sinc(chips / samples_per_chip)) ** 2 / chip_rate
    )


def user_density(
    power_ratio: float, chip_rate: float, samples_per_chip: int, shape: SimulatedShape = RECTANGULAR
) -> float:
    """The same for another user, whose chip edges fall on any sample."""
    return power_ratio * shape.summed_power(samples_per_chip) / chip_rate
