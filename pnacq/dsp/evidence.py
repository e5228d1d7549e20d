"""Detectors as a search uses them: from correlator outputs z to log likelihood ratios.

z is d exp(j phi) + x + jy in the true cell and x + jy elsewhere, with x and y standard normal.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.bessel import log_i0
from pnacq.kernel import kernel, state


class Detector(Protocol):
    def forget(self) -> None:
        """Start a new search."""

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        """Fill llr[:m] for cells[:m] and return m. It is n, unless neighbours are added."""


@kernel
def envelope_llr(amplitude: float, real: float, imag: float, dwells: float) -> float:
    """The evidence in the sum of some dwells that share one unknown phase."""
    return log_i0(amplitude * math.sqrt(real * real + imag * imag)) - dwells * amplitude * amplitude / 2


class Hard(NamedTuple):
    """The energy detector: yes or no."""

    looks: Ints
    table: Floats  # [stage, cell or 0]: the bound on the sum of |z|^2, and the worth of a no and a yes

    def forget(self) -> None:
        pass

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        looks = self.looks[stage]
        for index in range(n):
            column = cells[index] if self.table.shape[1] > 1 else 0
            energy = 0.0
            for look in range(index * looks, (index + 1) * looks):
                energy += z[look].real * z[look].real + z[look].imag * z[look].imag
            if energy > self.table[stage, column, 0]:
                # Of several yeses in one dwell the strongest should win, so it gets a hair more.
                llr[index] = self.table[stage, column, 2] + 1e-12 * energy
            else:
                llr[index] = self.table[stage, column, 1]
        return n


class Soft(NamedTuple):
    """The envelope of each dwell."""

    d: float

    def forget(self) -> None:
        pass

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        for index in range(n):
            llr[index] = envelope_llr(self.d, z[index].real, z[index].imag, 1.0)
        return n


REAL, IMAG, DWELLS, GIVEN, LAST_SEEN = range(5)


class Coherent(NamedTuple):
    """The envelope of a cell's running sum. Each dwell gives the change in that sum's evidence."""

    d: float
    span: float  # the most dwells in one sum
    held: bool  # the sum outlasts a visit
    sums: Floats  # a row for each cell
    clock: Ints  # counts dwells, so that old rows need no clearing
    began: Ints

    def forget(self) -> None:
        self.clock[0] += 2
        self.began[0] = self.clock[0]

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        oldest = self.began[0] if self.held else self.clock[0]
        self.clock[0] += 1
        sums = self.sums
        for index in range(n):
            cell, real, imag, dwells, given = cells[index], z[index].real, z[index].imag, 1.0, 0.0
            if sums[cell, LAST_SEEN] >= oldest and sums[cell, DWELLS] < self.span:
                real, imag = real + sums[cell, REAL], imag + sums[cell, IMAG]
                dwells, given = 1 + sums[cell, DWELLS], sums[cell, GIVEN]
            evidence = envelope_llr(self.d, real, imag, dwells)
            sums[cell, REAL], sums[cell, IMAG], sums[cell, DWELLS] = real, imag, dwells
            sums[cell, GIVEN], sums[cell, LAST_SEEN] = evidence, self.clock[0]
            llr[index] = evidence - given
        return n


def new_coherent(d: float, span: float, held: bool, cells: int) -> Coherent:
    return Coherent(d, span, held, np.zeros((cells, 5)), state(), state())


class KnownPhase(NamedTuple):
    """The in-phase part of each dwell, from a front end that has taken the carrier's phase out."""

    d: float

    def forget(self) -> None:
        pass

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        for index in range(n):
            llr[index] = self.d * (z[index].real - self.d / 2)
        return n


class Pooled(NamedTuple):
    """One envelope for a group, from the sum of its n replicas: each cell is seen at d / sqrt(n)."""

    d: float

    def forget(self) -> None:
        pass

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        evidence = envelope_llr(self.d / math.sqrt(n), z[0].real, z[0].imag, 1.0)
        for index in range(n):
            llr[index] = evidence
        return n
