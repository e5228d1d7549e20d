import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from pnacq.search.belief import new_belief, prior_trees


def fresh(weights, p_present=1.0):
    belief = new_belief(prior_trees(np.array(weights) / np.sum(weights)), p_present)
    belief.restart()
    return belief


@given(
    st.lists(st.floats(1e-6, 1), min_size=1, max_size=40),
    st.lists(st.tuples(st.integers(0, 1000), st.floats(-300, 300)), max_size=40),
    st.sampled_from([1.0, 0.3]),
)
def test_it_is_bayes_rule_and_a_restart_undoes_it(weights, evidence, p_present):
    belief, prior = fresh(weights, p_present), np.array(weights) / np.sum(weights)
    logs = np.log(np.append(p_present * prior, max(1 - p_present, 1e-300)))
    logs[-1] = logs[-1] if p_present < 1 else -np.inf
    for place, llr in evidence:
        belief.add(place % len(weights), llr)
        belief.keep_in_range()
        logs[place % len(weights)] += llr
    expected = special.softmax(logs)
    np.testing.assert_allclose(belief.posterior(), expected[:-1], rtol=1e-9, atol=1e-200)
    assert logs[belief.heaviest()] >= logs[:-1].max() - 1e-6
    belief.restart()
    np.testing.assert_allclose(belief.posterior(), p_present * prior, rtol=1e-12)


def test_the_total_does_not_drift_when_one_weight_dwarfs_the_rest():
    belief = fresh([1] * 100)
    for _ in range(1000):
        belief.add(7, 80.0)
        assert belief.doubt(7) == pytest.approx(99 * math.exp(-80), rel=1e-9)
        belief.add(7, -80.0)
    assert belief.total() == pytest.approx(100, rel=1e-12)


def test_held_cells_come_in_order_and_ties_go_to_the_lower():
    belief = fresh([2, 5, 2, 0, 5])
    held = [belief.hold() for _ in range(5)]
    assert held == [1, 4, 0, 2, 3]
    belief.add(2, 9.0)
    for cell in held:
        belief.release(cell)
    assert belief.heaviest() == 2
