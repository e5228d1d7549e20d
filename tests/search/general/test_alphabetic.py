import json
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from pnacq import InputError
from pnacq.search import general as g


def test_reference_trees(reference):
    for row in reference["alphabetic_trees"]:
        found = json.loads(json.dumps(g.alphabetic_tree(row["weights"])._asdict()))
        assert found == {key: row[key] for key in found}
        assert g.huffman_cost(row["weights"]) == row["huffman_cost"]
        assert g.three_way_cost(row["weights"]) == row["three_way_cost"]


def leaves(tree, depth=0):
    return [(tree, depth)] if isinstance(tree, int) else [x for side in tree for x in leaves(side, depth + 1)]


@given(st.lists(st.sampled_from([0, 1e-17, 0.1, 0.2, 0.3, 0.6, 1, 7]), min_size=1, max_size=14))
def test_against_the_recursions(weights):
    @cache
    def best(i, j, hit):
        if j - i < 2:
            return 0
        return sum(weights[i:j]) + min(best(i, k, hit) + best(k + hit, j, hit) for k in range(i + 1 - hit, j))

    found = g.alphabetic_tree(weights)
    assert found.cost == approx(best(0, len(weights), 0))
    assert leaves(found.tree) == list(enumerate(found.depths))
    assert g.three_way_cost(weights) == approx(best(0, len(weights), 1))
    assert g.huffman_cost(weights) == approx(g.alphabetic_tree(sorted(weights)).cost)


@pytest.mark.parametrize("weights", [[], [1, -1], [1, float("inf")], [[1, 2]], "abc", [1] * 5000])
def test_refusals(weights):
    with pytest.raises(InputError, match="the weights"):
        g.alphabetic_tree(weights)
