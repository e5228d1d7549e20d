"""The C/N0 up to which a design holds on a named code."""

import pytest
from scipy import stats

import pnacq
from tests.agreement import CHANCE, assert_count

LINK = {"code": "gold:7:3", "cn0": 40, "success": 0.99}


def test_a_calculated_limit_is_where_the_false_locks_cross():
    top = pnacq.predict(**LINK).holds_up_to_dbhz
    assert top > 40 and f"up to about {top:.1f} dB-Hz" in str(pnacq.predict(**LINK))
    at, past = (pnacq.predict(true_cn0=level, **LINK) for level in (top, top + 0.1))
    assert not at.misses_success and past.misses_success and past.holds_up_to_dbhz == top
    seen = pnacq.simulate(true_cn0=top, trials=8000, **LINK)
    assert seen.holds_up_to_dbhz == top
    assert_count(seen.tally.wrong, seen.trials, at.p_wrong)


@pytest.mark.parametrize("policy", ["sprt", "bayes-soft"])
def test_an_approximate_limit_is_safe_and_within_6_db(policy):
    top = pnacq.simulate(policy=policy, trials=10, **LINK).holds_up_to_dbhz
    at, past = (pnacq.simulate(policy=policy, true_cn0=top + more, trials=3000, **LINK) for more in (0, 6))
    assert at.tally.wrong <= stats.binom.isf(CHANCE, 3000, 0.01) < past.tally.wrong


def test_a_limit_lies_above_a_range():
    assert pnacq.predict(code="gold:7:3", cn0_range="36:42").holds_up_to_dbhz >= 42


@pytest.mark.parametrize(
    "options", [{}, LINK | {"set": {"alpha": 0.1, "d": 5}}, LINK | {"penalty": 1.0}], ids=str
)
def test_there_is_no_limit_without_sidelobes_or_a_promise_that_holds(options):
    assert pnacq.predict(**options).holds_up_to_dbhz is None


def test_a_limit_allows_for_a_cell_that_keeps_its_sidelobe():
    link = {"policy": "tong", "code": "gold:5:2", "cn0": 50, "set": {"d": 3, "a": 6, "alpha": 0.02}}
    top = pnacq.predict(**link).holds_up_to_dbhz
    at, past = (pnacq.simulate(true_cn0=top + more, trials=10_000, **link) for more in (0, 3))
    assert at.tally.wrong <= stats.binom.isf(CHANCE, 10_000, 1e-3) < past.tally.wrong


@pytest.mark.parametrize("policy", ["triple-dwell", "tong", "m-of-n"])
def test_a_default_design_allows_for_it_too(policy):
    seen = pnacq.simulate(policy=policy, code="gold:5:2", success=0.99, trials=10_000)
    assert seen.tally.wrong <= stats.binom.isf(CHANCE, 10_000, 0.01)
