import json
import math
from itertools import product
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from pnacq import InputError
from pnacq.search import candidate_list as cl
from pnacq.search.list_filling import at_most_each

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/candidate-list.json").read_text())
chances = st.sampled_from([0, 1e-12, 0.01, 0.3, 0.9, 1])


def close(value, rel=1e-10):
    return approx(value, rel=rel, abs=0)


@pytest.mark.parametrize("table", [REFERENCE[f"table_{number}"] for number in (1, 2, 4)])
def test_tables(table):
    for row in table["rows"]:
        assert cl.mean_length(table["N"], row["L"], 1 - table["P2"]) == close(row["value"])


@pytest.mark.parametrize("row", REFERENCE["indicators"])
def test_indicators(row):
    prior = None if row["prior"] == "uniform" else row["prior"]
    found = cl.indicators(row["N"], row["L"], row["alpha"], row["P1"], row["Pz"], prior, 2.0)
    keys = ["F1", "F2", "Lx", "S1", "S2", "Vx", "W1", "W2", "Hx"]
    assert [*found.length, *found.correct, *found.comparisons] == close([row[key] for key in keys])
    assert found.mean_time == close(2 * row["Hx"])


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 7), chances, chances)
def test_against_every_pattern_of_answers(prior, capacity, alpha, pd):
    def means(match):
        total = np.zeros(3)
        for answers in product([0, 1], repeat=len(prior)):
            yes = [pd if i == match else alpha for i in range(len(prior))]
            listed = [i for i, answer in enumerate(answers) if answer][:capacity]
            compared = listed[-1] + 1 if len(listed) == capacity else len(prior)
            outcome = len(listed), not listed if match is None else match in listed, compared
            total += math.prod(p if a else 1 - p for p, a in zip(yes, answers, strict=True)) * np.array(
                outcome
            )
        return total

    found = cl.indicators(len(prior), capacity, alpha, pd, 0.5, prior)[:3]
    assert [each.present for each in found] == close(
        np.average(list(map(means, range(len(prior)))), 0, prior)
    )
    assert [each.absent for each in found] == close(means(None))


@pytest.mark.parametrize(("k", "alpha"), [(0, 1e-4), (3, 1e-12), (7, 5e-4), (1000, 1e-3), (300, 0.9)])
def test_a_million_binomial_tails_keep_their_digits(k, alpha):
    found = at_most_each(2**20, k, alpha)
    with mpmath.workdps(40):
        a = mpmath.mpf(alpha)
        for n in (k + 1, k + 60, 2 * k + 7, 10**4, 900_000, 2**20 - 2, 2**20 - 1):
            exact = sum(math.comb(n, i) * a**i * (1 - a) ** (n - i) for i in range(k + 1))
            assert found[n] == approx(float(exact), rel=1e-9, abs=1e-300)


@pytest.mark.parametrize(("capacity", "alpha"), [(1, 1e-15), (10, 1e-5), (5000, 0.005), (400_000, 0.5)])
def test_identities_for_a_million_objects(capacity, alpha):
    length, correct, comparisons, _ = cl.indicators(10**6, capacity, alpha, 0.9)
    assert length.absent == close(alpha * comparisons.absent)
    assert length.present == close(correct.present + alpha * (comparisons.present - correct.present / 0.9))


@given(st.sampled_from([1, 950, 10**6]), st.integers(1, 200), st.floats(1e-12, 1))
def test_the_inverse_problem(objects, capacity, share):
    length = share * min(capacity, objects)
    assert cl.mean_length(objects, capacity, cl.alpha_for_length(objects, capacity, length)) == close(length)


def test_the_inverse_recovers_kuliks_p2():
    assert cl.alpha_for_length(950, 120, 117.399761604) == close(0.13, 1e-9)
    assert cl.alpha_for_length(950, 120, 0) == 0


def test_truncation():
    for row in REFERENCE["truncation"]:
        assert cl.truncation(row["N"], row["L"], 1 - row["P2"], row["delta"]) == (
            row["E"],
            close(row["error"]),
        )


def test_the_second_stage():
    row = REFERENCE["reviewers"]
    scan = row["N"], row["L"], 1 - row["P2"]
    assert cl.mean_length(*scan) == close(row["Lx"])
    assert (
        cl.examiners_needed(row["Lx"], row["L_max"]) == row["value"] == cl.examiners_needed(125 + 1e-13, 25)
    )
    assert cl.p_longer(*scan, 125) == close(row["p_list_longer_than_125"])
    assert cl.p_longer(950, 125, 0.13, 125) == 0
    enough = cl.examiners_for_risk(*scan, 10, 0.01)
    assert cl.p_longer(*scan, 10 * enough) <= 0.01 < cl.p_longer(*scan, 10 * enough - 10)
    assert cl.examiners_for_risk(950, 50, 0.13, 25, 0.01) == 2
    assert cl.longest_list(0.95, {50: 0.9, 10: 0.99, 25: 0.95, 60: 0.96}, {40: 0.97}) == 25


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cl.indicators(10**12, 5, 0.1, 0.9), "objects"),
        (lambda: cl.indicators(5, 0, 0.1, 0.9), "capacity"),
        (lambda: cl.indicators(5, 2, 1.1, 0.9), "alpha"),
        (lambda: cl.indicators(5, 2, 0.1, math.nan), "pd"),
        (lambda: cl.indicators(5, 2, 0.1, 0.9, prior=[1, 2]), "5 weights"),
        (lambda: cl.alpha_for_length(950, 120, 121), "mean length"),
        (lambda: cl.longest_list(0.99, {10: 0.9}), "examiner 1"),
        (lambda: cl.longest_list(0.99, [10, 0.9]), "table"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_a_million_may_be_written_as_a_float():
    assert cl.indicators(1e6, 12.0, 1e-5, 0.9) == cl.indicators(10**6, 12, 1e-5, 0.9)
    with pytest.raises(InputError, match="whole number"):
        cl.indicators(10.5, 2, 1e-5, 0.9)
