"""A found signal's recording as one number a chip, which is what a single correlator works on."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.baseband import Samples, without_tones
from pnacq.dsp.codes import Chips


class Symbols(NamedTuple):
    # Each part has noise of variance 1, in which all other signals count.
    values: Samples
    # One period, turned so that code[k mod its length] is the chip that values[k] holds.
    code: Chips
    cn0_dbhz: float


def chip_symbols(samples: Samples, grid: SearchGrid, code: Chips, start_chips: float) -> Symbols:
    """`samples` are two a chip, with the Doppler removed. A period begins `start_chips` after the first."""
    whole, part = divmod(start_chips + 0.5, 1)
    frequency = 2 * fft.fftfreq(samples.size)
    matched = grid.pulse(frequency) * np.exp(2j * np.pi * frequency * part)
    values = fft.ifft(fft.fft(without_tones(samples, grid.size)) * matched.astype(np.complex64))[::2]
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
