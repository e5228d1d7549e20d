"""The hand-over, and the promise that it lets a design keep on a real link."""

import numpy as np
import pytest
from scipy import stats

import pnacq
from pnacq.dsp.chips import RECTANGULAR
from pnacq.dsp.peak import frequency_comparison, timing_comparison
from pnacq.experiments.engine import step
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.trials.job import Block, Job, block_records
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.solve import design_from
from tests.agreement import Z, assert_alike, assert_count

LINK = {"cells": 40, "cells_per_chip": 2, "success": 0.99, "workers": 1}
LINKS = [
    {},
    {"cells_per_chip": 1},
    {"cells_per_chip": 4},
    {"doppler": 15_000, "rf": 1e10},
    {"bit_rate": 2000},
    {"fading": 0.02},
    {"echo": "2:-3"},
    {"echo": "2:3"},
    {"echo": "0.5:-3"},
    {"correlators": 8},
    {"prior": "gaussian:4"},
]


def design_of(**options):
    return design_from(DesignOptions.load(None, options))


def records_of(trials, level="statistic", engine="compiled", **options):
    design = design_from(DesignOptions.load(None, options), sampled=level == "waveform")
    return block_records(Job(design, level, engine, 3), Block(0, trials))


def assert_keeps_promise(measured, allowed):
    errors = measured.trials - measured.tally.right
    assert errors <= measured.trials * allowed + Z * (measured.trials * allowed) ** 0.5


@pytest.mark.parametrize("height", [8, 1000])
def test_the_peak_is_where_early_and_late_amplitudes_put_it(height):
    comparison = timing_comparison(RECTANGULAR, 0.5, 0.5, np.zeros(1), np.ones(1))
    for peak in np.random.default_rng(0).uniform(-0.45, 0.45, 20):
        early, _, late = amplitudes = height * (1 - np.abs(comparison.probes - peak))
        place = comparison.fit_peak(2 + amplitudes**2, 1)[0]
        assert abs(place - (late - early) / (2 * (late + early))) <= 1 / 32 + 0.005


def test_the_peak_of_a_sinc_is_found_between_probes():
    comparison = frequency_comparison(1e-3, 50)
    place = comparison.fit_peak(2 + (30 * np.sinc((comparison.probes - 170) * 1e-3)) ** 2, 1)[0]
    assert place == pytest.approx(170, abs=5)


@pytest.mark.parametrize("link", LINKS, ids=str)
@pytest.mark.parametrize("policy", ["double-dwell", "tong"])
def test_a_default_design_keeps_its_promise_and_its_predicted_time(policy, link):
    options = LINK | link | {"policy": policy}
    measured = pnacq.simulate(**options, trials=3000)
    assert_keeps_promise(measured, 0.01)
    assert_keeps_promise(pnacq.simulate(**options, true_cn0=55, trials=3000), 0.01)
    del options["workers"]
    low, high = measured.mean_time_s_ci
    assert 0.85 * low < pnacq.predict(**options).mean_time_s < 1.15 * high


@pytest.mark.parametrize("policy", ["first-yes", "shortlist", "maximum", "sprt-visit", "bayes-visit"])
def test_every_family_hands_over_a_strong_signal(policy):
    measured = pnacq.simulate(**LINK, policy=policy, true_cn0=55, engine="simpy", trials=150)
    assert_keeps_promise(measured, 0.01)


def test_a_lock_is_right_exactly_when_its_errors_are_within_the_pull_in():
    link = {"cells": 10, "cells_per_chip": 2, "doppler": 9000, "pull_in": 0.2, "pull_in_hz": 1500}
    records = records_of(4000, **link, policy="tong", success=0.5)
    within = (abs(records[:, step.TIMING_ERROR]) <= 0.2) & (abs(records[:, step.FREQUENCY_ERROR]) <= 1500)
    assert 0 < within.sum() < len(records)
    assert np.array_equal(records[:, step.RIGHT] > 0, within)


def test_a_narrower_pull_in_costs_time_and_gives_smaller_errors():
    usual, fine = (pnacq.simulate(**LINK, policy="tong", pull_in=each, trials=2000) for each in (0.5, 0.1))
    assert_keeps_promise(fine, 0.01)
    assert fine.timing_error_chips["0.99"] <= 0.1 < usual.timing_error_chips["0.9"]
    assert fine.mean_time_s_ci[0] > usual.mean_time_s_ci[1]


