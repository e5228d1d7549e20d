import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pnacq.search import cell_tests, first_yes, orders
from pnacq.search.serial_exact import traffic
from pnacq.search.visits import automaton_visit

chances = st.floats(0.02, 0.98)


def visit(test, yes):
    return automaton_visit(test, np.array([yes]), np.array([1 - yes]), np.ones(1))


@given(st.integers(2, 12), st.integers(1, 11), chances.filter(lambda p: abs(p - 0.5) > 0.01))
def test_tong_is_a_gamblers_ruin(a, b, yes):
    b, odds = min(b, a - 1), (1 - yes) / yes
    wins = (1 - odds**b) / (1 - odds**a)
    found = visit(cell_tests.tong(a, b), yes)
    assert found.accept[0] == pytest.approx(wins, rel=1e-9)
    assert found.dwells == pytest.approx((a * wins - b) / (2 * yes - 1), rel=1e-9)


@given(st.integers(1, 8), st.integers(0, 8), chances | st.just(1e-9))
def test_m_of_n_accepts_as_the_binomial_does(m, spare, yes):
    found = visit(cell_tests.m_of_n(m, m + spare), yes)
    assert found.accept[0] == pytest.approx(stats.binom.sf(m - 1, m + spare, yes), rel=1e-9, abs=0)
    assert found.accept[0] + found.leave[0] == pytest.approx(1)


def test_moments_of_a_double_dwell():
    found = automaton_visit(cell_tests.multiple_dwell(2), *np.array([[0.2, 0.5], [0.8, 0.5], [1, 3]]))
    np.testing.assert_allclose(found.accept, 0.1 * 4.0 ** np.arange(3))
    np.testing.assert_allclose(found.leave, 0.8 + 0.1 * 4.0 ** np.arange(3))


def listed(laps, visits):
    return [cell for cells, times in orders.cut(laps, visits) for cell in cells.tolist() * int(times)]


def test_orders():
    prior = np.array([0.01, 0.1, 0.78, 0.1, 0.01])
    assert listed(orders.straight(3).laps(), 7) == [0, 1, 2, 0, 1, 2, 0]
    assert listed(orders.z_order(prior).laps(), 13) == [2, 3, 4, 3, 2, 1, 0, 1, 2, 3, 4, 3, 2]
    assert listed(orders.expanding(prior, 0.25).laps(), 14) == [2, 2, 1, 3, 2, 1, 3, 0, 2, 1, 3, 0, 4, 2]


def test_smiths_order_is_his_schedule():
    prior = np.array([0.7, 0.2, 0.1])
    laps = orders.likeliest_first(prior, np.full(3, np.log(0.3 / 0.9)))
    assert listed(laps, 30) == first_yes.schedule(prior, 0.1, 0.3, 30).tolist()


@given(
    st.lists(st.floats(0.01, 1), min_size=1, max_size=7), st.sampled_from(orders.ORDERS), st.integers(0, 99)
)
def test_traffic_equals_a_walk_along_the_order(weights, name, seed):
    prior = np.array(weights) / np.sum(weights)
    leave_wrong, leave_true = np.random.default_rng(seed).uniform(
        [[0.7], [0.05]], [[1], [0.6]], (2, len(prior))
    )
    order = {"straight": orders.straight(len(prior)), "z": orders.z_order(prior)}.get(name)
    order = order or orders.expanding(prior, 0.3)
    alive, true, wrong = prior.copy(), np.zeros_like(prior), np.zeros_like(prior)
    for cell in listed(order.laps(), 900):
        true[cell] += alive[cell]
        wrong[cell] += alive.sum() - alive[cell]
        alive *= np.where(np.arange(len(prior)) == cell, leave_true[cell], leave_wrong[cell])
    for each in (order.laps(), orders.cut(order.laps(), 900)):
        flow = traffic(each, prior, np.log(leave_wrong), np.log(leave_true))
        np.testing.assert_allclose([flow.true, flow.wrong], [true, wrong], rtol=1e-9, atol=1e-12)
