"""A design: a policy with all its parameters set, in the world that it meets."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.dsp import detector, losses
from pnacq.dsp.largest_bin import BINS_A_CYCLE, bins_across, one_bin_chance
from pnacq.dsp.sidelobes import Sidelobes
from pnacq.errors import InputError
from pnacq.experiments.model.hand_over import HandOverPlan, hand_over_for
from pnacq.experiments.model.scenario import BIN_SPACING, TOO_TALL_SIDELOBE, Scenario
from pnacq.experiments.model.truth import Truth
from pnacq.hw.front_end import TICKS_A_SAMPLE
from pnacq.search.priors import MAX_CELLS

if TYPE_CHECKING:
    from pnacq.experiments.families.base import Family

Parameters = dict[str, Any]
Value = TypeVar("Value")

# A second or third stage's parameters are named d2, alpha2, looks2, and so on.
STAGE_SUFFIXES = ("", "2", "3")
MAX_PARALLEL_BINS = 8192
TICKS_A_LOOK = 2**20  # of the shortest, when there are no samples to count
# A coherent sum locks falsely at about the d at which it would lock rightly, which lies among these.
LOCKING_D = np.arange(3, 7, 0.5)
# Wald's test seldom accepts a signal far under the power that it expects. Coarse cells of BOC chips give one.
MOST_OVER_LEAST = 2.4


class Stage(NamedTuple):
    """One of a design's kinds of dwell."""

    d: float  # of one look
    looks: int
    seconds: float  # of one look
    alpha: float  # NaN where there is no threshold
    threshold: float
    # In a parallel Doppler search: the partial sums of a look, the bins that it tests, and their spacing.
    parts: int = 1
    bins: int = 1
    bin_hz: float = 0.0


