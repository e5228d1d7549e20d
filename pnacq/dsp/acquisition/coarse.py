"""Energy at every timing and Doppler of the grid, by FFT."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from pnacq.dsp.acquisition.chance import TESTS, chance_of_peak
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.baseband import Samples, stretcher

Energies = NDArray[np.float32]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

# Samples in one batch of transforms: so many that threads seldom wait for the GIL, yet few for the cache.
BATCH = 500_000


class Peak(NamedTuple):
    energy: float
    floor: float
    # That noise and interference alone give such a peak, anywhere on this code's grid.
    chance: float
    stretch: int
    row: int
    lag: int


class _Slice(NamedTuple):
    """Some rows of a surface: the highest energy at each lag, and the row with the highest of all."""

    profile: Energies
    row: int
    energies: Energies


def look_spectra(samples: Samples, grid: SearchGrid, looks: int) -> Samples:
    """Shape (2 × periods, looks, size): each look, shifted down by 0, 1, ... rows and folded to one period.

    Any other row is one of these, shifted by whole bins.
    """
    residues = 2 * grid.periods
    blocks = np.zeros(looks * grid.look_size, np.complex64)
    used = samples[: blocks.size]
    blocks[: used.size] = used
    spectra = fft.fft(blocks.reshape(looks, -1), 2 * grid.look_size)
    return np.ascontiguousarray(spectra.reshape(looks, grid.size, residues).transpose(2, 0, 1))


def row_energies(spectra: Samples, replica: Samples, rows: Sequence[int]) -> Energies:
    """Shape (rows, size): the looks' summed energy at each lag."""
    residues, looks, size = spectra.shape
    twice, total = np.concatenate([replica, replica]).conj(), np.zeros((len(rows), 2 * size), np.float32)
    step = -(-looks // -(-looks * size * len(rows) // BATCH))
    # To move the replica up in place of the signal down changes only the phase.
    moved = [twice[-(row // residues) % size :][:size] for row in rows]
    for first in range(0, looks, step):
        product = np.empty((len(rows), min(step, looks - first), size), np.complex64)
        for index, row in enumerate(rows):
            np.multiply(spectra[row % residues, first : first + step], moved[index], out=product[index])
        parts = fft.ifft(product, overwrite_x=True).view(np.float32)
        total += np.einsum("rlk,rlk->rk", parts, parts)
    return total[:, ::2] + total[:, 1::2]


def batches(rows: Sequence[int], spectra: Samples) -> list[Sequence[int]]:
    step = max(1, BATCH // spectra[0].size)
    return [rows[first : first + step] for first in range(0, len(rows), step)]


def highest_peaks(
    samples: Samples,
    grid: SearchGrid,
    replicas: Sequence[Samples],
    mapper: Mapper,
    advance: Callable[[float], None],
) -> list[Peak]:
    """Each code's highest peak. `mapper` is `map`, or a pool's. `advance` is told each share done."""
    layers = grid.rows_by_stretch(samples.size)
    row_count = sum(map(len, layers.values()))
    stretch_by, looks = stretcher(samples), grid.looks(samples.size)
    peaks: dict[int, Peak] = {}
    for stretch, rows in layers.items():
        spectra = look_spectra(stretch_by(stretch), grid, looks)
        # A few codes cannot keep the cores busy, so their rows are shared out too.
        parts = min(len(rows), -(-16 // len(replicas))) if len(rows) * samples.size > 2 * BATCH else 1
        tasks = [(spectra, replica, rows[part::parts]) for replica in replicas for part in range(parts)]
        slices = mapper(_search_rows, tasks)
        for index in range(len(replicas)):
            profile, row, energies = _joined(next(slices) for _ in range(parts))
            lag = int(energies.argmax())
            if index not in peaks or energies[lag] > peaks[index].energy:
                floor = float(np.median(energies))
                # All rows give the sharper test, but a short code fills the others with its own sidelobes.
                among_all = chance_of_peak(profile, lag, floor, grid.chips, len(rows), looks) * len(layers)
                in_its_row = chance_of_peak(energies, lag, floor, grid.chips, 1, looks) * row_count
                peaks[index] = Peak(
                    float(energies[lag]), floor, TESTS * min(among_all, in_its_row), stretch, row, lag
                )
            advance(len(rows) / row_count / len(replicas))
    return list(peaks.values())


def _search_rows(task: tuple[Samples, Samples, Sequence[int]]) -> _Slice:
    spectra, replica, all_rows = task

    def search(rows: Sequence[int]) -> _Slice:
        energies = row_energies(spectra, replica, rows)
        top = int(energies.argmax()) // energies.shape[1]
        return _Slice(energies.max(axis=0), rows[top], energies[top])

    return _joined(map(search, batches(all_rows, spectra)))


def _joined(slices: Iterator[_Slice]) -> _Slice:
    profile, row, energies = next(slices)
    top = energies.max()
    for other in slices:
        np.maximum(profile, other.profile, out=profile)
        if (height := other.energies.max()) > top:
            top, row, energies = height, other.row, other.energies
    return _Slice(profile, row, energies)
