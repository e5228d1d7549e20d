import json
import math
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pnacq import InputError
from pnacq.dsp import detector

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/first-yes.json").read_text())


def close(value, rel=1e-11):
    return pytest.approx(value, rel=rel, abs=1e-305)


def exact_tails(d, threshold, looks):
    """P(Poisson(threshold) - Poisson(signal) >= looks) and its complement, term by term."""
    with mpmath.workdps(30):
        signal, level = mpmath.mpf(looks) * mpmath.mpf(d) ** 2 / 2, mpmath.mpf(threshold)
        top = max(signal + looks, level)
        size = int(top + 15 * mpmath.sqrt(top) + 60)
        ours, theirs = [mpmath.exp(-signal)], [mpmath.exp(-level)]
        for k in range(1, size + looks):
            ours.append(ours[-1] * signal / k)
            theirs.append(theirs[-1] * level / k)
        ours, below, above = np.array(ours[:size]), np.cumsum(theirs), np.cumsum(theirs[::-1])[::-1]
        return float(ours @ above[looks:]), float(ours @ below[looks - 1 : -1])


@pytest.mark.parametrize("row", REFERENCE["detector"])
def test_reference_values(row):
    assert detector.operating_point(row["d"], row["alpha"], looks=row["looks"]).beta == close(row["beta"])


@pytest.mark.parametrize(
    ("looks", "ds"), [(1, [0, 0.01, 1, 3, 5, 12, 20, 30, 41]), (7, [0, 0.3, 2, 6, 14]), (1200, [0, 0.3, 1])]
)
def test_both_tails_against_mpmath(looks, ds):
    thresholds = detector.threshold_for([1 - 1e-9, 0.4, 1e-3, 1e-9, 1e-60, 1e-280], looks)
    exact = np.array([[exact_tails(d, level, looks) for level in thresholds] for d in ds])
    for side, function in enumerate([detector.miss, detector.detection]):
        assert function(np.array(ds)[:, None], thresholds, looks) == close(exact[..., side])
        one_by_one = [[function(d, level, looks) for level in thresholds] for d in ds]
        assert np.array(one_by_one) == close(exact[..., side])


@given(st.floats(-250, -0.1), st.floats(-250, -0.001), st.sampled_from([1, 2, 20, 1000, 10**6]))
def test_any_two_give_the_third(log_alpha, log_beta, looks):
    alpha = 10**log_alpha
    beta = 10**log_beta * (1 - alpha)
    d = detector.required_d(alpha, beta, looks)
    assert detector.miss(d, detector.threshold_for(alpha, looks), looks) == close(beta, 1e-8)
    assert detector.alpha_for(d, beta, looks) == close(alpha, 1e-8)


def test_inverses_take_arrays():
    alpha, beta, looks = np.array([[1e-2], [1e-12]]), np.array([1e-40, 0.1, 0.98]), np.array([1, 3, 50])
    d = detector.required_d(alpha, beta, looks)
    assert d[1, 2] == close(detector.required_d(1e-12, 0.98, 50))
    assert detector.alpha_for(d, beta, looks) == close(np.broadcast_to(alpha, d.shape), 1e-9)


def test_simulated_looks_cross_at_the_stated_rates():
    d, looks, trials = 1.5, 4, 200_000
    point = detector.operating_point(d, alpha=0.05, looks=looks)
    noise = np.random.default_rng(1).normal(size=(trials, looks, 2))
    for mean, chance in ((0, point.alpha), (d, point.pd)):
        crossings = (((noise + np.array([mean, 0])) ** 2).sum(axis=(1, 2)) / 2 > point.threshold).sum()
        low, high = stats.binom.interval(1 - 1e-6, trials, chance)
        assert low <= crossings <= high


@pytest.mark.filterwarnings("error")
def test_limits():
    assert detector.operating_point(d=3, alpha=0)[2:5] == (1, 0, math.inf)
    assert detector.operating_point(d=3, alpha=1)[2:5] == (0, 1, 0)
    assert detector.detection(20, 5e-10) == detector.detection(1e9, 10) == 1
    assert detector.miss(math.inf, 10) == 0
    assert detector.miss(1e4, 5e7) == pytest.approx(0.5, abs=1e-4)
    assert detector.operating_point(d=60, beta=0.5).threshold == pytest.approx(1800.5, abs=0.01)
    assert detector.snr_db(0) == -math.inf
    assert detector.d_from_snr_db(10) == close(math.sqrt(20))
    assert detector.snr_db(math.sqrt(20)) == close(10)


def test_scalars_give_python_floats():
    point = detector.operating_point(d=np.float64(5), beta=0.1, looks=np.int64(2))
    assert {type(value) for value in (*point[:5], detector.miss(np.array(5), 9), detector.snr_db(3))} == {
        float
    }


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"d": 5}, "exactly two"),
        ({"d": 5, "alpha": 0.1, "beta": 0.1}, "exactly two"),
        ({"alpha": 0.6, "beta": 0.4}, "below 1"),
        ({"d": -1, "alpha": 0.1}, "d = -1"),
        ({"d": 1, "alpha": math.nan}, "alpha = nan"),
        ({"d": 1, "beta": 0}, "beta must be"),
        ({"d": 1, "alpha": 0.1, "looks": 0}, "looks = 0"),
    ],
)
def test_bad_input(given, cause):
    with pytest.raises(InputError, match=cause):
        detector.operating_point(**given)
