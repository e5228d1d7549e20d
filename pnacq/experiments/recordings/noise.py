"""The false-alarm rate that a recording really gives, and the threshold that meets a target there."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pnacq.arrays import Bools, Floats
from pnacq.dsp.baseband import to_baseband
from pnacq.dsp.noise_cells import cell_energies, over_neighbours
from pnacq.errors import InputError
from pnacq.experiments.engine.intervals import binomial_interval
from pnacq.experiments.options.code import one_code
from pnacq.experiments.options.roc import RocOptions
from pnacq.experiments.recordings.modulation import carrier_and_chip_rate
from pnacq.experiments.results.base import NOT_IN_JSON
from pnacq.hw.recording import MAX_SAMPLES

MAX_CHIPS = 2**23
MIN_DWELLS = 5
SILENT_SAMPLES = 256  # so many equal samples in a row are taken for silence
# A threshold is read off the recording only if this many independent false alarms are due above it.
MIN_ALARMS = 10


@dataclass(frozen=True)
class Noise:
    """Rates are per cell. Thresholds are over the recording's mean energy of one look, or CFAR's estimate."""

    code: str
    chip_rate_hz: float
    carrier_hz: float
    dwell_s: float  # of one look
    duration_s: float
    dwells_left_out: int  # as silent or NaN
    tests: int  # cells x dwells
    false_alarms: int
    measured_alpha: float
    measured_alpha_ci: tuple[float, float]
    threshold: float | None  # that gives the target rate here; None if the recording is too short to tell
    threshold_ci: tuple[float, float] | None
    duration_needed_s: float  # to tell that threshold
    statistics: Floats = field(metadata=NOT_IN_JSON, repr=False)  # of all tests, rising

    def rate_above(self, thresholds: Floats) -> Floats:
        return 1 - np.searchsorted(self.statistics, thresholds, side="right") / self.tests


@dataclass(frozen=True)
class Despread:
    """The detector's statistics in a recording, scaled so that a threshold applies to them."""

    statistics: Floats  # (dwells, cells)
    code: str
    chip_rate_hz: float
    carrier_hz: float
    dwell_s: float
    left_out: int


def despread(options: RocOptions) -> Despread:
    """Run the detector over the recording, at every timing of the code."""
    assert options.noise is not None
    recording, (name, code, _), looks = options.open(options.noise), one_code(options.code), options.looks
    carrier, chip_rate = carrier_and_chip_rate(options, recording.is_audio, name)
    if chip_rate > recording.rate_hz:
        raise InputError(f"{recording.path} has fewer samples a second than chips: lower --chip-rate")
    longest_s = min(MAX_CHIPS / chip_rate, MAX_SAMPLES / recording.rate_hz)
    if options.duration and min(options.duration, recording.duration_s - options.start) > longest_s:
        raise InputError(
            f"at most {longest_s:.4g} s of this recording are measured at once: shorten --duration"
        )
    part = recording.part(options.start, options.duration or longest_s)
    dwell_chips = max(1, round(options.dwell * chip_rate)) if options.dwell else code.size
    available_s, needed_s = len(part) / recording.rate_hz, MIN_DWELLS * looks * dwell_chips / chip_rate
    if available_s < needed_s:
        raise InputError(
            f"{available_s:.4g} s of {recording.path} is too short: {MIN_DWELLS} dwells take "
            f"{needed_s:.4g} s. Give a longer recording, or a shorter --dwell"
        )
    if (options.cfar or 0) >= min(dwell_chips, code.size):
        raise InputError(f"--cfar must be below the {min(dwell_chips, code.size)} cells of one dwell")
    raw = recording.read(part)
    samples = to_baseband(raw, recording.rate_hz, carrier, chip_rate)
    energies = cell_energies(samples, code, dwell_chips, looks)
    live = _live_dwells(raw, len(energies), looks * dwell_chips * recording.rate_hz / chip_rate)
    energies = energies[live]
    if len(energies) < MIN_DWELLS or not energies.any():
        raise InputError(f"{recording.path} is silent or NaN: it holds too little noise to measure")
    ratios = over_neighbours(energies, options.cfar) if options.cfar else energies / energies.mean()
    return Despread(
        ratios * looks, name, chip_rate, carrier, dwell_chips / chip_rate, live.size - len(energies)
    )


def _live_dwells(raw: NDArray[Any], dwells: int, size: float) -> Bools:
    """Those of `size` samples that are not constant, nor over 1 % NaN. Others would lower the mean energy."""
    raw, starts = raw[: round(dwells * size)], (np.arange(dwells) * size).astype(int)
    # Coarsely quantised noise can hold one value for a short dwell, so several of those are judged together.
    together = math.ceil(SILENT_SAMPLES / size)
    changes = np.logical_or.reduceat(np.append(raw[1:] != raw[:-1], False), starts[::together])
    return np.asarray(
        changes.repeat(together)[:dwells] & (np.add.reduceat(~np.isfinite(raw), starts) <= 0.01 * size)
    )


def measure(found: Despread, options: RocOptions, alpha: float, threshold: float) -> Noise:
    """Count the false alarms at `threshold`, and find where they come at the rate `alpha`."""
    statistics, tests = found.statistics, found.statistics.size
    rising = np.sort(statistics, axis=None)
    duration_s = len(statistics) * options.looks * found.dwell_s

    def level(rate: float) -> float:
        return float(rising[max(tests - 1 - int(rate * tests), 0)])

    def interval(rate: float, independent: float) -> tuple[float, float]:
        low, high = binomial_interval(round(rate * independent), round(independent))
        return min(low, rate), max(high, rate)

    alarms = statistics > threshold
    rate = float(alarms.mean())
    independent = _independent_tests(statistics > level(alpha))
    needed_s = duration_s * MIN_ALARMS / (alpha * independent) if alpha else math.inf
    low, high = interval(alpha, independent)
    enough = duration_s >= needed_s
    return Noise(
        code=found.code,
        chip_rate_hz=found.chip_rate_hz,
        carrier_hz=found.carrier_hz,
        dwell_s=found.dwell_s,
        duration_s=duration_s,
        dwells_left_out=found.left_out,
        tests=tests,
        false_alarms=int(alarms.sum()),
        measured_alpha=rate,
        measured_alpha_ci=interval(rate, _independent_tests(alarms)),
        threshold=level(alpha) if enough else None,
        threshold_ci=(level(high), level(low)) if enough else None,
        duration_needed_s=needed_s,
        statistics=rising,
    )


def _independent_tests(alarms: Bools) -> float:
    """How many independent tests would pin the rate down as well as these do.

    False alarms bunch: a click raises all the cells of one dwell, and another transmitter raises one
    cell in all dwells. So the variance is taken from the scatter among dwells and among cells.
    """
    rate = alarms.mean()
    if not 0 < rate < 1:
        return float(alarms.size)
    inflation = 1.0
    for means in (alarms.mean(axis=1), alarms.mean(axis=0)):
        if means.size > 1:
            scatter = means.var(ddof=1) / means.size * alarms.size / (rate * (1 - rate))
            few_groups = (special.stdtrit(means.size - 1, 0.975) / special.ndtri(0.975)) ** 2
            inflation += max(scatter - 1, 0) * few_groups
    return max(alarms.size / inflation, 1.0)