def test_the_quantiles_of_the_errors_are_those_of_the_trials():
    from pnacq.experiments.engine.tally import Tally, error_quantile, tally_of

    records = records_of(3000, cells=10, cells_per_chip=2, policy="tong")
    tally = Tally.from_json((tally_of(records[:1000]) + tally_of(records[1000:])).to_json())
    for level in (0.5, 0.9, 0.99):
        counted = np.quantile(abs(records[:, step.TIMING_ERROR]), level, method="inverted_cdf")
        assert counted <= error_quantile(tally.timing_errors, level) <= counted * 2 ** (1 / 16)


def test_false_alarms_find_nothing_and_the_search_goes_on():
    options = {"cells": 50, "cells_per_chip": 2, "policy": "single-dwell", "d": 6, "alpha": 0.02}
    measured = pnacq.simulate(**options, p_present=0, set={"passes": 1}, trials=2000)
    assert_keeps_promise(pnacq.simulate(**options, trials=2000), 0.001)
    # A search gives up only at a no, so the alarms on the first 49 cells are followed by a geometric run.
    vain = measured.counts["vain_hand_overs"] + measured.tally.wrong
    assert_count(vain, 50 * measured.trials, 0.02)


def test_both_engines_give_the_same_hand_overs():
    options = {"cells": 10, "cells_per_chip": 2, "doppler": 9000, "rf": 1e9, "switch_time": 1e-5}
    compiled, interpreted = (
        records_of(20, engine=each, policy="tong", **options) for each in ("compiled", "simpy")
    )
    np.testing.assert_allclose(interpreted, compiled, rtol=1e-9, atol=1e-9)


def test_the_waveform_level_agrees_where_doppler_moves_the_code():
    link = {"code": "mseq:7", "chip_rate": 2e5, "cn0": 33, "doppler": 600, "rf": 4e7, "cells_per_chip": 2}
    options = link | {"policy": "tong", "correlators": 8, "success": 0.99}
    on_samples = pnacq.simulate(**options, level="waveform", engine="simpy", trials=100, workers=1)
    assert_keeps_promise(on_samples, 0.01)
    assert_alike(on_samples, pnacq.simulate(**options, trials=3000))


@pytest.mark.parametrize("level", ["statistic", "waveform"])
def test_a_replica_follows_its_bin_and_the_error_within_the_bin_is_left(level):
    # 100 Hz at this carrier is 1 chip a second. After 2 s the signal has moved by 20 chips or so.
    link = {
        "code": "mseq:5",
        "chip_rate": 1e6,
        "rf": 1e8,
        "doppler": 1500,
        "cn0": 80,
        "dwell": 6e-4,
        "alpha": 0.01,
    }
    for error_hz, strongest in ((0, 10), (100, 8), (-200, 14)):
        design = design_from(DesignOptions.load(None, link | {"frequency_offset": 1000 + error_hz}), True)
        rig, rng = for_python(Job(design, level, "simpy", 0).rig()), np.random.default_rng(0)
        assert design.bins == 3
        rig.front.hide(62 + 10, rng)
        sizes = []
        for timing in range(31):
            rig.cells[0] = 62 + timing
            rig.front.dwell(rig.cells, 1, 0, round(2 / design.tick_s), rig.z, rng)
            sizes.append(abs(rig.z[0]))
        assert np.argmax(sizes) == strongest


def test_a_gps_code_brings_its_carrier_and_others_say_that_they_have_none():
    link = {"cells_per_chip": 2, "doppler": 5000, "cells": 20}
    assert "up to 3.25 chips a second" in " ".join(str(pnacq.predict(code="gps:1", **link)).split())
    assert "does not move the code" in " ".join(str(pnacq.predict(**link)).split())


def test_a_doppler_rate_moves_the_frequency_that_is_handed_over():
    link = {
        "cells": 10,
        "cells_per_chip": 2,
        "doppler": 20_000,
        "frequency_offset": -15_000,
        "policy": "tong",
    }
    design = design_of(**link, doppler_rate=2e5)
    rig, rng = for_python(Job(design, "statistic", "simpy", 0).rig()), np.random.default_rng(0)
    rig.front.hide(3, rng)
    rig.front.dwell(rig.cells, 1, 0, round(0.1 / design.tick_s), rig.z, rng)
    hertz = rig.front.grid.hertz(0) - rig.front.errors(0)[1]
    assert hertz == pytest.approx(-15_000 + 2e5 * (0.1 + design.dwell_seconds[0]))


