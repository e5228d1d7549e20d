"""A design: a policy with all its parameters set, in a scenario."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.dsp import detector, losses
from pnacq.dsp.sidelobes import Sidelobes
from pnacq.errors import InputError
from pnacq.experiments.catalogue import STAGE_SUFFIXES, Kind, Parameters
from pnacq.experiments.options.scenario import MAX_CELLS
from pnacq.experiments.scenario import Scenario
from pnacq.search import cell_tests, orders
from pnacq.search.belief import Trees, prior_trees

# Doppler bins lie this far apart, in units of 1 / (coherent time). The worst loss is then 1.65 dB.
BIN_SPACING = 2 / 3
UNLIMITED = 2**62


class Stage(NamedTuple):
    d: float  # of one look
    looks: int
    seconds: float  # of one look
    alpha: float  # NaN where there is no threshold
    threshold: float


@dataclass(frozen=True, eq=False)
class Design:
    scenario: Scenario
    policy: str
    kind: Kind
    parameters: Parameters
    sampled: bool  # dwells are whole numbers of samples
    own: type | None = None  # a user's policy class
    perfect: tuple[str, ...] = ()  # which of alpha and beta are 0, and stand here as the least float
    success: float | None = None  # for which its strictness was set, or which was asked for all the same
    strictness_given: bool = False  # so that `success` only judges it

    def but(self, scenario: Scenario | None = None, **changes: object) -> "Design":
        """The same policy with other parameters, or in another scenario. None removes a parameter."""
        scenario = scenario or self.scenario
        parameters = in_force(scenario, self.parameters | changes, self.sampled)
        return replace(self, scenario=scenario, parameters=parameters)

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        stages = []
        for suffix in STAGE_SUFFIXES:
            if (d := self.parameters.get(f"d{suffix}")) is not None:
                looks, alpha = self.parameters.get(f"looks{suffix}", 1), self.parameters.get(f"alpha{suffix}")
                bound = (alpha, detector.threshold_for(alpha, looks)) if alpha else (math.nan, math.nan)
                stages.append(Stage(d, looks, self.scenario.seconds(d), *bound))
        return tuple(stages)

    @cached_property
    def looks(self) -> Ints:
        return np.array([stage.looks for stage in self.stages])

    @cached_property
    def dwell_seconds(self) -> Floats:
        return np.array([stage.looks * stage.seconds for stage in self.stages])

    @cached_property
    def thresholds(self) -> Floats:
        """[cell or 0, stage]."""
        scenario, first = self.scenario, self.stages[0]
        if scenario.cell_alpha is not None:
            return np.asarray(detector.threshold_for(scenario.cell_alpha, first.looks))[:, None]
        return np.array([[stage.threshold for stage in self.stages]])

    @cached_property
    def cell_gain(self) -> Floats:
        """The amplitude that gives each cell its own beta, over the design's; or just 1."""
        scenario, first = self.scenario, self.stages[0]
        if scenario.cell_beta is None:
            return np.ones(1)
        alpha = first.alpha if scenario.cell_alpha is None else scenario.cell_alpha
        if np.any(alpha + scenario.cell_beta >= 1):
            raise InputError("alpha + beta should be below 1 in every cell, or a yes would be no evidence")
        return np.asarray(detector.required_d(alpha, scenario.cell_beta, first.looks) / first.d)

    @property
    def coherent_seconds(self) -> float:
        """The longest time over which samples are summed before squaring."""
        return float(max(stage.seconds for stage in self.stages) * self.parameters.get("span", 1))

    @cached_property
    def bins(self) -> int:
        bins = max(
            math.ceil(2 * self.scenario.options.doppler * self.coherent_seconds / BIN_SPACING - 1e-9), 1
        )
        if bins > 1 and bins * self.scenario.timings > MAX_CELLS:
            raise InputError(f"{bins} Doppler bins make more than {MAX_CELLS} cells: shorten the dwell")
        return bins

    @property
    def bin_hz(self) -> float:
        return 2 * self.scenario.options.doppler / self.bins

    @property
    def pull_in_hz(self) -> float:
        """The largest frequency error of a right lock. Without a Doppler search only timing counts."""
        return BIN_SPACING / self.coherent_seconds if self.bins > 1 else math.inf

    @property
    def cells(self) -> int:
        return self.scenario.timings * self.bins

    @property
    def correlators(self) -> int:
        return min(self.scenario.options.correlators, self.cells)

    @cached_property
    def prior(self) -> Floats:
        return self.over_bins(self.scenario.prior)

    @cached_property
    def true_prior(self) -> Floats:
        scenario, offset = self.scenario, self.scenario.options.frequency_offset
        if self.bins > 1 and offset is not None:
            nearest = min(
                max(math.floor((offset + scenario.options.doppler) / self.bin_hz), 0), self.bins - 1
            )
            return np.outer(np.arange(self.bins) == nearest, scenario.true_prior).ravel()
        return self.prior if scenario.true_prior is scenario.prior else self.over_bins(scenario.true_prior)

    def over_bins(self, prior: Floats) -> Floats:
        return prior if self.bins == 1 else np.tile(prior / self.bins, self.bins)

    @cached_property
    def trees(self) -> Trees:
        return prior_trees(self.prior)

    @cached_property
    def order(self) -> orders.Order:
        """A serial search's. With Doppler bins, each timing's turn covers all of them."""
        self.scenario.refuse_if_unlisted()
        name, prior = self.parameters.get("order", "straight"), self.scenario.prior
        if name == "straight":
            return orders.straight(self.cells)
        order = orders.z_order(prior) if name == "z" else orders.expanding(prior, self.parameters["tail"])
        if self.kind.evidence == "visit":
            order = order.without_repeats()  # a coherent sum starts afresh only in another cell
        cells = order.cells[:, None] + len(prior) * np.arange(self.bins)
        return orders.Order(cells.ravel(), order.loop * self.bins)

    @cached_property
    def scan_order(self) -> Ints:
        """A shortlist's: the likeliest cells first."""
        self.scenario.refuse_if_unlisted()
        return np.argsort(-self.prior, kind="stable")

    @cached_property
    def test(self) -> cell_tests.Automaton | cell_tests.Wald:
        given = self.parameters
        if "upper" in given:
            return cell_tests.Wald(given["lower"], given["upper"])
        if "m" in given:
            return cell_tests.m_of_n(given["m"], given["n"])
        if "a" in given:
            return cell_tests.tong(given["a"], given["b"])
        return cell_tests.multiple_dwell(len(self.stages))

    def patience(self, passes: int | None) -> int:
        """The visits in that many passes over all cells, after which the signal is taken to be absent."""
        if passes is None:
            return UNLIMITED
        lead = 0 if self.parameters.get("order", "straight") == "straight" else self.order.loop
        return lead + passes * self.cells

    def changing_shares(self, seconds: float) -> dict[str, float]:
        """The power that a look keeps through each thing that changes during it."""
        given = self.scenario.options
        return {
            "code drift": losses.code_drift(given.code_drift, seconds),
            "phase noise": losses.phase_noise(given.linewidth, seconds),
            "data bits": losses.random_steps(given.bit_rate, seconds),
            "fading": losses.random_steps(1 / (given.fading or math.inf), seconds),
        }

    def steady_share(self, seconds: float) -> float:
        """The power that a look keeps through all of those, and through interference."""
        if not self.scenario.impaired:
            return 1.0
        return math.prod(self.changing_shares(seconds).values(), start=self.scenario.efficiency)

    def frequency_share(self, seconds: float) -> float:
        """The mean power that a look keeps in the cell nearest the signal's frequency."""
        given = self.scenario.options
        if given.doppler:
            return losses.frequency_bin(self.bin_hz, seconds)
        return losses.frequency(given.frequency_offset or 0.0, seconds)

    def expected_d(self, stage: Stage, distance: int = 0) -> float:
        """The root-mean-square d that the receiver expects, `distance` cells from the true one."""
        given = self.scenario.options
        seconds = stage.seconds * self.parameters.get("span", 1)
        # Wald's test accepts what is over half as strong as it expects. Expecting the peak, it
        # leaves the cells that are more than half a chip off.
        if given.cells_per_chip and self.kind.strictness != "upper":
            timing = losses.timing(given.cells_per_chip, distance)
        else:
            timing = (1 - abs(distance - abs(given.timing_offset or 0.0))) ** 2
        return stage.d * math.sqrt(self.steady_share(seconds) * self.frequency_share(seconds) * timing)

    @property
    def sidelobes(self) -> Sidelobes | None:
        sweeps = self.parameters.get("order") in ("straight", "z")
        return self.scenario.sidelobes if sweeps else self.scenario.nearby_sidelobes

    @cached_property
    def sidelobe_rise(self) -> float:
        """How much louder than noise a wrong cell is along the carrier's phase, for soft evidence."""
        scenario, d = self.scenario, self.stages[0].d
        if self.sidelobes is None or self.kind.evidence == "hard":
            return 1.0
        # A coherent sum locks falsely at about the length at which it would lock rightly.
        sums = self.kind.evidence in ("visit", "held", "known")
        lengths = {max(d, length) for length in np.arange(3, 7, 0.5)} if sums else {d}
        loudest = max(each**2 * self.sidelobes.power(self.samples(each)) for each in lengths)
        return float(1 + loudest * scenario.efficiency * scenario.assumed.strengths.max() ** 2)

    def samples(self, d: float) -> int:
        return max(round(self.scenario.seconds(d) * self.scenario.sample_rate), 1)


def in_force(scenario: Scenario, parameters: Parameters, sampled: bool) -> Parameters:
    """Each dwell made no shorter than the shortest and, on samples, a whole number of them."""
    parameters = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in parameters.items()
        if value is not None
    }
    for name in parameters.keys() & {f"d{suffix}" for suffix in STAGE_SUFFIXES}:
        seconds, shortest = scenario.seconds(parameters[name]), scenario.options.min_dwell
        if sampled:
            rate = scenario.sample_rate
            seconds = max(round(seconds * rate), math.ceil(shortest * rate - 1e-6), 1) / rate
        if sampled or seconds < shortest:
            parameters[name] = scenario.d_of(seconds if sampled else shortest)
    return parameters
