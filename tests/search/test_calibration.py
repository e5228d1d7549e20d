import math

import numpy as np
import pytest
from scipy import special, stats

from pnacq import InputError, RunError
from pnacq.search.calibration import MAX_BATCH, calibrate_threshold

# The true false-alarm rate at a threshold, for a noise level that the calibration is not told.
RATES = {
    "one look": lambda threshold, noise: math.exp(-threshold / noise),
    "10,000 looks": lambda threshold, noise: special.gammaincc(1e4, threshold / noise),
    "impulsive": lambda threshold, noise: (1 + threshold / noise) ** -1.5,
}


@pytest.mark.parametrize(("law", "alpha"), [("one look", 1e-3), ("10,000 looks", 0.05), ("impulsive", 0.01)])
def test_the_interval_holds_the_true_rate_over_many_seeds(law, alpha):
    seeds, misses = 300, 0
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        noise = 10 ** rng.uniform(-20, 10)

        def detector(threshold, dwells, rng=rng, noise=noise):
            return rng.binomial(dwells, RATES[law](threshold, noise))

        found = calibrate_threshold(detector, alpha)
        low, high = found.alpha_ci
        assert 0.9 * alpha <= low <= alpha <= high <= 1.1 * alpha and low < found.measured_alpha < high
        misses += not low <= RATES[law](found.threshold, noise) <= high
    assert misses <= stats.binom.isf(1e-4, seeds, 0.05)


def test_on_samples_with_a_threshold_in_decibels():
    rng, asked = np.random.default_rng(1), []

    def detector(threshold_db, dwells):
        asked.append(dwells)
        energy = (rng.normal(scale=3e-4, size=(dwells, 2)) ** 2).sum(axis=1)
        return np.count_nonzero(10 * np.log10(energy) > threshold_db)

    found = calibrate_threshold(detector, 0.02, confidence=1 - 1e-6, bracket=(-200, 50))
    assert found.alpha_ci[0] < math.exp(-(10 ** (found.threshold / 10)) / 1.8e-7) < found.alpha_ci[1]
    assert found.dwells == sum(asked)


def test_a_rare_alarm_is_counted_in_bounded_batches():
    rng = np.random.default_rng(1)

    def detector(threshold, dwells):
        assert dwells <= MAX_BATCH
        return rng.binomial(dwells, math.exp(-threshold))

    found = calibrate_threshold(detector, 1e-6, tolerance=0.4, confidence=0.9999)
    assert found.alpha_ci[0] < math.exp(-found.threshold) < found.alpha_ci[1]


def test_a_rate_that_jumps_past_alpha_is_reported():
    with pytest.raises(RunError, match=r"jumps past 0\.01 near the threshold 7\b"):
        calibrate_threshold(lambda threshold, dwells: dwells * (threshold < 7), 0.01)
    with pytest.raises(RunError, match="max_dwells"):
        calibrate_threshold(lambda t, n: round(n * (0.0108 if t < 7 else 0.0092)), 0.01, max_dwells=4 * 10**6)


@pytest.mark.parametrize(
    ("detector", "given", "words"),
    [
        (lambda t, n: 0, {}, "rarer than"),
        (lambda t, n: n, {}, "more frequent than"),
        (lambda t, n: n + 1, {}, "count of yeses"),
        (lambda t, n: True, {}, "count of yeses"),
        (lambda t, n: np.ones(n, bool), {}, "count of yeses"),
        (None, {}, "must be a function"),
        (max, {"alpha": 0}, "alpha"),
        (max, {"alpha": 1e-9}, "over max_dwells"),
        (max, {"tolerance": 10}, "tolerance"),
        (max, {"confidence": 95}, "confidence"),
        (max, {"bracket": (2, 1)}, "high end"),
        (max, {"bracket": 3}, "two thresholds"),
    ],
)
def test_refusals(detector, given, words):
    with pytest.raises(InputError, match=words) as refusal:
        calibrate_threshold(detector, **{"alpha": 0.01} | given)
    assert "\n" not in str(refusal.value)
