"""Wherever predict calls its figures exact, simulate agrees, over random combinations of options.

The long run is `PNACQ_CROSS_CHECKS=5000 pytest tests/experiments/test_cross_check.py`.
"""

import math
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st
from scipy import stats

import pnacq
from pnacq.errors import InputError
from tests.agreement import CHANCE

pytestmark = pytest.mark.filterwarnings("error")

CASES = int(os.environ.get("PNACQ_CROSS_CHECKS", 300))
# The whole run, of up to ten comparisons a case, fails by chance as rarely as one other test.
EACH_CHANCE = CHANCE / (10 * CASES)
Z = stats.norm.isf(EACH_CHANCE / 2)
MOST_TRIALS, FEWEST_TRIALS, MOST_DWELLS = 20_000, 1000, 1e6
UNIT_S = 1 / (2 * 10**4.5)  # the dwell of d = 1 at the default C/N0
HARD = ("first-yes", "single-dwell", "double-dwell", "triple-dwell", "m-of-n", "tong", "shortlist", "maximum")
POLICIES = (*HARD, "sprt", "sprt-visit")


def among(*values):
    return st.sampled_from(values)


def lists_of(cells, *values):
    return st.lists(among(*values), min_size=cells, max_size=cells).filter(any)


def priors(cells):
    return among("triangular", "gaussian:0.5", "gaussian:3") | lists_of(cells, 1.0, 0.0, 0.01, 2.0, 7.0)


@st.composite
def parameters(draw, policy):
    chosen = {}
    if policy not in ("first-yes", "shortlist", "maximum"):
        chosen["order"] = draw(among("straight", "z", "expanding"))
    if chosen.get("order") == "expanding":
        chosen["tail"] = draw(among(0.2, 0.001, 0.9))
    for stage in {"double-dwell": "2", "shortlist": "2", "triple-dwell": "23"}.get(policy, ""):
        chosen |= {f"d{stage}": draw(among(4, 0.5, 9)), f"looks{stage}": draw(among(1, 3))}
        chosen[f"alpha{stage}"] = draw(among(0.05, 1e-4, 0.5))
    if policy == "m-of-n":
        chosen["m"], chosen["n"] = draw(among((2, 3), (1, 1), (1, 4), (3, 3), (4, 9)))
    if policy == "tong":
        chosen["b"], chosen["a"] = draw(among((1, 3), (1, 2), (2, 3), (2, 9)))
    if policy == "shortlist":
        chosen["capacity"] = draw(among(3, 1, 2, 100))
    if policy.startswith("sprt"):
        chosen |= {"lower": draw(among(-1, -0.05, -4)), "upper": draw(among(3, 0.3, 8))}
    if draw(among(False, False, False, True)):
        chosen["passes"] = draw(among(2, 1, 7))
    return chosen


@st.composite
def combinations(draw, always):
    policies = ("first-yes", "single-dwell", "maximum") if always == "deadline" else POLICIES
    policy, cells = draw(among(*policies)), draw(among(5, 1, 2, 3, 12, 31))
    d = draw(among(3, 2, 4.5, 1, 0.2, 0.01, 8, 40, 1000))
    dwell = d * d * UNIT_S
    options = {"policy": policy, "cells": cells, "d": d, "set": draw(parameters(policy))}
    extras = {
        "prior": priors(cells),
        "true_prior": priors(cells),
        "true_cn0": among(42, 48, 30),
        "cn0_range": among("42:48", "35:50"),
        "code": among("mseq:5", "gold:5:3", "gps:1"),
        "correlators": among(2, 3, 40),
        "switch_time": among(dwell, 0.01 * dwell, 50 * dwell),
        "penalty": among(10 * dwell, 0.0, 1000 * dwell),
        "deadline": among(*(dwell * count for count in (7.5, 1, 3, 40.2, 1e4))),
        "p_present": among(0.5, 0.0, 0.95),
        "min_dwell": among(0.5 * dwell, 2 * dwell),
        "frequency_offset": st.just(min(0.3 / dwell, 1e5)),
    }
    if policy in HARD:
        extras["looks"] = among(2, 5)
    if policy in ("first-yes", "single-dwell", "m-of-n", "tong"):
        extras["cell_alpha"] = lists_of(cells, 0.01, 1e-5, 0.2)
        extras["cell_beta"] = lists_of(cells, 0.3, 0.01, 0.7)
    names = {always} | {draw(among(*extras)) for _ in range(draw(among(0, 1, 2, 3, 5)))}
    options |= {name: draw(extras[name]) for name in sorted(names)}
    if "cell_alpha" not in names:
        if policy in HARD and draw(among(True, True, False)):
            options["alpha"] = draw(among(0.02, 0.2, 1e-3, 1e-8, 0.7))
        elif policy in HARD:
            options["success"] = draw(among(0.9, 0.99))
    return options


def assert_share(hits, trials, chance, name):
    low, high = stats.binom.interval(1 - EACH_CHANCE, trials, np.clip(chance, 0, 1))
    assert low <= hits <= high, f"{name}: {hits} of {trials}, where {chance * trials:.1f} are due"


