"""Searches that are long or wide are summed in little memory, or refused for a stated limit."""

import tracemalloc

import numpy as np
import pytest

import pnacq
from pnacq.errors import InputError
from pnacq.experiments.exact import ordered
from pnacq.search import first_yes, orders
from pnacq.search.serial_exact import traffic
from tests.agreement import assert_exact

FIGURES = ("p_correct", "p_wrong", "mean_dwells", "mean_time_s")


def test_the_expanding_order_takes_little_memory():
    cells = 2**16
    options = {"policy": "tong", "prior": "triangular", "alpha": 0.05, "set": {"order": "expanding"}}
    pnacq.predict(cells=10, **options)  # so that imports are not counted
    tracemalloc.start()
    pnacq.predict(cells=cells, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * cells


@pytest.mark.parametrize(("alpha", "beta"), [(0.01, 0.3), (1e-9, 1 - 3e-9)])
@pytest.mark.parametrize("dwells", [np.inf, 17, 10**9 + 3])
def test_smiths_order_in_rounds_has_his_figures(alpha, beta, dwells):
    prior = np.array([3, 9, 0, 1, 3, 4]) / 20
    past_wrong, past_true = np.log1p(-alpha), np.log(beta)
    laps = orders.cut(orders.likeliest_first(prior, np.array([past_true - past_wrong])), dwells)
    flow = traffic(laps, prior, past_wrong, past_true)
    found = (1 - beta) * flow.true[0], alpha * flow.wrong[0], flow.unfinished, flow.true[0] + flow.wrong[0]
    assert found == pytest.approx(first_yes.within(prior, alpha, beta, dwells), rel=1e-9)


def test_smiths_order_in_bands_always_takes_the_likeliest_cell():
    rng = np.random.default_rng(1)
    prior, no_llr = rng.dirichlet(np.ones(7)), -rng.uniform(0.001, 0.01, 7)
    laps = list(orders.cut(orders.likeliest_first(prior, no_llr), 40_000))
    assert len(laps) > 2
    weights = np.log(prior)
    for cell in np.concatenate([lap.cells for lap in laps]):
        assert cell == weights.argmax()
        weights[cell] += no_llr[cell]


def test_a_first_yes_search_of_very_short_dwells_with_a_penalty():
    options = {"cells": 20, "prior": "gaussian:3", "d": 0.002, "alpha": 0.3, "penalty": 1e-9}
    assert pnacq.predict(**options).p_correct == pytest.approx(1)
    options["d"] = 0.1
    assert_exact(pnacq.simulate(**options, trials=20_000, workers=1), pnacq.predict(**options))


def test_a_cut_off_may_come_after_any_number_of_visits():
    found = pnacq.predict(
        policy="single-dwell", cells=10, d=6, alpha=1e-10, p_present=0, set={"passes": 10**9}
    )
    assert found.p_wrong == pytest.approx(1 - np.exp(-1))


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "tong", "alpha": 0.1, "set": {"order": "expanding"}},
        {"policy": "single-dwell", "d": 4, "alpha": 1e-5, "switch_time": 1e-3, "set": {"order": "z"}},
        {"d": 4, "alpha": 1e-5, "true_prior": "uniform", "set": {"passes": 2}},
    ],
)
def test_cells_in_groups_give_nearly_the_exact_figures(options, monkeypatch):
    exact = pnacq.predict(cells=50_000, prior="triangular", **options)
    monkeypatch.setattr(ordered, "MAX_SUMMED_CELLS", 20_000)
    grouped = pnacq.predict(cells=50_000, prior="triangular", **options)
    assert exact.approximation is None and "groups" in grouped.approximation
    for name in FIGURES:
        assert getattr(grouped, name) == pytest.approx(getattr(exact, name), rel=1e-3), name


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"policy": "tong", "set": {"a": 256}, "cells_per_chip": 2, "fading": 1}, "255 states"),
        ({"policy": "m-of-n", "set": {"m": 32, "n": 64}, "cell_alpha": [0.1] * 100}, "1056 states"),
        ({"policy": "tong", "alpha": 0.1, "cells": 2**20 + 1, "prior": "gaussian:3"}, "narrow prior"),
        ({"cells": 20_000, "prior": "triangular", "d": 0.01, "alpha": 0.1, "penalty": 1}, "does not repeat"),
        ({"prior": [1, 0], "true_prior": [1, 1], "d": 3, "alpha": 0.1}, "rules out"),
    ],
)
def test_limits(options, reason):
    with pytest.raises(InputError, match=reason):
        pnacq.predict(**options)


def test_the_windows_of_the_expanding_order_have_a_limit():
    with pytest.raises(InputError, match="windows"):
        orders.expanding(np.full(2**21, 2.0**-21), 0.35)


def test_tune_says_why_a_penalty_of_zero_has_no_best_dwell():
    options = {"policy": "first-yes", "cells": 20, "prior": "gaussian:3", "penalty": 0, "workers": 1}
    with pytest.raises(InputError, match="shorter dwell is always faster"):
        pnacq.tune(**options)
    best = pnacq.tune(**options, min_dwell=1e-5, trials=200).designs[0].design
    assert best.dwell_seconds[0] == pytest.approx(1e-5, rel=0.02)
