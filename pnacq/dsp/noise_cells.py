"""What the energy detector sees in samples that hold no signal of the code."""

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.baseband import Samples
from pnacq.dsp.codes import Chips

_CHIPS_AT_ONCE = 2**18


def cell_energies(samples: Samples, code: Chips, dwell_chips: int, looks: int) -> Floats:
    """The energy in each cell of each dwell, shape (dwells, cells), from samples at one a chip.

    A look of L chips holds L independent numbers, so it is despread at no more than L timings.
    """
    cells, count = min(dwell_chips, code.size), samples.size // (dwell_chips * looks) * looks
    blocks = samples[: count * dwell_chips].reshape(count, dwell_chips)
    reach = np.arange(dwell_chips + cells - 1)
    size, step = fft.next_fast_len(reach.size), max(1, _CHIPS_AT_ONCE // dwell_chips)
    energies = np.empty((count, cells))
    for first in range(0, count, step):
        part = blocks[first : first + step]
        starts = (first + np.arange(len(part))) * dwell_chips % code.size
        starts, which = np.unique(starts, return_inverse=True)
        replicas = fft.fft(code[(starts[:, None] + reach) % code.size].astype(np.float32), size)
        sums = fft.ifft(replicas[which] * fft.fft(part, size).conj(), overwrite_x=True)[:, :cells]
        energies[first : first + step] = sums.real**2 + sums.imag**2
    return np.asarray(energies.reshape(-1, looks, cells).sum(axis=1))


def over_neighbours(energies: Floats, reference: int) -> Floats:
    """Each cell's energy over the mean of the `reference` nearest cells in its dwell, round a circle."""
    before, cells = reference // 2, energies.shape[1]
    running = np.cumsum(np.pad(energies, ((0, 0), (before + 1, reference - before)), mode="wrap"), axis=1)
    around = running[:, reference + 1 :] - running[:, :cells] - energies
    return np.asarray(np.divide(energies * reference, around, out=np.zeros_like(energies), where=around > 0))
