"""Kulik's two stages: scan until a list of candidates is full, verify them, and go round again."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pnacq.arrays import Floats
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import MAX_PASSES, Analysis, Expectation, Outcome, Rules
from pnacq.experiments.exact.visits import (
    fading_gains,
    neighbourhood,
    passes_in_a_fade,
    true_answers,
    wrong_answer,
)
from pnacq.experiments.families.base import UNLIMITED, Family
from pnacq.experiments.families.evidence import HARD
from pnacq.experiments.families.parameters import LOOKS, PASSES, Parameter, Strictness, alpha, dwell
from pnacq.experiments.model.design import Design, Parameters
from pnacq.kernel import state
from pnacq.search import cell_tests
from pnacq.search.belief import Belief
from pnacq.search.first_yes import false_lock
from pnacq.search.policies import Policy
from pnacq.search.policies.shortlist import Shortlist
from pnacq.search.priors import MAX_CELLS
from pnacq.search.shortlist_exact import one_pass, shortlist_figures

CAPACITIES_TRIED, PLACE_GROUPS = 25, 4
UNSCANNED_SHARE = 0.01  # of 1 - success


@dataclass(frozen=True)
class ShortlistFamily(Family):
    def defaults(self, design: Design, success: float) -> Parameters:
        """On a real link, room for the false alarms among the cells that hold nearly all of the prior."""
        if not design.scenario.impaired or design.scenario.flat:
            return {"capacity": design.cells}
        likely = np.count_nonzero(np.cumsum(np.sort(design.prior)) > UNSCANNED_SHARE * (1 - success))
        return {"capacity": math.ceil(design.parameters["alpha"] * likely) + 1}

    def build(self, design: Design, belief: Belief) -> Policy:
        return Shortlist(
            order=design.likeliest_first,
            correlators=design.correlators,
            patience=design.passes or UNLIMITED,
            candidates=state(size=min(design.parameters["capacity"], design.cells)),
            scanned=state(),
            listed=state(),
            verified=state(),
            rounds=state(),
        )

    def why_not_calculable(self, design: Design) -> str | None:
        return None

    def waiting_s(self, design: Design) -> float:
        alpha = design.parameters["alpha"]
        scanned = min(design.cells, design.parameters["capacity"] / alpha)
        # An early cell waits for the rest of the scan, and a late one for the others' checks.
        return max(design.seconds_for(scanned, 0), design.seconds_for(scanned * alpha, 1))

    def analysis(self, design: Design) -> Analysis:
        return ShortlistAnalysis(design, cell_tests.multiple_dwell(2))

    def choices(self, design: Design, fixed: Collection[str]) -> list[Parameters]:
        if "capacity" in fixed:
            return []
        sizes = np.unique(np.geomspace(1, design.cells, CAPACITIES_TRIED).round())[::-1]
        # A list of one pays only with a scan that hardly ever says yes falsely.
        lone: list[Parameters] = [] if "alpha" in fixed else [{"capacity": 1, "alpha": 1e-3 / design.cells}]
        return [*({"capacity": int(size)} for size in sizes), *lone]

    def at_full_size(self, small: Design, full: Design, fixed: Collection[str]) -> Parameters:
        capacity = math.ceil(small.parameters["capacity"] * full.cells / small.cells)
        return {} if "capacity" in fixed else {"capacity": capacity}


class ShortlistAnalysis(Analysis):
    """Its unit of work is a round: one scan and its verifications."""

    def with_signal(self, rules: Rules) -> Outcome:
        return Outcome.mean([self._rounds(strength, pd, rules) for strength, pd in self._states])

    def units_in(self, passes: int) -> float:
        return passes

    def empty_search(self, units: float, penalty: float | None) -> Outcome:
        return self._rounds(0.0, self._detections(0.0)[0], Rules(units, penalty))

    def absent(self, rules: Rules) -> Outcome:
        return self.without_signal(self.design.passes or MAX_PASSES)

    def passed_over(self) -> tuple[Floats, Floats]:
        design, chances = self.design, []
        for strength, pd in self._states:
            false_alarm = wrong_answer(design, strength)[0]
            found = one_pass(
                design.cells, design.parameters["capacity"], false_alarm[0], pd[0], false_alarm[1], pd[1]
            )
            chances.append(1 - found.p_correct)
        return np.array(chances), design.prior[design.likeliest_first]

    def true_dwells_a_lock(self) -> float:
        return 1.0

    def expectation(self) -> Expectation:
        """The list is taken to hold one cell of the signal's. That is good enough to design by."""
        design = self.design
        if design.scenario.shape.has_side_peaks and (design.bins > 1 or design.correlators > 1):
            raise NotCalculable("a shortlist of BOC chips with Doppler bins or a bank, which side peaks fill")
        return super().expectation()

    def further_approximation(self) -> str | None:
        return "the limit on passes" if self.design.passes else None

    @cached_property
    def _states(self) -> list[tuple[float, tuple[float, float]]]:
        return [(each, pd) for each in self.design.truth.strengths for pd in self._detections(each)]

    def _rounds(self, strength: float, detection: tuple[float, float], rules: Rules) -> Outcome:
        """Without end. With a strength of 0 there is no signal, and `rules.visits` counts rounds."""
        design = self.design
        capacity, (scan_alpha, alpha2) = design.parameters["capacity"], wrong_answer(design, strength)[0]
        pd, pd2 = detection
        stops = alpha2 if rules.penalty is None else 0.0
        if strength:
            found = shortlist_figures(
                design.true_prior[design.likeliest_first], capacity, scan_alpha, pd, stops, pd2
            )
            p_right, p_wrong, scans, checks = found[:4]
        else:
            each = [
                float(np.mean(field))
                for field in one_pass(design.cells, capacity, scan_alpha, pd, stops, stops)
            ]
            lock = each[0] + each[1]
            p_right, p_wrong = 0.0, false_lock(lock, rules.visits)
            scans, checks = (count * (p_wrong / lock if lock else rules.visits) for count in each[2:4])
        penalties = rules.penalty * alpha2 * (checks - p_right / pd2) if rules.penalty else 0.0
        switches = found.mean_switches if strength else scans + checks - 1
        bank, switch = design.correlators, design.scenario.switch_time
        # A bank that holds every cell moves only to start another round.
        switches = max(scans / bank - 1, 0) if 1 < bank == design.cells else switches / bank
        scans, checks = scans / bank, max(checks / min(bank, capacity), min(checks, 1))
        air = float(design.dwell_seconds @ [scans, checks])
        return Outcome(
            p_right, p_wrong, scans + checks, air, air + (switch * switches if switch else 0.0) + penalties
        )

    def _detections(self, strength: float) -> list[tuple[float, float]]:
        """Of the scan, and then of the verification, for equally likely places of the signal.

        The cells near the signal count as one. The scan and the verification meet fades of their own,
        unless one outlasts the round.
        """
        design = self.design
        near = neighbourhood(design) if design.scenario.impaired else np.ones((1, 1, 1))
        yes = true_answers(design, strength * near[:, None] * fading_gains(design)[:, None, None])[0]
        scan, check = yes[..., 0], yes[..., 1]  # [place, fade, cell]
        if scan.size == 1:
            return [(scan.item(), check.item())]
        listed = 1 - np.prod(1 - scan, axis=-1).mean(1)
        found = 1 - np.prod(1 - scan[:, :, None] * check[:, None], axis=-1).mean((1, 2))
        if fade_s := design.scenario.impairments.fade_s:
            changes = min(design.cells * design.dwell_seconds[0] / design.correlators / fade_s, 1)
            lasting = 1 - np.prod(1 - scan * check, axis=-1)
            lasting = np.average(lasting, axis=1, weights=passes_in_a_fade(changes, lasting))
            found = np.minimum(found, changes * found + (1 - changes) * lasting)
        groups = np.array_split(np.argsort(found), min(len(found), PLACE_GROUPS))
        means = [(listed[each].mean(), 1 / np.mean(1 / np.maximum(found[each], 1e-300))) for each in groups]
        return [(pd, min(both / max(pd, 1e-300), 1.0)) for pd, both in means]


# The starting values are about those that `tune` finds on the textbook link.
SHORTLIST = ShortlistFamily(
    "shortlist",
    HARD,
    Strictness("alpha2"),
    {
        **{"d": dwell(2.6), "alpha": alpha(0.07), "looks": LOOKS, "d2": dwell(6.3), "looks2": LOOKS},
        **{"capacity": Parameter(None, 1, MAX_CELLS, whole=True), "passes": PASSES},
    },
)
