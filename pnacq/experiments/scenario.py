"""A scenario: the options, checked against each other, and what follows from them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Floats, Ints
from pnacq.dsp import losses
from pnacq.dsp.codes import code_from_name, family_names
from pnacq.dsp.sidelobes import Sidelobes, sidelobes
from pnacq.errors import InputError
from pnacq.experiments.options.scenario import MAX_CELLS, ScenarioOptions, is_file
from pnacq.experiments.prior_file import read_prior
from pnacq.search import priors
from pnacq.search.first_yes import Prepared, prepare

DEFAULT_CELLS, DEFAULT_CN0 = 100, 45.0
RANGE_STEPS = 5
MAX_CODE_SAMPLES = 2**26
# With any of these the signal is no longer a steady tone on one cell in white noise.
IMPAIRMENTS = (
    *("cells_per_chip", "timing_offset", "doppler", "frequency_offset", "code_drift", "linewidth"),
    *("bit_rate", "fading", "echo", "users", "bits"),
)


@dataclass(frozen=True, eq=False)
class Scenario:
    options: ScenarioOptions
    prior: Floats  # over timings, as the receiver believes it
    true_prior: Floats
    cell_alpha: Floats | None
    cell_beta: Floats | None
    coarse_prior: Prepared | None = None
    loss_db: float = 0.0  # by which the signal is weaker still, unknown to the receiver

    def but(self, **changes: Any) -> "Scenario":
        """The same cells with other options."""
        options = self.options.model_copy(update=changes)
        true_prior = self.prior if options.true_prior is None else self.true_prior
        return Scenario(
            options, self.prior, true_prior, self.cell_alpha, self.cell_beta, loss_db=self.loss_db
        )

    @cached_property
    def assumed(self) -> "Scenario":
        """The scenario that designs are made for."""
        hidden = ["true_cn0", "true_prior", *(["frequency_offset"] if self.options.doppler else [])]
        mistaken = any(getattr(self.options, name) is not None for name in hidden)
        return replace(self.but(**dict.fromkeys(hidden)), loss_db=0.0) if mistaken or self.loss_db else self

    @property
    def timings(self) -> int:
        return len(self.prior)

    @cached_property
    def flat(self) -> bool:
        return self.timings > MAX_CELLS or bool(np.ptp(self.prior) == 0)

    def refuse_if_unlisted(self) -> None:
        """Call this before any work on each cell."""
        if self.timings > MAX_CELLS:
            raise InputError(
                f"past {MAX_CELLS} cells there are only the closed forms of predict, for a straight search"
            )

    @cached_property
    def sorted_prior(self) -> Prepared:
        if self.timings > MAX_CELLS:
            return Prepared(np.full(2, 1 / self.timings), np.array([1.0, self.timings - 1]), True)
        return self.coarse_prior or prepare(self.prior)

    @cached_property
    def rough(self) -> "Scenario":
        """A stand-in for solvers to search on: with many cells, those of nearly equal weight are merged."""
        return (
            replace(self, coarse_prior=self.sorted_prior.coarse)
            if self.timings > 4096 and not self.flat
            else self
        )

    @property
    def cn0_dbhz(self) -> float:
        """The C/N0 that turns d into seconds."""
        if self.options.cn0 is not None:
            return self.options.cn0
        return sum(self.options.cn0_range) / 2 if self.options.cn0_range else DEFAULT_CN0

    @property
    def cn0_hz(self) -> float:
        return float(10 ** (self.cn0_dbhz / 10))

    @property
    def true_cn0_hz(self) -> float:
        true_cn0 = self.cn0_dbhz if self.options.true_cn0 is None else self.options.true_cn0
        return float(10 ** ((true_cn0 - self.loss_db) / 10))

    @cached_property
    def strengths(self) -> Floats:
        """The equally likely amplitudes of the signal, over that at `cn0_dbhz`."""
        if self.options.true_cn0 is None and self.options.cn0_range:
            return 10 ** (
                (np.linspace(*self.options.cn0_range, RANGE_STEPS) - self.cn0_dbhz - self.loss_db) / 20
            )
        return np.array([math.sqrt(self.true_cn0_hz / self.cn0_hz)])

    def seconds(self, d: float) -> float:
        return d * d / (2 * self.cn0_hz)

    def d_of(self, seconds: float) -> float:
        return math.sqrt(2 * self.cn0_hz * seconds)

    @property
    def cells_per_chip(self) -> int:
        return self.options.cells_per_chip or 1

    @property
    def samples_per_chip(self) -> int:
        return self.options.samples_per_chip or self.cells_per_chip

    @property
    def sample_rate(self) -> float:
        return self.options.chip_rate * self.samples_per_chip

    @property
    def timing_offset(self) -> float | None:
        """Chips from the true cell to the true timing. None if that may be anywhere in the cell."""
        if self.options.timing_offset is None and self.options.cells_per_chip is None:
            return 0.0
        return self.options.timing_offset

    @cached_property
    def impaired(self) -> bool:
        return self.options.jammer_db is not None or any(getattr(self.options, name) for name in IMPAIRMENTS)

    @property
    def jammer_hz(self) -> float:
        return self.options.chip_rate / 10 if self.options.jammer_hz is None else self.options.jammer_hz

    @cached_property
    def noise_rise(self) -> float:
        """Noise and despread interference together, over the noise alone."""
        given, rates = self.options, (self.options.chip_rate, self.samples_per_chip)
        density = losses.user_density(given.users * 10 ** (given.users_db / 10), *rates)
        if given.jammer_db is not None:
            density += losses.tone_density(10 ** (given.jammer_db / 10), self.jammer_hz, *rates)
        return 1 + self.true_cn0_hz * density

    @cached_property
    def input_power(self) -> float:
        """Of all that is in a sample, over the noise's."""
        given = self.options
        jammer = 0 if given.jammer_db is None else 10 ** (given.jammer_db / 10)
        others = jammer + given.users * 10 ** (given.users_db / 10)
        return 1 + (1 + others) * self.true_cn0_hz / self.sample_rate

    @cached_property
    def efficiency(self) -> float:
        """The share of d^2 that interference and quantisation leave."""
        distortion = (
            self.input_power * (1 / losses.quantiser(self.options.bits) - 1) if self.options.bits else 0
        )
        return 1 / (self.noise_rise + distortion)

    @cached_property
    def code(self) -> NDArray[np.int8]:
        """One period, an entry a sample. Ideal cells get the shortest m-sequence that covers them."""
        self.refuse_if_unlisted()
        degree = max(10, math.ceil(self.timings / self.cells_per_chip).bit_length())
        chips = code_from_name(self.options.code or f"mseq:{degree}")
        if len(chips) * self.samples_per_chip > MAX_CODE_SAMPLES:
            raise InputError(f"a code period may have {MAX_CODE_SAMPLES} samples: lower samples-per-chip")
        return np.repeat(chips, self.samples_per_chip)

    @cached_property
    def _cells_apart(self) -> Ints:
        """The distances between two cells that lie a chip or more apart, both ways round the code."""
        cells_a_period = len(self.code) // self.samples_per_chip * self.cells_per_chip
        return np.arange(self.cells_per_chip, min(self.timings, cells_a_period - self.cells_per_chip + 1))

    @cached_property
    def sidelobes(self) -> Sidelobes | None:
        """Of the named code, as a search meets them that sweeps all cells alike."""
        if self.options.code is None or not len(apart := self._cells_apart):
            return None
        lags = apart * (self.samples_per_chip // self.cells_per_chip)
        return sidelobes(self.code, lags).weighted(self.timings - apart * 1.0)

    @cached_property
    def nearby_sidelobes(self) -> Sidelobes | None:
        """The same for a search that keeps to likely cells, and so to those near the true one."""
        if self.sidelobes is None or self.flat:
            return self.sidelobes
        pairs = np.fft.irfft(np.abs(np.fft.rfft(np.sqrt(self.prior), 2 * self.timings)) ** 2)
        return self.sidelobes.weighted(np.maximum(pairs[self._cells_apart], 1e-15))


def new_scenario(options: ScenarioOptions) -> Scenario:
    code_cells = len(code_from_name(options.code)) * (options.cells_per_chip or 1) if options.code else None
    cell_alpha, cell_beta = (_chances(name, getattr(options, name)) for name in ("cell_alpha", "cell_beta"))
    listed = {"prior": _listed(options.prior), "true-prior": _listed(options.true_prior)}
    sizes = {
        name: len(values)
        for name, values in (listed | {"cell-alpha": cell_alpha, "cell-beta": cell_beta}).items()
        if values is not None
    }
    cells = options.cells or next(iter(sizes.values()), code_cells or DEFAULT_CELLS)
    for name, size in sizes.items():
        if size != cells:
            raise InputError(f"{name} has {size} values, but there are {cells} cells")
    if code_cells and cells > code_cells:
        raise InputError(f"{cells} cells are more than the {code_cells} that {options.code} has")
    prior = _named(options.prior, cells) if listed["prior"] is None else listed["prior"]
    true_prior = listed["true-prior"]
    if true_prior is None:
        true_prior = prior if options.true_prior is None else _named(options.true_prior, cells)
    scenario = Scenario(options, prior, true_prior, cell_alpha, cell_beta)
    _check(scenario)
    return scenario


def _listed(weights: str | tuple[float, ...] | None) -> Floats | None:
    if isinstance(weights, tuple):
        return priors.normalised(weights)
    return read_prior(weights) if weights is not None and is_file(weights) else None


def _named(name: object, cells: int) -> Floats:
    match str(name).strip().lower().split(":"):
        case ["uniform"]:
            return priors.uniform(cells) if cells <= MAX_CELLS else np.broadcast_to(1 / cells, cells)
        case ["triangular"]:
            return priors.triangular(cells)
        case ["gaussian", sigma]:
            try:
                width = float(sigma)
            except ValueError:
                raise InputError(f"prior {name!r}: SIGMA should be a number of cells") from None
            return priors.gaussian(cells, width)
    raise InputError(f"prior {name!r} should be uniform, gaussian:SIGMA, triangular or a file")


def _chances(name: str, given: str | tuple[float, ...] | None) -> Floats | None:
    if given is None:
        return None
    values = read_prior(given, normalise=False) if isinstance(given, str) else np.array(given)
    outside = np.flatnonzero((values <= 0) | (values >= 1))
    if len(outside):
        cell = outside[0]
        raise InputError(f"{name.replace('_', '-')} of cell {cell} is {values[cell]:g}: not between 0 and 1")
    return values


def _check(scenario: Scenario) -> None:
    given = scenario.options
    if scenario.samples_per_chip % scenario.cells_per_chip:
        raise InputError(
            "samples-per-chip should be a multiple of cells-per-chip, so that cells lie on samples"
        )
    if abs(given.timing_offset or 0) > 0.5 / scenario.cells_per_chip:
        raise InputError(f"timing-offset is at most half a cell: {0.5 / scenario.cells_per_chip:g} chips")
    if abs(given.code_drift) > given.chip_rate / 10:
        raise InputError("code-drift is at most a tenth of the chip rate")
    if given.cn0_range and not -30 <= given.cn0_range[0] < given.cn0_range[1] <= 150:
        raise InputError("cn0-range should be LOW:HIGH, with -30 <= LOW < HIGH <= 150 dB-Hz")
    if (
        max(given.doppler, abs(given.frequency_offset or 0), abs(scenario.jammer_hz))
        > scenario.sample_rate / 2
    ):
        raise InputError(f"frequencies are at most half the sample rate: {scenario.sample_rate / 2:g} Hz")
    if not all(0 < delay <= 1e4 and -100 <= power <= 40 for delay, power in given.echo):
        raise InputError("an echo is CHIPS:DB, with a delay of up to 10000 chips and a power of up to 40 dB")
    if given.users and len(family_names(given.code, given.users) if given.code else []) < given.users:
        raise InputError(f"users = {given.users} needs a gold, kasami or gps code with that many relatives")
    if scenario.impaired and (scenario.cell_alpha is not None or scenario.cell_beta is not None):
        raise InputError(
            "cell-alpha and cell-beta already say what each cell does: leave out the impairments"
        )
