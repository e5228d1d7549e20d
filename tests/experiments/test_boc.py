"""BOC chips in the simulator, and a sign that changes with every code period."""

import numpy as np
import pytest

import pnacq
from pnacq.dsp import losses
from pnacq.dsp.chips import Boc
from pnacq.dsp.peak import timing_comparison
from pnacq.experiments.engine import step
from pnacq.experiments.engine.fronts import simulated_front
from pnacq.experiments.engine.trials.job import Block, Job, block_records
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.solve import design_from
from tests.agreement import Z

LINK = {"pulse": "boc", "cells": 24, "success": 0.99, "policy": "double-dwell"}
FINE = 240  # samples of the chip below
CHIP = np.repeat([1.0, -1.0], FINE // 2)
OVERLAP = np.correlate(CHIP, CHIP, "full") / FINE
DELAYS = np.arange(1 - FINE, FINE) / FINE


def overlap(chips):
    return np.interp(chips, DELAYS, OVERLAP, left=0, right=0)


def design_of(sampled=False, **options):
    return design_from(DesignOptions.load(None, LINK | options), sampled)


def assert_keeps_promise(measured):
    allowed = 0.01 * measured.trials
    assert measured.trials - measured.tally.right <= allowed + Z * allowed**0.5


def test_the_closed_forms_are_those_of_the_chip_itself():
    assert Boc().correlation(DELAYS) == pytest.approx(OVERLAP)
    within = (np.arange(1000) + 0.5) / 1000 - 0.5
    for cells in range(1, 7):
        for distance in range(cells + 1):
            mean = np.mean(overlap((distance + within) / cells) ** 2)
            assert losses.timing(cells, distance, Boc()) == pytest.approx(mean, abs=1e-5)
    assert losses.code_drift(1.4, 1, 1, Boc()) == pytest.approx(np.mean(overlap(1.4 * within)) ** 2, rel=1e-3)
    assert losses.user_density(1, 1, 6, Boc()) == pytest.approx(
        np.sum(overlap(np.arange(-6, 7) / 6) ** 2) / 6
    )
    tone = np.mean([1, 1, -1, -1] * np.exp(2j * np.pi * 0.7 * np.arange(4) / 4))
    assert losses.tone_density(1, 0.7, 1, 4, Boc()) == pytest.approx(abs(tone) ** 2)


@pytest.mark.parametrize("level", ["statistic", "waveform"])
def test_a_probe_between_cells_hears_the_chips_correlation(level):
    link = {"code": "mseq:9", "cells_per_chip": 2, "timing_offset": 0.1, "true_cn0": 100}
    design = design_of(policy="single-dwell", dwell=511 / 1.023e6, **link)
    front, rng, z = simulated_front(design, level), np.random.default_rng(0), np.zeros(1, complex)
    front.hide(6, rng)
    probes, heard = np.arange(-3, 4) / 4, []
    for chips in probes:
        front.dwell(np.array([front.grid.steer(0, 3 + chips, 0.0, 0.0)]), 1, 0, 0, z, rng)
        heard.append(abs(z[0]) / np.sqrt(2e10 * 511 / 1.023e6))
    assert heard == pytest.approx(np.abs(overlap(probes - 0.1)), abs=0.005)
    right = [front.is_right(front.grid.steer(0, 3.1 + chips, 0.0, 0.0)) for chips in (-0.5, -0.2, 0.2, 0.5)]
    assert right == [False, True, True, False]


def test_the_fit_finds_the_main_peak_from_either_side_peak():
    comparison = timing_comparison(Boc(), 0.25, 0.25, np.zeros(1), np.ones(1))
    for peak in np.random.default_rng(0).uniform(-0.8, 0.8, 40):
        place = comparison.fit_peak(2 + (100 * overlap(comparison.probes - peak)) ** 2, 1)[0]
        assert place == pytest.approx(peak, abs=1 / 32)


@pytest.mark.parametrize(
    "link",
    [{}, {"cells_per_chip": 2}, {"cells_per_chip": 3}, {"doppler": 8000, "rf": 2e9}, {"correlators": 4}],
    ids=str,
)
def test_a_default_design_keeps_its_promise_and_its_prediction(link):
    measured = pnacq.simulate(**LINK | link, trials=1500, workers=1)
    assert_keeps_promise(measured)
    assert pnacq.predict(**LINK | link).mean_time_s == pytest.approx(measured.mean_time_s, rel=0.15)
    # Nearly every alarm is now on the flank of the first side peak.
    assert_keeps_promise(pnacq.simulate(**LINK | link, true_cn0=55, trials=1500, workers=1))


@pytest.mark.parametrize("true_cn0", [None, 55])
def test_the_joint_search_tells_the_peaks_apart_by_itself(true_cn0):
    link = LINK | {"policy": "bayes-joint", "cells_per_chip": 1, "cells": 10, "true_cn0": true_cn0}
    measured = pnacq.simulate(**link, trials=1000, workers=1)
    assert measured.design.hand_over is None
    assert_keeps_promise(measured)


def test_walds_test_does_not_stall_on_the_worst_timing_of_coarse_cells():
    link = LINK | {"cells_per_chip": 2}
    assert pnacq.predict(**link | {"policy": "sprt"}).mean_time_s < 2 * pnacq.predict(**link).mean_time_s


def test_a_shortlist_that_side_peaks_fill_is_designed_but_not_predicted():
    link = LINK | {"policy": "shortlist", "correlators": 8}
    assert pnacq.simulate(**link, trials=2, engine="simpy", workers=1).trials == 2
    with pytest.raises(pnacq.InputError, match="side peaks fill"):
        pnacq.predict(**link)


def test_both_engines_give_the_same_trials():
    compiled, interpreted = (
        block_records(Job(design_of(), "statistic", engine, 3), Block(0, 5))
        for engine in ("compiled", "simpy")
    )
    np.testing.assert_allclose(compiled, interpreted)


def test_on_samples_the_hand_over_leaves_a_side_peak():
    design = design_of(sampled=True, cells=8, cn0=52, true_cn0=58, code="mseq:10")
    records = block_records(Job(design, "waveform", "simpy", 3), Block(0, 6))
    assert np.abs(records[:, step.TIMING_ERROR]).max() < 0.1


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ({"pull_in": 0.6}, "a lock on a side peak is false"),
        ({"cells_per_chip": 2, "samples_per_chip": 2}, "even samples-per-chip, of 4 or more"),
        ({"cells_per_chip": 3, "samples_per_chip": 9}, "even samples-per-chip"),
        ({"cells_per_chip": 1}, "at a window's edge"),
        ({"pulse": "rrc"}, "'rect' or 'boc'"),
    ],
)
def test_what_cannot_tell_the_peaks_apart_is_refused(link, cause):
    with pytest.raises(pnacq.InputError, match=cause):
        design_of(**link)


@pytest.mark.parametrize("pulse", ["rect", "boc"])
def test_a_sign_may_change_with_every_period(pulse):
    link = LINK | {"pulse": pulse, "cells_per_chip": 4, "code": "gold:7:1", "bit_rate": 1.023e6 / 127}
    measured = pnacq.simulate(**link, trials=1000, workers=1)
    assert_keeps_promise(measured)
    assert pnacq.predict(**link).mean_time_s == pytest.approx(measured.mean_time_s, rel=0.15)
