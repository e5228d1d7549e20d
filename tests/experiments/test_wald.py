"""Both of Wald's tests, against a plain simulation and against their diffusion limits."""

import math

import numpy as np
import pytest
from scipy import special, stats

import pnacq
from pnacq.errors import InputError
from pnacq.experiments.exact import NotCalculable, wald_coherent
from pnacq.experiments.exact.wald import first_settled
from pnacq.experiments.exact.wald_coherent import coherent
from pnacq.experiments.exact.wald_dwells import dwell_by_dwell
from pnacq.search.cell_tests import Wald
from tests.agreement import Z, assert_count

pytestmark = pytest.mark.filterwarnings("error")
PROMISED = 2e-3


def simulated_visits(test, d, true_d, summed, trials):
    """Whether each visit accepts, and its dwells."""
    rng = np.random.default_rng(1)
    accepted, dwells = np.zeros(trials, bool), np.zeros(trials)
    alive, total, score = np.arange(trials), np.zeros(trials, complex), np.zeros(trials)
    while len(alive):
        z = true_d + rng.standard_normal(len(alive)) + 1j * rng.standard_normal(len(alive))
        total = total + z
        dwells[alive] += 1
        if summed:
            score = np.log(special.i0(d * abs(total))) - dwells[alive] * d * d / 2
        else:
            score = score + np.log(special.i0(d * abs(z))) - d * d / 2
        accepted[alive] = score >= test.upper
        on = (test.lower < score) & (score < test.upper)
        alive, total, score = alive[on], total[on], score[on]
    return accepted, dwells


@pytest.mark.parametrize("strength", [0, 0.6, 1, 3])
@pytest.mark.parametrize(
    ("calculate", "d", "lower", "upper"),
    [
        (dwell_by_dwell, 0.01, -2e-4, 4e-4),
        (dwell_by_dwell, 0.5, -0.5, 1.0),
        (dwell_by_dwell, 2.4, -4.0, 3.0),
        (dwell_by_dwell, 8.0, -20.0, 2.0),
        (coherent, 0.01, -1e-3, 2e-3),
        (coherent, 0.2, -0.5, 1.5),
        (coherent, 0.5, -1.0, 3.0),
        (coherent, 8.0, -20.0, 2.0),
    ],
)
def test_a_visit_agrees_with_a_plain_simulation(calculate, d, lower, upper, strength):
    test, trials = Wald(lower, upper), 40_000
    ends = calculate(test, d, strength * d)
    accepted, dwells = simulated_visits(test, d, strength * d, calculate is coherent, trials)
    assert_count(accepted.sum(), trials, ends[0, 0])
    for outcome, expected in zip((accepted, ~accepted), ends, strict=True):
        if expected[0] * trials > 1000:  # enough for a mean to be normal
            for power in (1, 2):
                values = outcome * dwells**power
                assert abs(values.mean() - expected[power]) <= Z * stats.sem(values) + 1e-4 * expected[power]


@pytest.mark.parametrize("strength", [0, 0.5, 1, 2])
@pytest.mark.parametrize("test", [Wald(-0.5, 7.0), Wald(-50.0, 200.0)])
def test_short_dwells_reach_the_brownian_limit(test, strength):
    d = 1e-3
    drift, slope = d**4 / 8 * (2 * strength**2 - 1), 2 * strength**2 - 1
    accept = math.expm1(slope * test.lower) / math.expm1(slope * (test.lower - test.upper))
    ends = dwell_by_dwell(test, d, strength * d)
    assert ends[0, 0] == pytest.approx(accept, rel=PROMISED, abs=0)
    assert ends[:, 1].sum() == pytest.approx(
        (accept * test.upper + (1 - accept) * test.lower) / drift, rel=PROMISED
    )


