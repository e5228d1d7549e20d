"""Maximum search: against closed forms, a search written out here, and both engines."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import integrate, stats

import pnacq
from pnacq.errors import InputError
from pnacq.experiments.exact.analysis import Rules
from pnacq.search.policies import ABSENT, GO_ON
from pnacq.search.policies.maximum import new_maximum
from tests.agreement import Z, assert_count, assert_exact

pytestmark = pytest.mark.filterwarnings("error")

DWELL_S = 9 / (2 * 10**4.5)  # of d = 3 at the default C/N0
# False locks and passes without a lock are both frequent here, so that they can be counted.
LOOSE = {"policy": "maximum", "cells": 7, "d": 3, "alpha": 0.02}


def predict(**options):
    return pnacq.predict(policy="maximum", **options)


def verdicts(policy, answers):
    """To the evidence of each dwell in turn; and the cells that were asked."""
    cells, asked, said = np.zeros(policy.correlators, int), [], []
    for llr in answers:
        n, _ = policy.choose(cells)
        asked.append(cells[:n].tolist())
        said.append(policy.observe(cells, np.array(llr), n))
    return said, asked


def test_it_waits_for_the_last_cell_and_takes_the_largest_yes_of_that_pass():
    policy = new_maximum(5, 2, patience=3)
    said, asked = verdicts(policy, [[-1, -1], [-1, -1], [-1], [2, -1], [1, 9], [4], [-1, 1], [-1, -1], [-1]])
    assert asked == [[0, 1], [2, 3], [4]] * 3
    assert said == [GO_ON] * 5 + [3, GO_ON, GO_ON, 1]


@pytest.mark.parametrize(("last", "expected"), [([[-1, -1]], [ABSENT]), ([[1, 2], [3, 4]], [1, ABSENT])])
def test_it_gives_up_after_its_passes_however_many_locks_prove_false(last, expected):
    assert verdicts(new_maximum(2, 2, patience=2), [[-1, -1], *last])[0] == [GO_ON, *expected]


@pytest.mark.parametrize(("cells", "d"), [(2, 0.1), (2, 3), (16, 5), (300, 1), (300, 7), (64, 30)])
def test_with_no_threshold_it_errs_as_noncoherent_orthogonal_signalling_does(cells, d):
    """The sum over k of (-1)^(k + 1) C(M - 1, k) exp(-k E / (k + 1)) / (k + 1), with E = d^2 / 2."""
    with localcontext(prec=150):
        energy = Decimal(d) ** 2 / 2
        expected = sum(
            (-1) ** (k + 1) * math.comb(cells - 1, k) * (-k * energy / (k + 1)).exp() / (k + 1)
            for k in range(1, cells)
        )
    found = predict(cells=cells, d=d, alpha=1 - 1e-12)
    assert found.p_wrong == pytest.approx(float(expected), rel=1e-8, abs=0)
    assert found.mean_dwells == pytest.approx(cells, rel=1e-12)


@pytest.mark.parametrize(
    ("cells", "d", "alpha", "looks"),
    [(100, 5, 1e-4, 1), (2**24, 7, 1e-3, 1), (50, 1, 1e-40, 1), (1023, 2, 1e-5, 12), (9, 0.2, 0.3, 20_000)],
)
def test_a_threshold_and_looks_agree_with_an_integral_over_the_true_cells_density(cells, d, alpha, looks):
    noise, signal = stats.chi2(2 * looks), stats.ncx2(2 * looks, looks * d * d)
    bound = noise.isf(alpha)
    span = bound, max(bound, signal.mean()) + 30 * signal.std()

    def over_true_cell(chance):
        def integrand(x):
            return signal.pdf(x) * chance((cells - 1) * math.log1p(-noise.sf(x)))

        return integrate.quad(integrand, *span, epsabs=0, epsrel=1e-10)[0]

    right = over_true_cell(math.exp)
    wrong = -over_true_cell(math.expm1) - signal.cdf(bound) * math.expm1((cells - 1) * math.log1p(-alpha))
    found = predict(cells=cells, d=d, alpha=alpha, looks=looks)
    lock = right + wrong
    expected = (
        right / lock,
        wrong / lock,
        cells / lock,
        found.dwell_s * cells * math.sqrt(max(1 - lock, 0)) / lock,
    )
    assert (found.p_correct, found.p_wrong, found.mean_dwells) == pytest.approx(expected[:3], rel=1e-7, abs=0)
    assert found.std_time_s == pytest.approx(expected[3], rel=1e-6, abs=1e-5 * found.mean_time_s)


def assert_spread(measured, exact):
    """The sample variance is a mean of squared distances, whose own spread the histogram gives."""
    tally, tick, trials = measured.tally, exact.design.tick_s, measured.trials
    variance = tick**2 * (tally.ticks.of_squares / trials - (tally.ticks.total / trials) ** 2)
    times = np.append(tick * tally.longest, exact.design.scenario.deadline or 0)
    fourth = np.append(tally.ended, tally.late) @ (times - exact.mean_time_s) ** 4 / trials
    allowed = Z * math.sqrt(fourth / trials) + 1e-9 * exact.mean_time_s**2
    assert variance == pytest.approx(exact.std_time_s**2, abs=allowed)


MOVES, PENALTY = {"switch_time": 0.7 * DWELL_S}, {"penalty": 5.3 * DWELL_S, "alpha": 0.1, "d": 2}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cells": 1} | MOVES,
        {"looks": 3, "d": 1.5},
        {"correlators": 3} | MOVES,
        {"correlators": 7} | MOVES,
        {"prior": "gaussian:1", "true_prior": [0, 0, 0, 0, 0, 0, 1], "true_cn0": 43},
        {"cn0_range": "41:49", "correlators": 100},
        {"code": "gps:1", "cn0": 35},
        {"p_present": 0.6} | MOVES,
        {"p_present": 0, "set": {"passes": 3}},
        {"set": {"passes": 2}, "correlators": 4},
        {"deadline": 6.5 * DWELL_S},
        {"deadline": 14 * DWELL_S},
        {"deadline": 12.5 * DWELL_S, "correlators": 3, "p_present": 0.5} | MOVES,
        {"deadline": 99 * DWELL_S, "p_present": 0.5, "set": {"passes": 2}},
        PENALTY | MOVES,
        PENALTY | MOVES | {"p_present": 0.5, "correlators": 4, "set": {"passes": 2}},
        PENALTY | MOVES | {"deadline": 30 * DWELL_S},
        PENALTY | {"deadline": 12 * DWELL_S, "p_present": 0.5, "correlators": 7, "set": {"passes": 3}},
    ],
    ids=str,
)
def test_measured_figures_are_the_exact_ones(options):
    exact = pnacq.predict(**LOOSE | options)
    measured = pnacq.simulate(**LOOSE | options, trials=40_000, workers=1)
    assert exact.approximation is None
    assert_exact(measured, exact)
    assert_spread(measured, exact)


@pytest.mark.parametrize(
    ("engine", "level"), [("simpy", "statistic"), ("simpy", "waveform"), ("compiled", "waveform")]
)
def test_so_are_those_of_the_other_engine_and_level(engine, level):
    options = LOOSE | MOVES | {"correlators": 3, "cn0": 35}
    measured = pnacq.simulate(**options, engine=engine, level=level, trials=1500, workers=1)
    assert_exact(measured, pnacq.predict(**options | {"d": measured.parameters["d"]}))


def test_loud_sidelobes_are_allowed_for_and_marked():
    options = LOOSE | {"cells": 200, "code": "gps:1", "cn0": 54, "d": 5, "alpha": 1e-3}
    coded, ideal = pnacq.predict(**options), pnacq.predict(**options | {"code": None})
    assert coded.approximation == "the code's sidelobes"
    assert coded.p_wrong > 1.5 * ideal.p_wrong
    assert_exact(pnacq.simulate(**options, trials=10_000, workers=1), coded)


@pytest.mark.parametrize("present", [1, 0.5])
def test_the_estimate_of_false_locks_holds_with_a_signal_and_without(present):
    options = {"policy": "maximum", "cells": 7, "d": 4, "success": 0.99, "p_present": present}
    measured = pnacq.simulate(**options, trials=40_000, workers=1)
    low, high = measured.p_wrong_estimate_ci
    assert abs(measured.p_wrong_estimate - pnacq.predict(**options).p_wrong) <= Z * (high - low) / 2 / 1.96


def test_a_frequency_offset_is_just_a_smaller_d():
    offset = pnacq.predict(**LOOSE, frequency_offset=2000)
    weaker = pnacq.predict(**LOOSE | {"d": 3 * np.sinc(2000 * DWELL_S)})
    assert offset.approximation is None
    assert (offset.p_wrong, offset.mean_dwells) == pytest.approx((weaker.p_wrong, weaker.mean_dwells))


def test_a_long_dwell_needs_no_threshold_and_a_short_one_does():
    long, short = predict(cells=100, d=8), predict(cells=100, d=4)
    assert (long.alpha, long.mean_dwells) == (0.5, pytest.approx(100))
    assert long.p_wrong < 1e-3
    assert short.p_wrong == pytest.approx(1e-3)
    assert predict(cells=100, d=4, alpha=0.5).p_wrong > 0.1


def test_with_no_signal_the_threshold_holds_success_over_all_passes():
    found = predict(cells=100, d=8, p_present=0.5)
    dwells = 100 * found.parameters["passes"]
    assert 1 - (1 - found.alpha) ** dwells == pytest.approx(1e-3)


def test_its_failures_are_those_of_the_worst_level():
    options = {"cells": 20, "d": 6, "alpha": 1e-4, "set": {"passes": 1}}
    design, weakest = predict(**options, cn0_range="42:48").design, predict(**options, true_cn0=42)
    expected = design.family.analysis(design).expectation()
    assert (expected.p_failure, expected.gives_up) == (pytest.approx(1 - weakest.p_correct), True)


def test_tune_finds_the_fastest_d_and_reports_exact_figures_for_a_full_bank():
    options = {"cells": 30, "correlators": 30}
    best = pnacq.tune(policy="maximum", **options, trials=1000, workers=1).designs[0]
    assert (best.p_wrong_basis, best.meets_goal) == ("exact", True)
    for factor in (0.97, 1.03):
        assert predict(**options, d=factor * best.parameters["d"]).mean_time_s > best.mean_time_s


def test_between_cells_any_cell_near_the_signal_is_a_detection():
    """The signal lies a quarter of a chip off, so that four cells hold 1/4, 3/4, 3/4 and 1/4 of it."""
    rng, trials, cells, d, alpha = np.random.default_rng(1), 100_000, 20, 4.0, 0.005
    energy = rng.noncentral_chisquare(2, (d * np.pad([0.25, 0.75, 0.75, 0.25], 8)) ** 2, (trials, cells)) / 2
    locks = energy.max(1) > -math.log(alpha)
    far = locks & (np.abs(energy.argmax(1) - 9.5) > 2)
    found = predict(cells=cells, cells_per_chip=2, timing_offset=0.25, d=d, alpha=alpha)
    assert (found.cells, found.approximation) == (cells, "the impairments")
    alone = found.design.family.analysis(found.design).with_signal(Rules())  # without the hand-over
    assert_count(locks.sum(), trials, cells / alone.dwells)
    assert_count(far.sum(), locks.sum(), alone.p_wrong)


@pytest.mark.parametrize(("fade_s", "looks"), [(3e-5, 1), (3e-4, 6), (0.03, 1)])
def test_the_time_under_fast_and_slow_fading_is_predicted_roughly(fade_s, looks):
    options = {"policy": "maximum", "cells": 20, "d": 5 / looks**0.5, "looks": looks, "fading": fade_s}
    measured = pnacq.simulate(**options, alpha=1e-3, trials=10_000, workers=1)
    assert pnacq.predict(**options, alpha=1e-3).mean_time_s == pytest.approx(measured.mean_time_s, rel=0.15)


@pytest.mark.parametrize("options", [{"d": 1e5}, {"d": 1e-3, "alpha": 1e-300}, {"deadline": 1e12}], ids=str)
def test_extremes_give_chances_that_add_up(options):
    found = pnacq.predict(**LOOSE | options)
    assert found.p_correct + found.p_wrong == pytest.approx(1)


def test_what_it_cannot_do_is_refused_with_the_cause():
    with pytest.raises(InputError, match="compares the cells"):
        predict(cells=3, cell_alpha=[0.1, 0.01, 0.2])
    with pytest.raises(InputError, match="a deadline with a penalty"):
        predict(cells=3, d=1, alpha=1e-9, penalty=1e-3, deadline=1e3)
