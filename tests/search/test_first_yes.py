import itertools
import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnacq import InputError
from pnacq.search import first_yes, priors

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/first-yes.json").read_text())
SMITH = REFERENCE["worked_example"]["prior"]
pytestmark = pytest.mark.filterwarnings("error")


def close(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=1e-300)


def walk(prior, alpha, beta, n, order=None):
    """Follow P(the signal is in this cell, and no stop so far), dwell by dwell."""
    alive, cells, right, wrong = np.array(prior) / np.sum(prior), [], [], []
    for dwell in range(n):
        cell = alive.argmax() if order is None else order[dwell]
        here, alive[cell] = alive[cell], 0
        cells.append(cell), right.append(here * (1 - beta)), wrong.append(alive.sum() * alpha)
        alive *= 1 - alpha
        alive[cell] = here * beta
    return np.array(cells), np.array(right), np.array(wrong), alive.sum()


def test_worked_example():
    ours = [
        first_yes.within(SMITH, 0.05, 0.1, 10).p_correct,
        first_yes.within(SMITH, 0.05, 0.1, 20).p_correct,
        first_yes.figures(SMITH, 0.05, 0.1).p_correct,
        1 - first_yes.within(SMITH, 0.05, 0.1, 20).p_no_lock,
        first_yes.figures(SMITH, 0.05, 0.1).mean_dwells,
        first_yes.figures(SMITH, 0, 0).mean_dwells,
        first_yes.within(SMITH, 0.005, 0.1, 10).p_correct,
        first_yes.false_lock(0.05, 10),
        first_yes.figures(priors.uniform(10), 0.05, 0.1).p_correct,
    ]
    assert ours == close([row["value"] for row in REFERENCE["worked_example"]["figures"]])
    assert first_yes.truncation_bounds(SMITH, 0.05, 0.1, 20).smith_high == pytest.approx(0.033962, abs=1e-6)


@pytest.mark.parametrize("row", REFERENCE["uniform"])
def test_uniform_reference(row):
    cells, alpha, beta = row["cells"], row["alpha"], row["beta"]
    expected = (row["p_correct"], row["p_wrong"], row["mean_dwells"])
    assert first_yes.uniform_figures(cells, alpha, beta) == close(expected)
    if cells < 1e6:  # and without the shortcut
        right, wrong, _, dwells = first_yes.within(priors.uniform(cells), alpha, beta, math.inf)
        assert (right, wrong, dwells) == close(expected)


weights = st.one_of(st.sampled_from([0, 1, 2, 1e-30, 1e-200]), st.floats(1e-6, 1))
some_priors = st.lists(weights, min_size=1, max_size=9).filter(any)
alphas = st.sampled_from([0, 1e-18, 1e-6, 0.01, 0.3])
betas = st.sampled_from([0, 1e-200, 1e-5, 0.11, 0.6])


@given(some_priors, alphas, betas, st.integers(0, 40))
def test_a_cut_off_search_matches_the_walk(prior, alpha, beta, n):
    _, right, wrong, going = walk(prior, alpha, beta, n)
    dwells = (right + wrong) @ np.arange(1, n + 1) + n * going
    assert first_yes.within(prior, alpha, beta, n) == close((right.sum(), wrong.sum(), going, dwells))
    stops = first_yes.stop_distribution(prior, alpha, beta, n)
    assert stops.right == close(right)
    assert np.all(np.abs(stops.wrong - wrong) <= 1e-9 * wrong + 1e-14 * alpha * right + 1e-300)


@given(some_priors, alphas, betas)
def test_an_unlimited_search_matches_the_walk(prior, alpha, beta):
    cells, right, wrong, _ = walk(prior, alpha, beta, 800)
    stops, dwells = right + wrong, np.arange(1, 801)
    found = first_yes.figures(prior, alpha, beta)
    assert found == close((right.sum(), wrong.sum(), stops @ dwells))
    assert found.p_correct + found.p_wrong == close(1, 1e-13)

    after_first = 2.0 * (dwells - 1) + 0.7 * np.cumsum(np.diff(cells, prepend=cells[0]) != 0)
    mean = stops @ after_first
    spread = math.sqrt(stops @ (after_first - mean) ** 2)
    assert first_yes.time_moments(prior, alpha, beta, 2.0, 0.7) == close((2 + mean, spread))

    levels = [0.013, 0.513, 0.9913]
    expected = 1 + np.searchsorted(np.cumsum(stops), levels)
    assert first_yes.quantiles(prior, alpha, beta, levels) == expected.tolist()


@pytest.mark.parametrize(("alpha", "beta"), [(1e-7, 0.05), (1e-5, 0.8), (1e-4, 0.97)])
def test_many_cells_and_rounds_match_the_listed_dwells(alpha, beta):
    prior = np.repeat(np.random.default_rng(1).lognormal(sigma=3, size=700), [1, 2, 5, 1] * 175)
    n = int(prior.size * 32 / -math.log(beta))
    right, wrong = first_yes.stop_distribution(prior, alpha, beta, n)
    dwells = np.arange(1, n + 1)
    mean = (right + wrong) @ dwells
    assert first_yes.figures(prior, alpha, beta) == close((right.sum(), wrong.sum(), mean))
    spread = math.sqrt((right + wrong) @ (dwells - mean) ** 2)
    assert first_yes.time_moments(prior, alpha, beta, 1, 0) == close((mean, spread))
    assert first_yes.within(prior, alpha, beta, 2345)[:2] == close((right[:2345].sum(), wrong[:2345].sum()))


