"""A search that visits cells in an order that is fixed for as long as none is accepted."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import Analysis, Outcome, Rules
from pnacq.experiments.exact.visits import Case
from pnacq.experiments.model.design import Design
from pnacq.search import first_yes, orders
from pnacq.search.cell_tests import Automaton
from pnacq.search.serial_exact import Traffic, log_leave, time_deviation, traffic
from pnacq.search.visits import Visit, penalised

MAX_SUMMED_CELLS = 2**20  # the sums along an order take 300 bytes for each
# Neighbouring cells may be taken as one while the prior still spreads over this many such groups.
FEWEST_GROUPS = 4096
SOLVERS_CELLS = (
    2**16
)  # past which they are, for solvers and for a signal that has many places among its cells
# When the true cell and a wrong one say yes in the same dwell, the wrong one is the stronger about this
# often. It is fitted to simulations of a bank.
WRONG_WINS_TIE = 0.15


class Chances(NamedTuple):
    """That a visit accepts a wrong cell, leaves the true one, and accepts it."""

    alpha: float
    beta: float
    pd: float


class OrderedAnalysis(Analysis):
    """Its unit of work is a visit."""

    @property
    def goes_round(self) -> bool:
        """Whether the order is simply round and round."""
        raise NotImplementedError

    def laps(self, design: Design, past_true: Floats, visits: float) -> Iterator[orders.Lap]:
        """The order of this design, or of a copy whose cells are groups, for so many visits.

        `past_true` is the log of the chance that a visit leaves the true cell.
        """
        raise NotImplementedError

    def has_closed_form(self) -> bool:
        return self.goes_round and self.design.scenario.flat

    def closed_form(self, chances: Chances, rules: Rules) -> tuple[Traffic, float] | None:
        """The visits of a search without end among cells that are alike, and its mean squared time."""
        cells = self.design.cells
        if not (self.goes_round and self.design.scenario.flat) or (
            rules.spread and cells <= MAX_SUMMED_CELLS
        ):
            return None
        flow = traffic_of(first_yes.uniform_figures(cells, *chances), chances)
        return flow._replace(switches=flow.true + flow.wrong - 1 if cells > 1 else 0.0), math.nan

    def further_approximation(self) -> str | None:
        design = self.design
        cut_off = design.scenario.deadline or design.passes
        summed = design.truth.other_prior is not None or cut_off or not self.has_closed_form()
        return "the cells, which are taken in groups" if summed and design.cells > MAX_SUMMED_CELLS else None

    def with_signal(self, rules: Rules) -> Outcome:
        return Outcome.mean([self._search(case, rules) for case in self.cases])

    def absent(self, rules: Rules) -> Outcome:
        # The cell that would be the true one is as empty as the others.
        visit = self.empty.wrong
        found = self._search(
            Case(visit, visit if rules.penalty is None else penalised(visit, rules.penalty)), rules
        )
        return found._replace(p_right=0.0, p_wrong=found.p_right + found.p_wrong)

    def units_in(self, passes: int) -> float:
        return self.design.family.visits_in(self.design, passes)

    def empty_search(self, units: float, penalty: float | None) -> Outcome:
        visit, bank = self.empty.wrong, self.design.correlators
        accept = float(np.mean(visit.accept[0]))
        p_wrong = first_yes.false_lock(accept, units) if penalty is None else 0.0
        made = p_wrong / accept if p_wrong else units
        air, dwells = made * float(np.mean(visit.seconds)), made * float(np.mean(visit.dwells)) / bank
        switches = self._bank_switches(visit, made, dwells) if bank > 1 else max(made - 1, 0)
        waits = self.design.scenario.switch_time * switches + (penalty or 0) * accept * made
        return Outcome(0.0, p_wrong, dwells, air, air + waits)

    def passed_over(self) -> tuple[Floats, Floats]:
        leave = np.array([case.true.leave[0] for case in self.cases])
        return leave, self.design.prior if leave.shape[1] > 1 else np.ones(1)

    def true_dwells_a_lock(self) -> float:
        visits = [case.true for case in self.cases]
        return float(
            np.mean([np.mean(visit.dwells / np.maximum(visit.accept[0], 1e-300)) for visit in visits])
        )

    def _search(self, case: Case, rules: Rules) -> Outcome:
        true, bank = case.true, self.design.correlators
        wrong = case.wrong if rules.penalty is None else penalised(case.wrong, rules.penalty)
        # A sum of chances may round to just over 1.
        chances = Chances(
            *(min(max(float(end[0, 0]), 0.0), 1.0) for end in (wrong.accept, true.leave, true.accept))
        )
        flow, square = self._traffic(wrong, true, chances, rules)

        def total(of_true: object, of_wrong: object) -> float:
            return float(np.sum(flow.true * of_true + np.maximum(flow.wrong, 0) * of_wrong))

        p_right, p_wrong = total(true.accept[0], 0), total(0, wrong.accept[0])
        # Roughly: a bank pays for a miss in shares, and goes on testing wrong cells during the last visit.
        true_seconds = true.accept[1] + true.leave[1] / bank
        switches, dwells = float(flow.switches), total(true.dwells, wrong.dwells / bank)
        if bank > 1:
            switches = self._bank_switches(wrong, switches + 1, dwells)
            in_step = isinstance(self.test, Automaton) and len(self.test.stages) == len(self.design.stages)
            extra = WRONG_WINS_TIE - 0.5 if in_step else np.mean(true.dwells) / np.mean(wrong.dwells)
            more = min(max((bank - 1) * extra * chances.alpha, (WRONG_WINS_TIE - 1) * p_wrong), 1.0) * p_right
            p_right, p_wrong = p_right - more, p_wrong + more
        return Outcome(
            p_right=p_right,
            p_wrong=p_wrong,
            dwells=dwells,
            air_s=total(true_seconds, case.wrong.seconds),
            time_s=total(true_seconds, wrong.seconds) + self.design.scenario.switch_time * switches,
            time_square=square,
        )

    def _traffic(self, wrong: Visit, true: Visit, chances: Chances, rules: Rules) -> tuple[Traffic, float]:
        """The visits, and the mean squared time if that is asked for and known."""
        design, switch = self.design, self.design.scenario.switch_time
        alike = wrong.accept.shape[1] == true.accept.shape[1] == 1
        # The closed forms need pd over alpha by more than rounding, and some cells / pd dwells to be a float.
        informed = alike and chances.pd > max(chances.alpha * (1 + 1e-9), 1e-307 * design.cells)
        endless = math.isinf(rules.visits) and design.true_prior is design.prior
        if informed and endless and (found := self.closed_form(chances, rules)):
            return found
        design.scenario.refuse_if_unlisted()
        past_wrong, past_true = log_leave(wrong), log_leave(true)
        if alike and (size := self._group_size()) > 1:
            return self._traffic_in_groups(size, past_wrong, past_true, rules.visits), math.nan
        flow = traffic(
            self._listed(design, past_true, rules.visits), design.true_prior, past_wrong, past_true
        )
        if not rules.spread:
            return flow, math.nan
        mean = np.sum(flow.true * true.seconds + flow.wrong * wrong.seconds) + switch * flow.switches
        if not mean < 1e100:
            return flow, math.nan
        laps = self._listed(design, past_true, rules.visits)
        return flow, np.square(
            [mean, time_deviation(laps, design.true_prior, wrong, true, switch, mean)]
        ).sum()

    def _listed(self, design: Design, past_true: Floats, visits: float) -> Iterator[orders.Lap]:
        if design.cells > MAX_SUMMED_CELLS:
            raise NotCalculable(f"over {MAX_SUMMED_CELLS} cells with a narrow prior, or with errors by cell")
        return self.laps(design, past_true, visits)

    def _group_size(self) -> int:
        truth = self.design.truth
        approximate = truth.scenario.merged_prior is not None or len(self.cases) > len(truth.strengths)
        if self.design.cells <= (SOLVERS_CELLS if approximate else MAX_SUMMED_CELLS):
            return 1
        return int(1 / max(truth.scenario.prior.max(), truth.prior.max()) / FEWEST_GROUPS)

    def _traffic_in_groups(self, size: int, past_wrong: Floats, past_true: Floats, visits: float) -> Traffic:
        """The same search, with each `size` neighbouring timings as one. Good to about 1 / FEWEST_GROUPS."""
        truth = self.design.truth
        starts = np.arange(0, truth.scenario.timings, size)
        prior, true_prior = (np.add.reduceat(each, starts) for each in (truth.scenario.prior, truth.prior))
        small = self.design.facing(replace(truth.but(prior=prior), other_prior=true_prior))
        laps = self._listed(small, past_true, visits / size)
        flow = traffic(laps, small.true_prior, size * past_wrong, (size - 1) * past_wrong + past_true)
        # A visit to a group ends early at a false lock.
        each = np.expm1(size * past_wrong) / np.expm1(past_wrong) if past_wrong else size
        true, wrong = flow.true * each / size, (flow.true + flow.wrong) * each - flow.true * each / size
        return Traffic(true, wrong, np.sum(true + wrong) - 1, flow.unfinished)

    def _bank_switches(self, wrong: Visit, visits: float, dwells: float) -> float:
        """Roughly, from the visits and the bank's dwells. A dwell with any new cell is a move."""
        bank, stages = self.design.correlators, self.design.stages
        # Correlators that move together: the last visit falls, on average, in the middle of the bank.
        steps = max(visits - (bank + 1) / 2, 0) / bank
        if bank == self.design.cells:
            # Every cell is in every dwell, unless a later stage has taken a few apart.
            return steps * first_yes.false_lock(stages[0].alpha, bank) if len(stages) > 1 else 0.0
        each = float(np.mean(wrong.dwells))
        if len(stages) > 1 or each <= 1:
            return steps
        return max(dwells - 1, 0) * (1 - (1 - 1 / each) ** bank)  # each leaves its cell in its own time


def traffic_of(sums: first_yes.Figures, chances: Chances) -> Traffic:
    """The visits to the true cell and to others, from Smith's sums over both."""
    true = sums.p_correct / chances.pd
    return Traffic(true, sums.p_wrong / chances.alpha if chances.alpha else sums.mean_dwells - true, 0.0, 0.0)
