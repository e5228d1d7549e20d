"""A Doppler search that tests every frequency in each dwell."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import pnacq
from pnacq.dsp.largest_bin import any_bin_chance, one_bin_chance
from pnacq.dsp.spectra import new_mean_over_bins, new_spectra
from pnacq.experiments.engine.trials.job import Block, Job, block_records
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.solve import design_from
from tests.agreement import CHANCE, Z, assert_alike

LINK = {"cells": 30, "cells_per_chip": 2, "cn0": 38, "doppler": 3000, "doppler_search": "parallel"}
PARTS, BINS = 8, 16


def spectra_of(looks=1, span=1, rows=1):
    """Its frequencies are those of an FFT of twice the length, in cycles a partial sum."""
    sizes = {"span": span, "neighbours": 0, "cells": 5, "rows": rows}
    spectra = new_spectra(
        [np.fft.fftfreq(BINS)], [looks], [PARTS], partial_s=1.0, move_s=0.0, scale=1.0, **sizes
    )
    spectra.start_spectra()
    return spectra


@given(st.integers(0, 2**32), st.integers(1, 3))
def test_a_dwell_is_the_largest_bin_of_a_padded_fft(seed, looks):
    z = np.random.default_rng(seed).normal(size=(2, looks, PARTS, 2)) @ [1, 1j]
    energies = (abs(np.fft.fft(z, BINS)) ** 2).sum(1) / PARTS
    spectra, outputs = spectra_of(looks, rows=2), z.ravel().copy()
    spectra.transform_dwell(np.array([4, 1]), 2, 0, outputs)
    np.testing.assert_allclose((abs(outputs[: 2 * looks]) ** 2).reshape(2, -1).sum(1), energies.max(1))
    assert spectra.strongest_hertz(1) == np.fft.fftfreq(BINS)[energies[1].argmax()]
    assert np.isnan(spectra.strongest_hertz(2))


@pytest.mark.parametrize("signal", [0, 5])
def test_evidence_is_the_mean_of_the_bins_ratios_over_a_visit(signal):
    z, d = np.random.default_rng(0).normal(size=(2, 3 * PARTS, 2)) @ [1, 1j] + signal, 1.3
    spectra, llr, total = spectra_of(span=3), np.zeros(1), 0.0
    detector = new_mean_over_bins(d, spectra)
    for dwell in z.reshape(6, PARTS).copy():
        spectra.transform_dwell(np.array([2]), 1, 0, dwell)
        detector.weigh(np.array([2]), 1, 0, dwell, llr)
        total += llr[0]
    x = d * abs(z @ np.exp(-2j * np.pi * np.outer(np.arange(3 * PARTS), np.fft.fftfreq(BINS)))) / PARTS**0.5
    each = (np.log(special.i0e(x)) + x - 3 * d * d / 2).sum(0)
    assert total == pytest.approx(special.logsumexp(each) - np.log(BINS), abs=1e-3)


@pytest.mark.parametrize(("looks", "bins", "alpha"), [(1, 20, 0.2), (1, 20, 0.01), (4, 5, 0.05)])
def test_noise_passes_in_some_bin_as_often_as_is_calculated(looks, bins, alpha):
    z = np.random.default_rng(1).normal(size=(60_000, looks, 20, 2)) @ [1, 1j]
    energies = (abs(np.fft.fft(z, 40)[..., :bins]) ** 2).sum(1) / 40
    one_bin = one_bin_chance(alpha, bins)
    assert any_bin_chance(one_bin, bins) == pytest.approx(alpha, rel=1e-4)
    counted = np.mean(energies.max(1) > special.gammainccinv(looks, one_bin))
    assert abs(counted - alpha) < 0.05 * alpha + Z * (alpha / len(z)) ** 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "triple-dwell"},
        {"policy": "triple-dwell", "bit_rate": 1000},
        {"policy": "triple-dwell", "rf": 1.5e9, "code": "gps:1"},
        {"policy": "tong"},
        {"policy": "single-dwell", "phase": "dwell", "correlators": 3},
    ],
    ids=str,
)
def test_a_threshold_test_keeps_its_promise_and_its_predicted_time(options):
    for cn0 in (48, 38):
        measured = pnacq.simulate(**LINK, **options, true_cn0=cn0, success=0.99, trials=1500)
        assert measured.trials - measured.tally.right <= stats.binom.isf(CHANCE, 1500, 0.01)
    low, high = measured.mean_time_s_ci
    assert 0.85 * low < pnacq.predict(**LINK, **options, success=0.99).mean_time_s < 1.15 * high


@pytest.mark.parametrize(
    "policy", ["first-yes", "shortlist", "maximum", "sprt-visit", "bayes-hard", "bayes-soft"]
)
def test_every_family_can_use_it(policy):
    options = LINK | {"cells": 12, "policy": policy, "success": 0.99}
    measured = pnacq.simulate(**options, engine="simpy", workers=1, trials=60)
    assert measured.cells == 12 and measured.tally.right >= 60 - stats.binom.isf(CHANCE, 60, 0.01)
    assert measured.frequency_error_hz["0.9"] < 631


def test_it_is_faster_than_one_bin_a_dwell():
    times = [
        pnacq.predict(**LINK | {"doppler_search": each}, policy="triple-dwell")
        for each in ("parallel", "serial")
    ]
    assert 1.5 * times[0].mean_time_s < times[1].mean_time_s


def test_partial_sums_from_samples_agree():
    options = LINK | {"policy": "double-dwell", "code": "gps:1", "cells": 16, "bit_rate": 50}
    on_samples = pnacq.simulate(**options, level="waveform", engine="simpy", trials=200, workers=1)
    assert_alike(on_samples, pnacq.simulate(**options, trials=2000))


def test_both_engines_give_the_same_trials():
    design = design_from(DesignOptions.load(None, LINK | {"policy": "double-dwell", "correlators": 3}))
    compiled, interpreted = (
        block_records(Job(design, "statistic", each, 1), Block(0, 10)) for each in ("compiled", "simpy")
    )
    np.testing.assert_allclose(interpreted, compiled, rtol=1e-9, atol=1e-9)


def test_a_threshold_or_a_beta_that_is_given_is_of_the_largest_bin():
    link = LINK | {"policy": "single-dwell"}
    assert pnacq.predict(**link, d=6, threshold=12).threshold == pytest.approx(12, rel=1e-4)
    assert pnacq.predict(**link, d=6, beta=0.3).beta == pytest.approx(0.3, rel=1e-3)
    assert pnacq.predict(**link, alpha=1e-4, beta=0.3).beta == pytest.approx(0.3, rel=0.05)


def test_a_phase_that_no_bin_keeps_is_refused():
    with pytest.raises(pnacq.InputError, match="leave out --doppler-search"):
        pnacq.simulate(**LINK, policy="bayes-held", phase="search")