@pytest.mark.parametrize("pd", [1e-9, 1e-40])
def test_a_nearly_blind_detector_takes_the_continuous_limit(pd):
    # The best cell is searched until it has fallen to the other's weight; then the two alternate.
    first = math.log(3) / pd
    mean = 0.75 * (2 / 3) / pd + 0.25 * first + 0.5 * 2 / pd
    assert first_yes.figures([3, 1], 0, 1 - pd, pd).mean_dwells == close(mean, 1e-8)
    third = first_yes.figures([3, 1, 1e-20], 0, 1 - pd, pd)
    assert third.mean_dwells == close(mean, 1e-8)


def test_a_spread_too_large_for_a_float_is_infinite():
    mean = first_yes.figures([3, 2, 1], 0, 1, 1e-200).mean_dwells
    assert first_yes.time_moments([3, 2, 1], 0, 1, 1, 0, 1e-200) == (close(mean), math.inf)


def test_the_coarse_prior_is_close_and_never_better():
    prior = first_yes.prepare(priors.gaussian(2**15, 2000))
    exact, coarse = first_yes.figures(prior, 1e-7, 0.2), first_yes.figures(prior.coarse, 1e-7, 0.2)
    assert prior.coarse.weights.size < 400
    assert exact.mean_dwells < coarse.mean_dwells < exact.mean_dwells * (1 + 2e-4)


@pytest.mark.parametrize("prior", [(0.7, 0.2, 0.1), (0.3, 0.3, 0.4)])
def test_no_order_beats_the_schedule_at_any_length(prior):
    def progress(order):
        _, right, wrong, _ = walk(prior, 0.1, 0.3, 6, order)
        return np.cumsum([right + wrong, right, -wrong], axis=1)

    best = np.max([progress(order) for order in itertools.product(range(3), repeat=6)], axis=0)
    assert progress(first_yes.schedule(prior, 0.1, 0.3, 6)) == close(best)


@pytest.mark.parametrize("prior", [[1, 4, 2, 0], [4, 1, 2], [1, 1, 1], [2, 8, 8, 3], [1, 2]])
def test_ties_go_to_the_lower_cell(prior):
    left, order = [Fraction(weight) for weight in prior], []
    for _ in range(200):
        order.append(left.index(max(left)))
        left[order[-1]] /= 2
    assert first_yes.schedule(prior, 0.2, 0.4, 200).tolist() == order
    _, right, wrong, _ = walk(prior, 0.2, 0.4, 200, order)
    moves = np.cumsum(np.diff(order, prepend=order[0]) != 0)
    assert first_yes.time_moments(prior, 0.2, 0.4, 0, 1)[0] == close((right + wrong) @ moves)


@given(some_priors, st.floats(1e-9, 0.3), st.floats(0, 0.69), st.integers(1, 30))
def test_identities_and_bounds(prior, alpha, beta, n):
    whole, cut = first_yes.figures(prior, alpha, beta), first_yes.within(prior, alpha, beta, n)
    assert whole.mean_dwells == close(whole.p_correct / (1 - beta) + whole.p_wrong / alpha)
    assert sum(cut[:3]) == close(1)
    worst, slack = first_yes.uniform_figures(len(prior), alpha, beta), 1e-11
    assert whole.p_correct > worst.p_correct - slack
    assert whole.mean_dwells < worst.mean_dwells + slack
    bounds, lost = first_yes.truncation_bounds(prior, alpha, beta, n), whole.p_correct - cut.p_correct
    assert bounds.p_correct_low - slack < lost < min(bounds.p_correct_high, bounds.smith_high) + slack
    assert whole.mean_dwells - cut.mean_dwells < bounds.mean_dwells_high + slack


def test_a_far_cut_off_follows_smiths_closed_form():
    cells, alpha, beta, sweeps, rest = 10**6, 1e-13, 0.9999, 20_000, 123
    going = math.exp((sweeps * cells + rest - sweeps) * math.log1p(-alpha)) * beta**sweeps
    going *= 1 - rest / cells * (1 - beta / (1 - alpha))  # (3-42)
    found = first_yes.within(priors.uniform(cells), alpha, beta, sweeps * cells + rest)
    assert found.p_no_lock == close(going)
    assert sum(found[:3]) == close(1)


def test_a_quantile_that_is_met_exactly():
    assert first_yes.quantiles(priors.uniform(10), 0, 0, [0, 0.5, 0.9, 0.99]) == [1, 5, 9, 10]


def test_confidence_and_no_signal():
    assert first_yes.alpha_for_confidence(100, 0, 0.99) == pytest.approx(1.0203e-4, rel=1e-4)
    assert first_yes.least_confidence(100, first_yes.alpha_for_confidence(100, 0.2, 0.99), 0.2) == close(0.99)
    assert first_yes.false_lock(1e-18, 10) == close(1e-17)
    assert first_yes.alpha_for_false_lock(0.401263060762, 10) == close(0.05)


@pytest.mark.parametrize(("alpha", "beta"), [(0.5, 0.5), (0.3, 0.7), (-0.1, 0.1), (0.1, math.nan), (0, 1)])
def test_bad_detectors_are_refused(alpha, beta):
    for prior in ([1, 1], [1, 2]):
        with pytest.raises(InputError):
            first_yes.figures(prior, alpha, beta)