@dataclass(frozen=True, eq=False)
class Design:
    truth: Truth
    family: "Family"
    parameters: Parameters
    sampled: bool  # dwells are whole numbers of samples
    perfect: tuple[str, ...] = ()  # which of alpha and beta are 0, and stand here as the least float
    success: float | None = None  # for which its strictness was set, or which was asked for all the same
    strictness_given: bool = False  # so that `success` only judges it
    hand_over_success: float = 0.999  # for which its hand-over is set, whatever sets the strictness
    across_echoes: HandOverPlan | None = None  # the hand-over on a sound card that has measured some

    @property
    def scenario(self) -> Scenario:
        return self.truth.scenario

    @property
    def policy(self) -> str:
        return self.family.name

    def but(self, /, **changes: object) -> "Design":
        """The same policy with other parameters. None removes a parameter.

        Each dwell is made no shorter than the scenario's shortest and, on samples, a whole number of them.
        """
        scenario = self.scenario
        parameters: Parameters = {}
        for name, value in (self.parameters | changes).items():
            if value is not None:
                parameters[name] = value.item() if isinstance(value, np.generic) else value
        for name in self.family.dwell_names:
            seconds = scenario.seconds(parameters[name])
            if self.sampled or scenario.parallel or seconds < scenario.min_dwell:
                parameters[name] = scenario.d_of(scenario.possible_look(seconds, self.sampled))
        return replace(self, parameters=parameters)

    def facing(self, truth: Truth) -> "Design":
        """The same parameters in another world."""
        return replace(self, truth=truth).but()

    def in_scenario(self, **changes: Any) -> "Design":
        """The same parameters, with some of the scenario's fields changed."""
        return self.facing(self.truth.but(**changes))

    def bare(self) -> "Design":
        """The same design without the tables that it has worked out, which grow with the cells."""
        return replace(self, truth=self.truth.but())

    def once(self, work_out: Callable[["Design"], Value]) -> Value:
        """`work_out(self)`, kept for as long as this design is. It is for a family's own tables."""
        tables = self.__dict__.setdefault("_tables", {})
        if work_out.__qualname__ not in tables:
            tables[work_out.__qualname__] = work_out(self)
        found: Value = tables[work_out.__qualname__]
        return found

    def _declared(self, name: str, default: Any = None) -> Any:
        """A user's policy may have a parameter of the same name that means something else."""
        return self.parameters.get(name, default) if name in self.family.known else default

    @property
    def span(self) -> int | None:
        """The most dwells in one coherent sum."""
        span: int | None = self._declared("span")
        return span

    @property
    def passes(self) -> int | None:
        """Over all cells, after which the search takes the signal to be absent."""
        passes: int | None = self._declared("passes")
        return passes

    @property
    def looseness(self) -> float:
        """The strictness on the one scale of all policies: a chance, to which false locks are akin."""
        assert self.family.strictness
        return self.family.strictness.looseness(self.parameters[self.family.strictness.name])

    def at_looseness(self, looseness: float) -> "Design":
        assert self.family.strictness
        return self.but(**{self.family.strictness.name: self.family.strictness.value(looseness)})

    @property
    def calculable(self) -> bool:
        """Whether its results can be calculated, if only approximately."""
        return self.family.why_not_calculable(self) is None

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        stages: list[Stage] = []
        for name, suffix in zip(self.family.dwell_names, STAGE_SUFFIXES, strict=False):
            d, looks, alpha = (
                self.parameters[name],
                self._declared(f"looks{suffix}", 1),
                self._declared(f"alpha{suffix}"),
            )
            stage = Stage(d, looks, self.scenario.seconds(d), alpha or math.nan, math.nan)
            stage = self._transformed(stage, stages) if self.scenario.parallel else stage
            if alpha:
                threshold = self.scenario.law.threshold_for(one_bin_chance(alpha, stage.bins), looks)
                stage = stage._replace(threshold=threshold)
            stages.append(stage)
        return tuple(stages)

    def _transformed(self, stage: Stage, earlier: list[Stage]) -> Stage:
        """A later stage tests the bins over which the one before may have erred."""
        scenario, coherent_s = self.scenario, stage.seconds * (self.span or 1)
        bins = bins_across(2 * scenario.doppler, coherent_s)
        bin_hz, parts = 2 * scenario.doppler / bins, round(stage.seconds / scenario.partial_s(self.sampled))
        if earlier:
            bins = min(bins, 2 * math.ceil(stage.seconds / earlier[-1].seconds * BINS_A_CYCLE / 2 - 0.5) + 1)
        if bins > MAX_PARALLEL_BINS:
            raise InputError(
                f"a coherent sum of {coherent_s:.3g} s needs {bins} Doppler bins, and a parallel search may "
                f"have {MAX_PARALLEL_BINS}: shorten it, or narrow --doppler"
            )
        return stage._replace(parts=max(parts, 1), bins=bins, bin_hz=bin_hz)

    @property
    def hand_over(self) -> HandOverPlan | None:
        """On a real link, unless the policy finds the peak by itself."""
        if self.across_echoes or self.family.finds_the_peak(self.scenario):
            return self.across_echoes
        return hand_over_for(self.truth, self.hand_over_success, self.sampled)

    @property
    def all_stages(self) -> tuple[Stage, ...]:
        """The policy's, and then the hand-over's."""
        plan = self.hand_over
        return self.stages + ((Stage(plan.d, plan.looks, plan.seconds, math.nan, math.nan),) if plan else ())

    @cached_property
    def looks(self) -> Ints:
        return np.array([stage.looks for stage in self.stages])

    @cached_property
    def dwell_seconds(self) -> Floats:
        """For each stage, with all its looks."""
        return np.array([stage.looks * stage.seconds for stage in self.stages])

    def seconds_for(self, cells: float, stage: int) -> float:
        """To dwell once on so many cells, with every correlator."""
        return math.ceil(cells / self.correlators) * (
            float(self.dwell_seconds[stage]) + self.scenario.switch_time
        )

    @property
    def staleness(self) -> float:
        """The chips by which the code drifts while a cell that holds it waits its turn."""
        return self.drift * self.family.waiting_s(self) if self.drift else 0.0

    @property
    def tick_s(self) -> float:
        """The clock counts whole ticks of this many seconds."""
        if self.sampled:
            return 1 / (self.scenario.sample_rate * TICKS_A_SAMPLE)
        return float(min(stage.seconds / stage.parts for stage in self.all_stages)) / TICKS_A_LOOK

    def refuse_long_waits(self) -> None:
        """The clock must be able to count them."""
        if max(self.scenario.switch_time, self.scenario.penalty or 0) > 1e9 * self.dwell_seconds.min():
            raise InputError("a switch or a penalty may last up to 1e9 dwells")

    def samples(self, d: float) -> int:
        """In a look of this index."""
        return max(round(self.scenario.seconds(d) * self.scenario.sample_rate), 1)

    @cached_property
    def thresholds(self) -> Floats:
        """[cell or 0, stage]."""
        scenario, first = self.scenario, self.stages[0]
        if scenario.cell_alpha is not None:
            return np.asarray(detector.threshold_for(scenario.cell_alpha, first.looks))[:, None]
        return np.array([[stage.threshold for stage in self.stages]])

    @cached_property
    def signal_in_references(self) -> Floats:
        """For each stage, what CFAR's correlators hear of a named code at unit strength, over the noise."""
        scenario = self.scenario
        if not (scenario.cfar and scenario.code_name):
            return np.zeros(len(self.stages))
        density = losses.user_density(
            self.truth.efficiency, scenario.chip_rate, scenario.samples_per_chip, scenario.shape
        )
        periods = [max(self.samples(stage.d) / len(scenario.code), 1) for stage in self.stages]
        return np.array([scenario.cn0_hz * density * each for each in periods])

    def thresholds_at(self, strength: float) -> Floats:
        """Over the true noise, with a signal of this strength on the air."""
        return np.asarray(self.thresholds * (1 + strength**2 * self.signal_in_references))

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
        return float(max(stage.seconds for stage in self.stages) * (self.span or 1))

    @cached_property
    def bins(self) -> int:
        """Of a serial Doppler search, in which each has cells of its own."""
        if self.scenario.parallel:
            return 1
        bins = max(math.ceil(2 * self.scenario.doppler * self.coherent_seconds / BIN_SPACING - 1e-9), 1)
        if bins > 1 and bins * self.scenario.timings > MAX_CELLS:
            raise InputError(f"{bins} Doppler bins make more than {MAX_CELLS} cells: shorten the dwell")
        return bins

    @property
    def bin_hz(self) -> float:
        return 2 * self.scenario.doppler / self.bins

    @property
    def cells(self) -> int:
        return self.scenario.timings * self.bins

    @property
    def correlators(self) -> int:
        return min(self.scenario.correlators, self.cells)

    @property
    def cells_at_once(self) -> int:
        """The most cells in one dwell."""
        return self.cells if self.family.evidence.pooled else self.correlators

    @cached_property
    def prior(self) -> Floats:
        """Over all cells, as the receiver believes it."""
        return self._over_bins(self.scenario.prior)

    @cached_property
    def true_prior(self) -> Floats:
        truth = self.truth
        if self.bins > 1 and truth.fixed_doppler_hz is not None:
            nearest = math.floor((truth.fixed_doppler_hz + self.scenario.doppler) / self.bin_hz)
            return np.outer(np.arange(self.bins) == min(max(nearest, 0), self.bins - 1), truth.prior).ravel()
        return self.prior if truth.other_prior is None else self._over_bins(truth.other_prior)

    def _over_bins(self, prior: Floats) -> Floats:
        return prior if self.bins == 1 else np.tile(prior / self.bins, self.bins)

    @cached_property
    def likeliest_first(self) -> Ints:
        """The cells, by their prior."""
        self.scenario.refuse_if_unlisted()
        return np.argsort(-self.prior, kind="stable")

    @property
    def drift(self) -> float:
        """Chips a second between the code and the replica of its bin, as a root mean square over the bin."""
        scenario = self.scenario
        return math.hypot(scenario.drift, scenario.chips_a_cycle * self.bin_hz / math.sqrt(12))

    @property
    def spreading(self) -> float:
        """Chips a second by which a window's edges move outwards, so that no drift takes the signal out."""
        scenario = self.scenario
        return (
            0.0 if scenario.circular else abs(scenario.drift) + abs(scenario.chips_a_cycle) * self.bin_hz / 2
        )

    @property
    def way_out(self) -> str | None:
        """How the signal may get away from the cells that are searched, if it can."""
        if self.scenario.impairments.doppler_rate:
            return "the frequency moves out of the span"
        return "the code drifts faster than the search covers its window" if self.spreading else None

    def steady_share(self, seconds: float) -> float:
        """The power that a look keeps through all changes of gain during it, and through interference."""
        return self.truth.efficiency * self.scenario.impairments.look_share(seconds)

    @property
    def partial_share(self) -> float:
        """The mean power that a parallel Doppler search's partial sums keep."""
        return losses.frequency_bin(self.bin_hz, self.scenario.partial_s(self.sampled))

    def frequency_share(self, seconds: float) -> float:
        """The mean power that a look keeps in the cell nearest the signal's frequency."""
        if self.scenario.parallel:
            return self.partial_share * losses.frequency_bin(
                min(self.bin_hz * seconds, 1 / BINS_A_CYCLE), 1.0
            )
        if self.scenario.doppler:
            return losses.frequency_bin(self.bin_hz, seconds)
        return (
            losses.frequency(self.scenario.frequency_offset, seconds)
            if self.scenario.frequency_offset
            else 1.0
        )

    def expected_d(self, stage: Stage, distance: int = 0) -> float:
        """The root-mean-square d that the receiver expects, `distance` cells from the true one."""
        scenario, seconds = self.scenario, stage.seconds * (self.span or 1)
        if scenario.between_cells:
            timing = losses.timing(scenario.cells_per_chip, distance, scenario.shape)
            if not (self.family.keeps_posterior or self.family.evidence.thresholded):
                timing = min(timing, MOST_OVER_LEAST * scenario.least_share)
        else:
            timing = scenario.shape.correlation(distance - abs(scenario.timing_offset or 0.0)) ** 2
        timing *= losses.code_drift(self.drift, seconds, stage.looks, scenario.shape)
        return stage.d * math.sqrt(self.steady_share(seconds) * self.frequency_share(seconds) * timing)

    @property
    def sidelobes(self) -> Sidelobes | None:
        """The named code's, in the proportions in which this search meets them."""
        return self.scenario.sidelobes if self.family.sweeps_evenly(self) else self.scenario.nearby_sidelobes

    @cached_property
    def sidelobe_rise(self) -> float:
        """How much louder than noise a wrong cell is along the carrier's phase, for soft evidence."""
        d, evidence = self.stages[0].d, self.family.evidence
        if self.sidelobes is None or evidence.thresholded:
            return 1.0
        lengths = {max(d, length) for length in LOCKING_D} if evidence.coherent else {d}
        loudest = max(each**2 * self.sidelobes.power(self.samples(each)) for each in lengths)
        rise = 1 + loudest * self.truth.efficiency * self.scenario.strengths.max() ** 2
        # A lasting one of amplitude a leaves 1 - 2a of the evidence against its cell, however long the sum.
        return float(max(rise, 1 / (1 - 2 * min(self.scenario.tall_sidelobe, TOO_TALL_SIDELOBE))))
