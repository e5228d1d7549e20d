"""The joint search over timing, frequency and strength."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import pnacq
from pnacq.experiments.engine import step
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.trials.job import Block, Job, block_records
from pnacq.experiments.model.hypotheses import hypotheses_of
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.solve import design_from
from pnacq.search.ring import new_ring
from tests.agreement import CHANCE, Z, assert_alike

LINK = {"policy": "bayes-joint", "cells": 24, "cells_per_chip": 2, "cn0": 38, "doppler": 3000}


def job_of(level="statistic", engine="compiled", **options):
    return Job(design_from(DesignOptions.load(None, LINK | options), level == "waveform"), level, engine, 5)


def assert_keeps_promise(measured, allowed):
    errors = measured.trials - measured.tally.right - measured.tally.rightly_absent
    assert errors <= stats.binom.isf(CHANCE, measured.trials, allowed)


@pytest.mark.parametrize("rf", [None, 1e8])
def test_the_weights_are_bayes_rule_on_the_partial_sums(rf):
    """Worked out here for every hypothesis at once, from the definitions."""
    job = job_of(engine="simpy", rf=rf)
    design, rig, rng = job.design, job.rig(), np.random.default_rng(0)
    grid, stage, posterior = hypotheses_of(design), design.stages[0], rig.policy.posterior_of
    step.begin(rig)
    expected = posterior.weights.copy()
    for place, seconds, dwells in ((10, 0.0, 5), (13, 0.0103, 9), (0, 0.0311, 2)):
        z = rng.normal(size=(dwells, stage.parts, 2)) @ [1, 1j] + 0.4
        posterior.seconds[0] = seconds
        posterior.follow_drift()
        rig.detector.start_sum(0)
        for each in z:
            rig.detector.weigh(rig.cells, 1, 0, each, rig.llr)
        assert rig.detector.close_sum(0)
        posterior.apply_visit(grid.margin + place, 0, rig.detector)

        times = np.arange(z.size) * stage.seconds / stage.parts
        sums = abs(np.exp(-2j * np.pi * np.outer(grid.hertz, times)) @ z.ravel())[:, None, None]
        drifted = -grid.hertz * seconds * 1.023e6 / (rf or math.inf)
        chips = np.round(16 * ((place - np.arange(len(grid.prior))) / 4 - drifted[:, None])) / 16
        peak = stage.d * math.sqrt(design.partial_share / stage.parts)
        size = peak * np.maximum(1 - abs(chips), 0)[..., None] * grid.strengths
        expected *= special.i0(size * sums) * np.exp(-z.size * size**2 / 2)
    np.testing.assert_allclose(posterior.weights, expected, rtol=3e-4)
    assert posterior.total_weight() == pytest.approx(expected.sum(), rel=3e-4)


@given(st.integers(7, 40), st.integers(0, 2**32))
def test_a_ring_knows_its_total_and_its_best_free_place(size, seed):
    rng, ring, masses = np.random.default_rng(seed), new_ring(size, np.array([1, 0.4])), np.zeros(size)
    ring.refit_ring(0, size)
    for place in rng.integers(size, size=2 * size).tolist():
        masses[place] = rng.random()
        ring.put_mass(place, masses[place])
        ring.refit_ring(place, 0)
    worths = masses + 0.4 * (np.roll(masses, 1) + np.roll(masses, -1))
    assert ring.total_mass() == pytest.approx(masses.sum())
    best = ring.best_place()
    assert worths[best] == pytest.approx(worths.max())
    ring.take_places(best, 1, 1)
    worths[np.arange(best - 1, best + 2) % size] = -1
    assert worths[ring.best_place()] == pytest.approx(worths.max())


def test_a_visit_that_bits_may_break_is_no_evidence_on_average():
    """Otherwise noise alone would raise the weights, or a signal would be dismissed too soon."""
    rig, rng, ratios = job_of(engine="simpy", doppler=0, bit_rate=200).rig(), np.random.default_rng(0), []
    rig.detector.forget()
    for z in rng.normal(size=(20_000, 2)) @ [1, 1j]:
        rig.detector.dwells[0], rig.detector.sums.real[0, 0] = 6, abs(z) * math.sqrt(6)
        if not ratios:
            rig.detector.close_sum(0)
        ratios.append(rig.detector.level_ratio(0, rig.detector.envelope_terms(0, 0)))
    assert rig.detector.p_broken[6] > 0.04
    assert abs(np.mean(ratios) - 1) < Z * stats.sem(ratios)


def test_its_posterior_is_calibrated():
    """With strengths drawn from its own odds, false locks are as many as the doubts add up to."""
    grid, records = hypotheses_of(job_of().design), []
    for strength, odds in zip(grid.strengths, grid.odds, strict=True):
        job = job_of(success=0.7, true_cn0=38 + 20 * math.log10(strength))
        records.append(block_records(job, Block(len(records), round(8000 * odds))))
    records = np.concatenate(records)
    doubts, wrong = records[:, step.DOUBT], records[:, step.RIGHT] == 0
    for part in np.array_split(np.argsort(doubts), 2):
        assert doubts[part].sum() > 50
        assert abs(wrong[part].sum() - doubts[part].sum()) < Z * math.sqrt(doubts[part].sum())


@pytest.mark.parametrize(
    "link",
    [
        *({"true_cn0": each} for each in (35, 38, 41, 48, 70)),
        {"doppler": 0},
        {"bit_rate": 500},
        {"bit_rate": 50, "true_cn0": 48},
        {"rf": 1e8},
        {"code": "gps:3", "true_cn0": 48},
        {"code": "mseq:5", "cells": None, "rf": 1e8, "cn0": 30, "doppler": 500},
        {"code": "mseq:5", "cells": None, "cn0": 33, "chip_rate": 12000, "rf": 12000, "doppler": 30},
        {"code": "gps:1", "cn0": 72},
        {"prior": "gaussian:2"},
        {"p_present": 0.5},
        {"correlators": 4},
        {"cells_per_chip": 1},
        {"cells_per_chip": None},
        {"pull_in": 0.25, "pull_in_hz": 300},
        {"cn0": None, "cn0_range": "35:45"},
    ],
    ids=str,
)
def test_it_keeps_its_promise(link):
    assert_keeps_promise(pnacq.simulate(**LINK | link, success=0.99, trials=1500), 0.01)


def test_a_prior_a_bank_a_deadline_and_a_penalty_each_do_their_part():
    plain = pnacq.simulate(**LINK, trials=600)
    for faster in ({"prior": "gaussian:2"}, {"correlators": 4}):
        assert pnacq.simulate(**LINK, **faster, trials=600).mean_time_s_ci[1] < plain.mean_time_s_ci[0]
    hurried = pnacq.simulate(**LINK, deadline=plain.time_quantiles_s["0.5"], trials=600)
    assert abs(hurried.p_no_lock - 0.5) < Z * math.sqrt(0.5 / 600)
    fined = pnacq.simulate(**LINK, penalty=0.01, success=0.5, trials=600)
    assert fined.counts["false_locks"] > 0 and fined.counts["right"] == 600


def test_it_is_far_faster_than_a_triple_dwell_with_the_same_fft():
    link = LINK | {"cells": 200, "doppler": 5000, "doppler_search": "parallel"}
    joint = pnacq.simulate(**link, trials=1000)
    assert joint.mean_energy_ci[1] < 1800
    assert 2 * joint.mean_time_s < pnacq.predict(**link | {"policy": "triple-dwell"}).mean_time_s


@pytest.mark.parametrize("link", [{"fading": 0.02}, {"echo": "1.5:3"}], ids=str)
def test_what_it_has_no_hypothesis_for_is_left_to_the_hand_over(link):
    measured = pnacq.simulate(**LINK, **link, success=0.99, trials=150, engine="simpy", workers=1)
    assert "vain_hand_overs" in measured.counts
    assert_keeps_promise(measured, 0.01)


def test_both_engines_give_the_same_trials():
    options = {"rf": 1e8, "switch_time": 1e-4, "correlators": 2}
    compiled, interpreted = (
        block_records(job_of(engine=each, **options), Block(0, 8)) for each in ("compiled", "simpy")
    )
    np.testing.assert_allclose(interpreted, compiled, rtol=1e-9, atol=1e-9)


def test_the_waveform_level_agrees():
    link = LINK | {"code": "gps:1", "rf": 2e8, "bit_rate": 50, "success": 0.99}
    on_samples = pnacq.simulate(**link, level="waveform", engine="simpy", trials=200, workers=1)
    assert_keeps_promise(on_samples, 0.01)
    assert_alike(on_samples, pnacq.simulate(**link, trials=2000))


def test_a_correlator_between_cells_hears_the_triangle():
    job = job_of("waveform", "simpy", doppler=0, cn0=100, chip_rate=1e6, dwell=1.023e-3, timing_offset=0.0)
    rig, rng, sizes = for_python(job.rig()), np.random.default_rng(0), []
    rig.front.hide(10, rng)
    for place in range(17, 26):
        rig.cells[0] = rig.steering.margin + place
        rig.steering.steer_cells(rig.cells, 1)
        rig.front.dwell(rig.cells, 1, 0, 0, rig.z, rng)
        sizes.append(abs(rig.z[0]) / job.design.stages[0].d)
    np.testing.assert_allclose(sizes, 1 - abs(np.arange(-4, 5)) / 4, atol=0.003)


def test_it_says_what_it_asks_of_the_hardware():
    measured = pnacq.simulate(**LINK, trials=10)
    weights = job_of().rig().policy.posterior_of.weights.size
    assert measured.to_json()["hardware"]["weights"] == weights
    assert f"{weights} weights" in " ".join(str(measured).split()) and "operations a second" in " ".join(
        str(measured).split()
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [({"doppler_search": "serial"}, "--doppler-search parallel"), ({"cells": 2**22}, "may keep")],
)
def test_what_it_cannot_do_is_refused(options, words):
    with pytest.raises(pnacq.InputError, match=words):
        pnacq.simulate(**LINK | options, trials=1)


@pytest.mark.parametrize(
    "link",
    [
        {"cn0": 45, "cn0_range": "30:55", "true_cn0": 55},
        {"cn0": 60, "min_dwell": 1e-3},
        {"code": "barker:2", "cells": 4},
    ],
    ids=str,
)
def test_neither_a_very_telling_visit_nor_a_tiny_code_loses_the_signal(link):
    options = LINK | {"doppler": 0, "deadline": 5, "success": 0.99} | link
    assert_keeps_promise(pnacq.simulate(**options, trials=300), 0.01)


def test_a_sum_outlasts_the_move_of_another_correlator():
    link = LINK | {"cells": 100, "correlators": 4, "trials": 500}
    assert_alike(pnacq.simulate(**link), pnacq.simulate(**link, switch_time=1e-4))
