import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnacq import InputError
from pnacq.search.posterior import count_tables, knee, posterior, update


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), max_size=12))
def test_steps_and_counts_both_follow_bayes_rule(history):
    prior, alpha, beta = np.array([0.7, 0.2, 0.1]), 0.1, 0.3
    joint, stepped, counts = prior.copy(), prior, np.zeros((2, 3))
    for cell, yes in history:
        chance_of_yes = np.where(np.arange(3) == cell, 1 - beta, alpha)
        joint *= chance_of_yes if yes else 1 - chance_of_yes
        stepped = update(stepped, cell, yes, alpha, beta)
        counts[int(yes), cell] += 1
    assert stepped == pytest.approx(joint / joint.sum(), rel=1e-12)
    assert posterior(prior, *counts, alpha, beta) == pytest.approx(stepped, rel=1e-12)


def test_perfect_answers_and_long_histories():
    assert update([1, 2, 1], 0, True, 0, 0.1).tolist() == [1, 0, 0]
    assert update([1, 2, 1], 1, False, 0.1, 0).tolist() == [0.5, 0, 0.5]
    assert posterior([1, 3], 10**5, 0, 0.1, 0.1) == pytest.approx([0.25, 0.75])
    with pytest.raises(InputError, match="cannot occur"):
        posterior([1, 1], 0, 1, 0, 0.1)
    with pytest.raises(InputError, match="no cell 2"):
        update([1, 1], 2, True, 0.1, 0.1)


@pytest.mark.parametrize(("yes", "expected"), [(True, 0.24497), (False, 0.80926)])
def test_the_knee_lies_on_the_other_diagonal(yes, expected):
    p = knee(yes, 0.1, 0.05)
    assert p == pytest.approx(expected, abs=1e-5)
    assert update([p, 1 - p], 0, yes, 0.1, 0.05)[0] == pytest.approx(1 - p)


def test_count_tables_by_enumeration():
    tables = {frozenset(Counter(history).items()) for history in itertools.product(range(6), repeat=4)}
    assert count_tables(3, 4) == len(tables)
