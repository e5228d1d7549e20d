"""Decide which of the grid's peaks are signals, strongest first, and subtract those."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from pnacq.dsp.acquisition.coarse import Mapper, Peak
from pnacq.dsp.acquisition.fine import Fit, fitted_signal, refine
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.acquisition.retest import chance_after_refining
from pnacq.dsp.baseband import Samples

# A signal that adds less than this share to the floor is, to the others, just part of the noise.
BACKGROUND = 0.1
# So that many of them can be refined side by side.
TOGETHER = 8
# Subtraction is never exact, and without noise what it leaves can pass for a signal. So none counts that
# is weaker than the strongest by more than this times the chips in a period: 35 dB for GPS.
RANGE_A_CHIP = 3


class Confirmed(NamedTuple):
    fit: Fit
    # That one code's grid has so clear a peak with no signal.
    chance: float


class Verdicts(NamedTuple):
    confirmed: dict[str, Confirmed]
    # Codes whose clear peak went with a stronger signal. It was that one's cross-correlation.
    explained: list[str]
    rest: Samples


def confirm(
    samples: Samples,
    grid: SearchGrid,
    replicas: Mapping[str, Samples],
    peaks: Mapping[str, Peak],
    allowed: float,
    strongest: float,
    mapper: Mapper,
) -> Verdicts:
    """`allowed` is the chance of a false alarm for one code. `strongest` is an energy subtracted earlier."""

    def examine(samples: Samples, name: str) -> tuple[Confirmed, Samples]:
        replica, peak = replicas[name], peaks[name]
        fit = refine(samples, grid, replica, peak)
        signal, chance = fitted_signal(samples, grid, replica, fit), peak.chance
        if chance > allowed:
            chance = chance_after_refining(samples, samples - signal, grid, replica, fit)
        return Confirmed(fit, chance), signal

    confirmed, explained = {}, []
    for group in _groups(peaks, grid):
        for name, (found, signal) in zip(group, mapper(partial(examine, samples), group), strict=True):
            peak = peaks[name]
            if found.chance > allowed or found.fit.energy * RANGE_A_CHIP * grid.chips < strongest:
                continue
            # The second test is for what a member of the same group explains.
            stays = found.fit.energy - peak.floor > (peak.energy - peak.floor) / 2 or peak.chance > allowed
            if stays and _product(signal, samples) > _product(signal, signal) / 2:
                confirmed[name], samples = found, samples - signal
                strongest = max(strongest, found.fit.energy)
            else:
                explained.append(name)
    return Verdicts(confirmed, explained, samples)


def _groups(peaks: Mapping[str, Peak], grid: SearchGrid) -> Iterator[list[str]]:
    """The peaks worth a closer look, highest first. One that may disturb the others is alone."""
    waiting = sorted((name for name in peaks if peaks[name].chance < 1), key=lambda name: -peaks[name].energy)
    while waiting:
        peak = peaks[waiting[0]]
        count = TOGETHER if peak.energy * grid.leakage < BACKGROUND * peak.floor else 1
        yield waiting[:count]
        del waiting[:count]


def _product(a: Samples, b: Samples) -> float:
    return float(np.einsum("i,i", a.view(np.float32), b.view(np.float32)))
