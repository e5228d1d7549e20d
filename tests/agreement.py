"""Checks whose tolerance comes from the sampling law: right code fails each under once in 100,000 seeds."""

import math

from scipy import stats

CHANCE = 1e-5
Z = stats.norm.isf(CHANCE / 2)


def assert_count(hits, trials, chance):
    low, high = stats.binom.interval(1 - CHANCE, trials, min(max(chance, 0), 1))
    assert low <= hits <= high, f"{hits} of {trials}, where {chance * trials:.1f} are due"


def error(measured, name):
    """The standard error of a measured mean."""
    return (getattr(measured, f"{name}_ci")[1] - getattr(measured, name)) / 1.96


def assert_mean(measured, name, expected):
    assert abs(getattr(measured, name) - expected) <= Z * error(measured, name) + 1e-6 * expected, name


def assert_exact(measured, exact):
    assert_count(measured.tally.wrong, measured.trials, exact.p_wrong)
    assert_count(round(measured.p_correct * measured.trials), measured.trials, exact.p_correct)
    for name in ("mean_dwells", "mean_energy", "mean_time_s"):
        assert_mean(measured, name, getattr(exact, name))


def assert_alike(one, other):
    """Two independent measurements of the same thing."""
    spread = math.hypot(error(one, "mean_energy"), error(other, "mean_energy"))
    assert abs(one.mean_energy - other.mean_energy) <= Z * spread
    counts = [[each.tally.wrong, each.trials - each.tally.wrong] for each in (one, other)]
    assert stats.fisher_exact(counts).pvalue > CHANCE, counts
