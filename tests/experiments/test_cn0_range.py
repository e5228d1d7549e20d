"""A design for a range of C/N0 holds `success` at each level of it."""

import numpy as np
import pytest
from scipy import stats

import pnacq
from tests.agreement import CHANCE

RANGE = {"cells": 20, "cn0_range": "40:50", "success": 0.99}
LEVELS = np.linspace(40, 50, 9)  # also between the five that a design is made for


def assert_at_most(hits, trials, chance):
    assert hits <= stats.binom.isf(CHANCE, trials, chance), f"{hits} of {trials}"


@pytest.mark.parametrize("policy", ["first-yes", "double-dwell", "tong", "shortlist", "sprt"])
def test_a_calculated_design_just_meets_success_at_its_worst_level(policy):
    design = pnacq.predict(policy=policy, **RANGE).parameters
    wrong = [pnacq.predict(policy=policy, set=design, true_cn0=level, **RANGE).p_wrong for level in LEVELS]
    assert max(wrong) == pytest.approx(0.01, rel=5e-3)


def test_the_worst_level_is_the_strongest_where_sidelobes_decide():
    link = {"code": "gold:7:3", "cn0_range": "45:54", "d": 9, "success": 0.99}
    weakest, strongest = (pnacq.predict(true_cn0=level, **link).p_wrong for level in (45, 54))
    assert weakest < strongest == pytest.approx(0.01)


def test_a_search_that_may_give_up_has_the_passes_for_the_weakest_level():
    weakest = pnacq.predict(policy="double-dwell", p_present=0.5, **RANGE).parameters
    assert pnacq.predict(policy="double-dwell", set=weakest, true_cn0=40, **RANGE).p_correct >= 0.99


@pytest.mark.parametrize("p_present", [1, 0.5])
def test_a_bayesian_design_holds_at_the_weakest_level(p_present):
    # Short dwells overshoot the level by little, and so leave no margin to hide behind.
    link = RANGE | {"policy": "bayes-soft", "p_present": p_present, "cells": 8, "d": 1.5}
    tally = pnacq.simulate(true_cn0=40, trials=8000, **link).tally
    assert_at_most(tally.wrong - tally.wrong_without_signal + tally.missed, tally.present, 0.01)


@pytest.mark.parametrize("options", [{"policy": "bayes-soft"}, {"policy": "tong", "correlators": 4}], ids=str)
def test_a_design_tuned_by_simulation_holds_at_the_weakest_level(options):
    link = RANGE | {"cells": 8} | options
    design = pnacq.tune(trials=100, **link).designs[0].parameters
    tally = pnacq.simulate(set=design, true_cn0=40, trials=5000, seed=7, **link).tally
    assert_at_most(tally.wrong, tally.trials, 0.01)
