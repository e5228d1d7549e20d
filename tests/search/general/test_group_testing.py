import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from pnacq import InputError
from pnacq.search import general as g


def test_group_sizes(reference):
    for row in reference["group_sizes"]:
        p, known = row["p"], row["defective_set"]
        assert g.halving_size(p, known) == approx(row["value"], abs=5e-7)
        assert g.entropy_group_size(p, known) == row["size"]
        misprinted = math.log((1 - (1 - p) ** (known or math.inf)) / 2, 1 - p)
        assert misprinted == approx(row["printed_formula"], abs=5e-7)


def test_binary_answers(reference):
    for row in reference["binary_group_testing"]:
        n, p = row["n"], row["p"]
        for name, procedure in (("optimal", g.optimal_non_mixing), ("entropy", g.entropy_non_mixing)):
            assert procedure(n, p).mean_tests == approx(row[f"{name}_non_mixing"], abs=1e-9)
            assert procedure(n, p).pool_sizes[n] == row[f"{name}_first_group"]
        assert g.entropy_bound(n, p) == approx(row["entropy_bound"], abs=1e-9)
        if "huffman_bound" in row:
            assert g.entropy_unrestricted(n, p) == approx(row["entropy_unrestricted"], abs=1e-9)
            assert g.huffman_cost(g.defective_units(n, p).prior) == approx(row["huffman_bound"], abs=1e-9)


@given(st.integers(1, 12), st.floats(0.001, 0.9))
def test_the_optimum_is_hwangs_chain_of_alphabetic_trees(units, p):
    total = [0.0]
    for r in range(1, units + 1):
        first = [p * (1 - p) ** i for i in range(r)]
        rest = sum(weight * cost for weight, cost in zip(first, reversed(total), strict=True))
        total.append(g.alphabetic_tree([*first, (1 - p) ** r]).cost + rest)
    assert g.optimal_non_mixing(units, p).mean_tests == approx(total[-1], rel=1e-10)


@pytest.mark.parametrize("procedure", [g.optimal_non_mixing, g.entropy_non_mixing])
def test_following_the_sizes_costs_what_is_claimed(procedure):
    plan, mean = procedure(9, 0.15), 0.0
    for units in product([0, 1], repeat=9):
        chance, known = math.prod(0.15 if bad else 0.85 for bad in units), 0
        while units:
            if known == 1:
                assert units[0]
                units, known = units[1:], 0
                continue
            size = plan.defective_sizes[known] if known else plan.pool_sizes[len(units)]
            units, known = (units, size) if any(units[:size]) else (units[size:], max(known - size, 0))
            mean += chance
    assert plan.mean_tests == approx(mean)


def test_additive_answers(reference):
    for row in reference["additive_group_testing"]:
        assert g.additive_tests(row["n"], row["p"]) == approx(row["value"], abs=1e-9)
        assert g.power_of_two_split(row["n"]) == row["first_split"]
    assert {n: g.power_of_two_split(int(n)) for n in reference["power_of_two_split"]} == reference[
        "power_of_two_split"
    ]


@given(st.floats(0.0001, 0.99))
def test_no_split_beats_the_power_of_two(p):
    best = [0.0, 1.0]
    for r in range(2, 40):
        best.append(min(best[k] + best[r - k] for k in range(1, r)) - (1 - p) ** r)
        assert g.additive_tests(r, p) == approx(best[r], rel=1e-10)


@pytest.mark.parametrize("function", [g.optimal_non_mixing, g.entropy_unrestricted, g.additive_tests])
@pytest.mark.parametrize("given", [(0, 0.1), (10**20, 0.1), (2.5, 0.1), (5, 0), (5, 1), (5, math.nan)])
def test_refusals(function, given):
    with pytest.raises(InputError):
        function(*given)