def assert_agreement(measured, exact):
    trials, tally, design = measured.trials, measured.tally, exact.design
    assert_share(tally.wrong, trials, exact.p_wrong, "p_wrong")
    assert_share(tally.right + tally.rightly_absent, trials, exact.p_correct, "p_correct")

    # An event too rare for the sample to show may move a mean: by Z^2 / 2 times what one such event adds.
    # One adds at most a penalty, or a further search with a pass of the longest dwells.
    options, tick = design.scenario, design.tick_s
    visit_s = design.dwell_seconds.sum() + options.switch_time
    rare_s = max(tally.longest.max(initial=0) * tick, exact.mean_time_s) + design.cells * visit_s
    rare_s += options.penalty or 0
    energy = 2 * design.truth.cn0_hz
    means = {
        "mean_time_s": (tally.ticks, tick, rare_s),
        "mean_energy": (tally.air_ticks, energy * tick, energy * rare_s),
        "mean_dwells": (tally.dwells, 1, rare_s / design.dwell_seconds.min()),
    }
    deviations = {}
    for name, (sums, unit, rare) in means.items():
        deviations[name] = unit * math.sqrt(max(sums.of_squares / trials - (sums.total / trials) ** 2, 0))
        allowed = Z * deviations[name] / math.sqrt(trials) + Z**2 / 2 * rare / trials
        assert getattr(measured, name) == pytest.approx(getattr(exact, name), abs=allowed), name

    if not math.isnan(exact.std_time_s):
        # The sample variance is a mean of squared distances, whose spread the histogram gives.
        variance = exact.std_time_s**2
        times = np.append(tick * tally.longest, options.deadline or 0)
        fourth = np.append(tally.ended, tally.late) @ (times - exact.mean_time_s) ** 4 / trials
        allowed = Z * math.sqrt(fourth / trials) + Z**2 / 2 * rare_s**2 / trials
        assert deviations["mean_time_s"] ** 2 == pytest.approx(variance, abs=allowed), "variance"

    for level, seconds in (exact.time_quantiles_s or {}).items():
        low, high = stats.binom.interval(1 - EACH_CHANCE, trials, float(level))
        earliest, latest = (tick * tally.quantile_ticks(count / trials) for count in (low, high + 1))
        assert 0.99 * earliest <= seconds <= 1.01 * latest, level  # times are kept in bins of 0.5 %


def cross_check(options):
    """Says how far the comparison went."""
    try:
        exact = pnacq.predict(**options)
    except InputError:
        exact = None
    trials = int(min(MOST_DWELLS / max(exact.mean_dwells, 1), MOST_TRIALS)) if exact else 2
    if exact and trials < FEWEST_TRIALS:
        return "too long to simulate"
    try:
        # Without figures to go by, a deadline keeps the run short.
        brief = {} if exact else {"deadline": options.get("deadline", 1e4 * options["d"] ** 2 * UNIT_S)}
        measured = pnacq.simulate(**options | brief, trials=trials, workers=1)
    except InputError:
        assert exact is None or exact.approximation, "a search that is known to be short can be simulated"
        return "refused"
    if exact is None or exact.approximation:
        return "no exact figures"
    assert_agreement(measured, exact)
    return "compared"


# Each of these is in its own share of the cases, so that a short run cannot pass it by.
ALWAYS = ("prior", "true_prior", "switch_time", "penalty", "deadline", "p_present")


@pytest.mark.parametrize("always", ALWAYS)
@settings(max_examples=CASES // len(ALWAYS), suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_simulation_agrees_with_whatever_is_called_exact(always, data):
    event(cross_check(data.draw(combinations(always))))


@pytest.mark.parametrize("correlators", [4, 25, 50])
@pytest.mark.parametrize("policy", ["first-yes", "double-dwell", "tong", "shortlist"])
def test_the_moves_of_a_bank_are_predicted_roughly(policy, correlators):
    options = {"policy": policy, "cells": 50, "correlators": correlators, "switch_time": 0.01}
    measured = pnacq.simulate(**options, trials=4000, workers=1)
    assert pnacq.predict(**options).mean_time_s == pytest.approx(measured.mean_time_s, rel=0.4)


def test_visits_that_next_to_never_accept_do_not_meet_success():
    options = {"policy": "tong", "cells": 5, "d": 0.01, "set": {"b": 2, "a": 9}, "p_present": 0.5}
    with pytest.raises(InputError, match="cannot be met"):
        pnacq.predict(**options, success=0.9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"set": {"passes": 1}}, "the limit on passes"), ({"code": "mseq:5"}, "the code's sidelobes")],
)
def test_false_locks_that_change_the_course_of_a_search_make_its_figures_approximate(options, cause):
    assert pnacq.predict(cells=12, d=1, alpha=0.2, penalty=0, **options).approximation == cause


def test_sidelobes_of_a_signal_whose_strength_differs_by_cell_are_approximate():
    found = pnacq.predict(cells=3, code="mseq:5", alpha=0.01, cell_beta=[0.7, 0.01, 0.3])
    assert found.approximation == "the code's sidelobes"


@pytest.mark.parametrize("worthless", [{"d": 0.2, "code": "mseq:5", "true_cn0": 42}, {"d": 0.001}])
def test_a_no_that_is_worth_next_to_nothing_still_moves_the_search_on(worthless):
    assert cross_check({"cells": 5, "alpha": 0.02, "switch_time": 1e-6, **worthless}) == "compared"


@pytest.mark.parametrize("d", [40, 1000])
def test_one_long_dwell_decides_a_coherent_sprt(d):
    assert cross_check({"policy": "sprt-visit", "cells": 5, "d": d, "set": {"passes": 2}}) == "compared"
