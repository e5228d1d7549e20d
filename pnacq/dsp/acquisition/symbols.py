"""A recording through the chip's matched filter, which is what a single correlator works on."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.baseband import Samples, stretched, without_tones
from pnacq.dsp.codes import Chips

PLACES_A_CHIP = 4


class Symbols(NamedTuple):
    """One number a chip, on the timing and the frequency of a signal that has been found."""

    # Each part has noise of variance 1, in which all other signals count.
    values: Samples
    # One period, turned so that code[k mod its length] is the chip that values[k] holds.
    code: Chips
    cn0_dbhz: float


def chip_symbols(samples: Samples, grid: SearchGrid, code: Chips, start_chips: float) -> Symbols:
    """`samples` are `grid.samples_a_chip`, with no Doppler. A period begins `start_chips` after the first."""
    whole, part = divmod(start_chips + 0.5, 1)
    frequency = grid.samples_a_chip * fft.fftfreq(samples.size)
    matched = grid.pulse(frequency).conj() * np.exp(2j * np.pi * frequency * part)
    spectrum = fft.fft(without_tones(samples, grid.size)) * matched.astype(np.complex64)
    values = fft.ifft(spectrum)[:: grid.samples_a_chip]
    turned = np.roll(code, int(whole))
    # Sums end where periods do, so that no data bit changes within one.
    edges = np.unique(np.r_[0, np.arange(int(whole) % code.size, values.size, code.size)])
    sums = np.add.reduceat(values * np.resize(turned, values.size), edges)
    explained = float(np.sum(np.abs(sums) ** 2 / np.diff(edges, append=values.size)))
    total = float(np.sum(np.abs(values) ** 2, dtype=float))
    # Single precision resolves no noise under a millionth.
    noise = max(total - explained, 1e-6 * total) / (values.size - edges.size)
    power = max(explained - edges.size * noise, noise) / values.size
    return Symbols(values * math.sqrt(2 / noise), turned, 10 * math.log10(power / noise * grid.chip_rate_hz))


class Filtered(NamedTuple):
    """The filter's output at every timing, for a signal that has not been found."""

    # Number k is of the chip that begins k / PLACES_A_CHIP chips after the first sample.
    # Each part has noise of variance 1, in which all other signals count.
    outputs: Samples
    likeness: float  # the correlation of two neighbours

    def whole_chips(self) -> int:
        """Those that can be read at any delay of under a chip."""
        return (len(self.outputs) - 1) // PLACES_A_CHIP

    def weights_between(self, share: float) -> tuple[float, float]:
        """Of two neighbours, for a timing this far from the first to the second. They keep the variance."""
        size = math.sqrt(1 - 2 * share * (1 - share) * (1 - self.likeness))
        return (1 - share) / size, share / size


def chip_filtered(samples: Samples, grid: SearchGrid, cn0_hz: float) -> Filtered:
    """`samples` are two a chip. The noise is all their power, less that of a signal of this C/N0."""
    frequency = 2 * fft.fftfreq(samples.size)
    matched = grid.pulse(frequency) * np.exp(1j * np.pi * frequency)
    spectrum = fft.fft(without_tones(samples, grid.size)) * matched.astype(np.complex64)
    outputs = stretched(fft.ifft(spectrum), (PLACES_A_CHIP // 2 - 1) * samples.size)
    powers = np.abs(spectrum).astype(float) ** 2
    likeness = np.average(np.cos(2 * np.pi * frequency / PLACES_A_CHIP), weights=powers)
    signal_over_noise = cn0_hz * grid.look_s * grid.leakage
    noise = powers.sum() / samples.size**2 / (1 + signal_over_noise)
    outputs *= math.sqrt(2 / noise)
    return Filtered(outputs, float(likeness))
