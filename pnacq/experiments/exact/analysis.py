"""A design's results by calculation, over all that nature may do. Each family supplies its own search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.hand_over import HandOverCost, hand_over_cost, sidelobes_are_loud
from pnacq.experiments.exact.visits import Case, Test, cases, sidelobe_error, wrong_answer, wrong_visit
from pnacq.experiments.model.design import Design
from pnacq.search.cell_tests import Automaton

MAX_PASSES = 10_000
EXACT_WITHIN = 2e-3  # the error that the docs allow a quadrature
FAINT_SIDELOBES = 1.02  # if they raise false alarms by no more, it does not matter how they are averaged
SAMPLED_SIDELOBES = "the code's sidelobes, of which only a sample is taken"
MOST_MOVED = 0.1  # of the timings or frequencies that are searched, in a mean search
LOST_A_CHIP = 0.6  # of the visits that would succeed, for their drift. Fitted to counts for tong and sprt
MOST_STALE, MOST_SLIPPED = 0.5, 0.3  # chips
# From simulations: at most the share of alarms on a signal at which the hand-over finds nothing; and by how
# much more a search must go on if fades outlast its passes.
LOST_ALARMS, LOST_IN_FADES, SLOW_FADE_PASSES = 0.01, 0.1, 2
FEWEST_HAND_OVERS = 4  # in a deadline, for the hand-over's time to count as fixed
FAR_OFF = 100  # a deadline of this many mean searches and passes cuts none short


class Rules(NamedTuple):
    """Of one calculation."""

    visits: float = math.inf  # after which the search ends
    penalty: float | None = None
    spread: bool = False  # work out the second moment of the time too


class Outcome(NamedTuple):
    """The chances and means of a search in one state of nature."""

    p_right: float
    p_wrong: float
    dwells: float
    air_s: float  # the time spent dwelling
    time_s: float
    time_square: float = math.nan

    @property
    def p_endless(self) -> float:
        """For a search without a limit: the chance that a lock is too rare for a float to follow."""
        lost = 1 - self.p_right - self.p_wrong
        return lost if lost > EXACT_WITHIN else 0.0

    @staticmethod
    def mean(outcomes: Sequence["Outcome"], shares: Sequence[float] | None = None) -> "Outcome":
        return Outcome(*map(float, np.average(outcomes, axis=0, weights=shares)))


class Expectation(NamedTuple):
    """Of a whole design, with a signal and without."""

    p_correct: float
    p_wrong: float
    mean_dwells: float
    mean_air_s: float
    mean_time_s: float
    std_time_s: float
    p_failure: float  # of a false lock or of giving up on a signal, in the state of nature that is worst
    gives_up: bool  # most of that is for giving up


@dataclass(frozen=True)
class VisitSummary:
    """One visit of a serial search, as textbooks list it."""

    p_detection: float
    p_false_alarm: float
    mean_dwells_true: float
    mean_dwells_wrong: float


def at_cn0(design: Design, cn0_dbhz: float) -> Design:
    """The same design on a signal of this C/N0."""
    return design.facing(replace(design.truth, other_cn0_dbhz=cn0_dbhz))


def at_each_level(design: Design) -> list[Design]:
    """The design at each C/N0 that it may meet, the weakest first. `success` must hold at every one."""
    scenario = design.scenario
    if len(design.truth.strengths) == 1:
        return [design]
    return [at_cn0(design, float(scenario.cn0_dbhz + level)) for level in scenario.levels_db]


class Analysis:
    """The calculations for one design, which share the work on its visits."""

    def __init__(self, design: Design, test: Test) -> None:
        self.design, self.test = design, test

    # What a family supplies.

    def with_signal(self, rules: Rules) -> Outcome:
        raise NotImplementedError

    def units_in(self, passes: int) -> float:
        """So many passes, in the units of `empty_search`."""
        raise NotImplementedError

    def empty_search(self, units: float, penalty: float | None) -> Outcome:
        """A search of that length with no signal, quickly."""
        raise NotImplementedError

    def absent(self, rules: Rules) -> Outcome:
        """The whole search with no signal, as exactly as `with_signal`."""
        raise NotImplementedError

    def passed_over(self) -> tuple[Floats, Floats]:
        """The chance that one pass misses the signal, by case and cell, and the cells' weights."""
        raise NotImplementedError

    def true_dwells_a_lock(self) -> float:
        """The dwells in the true cell that each right lock stands for."""
        raise NotImplementedError

    def further_approximation(self) -> str | None:
        """What makes this family's calculation less than exact, beside what `approximation` knows."""
        return None

    def visit_summary(self) -> VisitSummary | None:
        return None

    def time_quantiles(self, levels: Sequence[float]) -> list[float] | None:
        return None

    # What follows from that.

    @cached_property
    def cases(self) -> list[Case]:
        return cases(self.design, self.test)

    @cached_property
    def _levels(self) -> list["Analysis"]:
        return [self.design.family.analysis(each) for each in at_each_level(self.design)]

    @property
    def levels(self) -> list["Analysis"]:
        """The same calculation at each C/N0 of a range."""
        # An analysis that kept itself would hold its tables until the garbage collector came.
        return self._levels if len(self.design.truth.strengths) > 1 else [self]

    @cached_property
    def empty(self) -> Case:
        visit = wrong_visit(self.design, self.test, 0.0)
        return Case(visit, visit)

    @property
    def one_dwell_a_visit(self) -> bool:
        return isinstance(self.test, Automaton) and len(self.test.stages) == 1

    @cached_property
    def approximation(self) -> str | None:
        """What makes the calculation less than exact."""
        design, scenario, evidence = self.design, self.design.scenario, self.design.family.evidence
        # A frequency offset alone is just a smaller d, unless dwells are summed in phase.
        if scenario.impaired and (evidence.coherent or scenario.but(frequency_offset=0.0).impaired):
            return "the impairments"
        if design.cells == 1 and evidence.coherent:
            return "a single cell, whose coherent sum never starts afresh"
        if design.correlators > 1:
            return "the bank of correlators"
        if reason := self._sidelobe_approximation() or self.further_approximation():
            return reason
        if design.passes and scenario.penalty is not None:
            return (
                "the limit on passes"  # a search gives up only at a no: a false lock earns it another visit
            )
        return SAMPLED_SIDELOBES if sidelobe_error(design) > EXACT_WITHIN else None

    def _sidelobe_approximation(self) -> str | None:
        design = self.design
        if design.sidelobe_rise > 1:
            return "the code's sidelobes, which are taken as noise"
        if design.sidelobes is None:
            return None
        if design.scenario.cfar:
            return "the code's sidelobes"  # in the reference cells too
        # They are averaged over the timings, as if each dwell met a new one. That is exact only when one
        # yes decides, and all timings are alike. And they are worked out for one strength, not each cell's.
        if design.family.evidence.thresholded and not (self.one_dwell_a_visit and design.scenario.flat):
            louder = wrong_answer(design, design.truth.strengths.max()) / wrong_answer(design, 0.0)
            if louder.max() > FAINT_SIDELOBES:
                return "the code's sidelobes"
        return None if design.scenario.cell_beta is None else "the code's sidelobes"

    @property
    def knows_spread(self) -> bool:
        """Whether the distribution of the time is as good as its mean."""
        return self.approximation in (None, SAMPLED_SIDELOBES)

    def without_signal(self, passes: int, penalty: float | None = None) -> Outcome:
        """Up to the last pass or, to within one unit, the deadline."""
        in_time = (self.design.scenario.deadline or math.inf) / self.empty_search(1, penalty).time_s
        return self.empty_search(min(self.units_in(passes), in_time), penalty)

    @cached_property
    def _passed_over(self) -> tuple[Floats, Floats]:
        return self.passed_over()

    def miss(self, passes: int) -> float:
        """At most the chance that a signal is still unfound after so many passes, at the worst level."""
        design, scenario, fade_s = self.design, self.design.scenario, self.design.scenario.impairments.fade_s
        lost = 0.0 if not design.hand_over else LOST_IN_FADES if fade_s else LOST_ALARMS
        lost += min(self.slip_in_a_visit, 1) * LOST_A_CHIP
        slow = fade_s > 0 and fade_s > self.empty_search(self.units_in(1), None).time_s
        tries = passes / (SLOW_FADE_PASSES if slow else 1)
        # At an edge of the window, half of the cells that hold signal are not searched.
        at_edge = min(2 / scenario.timings, 1) if scenario.off_cell and not scenario.circular else 0.0

        def missed(leave: Floats, weights: Floats) -> float:
            leave = leave + lost * (1 - leave)
            return float(np.mean(((1 - at_edge) * leave**tries + at_edge * leave ** (tries / 2)) @ weights))

        return max(missed(*level._passed_over) for level in self.levels)

    def passes(self, success: float) -> int:
        """The design's own, or the fewest whose misses take no more than half of 1 - `success`."""
        if self.design.passes:
            return self.design.passes
        low, high = 0, MAX_PASSES
        while high - low > 1:
            middle = min((low + high) // 2, 2 * low + 4)
            low, high = (low, middle) if self.miss(middle) <= (1 - success) / 2 else (middle, high)
        return high

    def risk(self, success: float) -> float:
        """What false locks must keep under 1 - `success`, with a signal and, if there may be none, without.

        That is at the worst level of a range. Where the search may give up, half of the allowance is kept
        for missing the signal. It takes no credit for a hand-over, which rejects most false alarms.
        """
        outcomes = [level.with_signal(Rules()) for level in self.levels]
        p_wrong = max(outcome.p_wrong + outcome.p_endless for outcome in outcomes)
        if (plan := self.design.hand_over) and sidelobes_are_loud(self.design, plan):
            p_wrong /= 1 - min(plan.doubt / (1 - success), 0.5)  # its own errors then come on top
        if self.design.scenario.p_present == 1:
            return p_wrong
        return max(min(2 * p_wrong, (1 + p_wrong) / 2), self.without_signal(self.passes(success)).p_wrong)

    def cost(self, success: float) -> float:
        """The mean time, quickly: as if neither a deadline nor a last pass cut off a signal."""
        present, penalty = self.design.scenario.p_present, self.design.scenario.penalty
        if penalty is not None and self.design.hand_over:
            penalty = self._hand_over.vain.time_s + self._hand_over.p_fooled * penalty
        time = self.with_signal(Rules(penalty=penalty)).time_s
        if present == 1:
            return time
        return present * time + (1 - present) * self.without_signal(self.passes(success), penalty).time_s

    def expectation(self) -> Expectation:
        design, scenario = self.design, self.design.scenario
        visits = design.family.visits_in(design, design.passes) if design.passes else math.inf
        by_deadline = self._dwells_by_deadline()
        late = by_deadline < visits
        rules = Rules(min(visits, by_deadline), scenario.penalty, self.knows_spread)
        mixed = self.handed_over(self.with_signal, rules)
        self.refuse_if_lost(mixed.time_s)
        if math.isinf(rules.visits) and mixed.p_endless and math.isfinite(mixed.time_s):
            raise NotCalculable("a search that, on its weakest signal, all but never ends")
        p_correct, failures = mixed.p_right, self._failures(mixed, rules, late=late)
        if scenario.p_present < 1:
            if scenario.penalty is not None:
                raise NotCalculable("a penalty when the signal may be absent")
            absent, shares = (
                self.handed_over(self.absent, rules),
                (scenario.p_present, 1 - scenario.p_present),
            )
            mixed = Outcome.mean([mixed, absent], shares)
            failures.append((absent.p_wrong, False))
            p_correct = mixed.p_right + (0 if late else shares[1] * (1 - absent.p_wrong))
        air, time, square = mixed.air_s, mixed.time_s, mixed.time_square
        if late and scenario.deadline:
            # The deadline falls inside a dwell, which is on the air until then.
            unfinished, last = 1 - mixed.p_right - mixed.p_wrong, by_deadline * float(design.dwell_seconds[0])
            air = time = time + unfinished * (scenario.deadline - last)
            square += unfinished * (scenario.deadline**2 - last**2)
        deviation = math.sqrt(max(square - time * time, 0))
        means = mixed.dwells, air, time
        return Expectation(min(p_correct, 1.0), mixed.p_wrong, *means, deviation, *max(failures))

    @cached_property
    def _hand_over(self) -> HandOverCost:
        assert self.design.hand_over
        return hand_over_cost(self.design, self.design.hand_over)

    @property
    def time_for_search(self) -> float:
        """The deadline, less a hand-over."""
        deadline = self.design.scenario.deadline or math.inf
        taken = self._hand_over.found.time_s if self.design.hand_over else 0.0
        if deadline < FEWEST_HAND_OVERS * taken:
            raise NotCalculable(
                f"a deadline of under {FEWEST_HAND_OVERS} times the hand-over's {taken:.3g} s"
            )
        return deadline - taken

    def handed_over(self, search: Callable[[Rules], Outcome], rules: Rules) -> Outcome:
        """The policy's search with the hand-over, if there is one: after a false alarm it mostly goes on."""
        if not self.design.hand_over:
            return search(rules)
        found, vain, p_fooled, p_stray = self._hand_over
        if p_fooled == 1 and rules.penalty is None:
            alone, alarms = search(rules), 0.0
        else:
            alone, slowed = (search(rules._replace(penalty=each)) for each in (0.0, vain.time_s))
            alarms = max(slowed.time_s - alone.time_s, 0.0) / vain.time_s if alone.time_s < math.inf else 0.0
        locks = alone.p_right + alone.p_wrong
        dwells, air, time = (locks * each + alarms * other for each, other in zip(found, vain, strict=True))
        through, strays = p_fooled * alarms, p_stray * alone.p_right
        if rules.penalty is None:
            lost = -math.expm1(-through)
            p_right = (alone.p_right - strays) * (1 - lost)
            p_wrong = lost + (alone.p_wrong + strays) * (1 - lost)
        else:
            p_right, p_wrong, time = alone.p_right, 0.0, time + (through + strays) * rules.penalty
        return Outcome(p_right, p_wrong, alone.dwells + dwells, alone.air_s + air, alone.time_s + time)

    def refuse_if_lost(self, seconds: float) -> None:
        """The calculation takes the signal to stay among the cells that its prior favours."""
        design, scenario = self.design, self.design.scenario
        rate = scenario.impairments.doppler_rate
        hertz = abs(rate) * seconds / (scenario.doppler or 1 / (4 * design.coherent_seconds))
        chips, spread = design.drift * seconds, 1 / scenario.prior.max() / scenario.cells_per_chip
        widened = 2 * design.spreading * seconds * scenario.cells_per_chip / scenario.timings
        if max(hertz, widened, 0 if scenario.flat else chips / spread) > MOST_MOVED:
            raise NotCalculable("a signal that moves far among the cells, or out of them, during the search")
        if design.staleness > MOST_STALE:
            raise NotCalculable("a code that drifts off its cell before the policy comes back to that")
        if self.slip_in_a_visit > MOST_SLIPPED:
            raise NotCalculable("a code that drifts off its cell during a visit")

    @property
    def slip_in_a_visit(self) -> float:
        """In chips. The calculation charges each dwell for its own drift, and not for that of the others."""
        design = self.design
        if not design.drift or self.one_dwell_a_visit or design.staleness:
            return 0.0
        return design.drift * (self.true_dwells_a_lock() - 1) * float(design.dwell_seconds[0])

    def _failures(self, mean: Outcome, rules: Rules, *, late: bool) -> list[tuple[float, bool]]:
        """With a signal at each level: the chance of failing, and whether that is mostly by giving up."""
        if self.design.scenario.p_present == 0:
            return []
        outcomes = [mean]
        if len(self.levels) > 1:
            outcomes = [
                level.handed_over(level.with_signal, rules._replace(spread=False)) for level in self.levels
            ]
        if late or math.isinf(rules.visits):
            return [(each.p_wrong, False) for each in outcomes]
        return [(1 - each.p_right, 1 - each.p_right > 2 * each.p_wrong) for each in outcomes]

    def _dwells_by_deadline(self) -> float:
        design, scenario = self.design, self.design.scenario
        if scenario.deadline is None:
            return math.inf
        waits = scenario.switch_time or scenario.penalty is not None
        if not self.one_dwell_a_visit or waits or design.correlators > 1:
            raise NotCalculable("a deadline, unless every visit takes the same time")
        if scenario.deadline < design.dwell_seconds[0]:
            raise InputError(f"the deadline is shorter than one dwell of {design.dwell_seconds[0]:.3g} s")
        dwells = max(math.floor(self.time_for_search / design.dwell_seconds[0] + 1e-7), 1)
        far_off = scenario.p_present == 1 and dwells > FAR_OFF * (
            self.with_signal(Rules()).dwells + design.cells
        )
        return math.inf if far_off else dwells
