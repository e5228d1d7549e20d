import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from pnacq import InputError, RunError
from pnacq.search import general as g


def tail(x):
    return math.exp(-x) * (1 + x + x**2 / 2 + x**3 / 6)


def test_bracketed_roots(reference):
    functions = [lambda x: x**3 - 2 * x - 5, lambda x: tail(x) - 0.001, lambda x: math.log(tail(x) / 0.001)]
    for psi, case in zip(functions, reference["root_finding"], strict=True):
        assert g.bracketed_root(psi, *case["bracket"], 1e-14).x == approx(case["root"], abs=1e-10)
        for run in case["runs"]:
            found = g.bracketed_root(psi, *case["bracket"], case["delta"], run["rule"])
            assert len(found.points) == run["interior_evaluations"]
            assert found.points[:4] == approx(run["first_points"], abs=1e-9)
            assert found.x == approx(run["result"], abs=1e-11)
            assert found.bracket == approx(run["final_bracket"], abs=1e-9)


@pytest.mark.parametrize("rule", ["brent", "bisection", "chord", "parabola"])
def test_roots_at_the_edges(rule):
    assert g.bracketed_root(lambda x: x, 0, 1, 1e-9, rule) == (0, (0, 1), [])
    assert g.bracketed_root(lambda x: 1 - x, 0, 1, 1e-9, rule) == (1, (0, 1), [])
    assert g.bracketed_root(lambda x: x, -1, 1, 1e-9, rule).x == 0
    with pytest.raises(RunError, match="stopped after"):
        g.bracketed_root(lambda x: 1 if x > 0.3 else -1, 0, 1, 1e-9, rule)
    with pytest.raises(RunError, match="after 2 steps"):
        g.bracketed_root(lambda x: tail(x) - 0.001, 0, 40, 1e-9, rule, most=2)


def test_noisy_bisection(reference):
    case = reference["noisy_bisection"]
    answers = iter(case["answers"])
    found = g.noisy_bisection(lambda _: next(answers) == "left", case["cells"], case["error"], most=5)
    assert found.cuts == case["cells_left_of_cut"]
    assert found.belief == approx(case["posterior"], abs=1e-9)


def test_noisy_bisection_is_wrong_as_often_as_it_believes():
    rng, trials, wrong, doubt = np.random.default_rng(1), 1000, 0, 0.0
    for cell in rng.integers(16, size=trials):
        found = g.noisy_bisection(lambda cut, cell=cell: (cell < cut) != (rng.random() < 0.15), 16, 0.15, 0.7)
        wrong, doubt = wrong + (found.cell != cell), doubt + 1 - found.belief.max()
    low, high = stats.binom.interval(1 - 1e-6, trials, doubt / trials)
    assert low <= wrong <= high and doubt <= 0.3 * trials


def test_minimisation(reference):
    case = reference["minimisation"]
    given = (lambda x: math.exp(x) - 2 * x, *case["bracket"], case["evaluations"])
    runs = g.fibonacci_minimum(*given, case["epsilon"]), g.golden_minimum(*given)
    for found, run in zip(runs, case["runs"], strict=True):
        assert found.points == approx(run["points"], abs=1e-9)
        assert (found.x, *found.bracket) == approx([run["best_point"], *run["final_bracket"]], abs=1e-9)
        assert np.ptp(found.bracket) == approx(run["width"], abs=1e-9)
        assert found.bracket[0] < case["minimiser"] < found.bracket[1]


def grid_evaluations(points, least):
    seen = []
    assert g.grid_minimum(lambda i: seen.append(i) or abs(i - least), points) == least
    return len(seen)


def test_shrinkage(reference):
    def widths(n):
        return g.fibonacci_minimum(abs, 0, 1, n, 1e-20).bracket[1], g.golden_minimum(abs, 0, 1, n).bracket[1]

    for row in reference["bracket_shrinkage"]:
        n, points = row["evaluations"], row["grid_points"]
        assert widths(n) == approx((row["fibonacci"], row["golden"]), rel=1e-8)
        assert max(grid_evaluations(points, least) for least in range(min(points, 200))) == n
        assert max(grid_evaluations(points + 1, least) for least in range(min(points, 200))) == n + 1
    fibonacci, golden = widths(30)
    assert golden / fibonacci == approx(reference["golden_over_fibonacci_limit"], abs=1e-9)


@given(st.floats(-1, 3), st.integers(2, 60), st.sampled_from([g.fibonacci_minimum, g.golden_minimum]))
def test_the_minimum_stays_in_the_bracket(least, evaluations, method):
    seen = []
    low, high = method(lambda x: seen.append(x) or abs(x - least), -1, 3, evaluations).bracket
    assert low <= least <= high and len(seen) == evaluations
    assert high - low <= 4 * 0.61804 ** (evaluations - 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: g.bracketed_root(abs, 1, 2, 1e-9), "one sign"),
        (lambda: g.bracketed_root(abs, 2, 1, 1e-9), "b must"),
        (lambda: g.bracketed_root(lambda x: math.nan, 1, 2, 1e-9), r"psi\(1.0\)"),
        (lambda: g.bracketed_root(abs, 0, 2, 1e-9, "newton"), "one of"),
        (lambda: g.noisy_bisection(bool, 8, 0.5), "error"),
        (lambda: g.noisy_bisection(bool, 10**9, 0.1), "cells"),
        (lambda: g.fibonacci_minimum(abs, 0, 1, 5, 0.2), "epsilon"),
        (lambda: g.golden_minimum(abs, 0, 1, 10**6), "evaluations"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(InputError, match=words):
        call()
