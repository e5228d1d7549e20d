"""Each code's highest peak on the grid."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pnacq.dsp.acquisition.chance import TESTS, chance_of_peak, middle
from pnacq.dsp.acquisition.correlation import Blocks, blocks_of
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.acquisition.lines import Energies
from pnacq.dsp.baseband import Samples, stretcher

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

# Fewer codes cannot keep the cores busy, so their rows are shared out instead.
MANY_CODES = 8


class Peak(NamedTuple):
    energy: float
    floor: float
    # That noise and interference alone give such a peak, anywhere on this code's grid.
    chance: float
    stretch: int
    row: int
    lag: int


class _Slice(NamedTuple):
    """Some rows of a surface: the highest energy at each lag, and the row and gain of the highest of all."""

    profile: Energies
    row: int
    gain: int
    energies: Energies


def highest_peaks(
    samples: Samples,
    grid: SearchGrid,
    replicas: Mapping[str, Samples],
    mapper: Mapper,
    advance: Callable[[float], None],
    on_peak: Callable[[str, Peak], None],
) -> dict[str, Peak]:
    """`mapper` is `map`, or a pool's. `advance` is told each share done.

    `on_peak` is called in the thread that has finished a code. Work that holds the GIL is best done there,
    while the other threads are in their transforms.
    """
    layers = grid.rows_by_stretch(samples.size)
    row_count = sum(map(len, layers.values()))
    over_codes, over_rows = (mapper, map) if len(replicas) >= MANY_CODES else (map, mapper)
    stretch_by, last = stretcher(samples), next(reversed(layers))
    peaks: dict[str, Peak] = {}

    def search(blocks: Blocks, stretch: int, name: str) -> None:
        rows, looks, gains = layers[stretch], blocks.looks, blocks.gains.size
        search_rows = partial(_search_rows, blocks, blocks.matched(replicas[name]))
        profile, row, gain, energies = _joined(over_rows(search_rows, blocks.batches(rows)))
        lag = int(energies.argmax())
        if name not in peaks or energies[lag] > peaks[name].energy:
            floor = middle(energies)
            # All rows give the sharper test, but a short code fills the others with its own sidelobes.
            among_all = chance_of_peak(profile, lag, floor, grid.cells, len(rows) * gains, looks) * len(
                layers
            )
            in_its_row = chance_of_peak(energies, lag, floor, grid.cells, 1, looks) * row_count * gains
            chance = TESTS * min(among_all, in_its_row)
            peaks[name] = Peak(float(energies[lag]), floor, chance, stretch + gain, row, lag + gain // 2)
        if stretch == last:
            on_peak(name, peaks[name])

    for stretch, rows in layers.items():
        for _ in over_codes(
            partial(search, blocks_of(stretch_by(stretch), grid, samples.size), stretch), replicas
        ):
            advance(len(rows) / row_count / len(replicas))
    return {name: peaks[name] for name in replicas}


def _search_rows(blocks: Blocks, matched: Samples, rows: Sequence[int]) -> _Slice:
    energies = blocks.energies(matched, rows)
    row, gain, _ = map(int, np.unravel_index(energies.argmax(), energies.shape))
    return _Slice(energies.max(axis=(0, 1)), rows[row], int(blocks.gains[gain]), energies[row, gain].copy())


def _joined(slices: Iterator[_Slice]) -> _Slice:
    best = next(slices)
    profile, top = best.profile, best.energies.max()
    for other in slices:
        np.maximum(profile, other.profile, out=profile)
        if (height := other.energies.max()) > top:
            top, best = height, other
    return best._replace(profile=profile)
