"""Smith's search: dwell on the likeliest cell, and stop at the first yes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pnacq.arrays import Floats
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import Analysis, Rules
from pnacq.experiments.exact.ordered import Chances, OrderedAnalysis, traffic_of
from pnacq.experiments.families.base import Family, trees_of
from pnacq.experiments.families.evidence import HARD
from pnacq.experiments.families.parameters import LOOKS, PASSES, Strictness, dwell
from pnacq.experiments.model.design import Design
from pnacq.kernel import state
from pnacq.search import cell_tests, first_yes, orders
from pnacq.search.belief import LOG_LIMIT, Belief, new_belief
from pnacq.search.policies import Policy
from pnacq.search.policies.first_yes import WEAKEST_NO, FirstYes
from pnacq.search.serial_exact import Traffic

MAX_LISTED_VISITS = 2**26  # the sums along an order take some 50 ns for each
LAP_VISITS = 2000  # as many take as long as the NumPy calls of one lap
SORTING_FACTOR = 4  # by which visits take longer if they must be sorted too, as timed
NEGLIGIBLE = 1e-16


@dataclass(frozen=True)
class FirstYesFamily(Family):
    quick_when_flat, solves_on_merged_prior, demo_d = True, True, 7.0

    def build(self, design: Design, belief: Belief) -> Policy:
        ranking = new_belief(design.once(trees_of), summed=False)
        return FirstYes(
            ranking, _no_llr(design), design.correlators, self.visits_in(design, design.passes), state()
        )

    def changed_trials(self, design: Design) -> list[str]:
        return ["every no moves it on"] * bool(_no_llr(design).max() > WEAKEST_NO)

    def why_not_calculable(self, design: Design) -> str | None:
        return None

    def analysis(self, design: Design) -> Analysis:
        return FirstYesAnalysis(design, cell_tests.multiple_dwell(1))


class FirstYesAnalysis(OrderedAnalysis):
    """A single dwell, in Smith's order."""

    @property
    def goes_round(self) -> bool:
        return self.design.scenario.flat

    def has_smiths_sums(self, penalty: float | None) -> bool:
        """Whether the detector is the one for which his order was made, and a false lock is final."""
        design = self.design
        as_designed = not design.scenario.impaired and np.array_equal(design.truth.strengths, [1])
        return as_designed and design.correlators == 1 and penalty is None

    def has_closed_form(self) -> bool:
        return super().has_closed_form() or self.has_smiths_sums(self.design.scenario.penalty)

    def closed_form(self, chances: Chances, rules: Rules) -> tuple[Traffic, float] | None:
        if not self.has_smiths_sums(rules.penalty):
            return super().closed_form(chances, rules)
        scenario, (alpha, beta, pd) = self.design.scenario, chances
        sums = first_yes.figures(scenario.sorted_prior, alpha, beta, pd)
        flow, switch, dwell_s = traffic_of(sums, chances), scenario.switch_time, self.design.dwell_seconds[0]
        if not (switch or rules.spread):
            return flow, math.nan
        mean, deviation = first_yes.time_moments(scenario.sorted_prior, alpha, beta, dwell_s, switch, pd)
        flow = flow._replace(switches=(mean - dwell_s * sums.mean_dwells) / switch if switch else 0.0)
        return flow, mean * mean + deviation * deviation  # overflows to infinity, where ** would raise

    def laps(self, design: Design, past_true: Floats, visits: float) -> Iterator[orders.Lap]:
        worth = _no_llr(self.design)
        prior, true_prior, fall = design.prior, design.true_prior, -worth
        # Follow the order until the chance of being still on it is negligible: to this depth of log weight.
        possible = prior > 0
        behind, chances = -np.log(prior[possible] / prior.max()), np.maximum(true_prior[possible], 1e-300)
        fall, past_true = (each if each.size == 1 else each[possible] for each in (fall, past_true))
        needed = np.log(NEGLIGIBLE / chances) / np.minimum(past_true, -1e-200)
        depth = np.max(behind + needed * fall, where=needed > 0, initial=0.0)
        last = min(visits * fall.max(), behind.max() + (visits / len(behind) + 1) * fall.max())
        unexpected = true_prior[~possible].sum() > NEGLIGIBLE
        if unexpected and last >= LOG_LIMIT:  # by then the search does turn to cells of no weight
            raise NotCalculable("a first-yes search whose prior rules out cells where the signal may be")
        depth = last if unexpected else min(depth, last)
        if np.ptp(fall) == 0:
            listed = len(np.unique(behind[behind <= depth] // fall[0])) * (design.cells + LAP_VISITS)
        else:
            listed = SORTING_FACTOR * depth * np.sum(1 / fall)
        if listed > MAX_LISTED_VISITS:
            raise NotCalculable(f"a first-yes order that does not repeat within {MAX_LISTED_VISITS} visits")
        reach = np.sum(np.maximum((depth - behind) // fall + 1, 0))
        return orders.cut(orders.likeliest_first(prior, worth), min(visits, reach))

    def further_approximation(self) -> str | None:
        if self.design.sidelobes is not None and self.design.scenario.penalty is not None:
            return "the code's sidelobes"  # they lessen the worth of a no, but not that of a false lock
        return super().further_approximation()

    def time_quantiles(self, levels: Sequence[float]) -> list[float] | None:
        """Known for Smith's own search, in which time is dwells."""
        design, scenario = self.design, self.design.scenario
        costs = scenario.switch_time or scenario.deadline or scenario.penalty is not None or design.passes
        uncertain = scenario.p_present < 1 or scenario.cn0_range or scenario.errors_by_cell
        if costs or uncertain or not design.truth.is_as_assumed or not self.knows_spread:
            return None
        wrong, true = self.cases[0]
        alpha, beta, pd = wrong.accept[0, 0], true.leave[0, 0], true.accept[0, 0]
        if not pd > alpha or math.isclose(pd, alpha):
            return None
        dwells = first_yes.quantiles(scenario.sorted_prior, alpha, beta, levels, pd)
        return [count * float(design.dwell_seconds[0]) for count in dwells]


def _no_llr(design: Design) -> Floats:
    """What the receiver takes a no to be worth, in all cells or in each."""
    stage, thresholds, law = design.stages[0], design.thresholds[:, 0], design.scenario.law
    beta = law.miss(design.expected_d(stage) * design.cell_gain, thresholds, stage.looks)
    worth = np.log(np.maximum(beta, 1e-300)) - np.log1p(-law.false_alarm(thresholds, stage.looks))
    return np.asarray(np.minimum(worth, -1e-12))  # as in the detector, a no always counts against its cell


FIRST_YES = FirstYesFamily(
    "first-yes", HARD, Strictness("alpha"), {"d": dwell(None), "looks": LOOKS, "passes": PASSES}
)
