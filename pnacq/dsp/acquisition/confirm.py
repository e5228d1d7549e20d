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
    fits: Mapping[str, Fit],
    allowed: float,
    strongest: float,
    mapper: Mapper,
) -> Verdicts:
    """`allowed` is the chance of a false alarm for one code. `strongest` is an energy subtracted earlier.

    `fits` has those of the peaks that are worth a closer look. They hold until a loud signal is subtracted.
    """

    def examine(samples: Samples, disturbed: bool, name: str) -> tuple[Confirmed, Samples]:
        replica, peak = replicas[name], peaks[name]
        fit = refine(samples, grid, replica, peak) if disturbed else fits[name]
        signal, energy = fitted_signal(samples, grid, replica, fit)
        fit, chance = fit._replace(energy=energy), peak.chance
        if chance > allowed:
            chance = chance_after_refining(samples, samples - signal, grid, replica, fit)
        return Confirmed(fit, chance), signal

    confirmed: dict[str, Confirmed] = {}
    explained = []
    for group in _groups({name: peak for name, peak in peaks.items() if name in fits}, grid):
        disturbed = any(_is_loud(peaks[name], grid) for name in confirmed)
        examined = mapper(partial(examine, samples, disturbed), group)
        for name, (found, signal) in zip(group, examined, strict=True):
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
    """Highest first. One that may disturb the others is alone."""
    waiting = sorted(peaks, key=lambda name: -peaks[name].energy)
    while waiting:
        count = 1 if _is_loud(peaks[waiting[0]], grid) else TOGETHER
        yield waiting[:count]
        del waiting[:count]


def _is_loud(peak: Peak, grid: SearchGrid) -> bool:
    return peak.energy * grid.leakage >= BACKGROUND * peak.floor


def _product(a: Samples, b: Samples) -> float:
    return float(np.einsum("i,i", a.view(np.float32), b.view(np.float32)))