def test_the_default_look_is_no_longer_than_half_a_bit():
    link = {"code": "gold:10:3", "chip_rate": 3e6, "cn0": 42, "cells_per_chip": 2, "bit_rate": 1000}
    for policy in ("first-yes", "triple-dwell", "maximum"):
        stages = design_of(**link, policy=policy).stages
        assert max(stage.seconds for stage in stages) < 5.01e-4
        assert stages[-1].looks > 1


def test_a_pull_in_that_cannot_be_reached_is_refused():
    with pytest.raises(pnacq.InputError, match="pull-in-hz of at least"):
        pnacq.predict(cells=10, doppler=5000, pull_in_hz=1)


@pytest.mark.parametrize("link", [{"doppler": 5000}, {"fading": 0.05}], ids=str)
def test_a_search_that_may_give_up_allows_for_hand_overs_that_lose_the_signal(link):
    measured = pnacq.simulate(cells=20, cells_per_chip=2, policy="tong", p_present=0.9, **link, trials=8000)
    errors = measured.tally.missed + measured.tally.wrong
    assert errors <= stats.binom.isf(1e-3, measured.trials, 0.001)


def test_data_bits_widen_the_peak_in_frequency():
    link = {"cells": 4, "cells_per_chip": 2, "doppler": 2000, "bit_rate": 1000, "cn0": 35, "success": 0.99}
    measured = pnacq.simulate(**link, policy="tong", trials=3000)
    assert measured.tally.wrong <= stats.binom.isf(1e-3, measured.trials, 0.005)


def test_a_deadline_near_the_hand_overs_time_is_declined():
    with pytest.raises(pnacq.InputError, match="times the hand-over's"):
        pnacq.predict(cells=4, cells_per_chip=2, deadline=0.001)


@pytest.mark.parametrize("link", [{"doppler": 9000, "rf": 1e8}, {"code_drift": -60}], ids=str)
def test_a_window_widens_so_that_a_signal_at_its_edge_does_not_drift_out(link):
    edge = {"cells": 20, "true_prior": [1] + [0] * 19, "deadline": 10}
    assert_keeps_promise(pnacq.simulate(**LINK | edge | link, policy="tong", trials=3000), 0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "shortlist"},
        {"policy": "shortlist", "fading": 0.005},
        {"policy": "m-of-n", "bit_rate": 2000},
    ],
    ids=str,
)
def test_a_prediction_allows_for_neighbours_fades_and_flipped_bits(options):
    link = {"cells": 40, "cells_per_chip": 2} | options
    low, high = pnacq.simulate(**link, trials=4000).mean_time_s_ci
    assert 0.85 * low < pnacq.predict(**link).mean_time_s < 1.15 * high


@pytest.mark.parametrize("link", [{}, {"cells_per_chip": 1}, {"pull_in": 0.2}, {"echo": "0.7:-5"}], ids=str)
def test_predicted_false_locks_are_within_a_factor_3(link):
    options = {"cells": 6, "cells_per_chip": 2, "policy": "tong", "success": 0.9} | link
    low, high = pnacq.simulate(**options, trials=30_000).p_wrong_ci
    assert 0 < low / 3 < pnacq.predict(**options).p_wrong < 3 * high


def test_a_beta_that_is_asked_for_holds_after_the_losses():
    link = {"cells_per_chip": 2, "bit_rate": 500, "alpha": 1e-4, "beta": 0.2}
    found = pnacq.predict(**link)
    assert (found.beta, found.d) == pytest.approx((0.2, pnacq.roc(**link).d))


def test_tune_does_not_spend_time_on_alarms_that_the_hand_over_rejects():
    link = {"cells": 40, "cells_per_chip": 2, "policy": "double-dwell", "trials": 3000}
    assert pnacq.tune(**link).designs[0].mean_time_s_ci[0] < pnacq.simulate(**link).mean_time_s_ci[1]


@pytest.mark.parametrize(
    "link",
    [
        {"cells": 100, "cells_per_chip": 1, "code_drift": 30, "cn0": 42},
        {"code_drift": -100},
        {"doppler": 5000, "rf": 4e8, "chip_rate": 1e7, "cn0": 42},
    ],
    ids=str,
)
def test_a_peak_that_moves_during_the_hand_over_is_still_found(link):
    assert_keeps_promise(pnacq.simulate(**LINK | link, policy="double-dwell", trials=1000), 0.01)


def test_many_looks_of_many_bits_can_be_calculated():
    assert 0 < pnacq.predict(cells=30, bit_rate=1e5, d=5, alpha=1e-3, looks=100).p_correct < 1
