"""A parallel Doppler search: a correlator dumps partial sums, whose transform tests every frequency at once.

Hardware would take an FFT. Here each frequency has a running sum, which gives the same numbers, and lets a
coherent sum grow from dwell to dwell.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.bessel import LIMIT, i0_times, log_i0
from pnacq.dsp.waveform import phasor
from pnacq.kernel import state


class FrequencySums(NamedTuple):
    """A coherent sum at each frequency, for each of several rows."""

    cosines: Floats  # [grid, frequency]: of the angle through which a sum turns in one partial sum
    sines: Floats  # the last grid is the first again, for the time that a move takes
    real: Floats  # [row, frequency]
    imag: Floats

    def clear_sums(self, row: int) -> None:
        for frequency in range(self.real.shape[1]):
            self.real[row, frequency] = self.imag[row, frequency] = 0.0

    def add_partial_sum(self, row: int, grid: int, count: int, z: complex) -> None:
        """To the first `count` frequencies of one grid."""
        real, imag, cosines, sines = self.real[row], self.imag[row], self.cosines[grid], self.sines[grid]
        for at in range(count):
            real[at], imag[at] = (
                real[at] * cosines[at] - imag[at] * sines[at] + z.real,
                real[at] * sines[at] + imag[at] * cosines[at] + z.imag,
            )

    def turn_through_move(self) -> None:
        """A correlator that stays waits with those that move, and the signal's phase runs on."""
        for row in range(len(self.real)):
            self.add_partial_sum(row, len(self.cosines) - 1, self.real.shape[1], 0j)

    def power_at(self, row: int, frequency: int) -> float:
        return float(self.real[row, frequency] ** 2 + self.imag[row, frequency] ** 2)


def new_frequency_sums(hertz: Floats, partial_s: float, move_s: float, rows: int) -> FrequencySums:
    """`hertz` is [grid, frequency]."""
    angles, shape = 2 * np.pi * np.vstack([hertz * partial_s, hertz[0] * move_s]), (rows, hertz.shape[1])
    return FrequencySums(np.cos(angles), np.sin(angles), np.zeros(shape), np.zeros(shape))


# A row's counts: its cell, the last dwell that used it, and the dwells of its visit and of its coherent sum.
CELL, USED, IN_VISIT, IN_SUM = range(4)
HERTZ, ENERGY, SEARCH = range(3)  # what is kept of each cell's last visit: of its strongest frequency


class Spectra(NamedTuple):
    """Turns each correlator's partial sums into the dwell of its strongest frequency.

    A first stage tests the whole span, and a later one the frequencies around the one that was found.
    """

    sums: FrequencySums
    bin_hertz: Floats  # [stage, frequency]
    sizes: Ints  # [stage]: its frequencies, its looks, and the partial sums in one
    partial_s: float
    scale: float
    span: int  # dwells in a coherent sum
    neighbours: int  # cells to each side in which an alarm's signal may have been seen
    rows: Ints  # of each correlator in this dwell. A visit keeps its row
    row_of_cell: Ints
    row_counts: Ints
    energies: Floats  # of this dwell
    visit_energies: Floats  # [row, frequency]
    peaks: Floats  # [cell]
    clock: Ints  # counts dwells, and then searches

    def start_spectra(self) -> None:
        self.clock[0] += 2
        self.clock[1] += 1

    def wait_for_move(self) -> None:
        self.sums.turn_through_move()

    def transform_dwell(self, cells: Ints, n: int, stage: int, z: Complexes) -> None:
        """Leaves in z what a correlator on that frequency would have given, but for its phase."""
        self.find_rows(cells, n)
        count, looks, parts = self.sizes[stage, 0], self.sizes[stage, 1], self.sizes[stage, 2]
        for index in range(n):
            row, cell = self.rows[index], cells[index]
            centre = self.peaks[cell, HERTZ] if stage else 0.0
            for frequency in range(count):
                self.energies[frequency] = 0.0
            for look in range(index * looks, (index + 1) * looks):
                self.add_look(row, stage, z[look * parts : (look + 1) * parts], centre)
            visit, fresh = self.visit_energies[row], stage > 0 or self.row_counts[row, IN_VISIT] == 1
            largest, best = 0.0, 0
            for frequency in range(count):
                largest = max(largest, self.energies[frequency])
                visit[frequency] = self.energies[frequency] + (0.0 if fresh else visit[frequency])
                best = frequency if visit[frequency] > visit[best] else best
            self.peaks[cell, HERTZ], self.peaks[cell, SEARCH] = (
                centre + self.bin_hertz[stage, best],
                self.clock[1],
            )
            self.peaks[cell, ENERGY] = visit[best] - 2 * looks * (
                1 if fresh else self.row_counts[row, IN_VISIT]
            )
            for look in range(looks):
                z[index * looks + look] = math.sqrt(largest / looks)

    def add_look(self, row: int, stage: int, partial_sums: Complexes, centre_hz: float) -> None:
        counts, count = self.row_counts, self.sizes[stage, 0]
        if counts[row, IN_VISIT] == 1 or counts[row, IN_SUM] >= self.span:
            self.sums.clear_sums(row)
            counts[row, IN_SUM] = 0
        counts[row, IN_SUM] += 1
        mixer = complex(self.scale / math.sqrt(len(partial_sums)))
        turn = phasor(-centre_hz * self.partial_s) if stage else 1 + 0j
        for part in range(len(partial_sums)):
            self.sums.add_partial_sum(row, stage, count, partial_sums[part] * mixer)
            mixer *= turn
        share = 1 / counts[row, IN_SUM]
        for frequency in range(count):
            self.energies[frequency] += share * self.sums.power_at(row, frequency)

    def find_rows(self, cells: Ints, n: int) -> None:
        counts, now, free = self.row_counts, self.clock[0] + 1, 0
        for index in range(n):
            row = self.rows[index] = self.row_of_cell[cells[index]]
            if counts[row, CELL] == cells[index] and counts[row, USED] == now - 1:
                counts[row, USED], counts[row, IN_VISIT] = now, counts[row, IN_VISIT] + 1
            else:
                self.rows[index] = -1
        for index in range(n):
            if self.rows[index] < 0:
                while counts[free, USED] == now:
                    free += 1
                self.rows[index] = self.row_of_cell[cells[index]] = free
                counts[free, CELL], counts[free, USED], counts[free, IN_VISIT] = cells[index], now, 1
        self.clock[0] = now

    def strongest_hertz(self, cell: int) -> float:
        """At or beside this cell, in this search. NaN if none has been tested."""
        hertz, most = math.nan, -math.inf
        for near in range(cell - self.neighbours, cell + self.neighbours + 1):
            peak = self.peaks[near % len(self.peaks)]
            if peak[SEARCH] == self.clock[1] and peak[ENERGY] > most:
                hertz, most = peak[HERTZ], peak[ENERGY]
        return hertz


