"""Maximum search, as in an FFT receiver: dwell on every cell, and take the largest if it is a yes."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pnacq.arrays import Floats
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import (
    FAINT_SIDELOBES,
    MAX_PASSES,
    Analysis,
    Expectation,
    Outcome,
    Rules,
    at_each_level,
)
from pnacq.experiments.exact.largest import empty_pass, pass_chances
from pnacq.experiments.families.base import UNLIMITED, Family
from pnacq.experiments.families.evidence import HARD
from pnacq.experiments.families.parameters import LOOKS, PASSES, Strictness, dwell
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.scenario import Scenario
from pnacq.search import cell_tests
from pnacq.search.belief import Belief
from pnacq.search.maximum_exact import Ends, PassChances, PassCosts, passes_that_matter, repeated_passes
from pnacq.search.policies import Policy
from pnacq.search.policies.maximum import new_maximum


@dataclass(frozen=True)
class MaximumFamily(Family):
    """Of two yeses the energy detector makes the stronger worth a hair more, which is all that it needs."""

    quick_when_flat = True

    def refusal(self, scenario: Scenario) -> str | None:
        if scenario.errors_by_cell:
            return "compares the cells with each other, so their alpha and beta cannot differ"
        return super().refusal(scenario)

    def build(self, design: Design, belief: Belief) -> Policy:
        return new_maximum(design.cells, design.correlators, design.passes or UNLIMITED)

    def sweeps_evenly(self, design: Design) -> bool:
        return True

    def picks_strongest_yes(self, design: Design) -> bool:
        return True

    def why_not_calculable(self, design: Design) -> str | None:
        return None

    def waiting_s(self, design: Design) -> float:
        return design.seconds_for(design.cells, 0)

    def analysis(self, design: Design) -> Analysis:
        return MaximumAnalysis(design, cell_tests.multiple_dwell(1))


class MaximumAnalysis(Analysis):
    """Its unit of work is a pass. All are alike, wherever the signal is, so the prior plays no part."""

    def with_signal(self, rules: Rules, deadline: float = math.inf) -> Outcome:
        return Outcome.mean([_outcome(self._ends(each, rules, deadline)) for each in self._chances])

    def absent(self, rules: Rules, deadline: float = math.inf) -> Outcome:
        return _outcome(self._ends(empty_pass(self.design), rules, deadline))

    def units_in(self, passes: int) -> float:
        return passes

    def empty_search(self, units: float, penalty: float | None) -> Outcome:
        return self.absent(Rules(max(math.floor(units), 1) * self.design.cells, penalty))

    def passed_over(self) -> tuple[Floats, Floats]:
        return np.array([[each.no_lock] for each in self._chances]), np.ones(1)

    def true_dwells_a_lock(self) -> float:
        """As many as make the other dwells of a search err at the rate of one with no signal."""
        if self.design.scenario.p_present == 1:
            return 0.0  # all passes are then alike, and any may lock falsely
        found, rate = self.with_signal(Rules()), empty_pass(self.design).wrong / self._costs.dwells
        return (found.dwells - found.p_wrong / rate) / max(found.p_right, 1e-300)

    @property
    def one_dwell_a_visit(self) -> bool:
        """Nothing is decided before the end of a pass, so that is its visit."""
        return self._costs.dwells == 1

    @cached_property
    def approximation(self) -> str | None:
        """A bank and a last pass are exact here."""
        design = self.design
        if design.scenario.but(frequency_offset=0.0).impaired:
            return "the impairments"
        if design.scenario.cfar and design.correlators > 1:
            return "the bank's one estimate of the noise"
        if design.sidelobes is None or design.scenario.cfar:
            return "the code's sidelobes" if design.sidelobes else None
        ideal = MaximumAnalysis(design.in_scenario(code_name=None, chips=None), self.test)
        pairs = zip(self._chances, ideal._chances, strict=True)
        faint = all(coded.wrong <= FAINT_SIDELOBES * plain.wrong for coded, plain in pairs)
        return None if faint else "the code's sidelobes"

    def expectation(self) -> Expectation:
        """A pass's length is fixed, so a deadline goes with any bank, switch time and penalty."""
        design, scenario = self.design, self.design.scenario
        rules = Rules((design.passes or math.inf) * design.cells, scenario.penalty)
        deadline, present = self.time_for_search, scenario.p_present
        mixed, rightly_absent = self.handed_over(partial(self.with_signal, deadline=deadline), rules), 0.0
        self.refuse_if_lost(mixed.time_s)
        levels = [MaximumAnalysis(each, self.test) for each in at_each_level(design)] if present else []
        failures = [level._failure(rules, deadline) for level in levels]
        if present < 1:
            absent = self.handed_over(partial(self.absent, deadline=deadline), rules)
            mixed = Outcome.mean([mixed, absent], (present, 1 - present))
            rightly_absent = (1 - present) * self._ends(empty_pass(design), rules, deadline).p_gives_up
            failures.append((absent.p_wrong, False))
        variance = mixed.time_square - mixed.time_s * mixed.time_s
        deviation = math.nan if self.approximation == "the impairments" else math.sqrt(max(variance, 0))
        p_correct = min(mixed.p_right + rightly_absent, 1.0)
        means = mixed.dwells, mixed.air_s, mixed.time_s
        return Expectation(p_correct, mixed.p_wrong, *means, deviation, *max(failures))

    def _failure(self, rules: Rules, deadline: float) -> tuple[float, bool]:
        """The chance of a false lock or of giving up on the signal, and whether it is mostly the latter."""
        p_wrong = self.handed_over(partial(self.with_signal, deadline=deadline), rules).p_wrong
        gives_up = float(np.mean([self._ends(each, rules, deadline).p_gives_up for each in self._chances]))
        return p_wrong + gives_up, gives_up > p_wrong

    @cached_property
    def _costs(self) -> PassCosts:
        design = self.design
        dwells = math.ceil(design.cells / design.correlators)
        move_s = design.scenario.switch_time if dwells > 1 else 0.0  # a bank of all cells never moves
        return PassCosts(dwells, float(design.dwell_seconds[0]), move_s)

    @cached_property
    def _chances(self) -> list[PassChances]:
        """In each of the equally likely states of nature that last for a whole search."""
        design, pass_s = self.design, self._costs.pass_s
        return [each for level in design.truth.strengths for each in pass_chances(design, level, pass_s)]

    def _ends(self, chances: PassChances, rules: Rules, deadline: float = math.inf) -> Ends:
        costs, passes = self._costs._replace(penalty_s=rules.penalty), rules.visits / self.design.cells
        followed = rules.penalty is not None and deadline < math.inf
        if followed and passes_that_matter(chances, costs, passes, deadline) > MAX_PASSES:
            raise NotCalculable(f"a deadline with a penalty, in a search of over {MAX_PASSES} passes")
        return repeated_passes(chances, costs, passes, deadline)


def _outcome(ends: Ends) -> Outcome:
    return Outcome(ends.p_right, ends.p_wrong, ends.dwells, ends.air_s, ends.time_s, ends.time_square)


MAXIMUM = MaximumFamily(
    "maximum", HARD, Strictness("alpha"), {"d": dwell(None), "looks": LOOKS, "passes": PASSES}
)
