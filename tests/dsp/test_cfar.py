import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pnacq import InputError
from pnacq.dsp import cfar, detector


def close(value, rel=1e-10):
    return pytest.approx(value, rel=rel, abs=0)


@pytest.mark.parametrize("reference", [1, 16, 5000])
def test_one_look_has_a_closed_form(reference):
    alphas = np.array([1e-100, 1e-6, 0.3, 1 - 1e-9])
    thresholds = reference * np.expm1(-np.log(alphas) / reference)
    assert cfar.cfar_threshold(alphas, reference) == close(thresholds)
    assert cfar.cfar_false_alarm(thresholds, reference) == close(alphas)


@pytest.mark.parametrize(("reference", "looks"), [(4, 1), (8, 3)])
def test_simulated_rates_whatever_the_noise_power(reference, looks):
    trials, rng = 100_000, np.random.default_rng(2)
    point = cfar.cfar_operating_point(reference, alpha=0.05, beta=0.3, looks=looks)
    power = 10 ** rng.uniform(-3, 3, trials)
    noise = rng.normal(size=(trials, reference + 1, looks, 2))
    estimate = power * (noise[:, 1:] ** 2).sum(axis=3).mean(axis=(1, 2))
    for mean, chance in ((0, 0.05), (point.d, 0.7)):
        energy = power * ((noise[:, 0] + np.array([mean, 0])) ** 2).sum(axis=(1, 2))
        low, high = stats.binom.interval(1 - 1e-6, trials, chance)
        assert low <= (energy > point.threshold * estimate).sum() <= high


@pytest.mark.parametrize(("d", "threshold"), [(0.1, 1e6), (3, 20), (16, 3)])
def test_both_tails_against_the_noncentral_beta_series(d, threshold):
    own, others = 2, 10
    with mpmath.workdps(90):
        signal, share = mpmath.mpf(d) ** 2, mpmath.mpf(threshold) / (threshold + others)
        terms = (
            signal**k / mpmath.factorial(k) * mpmath.betainc(own + k, others, 0, share, regularized=True)
            for k in range(200)
        )
        missed = mpmath.fsum(terms) * mpmath.exp(-signal)
        assert cfar.cfar_miss(d, threshold, 5, 2) == close(float(missed))
        assert cfar.cfar_detection(d, threshold, 5, 2) == close(float(1 - missed))


@given(st.floats(-12, -1), st.floats(-12, -0.1), st.sampled_from([1, 2, 32]), st.sampled_from([1, 10]))
def test_any_two_give_the_third(log_alpha, log_beta, reference, looks):
    alpha, beta = 10**log_alpha, 10**log_beta
    d = cfar.cfar_operating_point(reference, None, alpha, beta, looks).d
    assert cfar.cfar_operating_point(reference, d, alpha, None, looks).beta == close(beta, 1e-8)
    if d < 1e6:
        assert cfar.cfar_operating_point(reference, d, None, beta, looks).alpha == close(alpha, 1e-8)


def test_the_loss_vanishes_with_many_reference_cells():
    losses = [cfar.cfar_loss_db(1e-6, 0.1, reference) for reference in (4, 16, 64, 10**5)]
    assert losses == sorted(losses, reverse=True)
    assert 0 < losses[-1] < 1e-3
    assert cfar.cfar_detection(5, 12, 10**6) == close(detector.detection(5, 12), 1e-5)


@pytest.mark.parametrize("reference", [0, 2.5, 10**8])
def test_bad_numbers_of_reference_cells(reference):
    with pytest.raises(InputError):
        cfar.cfar_threshold(0.1, reference)
