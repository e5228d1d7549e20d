import math
from dataclasses import replace
from itertools import combinations, count, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.signal import max_len_seq

from pnacq import InputError
from pnacq.search import general as g


def test_bulls_and_cows_designs(reference):
    for row in reference["bulls_and_cows"]["non_sequential"]:
        game, codes = g.bulls_and_cows(row["m"], row["d"]), g.secret_codes(row["m"], row["d"])
        assert (game.targets, game.labels.size) == (row["codes"], row["outcomes"])
        blocks = {"{},{}".format(*divmod(answer, 10)): block.size for answer, block in game.blocks(0).items()}
        assert blocks == row["first_guess_blocks"]
        assert -g.entropy(game, np.array([0])) == approx([row["first_guess_entropy_bits"]], abs=1e-9)
        found, n = g.agreements(game), row["n_star"]
        assert (found.values[-1], found.renyi(), found.corollary()) == (row["k_max"], n, row["corollary"])
        assert found.pair_sum(n - 1) == approx(row["pair_sum_before"], rel=1e-8)
        assert found.pair_sum(n) == approx(row["pair_sum_at_n_star"], rel=1e-8)
        assert {gamma: found.weak(float(gamma)) for gamma in row["weak_bound"]} == row["weak_bound"]
        assert g.lower_bounds(game) == (row["lower_counting"], row["lower_refined"], row["lower_entropy"])
        if "k_values" in row:
            assert (found.values.tolist(), found.rivals.tolist()) == (
                row["k_values"],
                row["k_multiplicities"],
            )
            assert [codes[test] for test in g.shortest_design(game)] == row["shortest_design"]
            every_pair = g.agreements(replace(game, symmetric=False))
            assert every_pair.pairs.tolist() == found.pairs.tolist()
            assert every_pair.rivals == approx(found.rivals)


def test_theorem_3_needs_its_strict_inequality(reference):
    case = reference["theorem_3_strictness"]
    search = g.from_matrix(case["matrix"])
    found = g.agreements(search)
    assert found.pair_sum(case["printed_rule_gives"]) == approx(case["pair_sum_at_1"])
    assert found.renyi() == len(g.shortest_design(search)) == case["value"]


def test_reading_chips(reference):
    for row in reference["m_sequence_chip_tests"]:
        search, needed = g.chip_reading(max_len_seq(row["degree"])[0]), row["consecutive_chips_needed"]
        found = g.agreements(search)
        assert (search.targets, *found.values, found.renyi()) == (row["phases"], row["k"], row["theorem_3"])
        assert g.lower_bounds(search).counting == row["lower_counting"]
        assert search.solvable(range(needed)) and not search.solvable(range(needed - 1))


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 4), min_size=2, max_size=10, unique=True))
def test_the_bounds_hold_against_every_design(columns):
    search = g.from_matrix(np.transpose(columns), np.arange(1, len(columns) + 1))
    designs = (list(design) for n in range(1, 5) for design in combinations(range(4), n))
    best = next(
        d for d in designs if len({tuple(column[t] for t in d) for column in columns}) == len(columns)
    )
    found = g.agreements(search)
    assert g.shortest_design(search) == best
    assert max(*g.lower_bounds(search), *g.lower_bounds(search, 0)) <= len(best) <= found.renyi()
    assert found.renyi() <= found.corollary()
    drawn = list(product(range(4), repeat=2))
    assert np.mean([not search.solvable(design) for design in drawn]) <= found.pair_sum(2) + 1e-12
    assert (
        max(g.p_separated(search, d) for d in combinations(range(4), min(found.weak(0.3), 4))) >= 0.7 - 1e-12
    )
    # Against the definition: the rivals that a random design of two tests leaves, on average.
    answers = np.array(columns)
    left = [search.belief @ ((answers[:, None, d] == answers[:, d]).all(2).sum(1) - 1) for d in drawn]
    assert found.rivals @ (found.values / 4) ** 2 == approx(np.mean(left))


def test_the_refined_bound_sees_that_single_units_tell_little():
    assert g.lower_bounds(g.from_matrix(np.eye(20)))[:2] == (5, 19)


def test_proposition_6(reference):
    for row in reference["proposition_6"]["chi"]:
        found = g.proposition_6(1, row["gamma"], row["targets"])
        assert (found.repeats, found.chi) == (row["repeats"], approx(row["value"], abs=5e-7))
        misprinted = 1 - (1 - found.chi) * math.log(row["gamma"]) / row["gamma"]
        assert misprinted == approx(row["printed_formula"], abs=5e-7)
    case = reference["proposition_6"]["counterexample"]
    units, size, gamma = case["units"], case["target_size"], case["gamma"]
    n_gamma = next(n for n in count(1) if math.comb(units - size, n) <= gamma * math.comb(units, n))
    assert (n_gamma, units - size + 1) == (case["n_gamma"], case["n_0"])
    wrong, right = (g.proposition_6(n_gamma, gamma, many).bound for many in (units, math.comb(units, size)))
    assert (wrong, right) == approx(
        (case["bound_with_test_count"], case["bound_with_target_count"]), abs=5e-7
    )
    assert wrong < case["n_0"] < right


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: g.agreements(g.from_matrix([[0, 1, 1]])), "same answers as target 1"),
        (lambda: g.lower_bounds(g.from_matrix([[0]])), "already known"),
        (lambda: g.agreements(g.from_matrix([range(60000)])), "too large"),
        (lambda: g.shortest_design(g.bulls_and_cows(3, 8)), "exhaustive"),
        (lambda: g.shortest_design(g.from_matrix(np.eye(50).repeat(2, axis=0))), "too large"),
        (lambda: g.proposition_6(2, 0.5, 10), "1/e"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(InputError, match=words):
        call()
