import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pnacq

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/first-yes.json").read_text())


@pytest.mark.parametrize("curve", REFERENCE["time_against_d"], ids=lambda curve: curve["cells"])
def test_smiths_curve_and_its_minimum(curve):
    for point in [*curve["points"], curve["minimum"]]:
        found = pnacq.predict(cells=curve["cells"], d=point["d"])
        assert {name: getattr(found, name) for name in point} == pytest.approx(point, rel=1e-9, abs=0)
    assert round(pnacq.predict(cells=curve["cells"]).d, 4) == curve["minimum"]["d"]


@pytest.mark.parametrize("row", REFERENCE["uniform"], ids=str)
def test_uniform_priors_down_to_a_perfect_detector_and_up_to_a_billion_cells(row):
    found = pnacq.predict(cells=row["cells"], alpha=row["alpha"], beta=row["beta"]).to_json()
    assert {name: found[name] for name in row} == pytest.approx(row, rel=1e-9, abs=0)
    assert (found["mean_energy"] is None) == (row["alpha"] == 0)


def test_a_perfect_detector_visits_each_cell_once():
    assert pnacq.predict(
        prior=REFERENCE["worked_example"]["prior"], alpha=0, beta=0
    ).mean_dwells == pytest.approx(3.8)


def test_engineers_units_name_the_same_design():
    base = pnacq.predict(d=5, alpha=1e-4, cn0=40)
    assert (base.dwell_s, base.dwell_samples) == (pytest.approx(25 / 2e4), 1279)
    assert (base.snr_db, base.threshold) == pytest.approx((10 * math.log10(12.5), -math.log(1e-4)))
    for other in (
        {"dwell": base.dwell_s, "threshold": base.threshold},
        {"snr_db": base.snr_db, "pd": 1 - base.beta},
        {"alpha": 1e-4, "beta": base.beta},
        {"set": {"D1": "5", "alpha": 1e-4}},
    ):
        assert pnacq.predict(cn0=40, **other).mean_time_s == pytest.approx(base.mean_time_s, rel=1e-7)


@given(st.integers(2, 500), st.floats(1e-4, 0.1), st.floats(3, 7), st.floats(0, 1000))
def test_time_with_a_penalty_is_the_textbook_formula(cells, alpha, d, k):
    dwell = d * d / (2 * 10**4.5)
    found = pnacq.predict(policy="single-dwell", cells=cells, d=d, alpha=alpha, penalty=k * dwell)
    pd = 1 - found.beta
    assert found.mean_time_s / dwell == pytest.approx(
        (2 + (2 - pd) * (cells - 1) * (1 + k * alpha)) / (2 * pd)
    )
    assert found.p_correct == pytest.approx(1)


@given(
    st.sampled_from(["first-yes", "double-dwell", "tong", "shortlist"]),
    st.integers(5, 300),
    st.floats(-9, -2),
)
def test_the_strictness_gives_success(policy, cells, exponent):
    found = pnacq.predict(policy=policy, cells=cells, prior="triangular", success=1 - 10**exponent)
    assert found.p_wrong == pytest.approx(10**exponent, rel=1e-5)


def test_a_named_code_needs_a_higher_threshold():
    coded = pnacq.predict(code="mseq:10", d=6.5)
    assert coded.p_correct == pytest.approx(0.999)
    assert 1.1 < pnacq.predict(cells=1023, d=coded.d).alpha / coded.alpha < 1.25


def test_a_very_strong_signal_is_searched_over_a_whole_period():
    assert pnacq.predict(code="mseq:7", chip_rate=1000).p_correct >= 0.999 - 1e-9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [{"d": 0.5}, {"policy": "sprt-visit", "cn0_range": "40:50", "true_cn0": 40, "true_prior": "uniform"}],
    ids=str,
)
def test_extreme_visits_still_give_figures(options):
    assert pnacq.predict(**options).p_correct == pytest.approx(0.999, abs=1e-5)


def test_a_short_dwell_is_lengthened():
    assert pnacq.predict(d=3, min_dwell=1e-3).dwell_s == pytest.approx(1e-3)


def test_a_visit_is_listed_as_textbooks_do():
    found = pnacq.predict(policy="double-dwell", set={"alpha": 0.1, "alpha2": 1e-3})
    first, second = found.stages
    assert found.visit.p_false_alarm == pytest.approx(1e-4)
    assert found.visit.p_detection == pytest.approx((1 - first.beta) * (1 - second.beta))
    assert found.visit.mean_dwells_wrong == pytest.approx(1.1)


def test_the_second_limit_holds_with_no_signal_too():
    design = pnacq.predict(policy="double-dwell", p_present=0.5, success=0.99).parameters
    assert pnacq.predict(policy="double-dwell", set=design, p_present=0).p_wrong <= 0.01 * (1 + 1e-9)
    assert pnacq.predict(policy="double-dwell", set=design).p_correct >= 0.99


@pytest.mark.parametrize(
    "options",
    [{"policy": "m-of-n", "cn0_range": "-30:150"}, {"policy": "tong", "cn0_range": "20:70"}],
    ids=str,
)
def test_a_lock_too_rare_for_a_float_is_not_taken_for_a_low_risk(options):
    with pytest.raises(pnacq.InputError, match="cannot be met"):
        pnacq.predict(cells=8, **options)
    with pytest.raises(pnacq.InputError, match="never ends"):
        pnacq.predict(cells=8, alpha=1e-100, **options)
