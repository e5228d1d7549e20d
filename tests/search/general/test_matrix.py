"""The engine and its rules, against the reference values and against plain sets and loops."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from pnacq import InputError
from pnacq.search import general as g

matrices = arrays(int, st.tuples(st.integers(2, 6), st.integers(1, 7)), elements=st.integers(0, 2))


def partition(row, targets):
    return {frozenset(t for t in targets if row[t] == row[u]) for u in targets}


def refines(fine, coarse):
    return all(any(block <= other for other in coarse) for block in fine)


def test_small_problem(reference):
    case = reference["small_problem"]
    start = g.from_matrix(case["matrix"], case["prior"])
    assert start.solvable() is case["solvable"]
    for search, want in ((start, case["start"]), (start.after(0, 0), case["after_test_0_gives_0"])):
        assert search.consistent.tolist() == want["consistent"]
        assert search.belief == approx(want["posterior"], abs=1e-9)
        assert np.flatnonzero(search.predictable()).tolist() == want["predictable"]
        assert np.flatnonzero(search.inadmissible()).tolist() == want["inadmissible"]
        scores = pd.DataFrame(want["scores"])
        assert -g.costs(search, g.entropy) == approx(list(scores.entropy_bits), abs=1e-9)
        assert g.costs(search, g.minimax).tolist() == list(scores.largest_block)
        assert g.costs(search, g.bayes) == approx(list(scores.zero_one_risk), abs=1e-9)
        assert g.costs(search, g.bayes_with_loss(1 - np.eye(6))) == approx(g.costs(search, g.bayes))


@given(matrices)
def test_admissibility_and_theorems_1_and_2(matrix):
    search = g.from_matrix(matrix)
    parts = [partition(row, search.consistent) for row in matrix]
    others = [parts[:i] + parts[i + 1 :] for i in range(len(parts))]
    pairs = list(zip(parts, others, strict=True))
    inadmissible = search.inadmissible()
    assert inadmissible.tolist() == [any(refines(o, p) and o != p for o in rest) for p, rest in pairs]
    assert search.inadmissible(weakly=True).tolist() == [
        any(refines(o, p) for o in rest) for p, rest in pairs
    ]
    assert search.predictable().all() or inadmissible[search.predictable()].all()
    for test, row in enumerate(matrix):
        later = search.after(test, row[0])
        assert later.consistent.tolist() == np.flatnonzero(row == row[0]).tolist()
        assert search.predictable()[test] == (later.consistent.size == search.targets)
        assert search.verdict(row == row[0]) is (True if search.predictable()[test] else None)
        assert later.verdict(row != row[0]) is False
        assert later.inadmissible(weakly=True)[inadmissible].all()
        coarser = [refines(parts[test], part) and part != parts[test] for part in parts]
        assert later.predictable().all() or later.inadmissible()[coarser].all()


@given(matrices, st.sampled_from([g.entropy, g.minimax, g.bayes, g.first]))
def test_a_tree_ends_on_the_targets_that_no_test_tells_apart(matrix, rule):
    search = g.from_matrix(matrix, np.arange(1, matrix.shape[1] + 1))
    tree, alone = g.solve(search, rule), []
    for target in range(search.targets):
        end = search
        for test, answer in tree.trace(target):
            assert answer == matrix[test, target] and not end.predictable()[test]
            end = end.after(test, answer)
        assert end.consistent.tolist() == np.flatnonzero((matrix[:, target] == matrix.T).all(1)).tolist()
        assert tree.lengths[target] == len(tree.trace(target))
        alone += [target] * (end.consistent.size == 1)
    assert search.achievable().tolist() == alone
    assert tree.separating == search.solvable() == (len(alone) == search.targets)


@pytest.mark.parametrize("answers", [3, 40, 1000])
def test_scores_with_few_answers_or_many(answers):
    rng = np.random.default_rng(1)
    matrix, prior, loss = (
        rng.integers(answers, size=(9, 30)) / 7,
        rng.dirichlet(np.ones(30)),
        rng.random((4, 30)),
    )
    search = g.from_matrix(matrix, prior)
    rules = [g.entropy, g.minimax, g.bayes, g.bayes_with_loss(loss)]
    for row, *scores in zip(matrix, *(g.costs(search, rule) for rule in rules), strict=True):
        blocks = [list(block) for block in partition(row, range(30))]
        # The entropy of the answer is what the belief loses on average.
        left = -sum(prior[b] @ np.log2(prior[b] / prior[b].sum()) for b in blocks)
        gain = -prior @ np.log2(prior) - left
        error, risk = (
            1 - sum(prior[b].max() for b in blocks),
            sum((loss[:, b] @ prior[b]).min() for b in blocks),
        )
        assert scores == approx([-gain, max(map(len, blocks)), error, risk])
    assert g.declare(search) == prior.argmax() and g.declare(search, loss) == (loss @ prior).argmin()


def test_words_tables_and_ruled_out_targets():
    table = pd.DataFrame({"fuse": ["dark", "no"], "bulb": ["dark", "yes"], "none": ["lit", "yes"]})
    search = g.from_matrix(table, [1, 3, 0])
    assert search.consistent.tolist() == [0, 1] and search.belief.tolist() == [0.25, 0.75]
    assert g.solve(search).trace(1) == [(1, "yes")]
    assert g.solve(search.after(1, "no")).frequencies == {0: 1}
    assert g.from_matrix([[True, False]]).after(0, False).consistent.tolist() == [1]


def test_bad_penny(reference):
    for coins, weighings in reference["bad_penny_weighings"].items():
        tree = g.solve(g.bad_penny(int(coins)), g.minimax)
        assert tree.separating and tree.lengths.max() == weighings
    for coins in range(2, 31):
        assert 3 ** (g.solve(g.bad_penny(coins), g.minimax).lengths.max() - 1) < coins


def test_bulls_and_cows(reference):
    rules = {
        "first consistent": (g.first, "consistent"),
        "best consistent": (g.entropy, "consistent"),
        "best entropy": (g.entropy, "consistent first"),
        "best entropy, ties to the first code of all (as worded in the paper)": (g.entropy, "all"),
        "minimax, ties to the first consistent code": (g.minimax, "consistent first"),
        "Bayes with zero-one loss (most blocks), ties to the first consistent code": (
            g.bayes,
            "consistent first",
        ),
    }
    rows = reference["bulls_and_cows"]["sequential"] + reference["bulls_and_cows"]["other_rules"]
    games = {size: g.bulls_and_cows(*size) for size in {(row["m"], row["d"]) for row in rows}}
    for row in rows:
        tree = g.solve(games[row["m"], row["d"]], *rules[row["rule"]])
        assert tree.frequencies == dict(enumerate(row["frequencies"], 1))
        assert tree.lengths.sum() == row["total"]
        assert tree.mean == approx(row["mean"], abs=5e-7)
        assert tree.mean_with_naming_guess == approx(row["mean_with_naming_guess"], abs=5e-7)
    codes = g.secret_codes(3, 8)
    for row, rule in zip(reference["bulls_and_cows"]["traces"], rules.values(), strict=False):
        trace = g.solve(games[3, 8], *rule).trace(codes.index(row["target"]))
        assert [[codes[test], *divmod(answer, 10)] for test, answer in trace] == row["guesses"]


def test_bernoulli_update(reference):
    case = reference["bernoulli_update"]
    search = g.defective_units(case["units"], case["p"])
    search = search.after(sum(1 << unit for unit in case["tested"]), case["outcome"])
    names = ["".join(str(u) for u in range(3) if target >> u & 1) for target in search.consistent]
    assert dict(zip(names, search.belief, strict=True)) == approx(case["posterior"], abs=1e-9)
    assert g.unit_beliefs(search) == approx(case["marginals"], abs=1e-9)
    wrong_units = np.bitwise_count(np.arange(8)[:, None] ^ np.arange(8))
    assert g.declare(search, wrong_units) == 0b011
    assert g.defective_units(3, 0.1, inclusion=True).after(0b101, 1).consistent.tolist() == [0, 1, 4, 5]


def test_stopping_at_the_first_known_defective():
    search = g.defective_units(4, 0.3)
    tree = g.solve(search, stop=lambda here: bool(g.known_defectives(here)))
    assert not tree.separating and tree.mean < g.solve(search).mean
    for target in range(1, 16):
        end = search
        for step in tree.trace(target):
            end = end.after(*step)
        assert g.known_defectives(end) and all(target >> unit & 1 for unit in g.known_defectives(end))


SMALL = g.from_matrix([[0, 0, 1], [0, 1, 1]], [1, 1, 0])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: g.from_matrix([[0, 1], [0]]), "one length"),
        (lambda: g.from_matrix([0, 1]), "a row a test"),
        (lambda: g.from_matrix([[]]), "a row a test"),
        (lambda: g.from_matrix([[0, math.nan]]), "missing answer"),
        (lambda: g.from_matrix(np.array([[0, math.nan, 1, 2]], object)), "missing answer"),
        (lambda: g.from_matrix([[0, None]]), "no gaps"),
        (lambda: g.from_matrix([[0, 1]], [1]), "needs 2 weights"),
        (lambda: g.from_matrix([[0, 1]], [1, -1]), "negative"),
        (lambda: g.from_matrix([[0, 1]], [0, 0]), "all zero"),
        (lambda: g.from_matrix(np.broadcast_to(0, (10**5, 10**5))), "too large"),
        (lambda: g.bulls_and_cows(6, 10), "too large"),
        (lambda: g.bulls_and_cows(5, 4), "places"),
        (lambda: g.chip_reading(np.ones(10**6)), "too large"),
        (lambda: g.bad_penny(10**9), "coins"),
        (lambda: g.defective_units(30, 0.1), "units"),
        (lambda: g.solve(g.from_matrix(np.eye(2000, dtype=np.uint8))), "2000 tests deep"),
        (lambda: g.from_matrix(np.zeros((60000, 4))).inadmissible(), "too large"),
        (lambda: SMALL.after(0, 1), r"only answer \[0\]"),
        (lambda: SMALL.after(-1, 0), "test must be"),
        (lambda: SMALL.verdict([True]), "statement"),
        (lambda: g.solve(SMALL).trace(2), "ruled out"),
        (lambda: g.solve(SMALL, "entropy"), "a rule is a function"),
        (lambda: g.solve(SMALL, lambda *_: 0), "one number for each"),
        (lambda: g.solve(SMALL, among="consistent"), "square"),
        (lambda: g.solve(SMALL, among="some"), "one of"),
        (lambda: g.solve(SMALL, g.bayes_with_loss([1, 2, 3])), "a loss has"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(InputError, match=words):
        call()
