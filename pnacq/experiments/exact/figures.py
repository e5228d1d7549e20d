"""A design's figures, over all that nature may do."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.exact import NoExactFigures, searches
from pnacq.experiments.exact.searches import Outcome, Rules
from pnacq.experiments.exact.visits import (
    FADING_NODES,
    Case,
    cases,
    neighbourhood,
    sidelobe_error,
    wrong_answer,
    wrong_visit,
)
from pnacq.search.cell_tests import Automaton
from pnacq.search.shortlist_exact import one_pass

MAX_PASSES = 10_000
SAMPLED_SIDELOBES = "the code's sidelobes, of which only a sample is taken"
EXACT_WITHIN = 2e-3  # the error that the docs allow a quadrature
# A cell test is solved as a matrix of states by states, once for each signal level that it may meet.
MAX_MATRIX_ENTRIES = 2**23  # held at once, at about 30 bytes each
MAX_MATRIX_WORK = 2**33  # levels times states cubed: about a second


class Figures(NamedTuple):
    p_correct: float
    p_wrong: float
    mean_dwells: float
    mean_air_s: float
    mean_time_s: float
    std_time_s: float


def obstacle(design: Design) -> str | None:
    """What rules out even an approximate calculation."""
    scenario, given = design.scenario, design.scenario.options
    if design.kind.search not in ("first-yes", "serial", "shortlist"):
        return f"the policy {design.policy}"
    if "span" in design.parameters:
        return "a coherent sum of limited span"
    spread_out = (
        scenario.timing_offset != 0
        or scenario.cells_per_chip > 1
        or given.doppler
        or given.echo
        or given.code_drift
    )
    if design.kind.strictness == "upper" and (spread_out or given.fading):
        return "an SPRT on a signal that fades, or lies in several cells"
    return None


def approximation(design: Design) -> str | None:
    """What makes the calculation less than exact."""
    scenario = design.scenario
    if scenario.impaired:
        steady = scenario.but(frequency_offset=None)
        if steady.impaired or design.kind.evidence == "visit":
            return "the impairments"
    if design.cells == 1 and design.kind.evidence == "visit":
        return "a single cell, whose coherent sum never starts afresh"
    if searches.needs_groups(design):
        return "the cells, which are taken in groups"
    if design.correlators > 1:
        return "the bank of correlators"
    if design.sidelobe_rise > 1:
        return "the code's sidelobes, which are taken as noise"
    # Sidelobes are averaged over the timings, as if each dwell met a new one. That is exact only when
    # one yes decides, and all timings are alike.
    one_yes = design.policy in ("first-yes", "single-dwell") and scenario.flat
    if design.sidelobes is not None and design.kind.evidence == "hard" and not one_yes:
        louder = wrong_answer(design, scenario.strengths.max()) / wrong_answer(design, 0.0)
        if louder.max() > 1.02:
            return "the code's sidelobes"
    if design.sidelobes is not None and scenario.cell_beta is not None:
        return "the code's sidelobes"  # they are worked out for one strength of signal, not for each cell's
    if sidelobe_error(design) > EXACT_WITHIN:
        return SAMPLED_SIDELOBES
    penalised = scenario.options.penalty is not None
    if design.sidelobes is not None and design.policy == "first-yes" and penalised:
        return "the code's sidelobes"  # they lessen the worth of a no, but not that of a false lock
    # A search gives up only at a no, so a false lock at its last visit earns it another.
    if "passes" in design.parameters and (design.kind.search == "shortlist" or penalised):
        return "the limit on passes"
    return None


def _refuse_if_too_many_states(design: Design) -> None:
    scenario, test = design.scenario, design.test
    if not isinstance(test, Automaton) or (states := len(test.stages)) == 1:
        return
    if scenario.impaired:
        at_once = neighbourhood(design).right.size * (FADING_NODES if scenario.options.fading else 1)
        levels = at_once * len(scenario.strengths)
    else:
        levels = at_once = max(len(design.thresholds), len(design.cell_gain)) * len(scenario.strengths)
    most = int(min((MAX_MATRIX_ENTRIES / at_once) ** (1 / 2), (MAX_MATRIX_WORK / levels) ** (1 / 3)))
    if states > most:
        raise InputError(
            f"this {design.policy} test has {states} states, and with {levels} levels of signal to work out "
            f"it may have {most}: use smaller counts, or fewer impairments or errors by cell"
        )


class Analysis:
    """The calculations for one design, which share the work on its visits."""

    def __init__(self, design: Design) -> None:
        if reason := obstacle(design):
            raise NoExactFigures(reason)
        self.design, self.given = design, design.scenario.options

    @cached_property
    def cases(self) -> list[Case]:
        _refuse_if_too_many_states(self.design)
        return cases(self.design)

    @cached_property
    def empty(self) -> Case:
        visit = wrong_visit(self.design, 0.0)
        return Case(visit, visit, 1.0)

    def with_signal(self, rules: Rules) -> Outcome:
        if self.design.kind.search == "shortlist":
            outcomes = [
                searches.shortlist(self.design, each, rules) for each in self.design.scenario.strengths
            ]
            if self.design.scenario.impaired:
                # The list meets the signal's neighbours in the same order as a double dwell does.
                stray = float(np.mean([case.stray for case in self.cases]))
                outcomes = [
                    each._replace(
                        p_right=each.p_right * (1 - stray), p_wrong=each.p_wrong + each.p_right * stray
                    )
                    for each in outcomes
                ]
        else:
            outcomes = [searches.serial(self.design, case, rules) for case in self.cases]
        return Outcome(*map(float, np.mean(outcomes, axis=0)))

    def without_signal(self, passes: int, penalty: float | None = None) -> Outcome:
        """Up to the last pass or, to within one visit, the deadline."""
        design, deadline = self.design, self.given.deadline or math.inf
        rounds = design.kind.search == "shortlist"

        def outcome(count: float) -> Outcome:
            if rounds:
                return searches.shortlist(design, 0.0, Rules(count, penalty))
            return searches.serial_without_signal(design, self.empty, Rules(count, penalty))

        return outcome(min(passes if rounds else design.patience(passes), deadline / outcome(1).time_s))

    @cached_property
    def _passed_over(self) -> tuple[Floats, Floats]:
        """The chance that one pass misses the signal, by case and cell, and the cells' weights."""
        design = self.design
        if design.kind.search != "shortlist":
            leave = np.array([case.true.leave[0] for case in self.cases])
            return leave, design.prior if leave.shape[1] > 1 else np.ones(1)
        chances = []
        for strength in design.scenario.strengths:
            alpha, pd = wrong_answer(design, strength)[0], searches.shortlist_detection(design, strength)
            found = one_pass(design.cells, design.parameters["capacity"], alpha[0], pd[0], alpha[1], pd[1])
            chances.append(1 - found.p_correct)
        return np.array(chances), design.prior[design.scan_order]

    def miss(self, passes: int) -> float:
        """At most the chance that a signal is still unfound after so many passes."""
        leave, weights = self._passed_over
        return float(np.mean(leave**passes @ weights))

    def passes(self, success: float) -> int:
        """The design's own, or the fewest whose misses take no more than half of 1 - `success`."""
        if "passes" in self.design.parameters:
            return int(self.design.parameters["passes"])
        low, high = 0, MAX_PASSES
        while high - low > 1:
            middle = min((low + high) // 2, 2 * low + 4)
            low, high = (low, middle) if self.miss(middle) <= (1 - success) / 2 else (middle, high)
        return high

    def risk(self, success: float) -> float:
        """What false locks must keep under 1 - `success`, with a signal and, if there may be none, without.

        Where the search may give up, half of that allowance is kept for missing the signal.
        """
        p_wrong = self.with_signal(Rules()).p_wrong
        if self.given.p_present == 1:
            return p_wrong
        return max(min(2 * p_wrong, (1 + p_wrong) / 2), self.without_signal(self.passes(success)).p_wrong)

    def cost(self, success: float) -> float:
        """The mean time, quickly: as if neither a deadline nor a last pass cut off a signal."""
        present = self.given.p_present
        time = self.with_signal(Rules(penalty=self.given.penalty)).time_s
        if present == 1:
            return time
        return (
            present * time
            + (1 - present) * self.without_signal(self.passes(success), self.given.penalty).time_s
        )

    def figures(self) -> Figures:
        design, given = self.design, self.given
        passes = design.parameters.get("passes")
        visits = math.inf if passes is None else design.patience(passes)
        by_deadline = self._dwells_by_deadline()
        late = by_deadline < visits
        rules = Rules(
            min(visits, by_deadline), given.penalty, spread=approximation(design) in (None, SAMPLED_SIDELOBES)
        )
        mixed = self.with_signal(rules)
        p_correct = mixed.p_right
        if given.p_present < 1:
            if given.penalty is not None:
                raise NoExactFigures("a penalty when the signal may be absent")
            rounds = design.kind.search == "shortlist"
            absent = (
                self.without_signal(passes or MAX_PASSES)
                if rounds
                else searches.serial(design, self.empty, rules)
            )
            shares = given.p_present, 1 - given.p_present
            mixed = Outcome(*map(float, np.average([mixed, absent], axis=0, weights=shares)))
            p_correct = mixed.p_right + (0 if late else shares[1] * (1 - absent.p_wrong))
        air, time, square = mixed.air_s, mixed.time_s, mixed.time_square
        if late and given.deadline:
            # The deadline falls inside a dwell, which is on the air until then.
            unfinished, last = 1 - mixed.p_right - mixed.p_wrong, by_deadline * float(design.dwell_seconds[0])
            air = time = time + unfinished * (given.deadline - last)
            square += unfinished * (given.deadline**2 - last**2)
        deviation = math.sqrt(max(square - time * time, 0))
        return Figures(min(p_correct, 1.0), mixed.p_wrong, mixed.dwells, air, time, deviation)

    def _dwells_by_deadline(self) -> float:
        design, given = self.design, self.given
        if given.deadline is None:
            return math.inf
        one_dwell = design.policy in ("first-yes", "single-dwell")
        if not one_dwell or given.switch_time or given.penalty is not None or design.correlators > 1:
            raise NoExactFigures("a deadline, unless every visit takes the same time")
        if given.deadline < design.dwell_seconds[0]:
            raise InputError(f"the deadline is shorter than one dwell of {design.dwell_seconds[0]:.3g} s")
        dwells = math.floor(given.deadline / design.dwell_seconds[0] + 1e-7)
        far_off = (
            given.p_present == 1 and dwells > 100 * self.with_signal(Rules()).dwells + 100 * design.cells
        )
        return math.inf if far_off else dwells