def test_a_walk_without_drift_has_the_brownian_moments():
    d, below, above = 1e-3, 1.0, 3.0
    mean, square = dwell_by_dwell(Wald(-below, above), d, d / math.sqrt(2))[:, 1:].sum(0) * [
        d**4 / 4,
        d**8 / 16,
    ]
    assert mean == pytest.approx(below * above, rel=PROMISED)
    assert square == pytest.approx(
        below * above * (below**2 + 3 * below * above + above**2) / 3, rel=PROMISED
    )


@pytest.mark.parametrize("test", [Wald(-1.0, 9.0), Wald(-1e-3, 3.0)])
def test_a_coherent_sum_of_short_dwells_has_walds_chances(test):
    """With no overshoot the likelihood ratio at the end is that of the bound."""
    d, low, high = 1e-4, math.exp(test.lower), math.exp(test.upper)
    alpha = (1 - low) / (high - low)
    assert coherent(test, d, 0.0)[0, 0] == pytest.approx(alpha, rel=PROMISED)
    assert coherent(test, d, d)[0, 0] == pytest.approx(alpha * high, rel=PROMISED)


@pytest.mark.parametrize("true_d", [0.0, 0.15])
def test_strides_agree_with_following_every_dwell(monkeypatch, true_d):
    arguments = Wald(-1.0, 6.0), 0.15, true_d
    in_strides = coherent.__wrapped__(*arguments)
    monkeypatch.setattr(wald_coherent, "_longest_stride", lambda *_: 1.0)
    np.testing.assert_allclose(in_strides, coherent.__wrapped__(*arguments), rtol=PROMISED)


@pytest.mark.parametrize("calculate", [dwell_by_dwell, coherent])
@pytest.mark.parametrize("d", [25.0, 1e5])
def test_one_long_dwell_decides(calculate, d):
    test = Wald(-1.0, 9.0)
    # ln I0(x) is x - ln(2 pi x) / 2 + 1 / 8x here.
    x = d * d / 2 + test.upper
    for _ in range(5):
        x = d * d / 2 + test.upper + math.log(2 * math.pi * x) / 2 - 1 / (8 * x)
    assert calculate(test, d, 0.0)[0, 0] == pytest.approx(math.exp(-((x / d) ** 2) / 2), rel=PROMISED, abs=0)
    np.testing.assert_allclose(calculate(test, d, d)[0], 1, rtol=1e-6)


def test_estimates_that_disagree_give_no_figures():
    estimates = [np.array([[alpha, 0, 0], [1 - alpha, 2, 5]]) for alpha in (1e-9, 1.01e-9, 1.02e-9)]
    with pytest.raises(NotCalculable, match="quadrature"):
        first_settled(estimates, Wald(-1.0, 9.0))


@pytest.mark.parametrize("d", [0.1, 0.05])
def test_a_search_of_short_dwells_takes_the_brownian_time(d):
    found = pnacq.predict(policy="sprt", cells=2, d=d, set={"upper": 7})
    low, high = math.exp(-0.5), math.exp(7)
    alpha = (1 - low) / (high - low)
    pd = alpha * high
    true, wrong = (pd * 7.5 - 0.5) * 8 / d**4, (0.5 - alpha * 7.5) * 8 / d**4
    # The overshoot, of about d^2 / 2 at each bound, is left out.
    assert found.mean_dwells == pytest.approx(true / pd + wrong * (1 / pd - 0.5), rel=d * d)


def test_beyond_the_limit_of_work_walds_bound_gives_the_design(monkeypatch):
    options = {"policy": "sprt-visit", "cells": 5, "d": 0.77, "success": 0.9, "p_present": 0.5}
    with monkeypatch.context() as patch:
        patch.setattr(wald_coherent, "MAX_WORK", 0)
        with pytest.raises(InputError, match="limit of work: use simulate"):
            pnacq.predict(**options)
        given = pnacq.simulate(**options, trials=20, seed=1, engine="simpy").parameters
    del options["success"]
    for present in (0, 1):
        found = pnacq.predict(
            **options | {"p_present": present}, set={name: given[name] for name in ("upper", "passes")}
        )
        assert found.p_correct >= 0.9