def new_spectra(
    grids: list[Floats],
    looks: list[int],
    parts: list[int],
    *,
    partial_s: float,
    move_s: float,
    scale: float,
    span: int,
    neighbours: int,
    cells: int,
    rows: int,
) -> Spectra:
    """The lists have an entry for each stage."""
    width = max(map(len, grids))
    hertz = np.array([np.resize(grid, width) for grid in grids])
    return Spectra(
        sums=new_frequency_sums(hertz, partial_s, move_s, rows),
        bin_hertz=hertz,
        sizes=np.column_stack([[len(grid) for grid in grids], looks, parts]),
        partial_s=partial_s,
        scale=scale,
        span=span,
        neighbours=neighbours,
        rows=state(size=rows),
        row_of_cell=state(size=cells),
        row_counts=np.zeros((rows, 4), np.int64),
        energies=state(float, width),
        visit_energies=np.zeros((rows, width)),
        peaks=np.zeros((cells, 3)),
        clock=state(size=2),
    )


class NoSpectra(NamedTuple):
    """A dwell tests one frequency."""

    sums: Any = 0

    def start_spectra(self) -> None:
        pass

    def wait_for_move(self) -> None:
        pass

    def transform_dwell(self, cells: Ints, n: int, stage: int, z: Complexes) -> None:
        pass

    def strongest_hertz(self, cell: int) -> float:
        return math.nan


class DetectorsSums(NoSpectra):
    """The detector makes the transform itself, in these `FrequencySums`."""

    __slots__ = ()

    def wait_for_move(self) -> None:
        self.sums.turn_through_move()


class MeanOverBins(NamedTuple):
    """Soft or coherent evidence: the mean of the bins' likelihood ratios, each over the whole visit."""

    d: float
    spectra: Spectra
    before: Floats  # [row, frequency]: their shares of that mean, before this coherent sum
    after: Floats
    given: Floats  # for each row, the evidence of this coherent sum so far

    def forget(self) -> None:
        pass

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        spectra, count = self.spectra, self.before.shape[1]
        for index in range(n):
            row = spectra.rows[index]
            before, after, dwells = self.before[row], self.after[row], spectra.row_counts[row, IN_SUM]
            if dwells == 1:
                self.given[row], total = 0.0, 0.0
                for frequency in range(count):
                    before[frequency] = after[frequency] if spectra.row_counts[row, IN_VISIT] > 1 else 1.0
                    total += before[frequency]
                for frequency in range(count):
                    before[frequency] = max(before[frequency] / total, 1e-100)
            largest = self.d * z[index].real * math.sqrt(dwells)
            shift = log_i0(largest) if largest > LIMIT else 0.0
            factor, total = math.exp(-shift), 0.0
            for frequency in range(count):
                x = self.d * math.sqrt(spectra.sums.power_at(row, frequency))
                after[frequency] = before[frequency] * i0_times(x, factor, -shift)
                total += after[frequency]
            evidence = math.log(total) + shift - dwells * self.d * self.d / 2
            llr[index], self.given[row] = evidence - self.given[row], evidence
        return n


def new_mean_over_bins(d: float, spectra: Spectra) -> MeanOverBins:
    shape = spectra.visit_energies.shape
    return MeanOverBins(d, spectra, np.zeros(shape), np.zeros(shape), state(float, shape[0]))
