"""Bayesian search: dwell on the likeliest cell, or group of cells, and stop when the posterior is sure."""

import math
from dataclasses import dataclass

import numpy as np

from pnacq.dsp.information import mutual_information
from pnacq.experiments.families.base import Family
from pnacq.experiments.families.evidence import HARD, HELD, KNOWN, POOLED, SOFT, VISIT, Evidence
from pnacq.experiments.families.parameters import (
    HIGHEST_LEVEL,
    LEVEL,
    LOOKS,
    SPAN,
    Parameter,
    PosteriorLevel,
    alpha,
    dwell,
)
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.model.scenario import Scenario
from pnacq.search.belief import Belief
from pnacq.search.policies import Policy
from pnacq.search.policies.bayes import Stop, new_bayes
from pnacq.search.policies.group import LOG_ODDS, Group, group_sizes

NEVER_ABSENT = 2.0  # a level that no posterior reaches
LEAVE_IF_MOVES_COST = 0.5  # nats: where `tune` starts, since no factor turns a 0


@dataclass(frozen=True)
class BayesFamily(Family):
    keeps_posterior, shares_evidence, patience = True, True, "absent_level"

    def defaults(self, design: Design, success: float) -> Parameters:
        defaults = super().defaults(design, success)
        if design.scenario.p_present < 1:
            present = design.scenario.p_present or 0.5
            defaults["absent_level"] = min(
                1 / (1 + (1 - success) / 2 * present / (1 - present)), HIGHEST_LEVEL
            )
        return defaults

    def unmet_needs(self, given: Parameters, p_present: float, *, tuned: bool) -> dict[str, str]:
        return {"absent_level": "needs a --p-present below 1"} if p_present == 1 else {}

    def build(self, design: Design, belief: Belief) -> Policy:
        return new_bayes(belief, _stop(design), design.parameters["leave"], design.correlators)

    def chances_to_err(self, design: Design) -> float:
        return 1  # the level bounds the whole search

    def tuning_start(self, design: Design) -> Parameters:
        stays_put = design.parameters.get("leave") == 0 and design.scenario.switch_time
        return {"leave": LEAVE_IF_MOVES_COST} if stays_put else {}

    def more_patient(self, design: Design) -> Design:
        return design.but(absent_level=min(1 - (1 - design.parameters["absent_level"]) ** 1.5, HIGHEST_LEVEL))


@dataclass(frozen=True)
class GroupFamily(BayesFamily):
    shares_evidence = False

    def refusal(self, scenario: Scenario) -> str | None:
        if reason := super().refusal(scenario):
            return reason
        if scenario.correlators > 1:
            return "uses one correlator"
        if scenario.cells_per_chip > 1 or scenario.doppler:
            return "sums replicas that must not overlap: it takes one cell a chip, and no Doppler search"
        return None

    def build(self, design: Design, belief: Belief) -> Policy:
        d, sizes = (
            design.expected_d(design.stages[0]) / math.sqrt(design.sidelobe_rise),
            group_sizes(design.cells),
        )
        sizes = sizes[sizes <= max(d * d, 1)]  # a group seen at d < 1 tells next to nothing
        information = np.array([mutual_information(d / math.sqrt(size), LOG_ODDS) for size in sizes])
        return Group(belief, _stop(design), sizes, np.log(np.maximum(information, 1e-300)))


def _stop(design: Design) -> Stop:
    given, scenario = design.parameters, design.scenario
    reach = scenario.cells_per_chip if scenario.off_cell else 0
    return Stop(given["level"], given.get("absent_level", NEVER_ABSENT), reach)


def _leave(start: float) -> Parameter:
    return Parameter(start, 0, 50, tuned_up_to=50, unremarkable=0)


def _bayes(name: str, evidence: Evidence, **parameters: Parameter) -> BayesFamily:
    return BayesFamily(name, evidence, PosteriorLevel("level"), parameters | {"absent_level": LEVEL})


# The starting values are about those that `tune` finds on the textbook link.
BAYES_HARD = _bayes("bayes-hard", HARD, d=dwell(2.75), alpha=alpha(0.1), looks=LOOKS, leave=_leave(0.0))
BAYES_SOFT = _bayes("bayes-soft", SOFT, d=dwell(2.5), leave=_leave(0.0))
BAYES_VISIT = _bayes("bayes-visit", VISIT, d=dwell(0.5), leave=_leave(0.8), span=SPAN)
BAYES_HELD = _bayes("bayes-held", HELD, d=dwell(0.5), leave=_leave(0.3), span=SPAN)
BAYES_KNOWN = _bayes("bayes-known", KNOWN, d=dwell(0.3), leave=_leave(0.0))
BAYES_GROUP = GroupFamily(
    "bayes-group", POOLED, PosteriorLevel("level"), {"d": dwell(2.5), "absent_level": LEVEL}
)
