"""The whole search: strong signals first, each subtracted before the weaker ones are judged."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.acquisition.chance import LONG_CODE
from pnacq.dsp.acquisition.coarse import Mapper, Peak, highest_peaks
from pnacq.dsp.acquisition.confirm import BACKGROUND, RANGE_A_CHIP, Confirmed, confirm
from pnacq.dsp.acquisition.correlation import blocks_of
from pnacq.dsp.acquisition.fine import Fit, cancelling_taps, fitted_signal, motion, refine, refit
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.acquisition.lines import Energies
from pnacq.dsp.baseband import Samples, stretched, without_tones
from pnacq.dsp.codes import Chips

# The other codes are searched again when subtraction would let them be seen this much weaker: 3 dB.
WORTH_ANOTHER_PASS = 2.0
# And when the code drifts by this many samples more than was expected, which costs about 1 dB.
SMEAR = 1.5


class Signal(NamedTuple):
    code: str
    # When a code period starts, from the first sample. It may lie a little outside the first period.
    start_s: float
    doppler_hz: float
    # The share by which the code runs fast.
    drift: float
    cn0_dbhz: float
    # That a search of all the codes finds so clear a peak where there is no signal.
    chance: float
    # From the first sample, or 0 if the signal is there throughout.
    begins_s: float = 0.0


class Findings(NamedTuple):
    # Strongest first.
    signals: list[Signal]
    # Each code's highest peak on the grid, before anything was subtracted.
    peaks: dict[str, Peak]


class Surface(NamedTuple):
    """Energy over its median, with shape (Dopplers, timings). Each timing is the highest of a few."""

    energies: Energies
    doppler_hz: Floats
    period_s: float


def find_codes(
    samples: Samples,
    grid: SearchGrid,
    codes: Mapping[str, Chips],
    false_alarm: float,
    workers: int = 1,
    advance: Callable[[float], None] = lambda share: None,
    once: bool = False,
) -> Findings:
    """`samples` are at `grid.rate_hz`. `false_alarm` is for the whole search, over all of `codes`.

    With `once`, no code is searched again in the light of what was found.
    """
    replicas = {name: grid.replica(code) for name, code in codes.items()}
    found: dict[str, Confirmed] = {}
    first_peaks: dict[str, Peak] = {}
    rest = samples = without_tones(samples, grid.size)
    pending, noise = list(codes), _noise(samples, grid)
    pool = ThreadPoolExecutor(workers)
    mapper: Mapper = pool.map if workers > 1 else map
    try:
        while pending:
            peaks, fits = _peaks_and_fits(
                rest, grid, {name: replicas[name] for name in pending}, mapper, advance
            )
            first_peaks = first_peaks or peaks
            strongest = max((fit.energy for fit, _ in found.values()), default=0)
            allowed = false_alarm / len(codes)
            new, explained, rest = confirm(rest, grid, replicas, peaks, fits, allowed, strongest, mapper)
            if not new:
                break
            found |= new
            before, noise = noise, _noise(rest, grid)
            strong_first = [fit for fit, _ in new.values()]
            searched, grid = grid, _suited_to(strong_first, grid, samples.size)
            again = grid != searched or _masking(strong_first, grid, before, noise) > WORTH_ANOTHER_PASS
            pending = [] if once else [name for name in (codes if again else explained) if name not in found]
    finally:
        pool.shutdown(cancel_futures=True)
    if grid.chips < LONG_CODE and len(found) > 1:
        noise = _noise(_fit_together(samples, grid, replicas, found), grid)
        # What the first, biased fits left may have passed for a signal. It has now shrunk.
        least = max(fit.energy for fit, _ in found.values()) / (RANGE_A_CHIP * grid.chips)
        found = {name: each for name, each in found.items() if each.fit.energy >= least}
    # The taps that subtracted the signals took a share of the noise with them, about half a chip's each.
    noise /= (1 - cancelling_taps(grid).size / 2 / (grid.chips * grid.periods)) ** len(found)
    # Ordinary neighbours count as noise, so that a C/N0 does not depend on which codes were searched.
    added = {name: grid.leakage * fit.energy / fit.looks for name, (fit, _) in found.items()}
    background = {name: level for name, level in added.items() if level < BACKGROUND * noise}
    signals = []
    for name, (fit, chance) in found.items():
        cn0 = _cn0(fit, grid, samples.size, noise + sum(background.values()) - background.get(name, 0))
        begins_s = fit.begins / (1 + fit.stretch / samples.size) / grid.rate_hz
        signals.append(Signal(name, *motion(fit, grid, samples.size), cn0, chance * len(codes), begins_s))
    return Findings(sorted(signals, key=lambda signal: -signal.cn0_dbhz), first_peaks)


def surface(samples: Samples, grid: SearchGrid, code: Chips, stretch: int, timings: int = 512) -> Surface:
    """One code's energy over the grid, at the code rate of one `stretch`. No change of sign splits a peak."""
    at_rate = stretched(without_tones(samples, grid.size), stretch)
    blocks, rows = blocks_of(at_rate, replace(grid, steady=False, rate_error=0), samples.size), grid.rows
    matched = blocks.matched(grid.replica(code))
    edges = np.unique(np.arange(timings) * grid.size // timings)
    pooled, medians = [], []
    for batch in blocks.batches(rows):
        energies = blocks.energies(matched, batch)[:, 0]
        pooled.append(np.maximum.reduceat(energies, edges, axis=1))
        medians.append(np.median(energies))
    floor = np.float32(np.median(medians)) or np.float32(1)
    return Surface(np.concatenate(pooled) / floor, np.array(rows, float) * grid.step_hz, grid.period_s)


def _peaks_and_fits(
    samples: Samples,
    grid: SearchGrid,
    replicas: Mapping[str, Samples],
    mapper: Mapper,
    advance: Callable[[float], None],
) -> tuple[dict[str, Peak], dict[str, Fit]]:
    """Each code's highest peak, and a fit of those that are worth a closer look."""
    fits: dict[str, Fit] = {}

    def look_closer(name: str, peak: Peak) -> None:
        if peak.chance < 1:
            fits[name] = refine(samples, grid, replicas[name], peak)

    return highest_peaks(samples, grid, replicas, mapper, advance, look_closer), fits


def _suited_to(fits: list[Fit], grid: SearchGrid, size: int) -> SearchGrid:
    """The grid for weaker signals, which are likely to share the clock and the kind of data of these."""
    if grid.periods == 1 and fits[0].flickers:
        grid = replace(grid, steady=False)
    for fit in fits:
        _, doppler_hz, drift = motion(fit, grid, size)
        if (grid.drift_off(doppler_hz, drift) - grid.rate_error) * size > SMEAR:
            return grid.following(doppler_hz, drift)
    return grid


def _fit_together(
    samples: Samples, grid: SearchGrid, replicas: Mapping[str, Samples], found: dict[str, Confirmed]
) -> Samples:
    """Short codes are alike enough to bias each other's fit, so fit each again without the others.

    Updates `found`, and returns what is left of the samples.
    """
    signals: dict[str, Samples] = {}
    for name in list(found) * 3:
        samples = samples + signals.get(name, 0)
        fit = refit(samples, grid, replicas[name], found[name].fit)
        found[name], signals[name] = (
            found[name]._replace(fit=fit),
            fitted_signal(samples, grid, replicas[name], fit)[0],
        )
        samples = samples - signals[name]
    return samples


def _noise(samples: Samples, grid: SearchGrid) -> float:
    """The mean energy of one look over all timings: the power spectrum, weighted by the chip's."""
    count = samples.size // grid.size
    if count == 0:
        return _noise(np.pad(samples, (0, grid.size - samples.size)), grid)
    power = np.abs(fft.fft(samples[: count * grid.size].reshape(count, -1), norm="ortho")) ** 2
    return float(np.average(power.mean(axis=0), weights=grid.line_powers))


def _masking(fits: list[Fit], grid: SearchGrid, before: float, after: float) -> float:
    """By what factor these signals raised the least energy that another needs in order to be seen.

    They raise the floor, and they leave a pattern on it that, unlike noise, more looks do not smooth.
    """
    pattern = sum((grid.periods * grid.leakage * fit.energy / before) ** 2 / fit.looks for fit in fits)
    return before / after * math.sqrt(1 + pattern) if after else 0.0


def _cn0(fit: Fit, grid: SearchGrid, size: int, noise: float) -> float:
    if noise == 0:
        return math.inf
    present = size * (1 - fit.begins / (size + fit.stretch))
    # A peak that stood out is above the floor; the bound only keeps the logarithm defined.
    return 10 * math.log10(max(fit.energy / noise - fit.looks, 1.0) * grid.rate_hz / present)
