"""A result that misses `success` says so first."""

from dataclasses import replace

import pytest

import pnacq
from pnacq.experiments.results.measurement import measurement


def assert_says_so_first(result, cause):
    assert result.misses_success and result.to_json()["misses_success"] is True
    assert str(result).startswith("This design misses success") and cause in result.shortfall


FAILING = [
    ({"true_cn0": 40}, "another scenario"),
    ({"prior": "gaussian:2", "true_prior": "uniform", "true_cn0": 42}, "another scenario"),
    ({"policy": "double-dwell", "set": {"alpha2": 0.5}}, "not strict enough"),
    ({"policy": "double-dwell", "p_present": 0.5, "set": {"passes": 1}}, "raise passes"),
    # Over all searches these fail rarely enough, as nearly all have a signal.
    (
        {"p_present": 0.98, "d": 9, "set": {"alpha": 1e-4, "passes": 300}, "success": 0.99},
        "not strict enough",
    ),
]


@pytest.mark.parametrize(("options", "cause"), FAILING, ids=str)
def test_predict_and_simulate_open_with_a_failed_promise(options, cause):
    assert_says_so_first(pnacq.predict(cells=10, **options), cause)
    assert_says_so_first(pnacq.simulate(cells=10, trials=4000, **options), cause)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"true_cn0": 55},
        {"policy": "tong", "p_present": 0.5, "cn0_range": "42:48"},
        {"deadline": 0.002},  # being late is not failing
        {"d": 3, "alpha": 0.1},  # nothing is promised
    ],
    ids=str,
)
def test_a_promise_that_is_kept_gets_no_warning(options):
    for result in pnacq.predict(cells=10, **options), pnacq.simulate(cells=10, trials=4000, **options):
        assert (result.misses_success, result.shortfall) == (False, None)
        assert "misses" not in str(result)


def test_a_prediction_is_judged_at_the_worst_level_of_a_range():
    link = {"cells": 10, "cn0_range": "40:50"}
    solved = pnacq.predict(**link).parameters
    loose = pnacq.predict(set=solved | {"alpha": 1.2 * solved["alpha"]}, **link)
    assert loose.p_wrong < 1e-3
    assert_says_so_first(loose, "not strict enough")


def test_an_estimate_shows_a_failure_that_is_too_rare_to_count():
    seen = pnacq.simulate(cells=10, true_cn0=41, success=1 - 1e-6, trials=300)
    assert seen.tally.wrong == 0
    assert_says_so_first(seen, "estimated")


def test_searches_that_never_end_are_failures():
    seen = pnacq.simulate(cells=10, trials=200)
    stuck = replace(seen.tally, right=seen.tally.right - 20, endless=20)
    assert_says_so_first(measurement(seen.design, stuck, "compiled", "statistic"), "do not end")


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"d": 5, "alpha": 0.01, "success": 0.9}, "leave it out"),
        ({"cells": 8, "cn0_range": "-30:150", "code": "barker:13"}, "narrow --cn0-range"),
    ],
    ids=str,
)
def test_a_refusal_names_what_would_help(options, remedy):
    with pytest.raises(pnacq.InputError, match=f"cannot be met.*{remedy}"):
        pnacq.predict(**options)


def test_a_sweep_opens_with_the_points_that_fail():
    assert str(pnacq.sweep(cells=10, d=[4, 5], true_cn0=42, trials=0)).startswith(
        "Success is missed at 2 of 2 points, first at d = 4."
    )
    assert "missed" not in str(pnacq.sweep(cells=10, d=[4, 5], trials=0))


def test_a_known_phase_is_refused_where_the_frequency_is_not_known():
    with pytest.raises(pnacq.InputError, match="turns at an unknown rate"):
        pnacq.simulate(policy="bayes-known", phase="known", doppler=1000)
