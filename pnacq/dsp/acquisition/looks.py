"""Looks that start where a code does, so that no change of sign falls within a period."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from pnacq.arrays import Floats, Ints
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.baseband import Samples, phasor


class AlignedLooks(NamedTuple):
    """The samples, a look to a row. Zeros pad the first and last; `shares` says how much is real."""

    rows: Samples
    shares: Floats
    lead: int
    size: int

    @classmethod
    def of(cls, samples: Samples, lag: int, look_size: int) -> "AlignedLooks":
        lead = -lag % look_size
        count = -(-(lead + samples.size) // look_size)
        rows = np.zeros(count * look_size, np.complex64)
        rows[lead : lead + samples.size] = samples
        edges = np.clip(np.arange(count + 1) * look_size, lead, lead + samples.size)
        return cls(rows.reshape(count, look_size), np.diff(edges) / look_size, lead, samples.size)

    def energy(self, sums: Samples) -> Floats:
        """Of `sums` with shape (looks, hypotheses), weighted so that every look has the same noise."""
        return np.asarray(np.einsum("l,lh->h", 1 / self.shares, np.abs(sums) ** 2))

    def correlate(self, templates: Samples) -> Samples:
        # Not a matrix product: BLAS would start threads of its own, which cost more than they save.
        return np.asarray(np.vecdot(templates, self.rows[:, None]))

    def pieces(self, template: Samples, count: int) -> tuple[Samples, Ints]:
        """Each look's correlation in `count` sums, and the sample of a look at which each of them starts."""
        firsts = np.arange(count) * template.size // count
        return np.add.reduceat(self.rows * template.conj(), firsts, axis=1), firsts


def templates(grid: SearchGrid, replica: Samples, delays: Floats, frequency: float) -> Samples:
    """Shape (delays, samples of a look): the signal that would arrive at each delay, in samples."""
    periods = fft.ifft(delayed(grid, replica, delays), overwrite_x=True)
    return np.asarray(np.tile(periods, grid.periods) * phasor(frequency / grid.look_size, grid.look_size))


def delayed(grid: SearchGrid, replica: Samples, delays: Floats) -> Samples:
    """The replica's spectrum at each delay."""
    turns = np.outer((delays * (-2 * np.pi / grid.size)).astype(np.float32), grid.lines.astype(np.float32))
    ramps = np.empty(turns.shape, np.complex64)
    ramps.real, ramps.imag = np.cos(turns), np.sin(turns)
    return np.asarray(np.multiply(ramps, replica, out=ramps))
