"""The joint search on a recording, where it is given neither the Doppler nor a cell on the signal."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import pnacq
from pnacq.dsp.acquisition import Signal
from pnacq.dsp.baseband import to_baseband
from pnacq.experiments.engine import step
from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.recordings.joint import joint_trials, steered_front
from pnacq.experiments.recordings.plan import plan_search
from pnacq.experiments.recordings.policy import design_for
from pnacq.hw.front_end import TICKS_A_SAMPLE
from tests.agreement import CHANCE, Z

JOINT = {"policy": "bayes-joint", "code": "gps:7"}
RATE, START, DOPPLER, CN0, L1 = 5e6, 1234.4, -4100, 45, 1575.42e6
SENT = Signal("gps:7", START / RATE, DOPPLER, DOPPLER / L1, CN0, 0.0)


def main_lobe(chips, power=2):
    """The correlation at this timing error that a rectangular chip keeps in its main lobe."""
    return integrate.quad(lambda f: np.sinc(f) ** power * np.cos(2 * np.pi * f * chips), -1, 1)[0]


# By which a correlator at a random timing hears more than the triangle would give it, for one peak.
WIDER_DB = 10 * math.log10(main_lobe(0, 4) / main_lobe(0) ** 2 / (2 / 3))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("made") / "a.sigmf-meta"
    signal = {"code": "gps:7", "cn0": CN0, "doppler": DOPPLER, "start_sample": START, "bit_periods": 20}
    pnacq.generate(path, **signal, sample_rate=RATE, duration=0.3)
    return path


def design_and_front(path, signal=SENT):
    """Placed by what was sent, with no FFT search."""
    options = AcquireOptions.load(None, JOINT | {"file": path, "cells": 16})
    plan = plan_search(options)
    design = design_for(options, plan, signal.code, CN0)
    samples = to_baseband(plan.recording.read(plan.part), RATE, 0, 2 * 1.023e6)
    return design, steered_front(design, plan, samples, signal)


def assert_keeps_promise(measured):
    assert measured.trials - measured.tally.right <= stats.binom.isf(CHANCE, measured.trials, 1e-3)


def ratio_to_simulate(measured, more_db):
    link = measured.design.scenario
    same = {key: getattr(link, key) for key in ("chip_rate", "doppler", "deadline")}
    same |= {"code": link.code_name, "cells": link.timings, "bit_rate": link.impairments.bit_rate}
    simulated = pnacq.simulate(
        policy="bayes-joint", cells_per_chip=1, cn0=link.cn0_dbhz + more_db, trials=1000, **same
    )
    return measured.mean_time_s / simulated.mean_time_s


def test_a_correlator_hears_the_signal_as_far_off_as_its_lock_would_be_scored(made):
    """Anywhere in the recording, over which the code drifts by most of a chip, and at the whole Doppler."""
    (_, front), rng = design_and_front(made), np.random.default_rng(1)
    chips = int(front.dwells.ticks[0]) // TICKS_A_SAMPLE
    front = front._replace(dwells=front.dwells._replace(looks=np.array([500 // chips])))
    z, errors, energies = np.zeros(500 // chips, complex), [], []
    carrier = np.exp(2j * np.pi * DOPPLER * np.arange(len(z)) * chips / 1.023e6) / math.sqrt(len(z))
    for place in np.repeat(np.arange(-4, 5) / 4, 30):
        front.hide(5, rng)
        probe = front.grid.steer(0, 5, 0.0, place)
        front.dwell(np.array([probe]), 1, 0, int(rng.integers(200_000)) * TICKS_A_SAMPLE, z, rng)
        errors.append(front.errors(probe)[0])
        energies.append(abs(np.vdot(carrier, z)) ** 2)
    peak = 2 * 10 ** (CN0 / 10) * len(z) * chips / 1.023e6 / main_lobe(0)
    signals = peak * np.array([main_lobe(error) for error in errors]) ** 2
    scores = (np.array(energies) - signals - 2) / np.sqrt(4 + 4 * signals)
    for side in (np.array(errors) < 0, np.array(errors) > 0):
        assert abs(scores[side].mean()) < Z / math.sqrt(side.sum())


def test_noise_has_unit_variance_at_every_timing(made):
    (_, front), sums = design_and_front(made), np.zeros(100_000, complex)
    for delay in (0.0, 0.125, 0.6):
        front.put_partial_sums(sums, 0, 1, delay)
        sidelobes = 10 ** (CN0 / 10) / 1.023e6 * main_lobe(0, 4) / main_lobe(0)
        assert abs(np.mean(abs(sums) ** 2) / 2 - 1 - sidelobes) < Z / math.sqrt(len(sums))


def test_the_signal_lies_anywhere_in_its_cell(made):
    (_, front), rng, errors = design_and_front(made), np.random.default_rng(1), []
    for _ in range(500):
        front.hide(3, rng)
        errors.append(front.errors(3)[0])
    assert stats.kstest(errors, stats.uniform(-0.5, 1).cdf).pvalue > CHANCE


def test_the_doppler_that_was_found_only_scores_the_lock(made):
    told, misled = (
        np.array(list(joint_trials(*design_and_front(made, signal), seed=1, trials=25)))
        for signal in (SENT, SENT._replace(doppler_hz=4000.0))
    )
    np.testing.assert_array_equal(misled[:, step.TICKS], told[:, step.TICKS])
    assert (told[:, step.RIGHT].sum(), misled[:, step.RIGHT].sum()) == (25, 0)


def test_a_generated_signal_takes_as_long_as_simulated(made):
    result = pnacq.acquire(made, **JOINT, cells=32, trials=1000)
    assert_keeps_promise(result.measured)
    assert result.measured.design.scenario.impairments.bit_rate == pytest.approx(50)
    assert not any("drift" in note for note in result.notes)
    # Times scatter by about 0.8 of their mean.
    assert ratio_to_simulate(result.measured, WIDER_DB) == pytest.approx(1, abs=Z * 0.8 * math.sqrt(2 / 1000))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (
            "L1_20211125_004000_12MHz_I.bin",
            {"format": "ri8", "sample_rate": 12e6, "carrier": 3e6, "code": "gps:5"},
        ),
        (
            "L1_20211202_084700_4MHz_IQ.bin",
            {"format": "ci8", "sample_rate": 4e6, "rf": -L1, "code": "gps:31"},
        ),
    ],
)
def test_a_real_satellite_takes_as_long_as_simulated(data_folder, name, options):
    measured = pnacq.acquire(data_folder / "gnss" / name, policy="bayes-joint", cells=64, **options).measured
    assert_keeps_promise(measured)
    assert 0.75 < ratio_to_simulate(measured, WIDER_DB) < 1.25


def test_an_inverted_spectrum_is_pointed_out_and_followed_once_it_is_given(tmp_path):
    """At this Doppler the code leaves a window that moves the wrong way."""
    raw = {"format": "cf32_le", "sample_rate": 2.5e6, "code": "gps:7", "doppler": 60e3}
    pnacq.generate(tmp_path / "a.bin", **raw, cn0=43, duration=0.05)
    np.fromfile(tmp_path / "a.bin", np.complex64).conj().tofile(tmp_path / "b.bin")
    search = raw | JOINT | {"doppler": 65e3, "cells": 8, "trials": 400}
    unaware, aware = (pnacq.acquire(tmp_path / "b.bin", **search, rf=rf) for rf in (None, -L1))
    assert any("--rf=-1575420000" in note for note in unaware.notes)
    assert not any("--rf" in note for note in aware.notes)
    assert_keeps_promise(aware.measured)
    assert unaware.measured.p_correct_ci[1] < aware.measured.p_correct_ci[0]


def test_a_sound_whose_carrier_is_under_its_chip_rate_with_a_bank(tmp_path):
    pnacq.generate(tmp_path / "a.wav", preset="cable", doppler=0.8, duration=2)
    options = {"preset": "cable", "doppler": 1, "correlators": 3, "switch_time": 1e-3, "trials": 200}
    measured = pnacq.acquire(tmp_path / "a.wav", policy="bayes-joint", **options).measured
    assert (measured.cells, measured.design.scenario.rf) == (31, pytest.approx(9000))
    assert_keeps_promise(measured)


@pytest.mark.parametrize("span", [0, 5000])
def test_a_signal_without_noise_is_found(tmp_path, span):
    pnacq.generate(tmp_path / "a.sigmf-meta", code="gps:7", no_noise=True, duration=0.005)
    result = pnacq.acquire(tmp_path / "a.sigmf-meta", **JOINT, doppler=span, cells=16, trials=200)
    assert_keeps_promise(result.measured)


@pytest.mark.parametrize("more", [[], ["--switch-time", 1]], ids=["the whole code", "a move past its end"])
def test_searches_that_run_out_of_recording_are_counted(cli, made, more):
    words = ["--code", "gps:7", "--policy", "bayes-joint", "--duration", 0.008, "--trials", 23, "--json"]
    result = cli("acquire", made, *words, *more).json
    assert (result["cells"], result["trials"]) == (1023, 23)
    assert result["counts"]["late"] >= 18
    assert result["mean_time_s"] <= 0.006 + 1e-9
    assert any("ran out" in note for note in result["notes"])
    assert pnacq.acquire(config=result["files"][0]).measured.mean_time_s == result["mean_time_s"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--policy bayes-soft --bit-rate 50", "bayes-joint"),
        ("--policy bayes-joint --bit-rate=-1", "bit-rate"),
        ("--policy bayes-joint --cells 1024", "1023"),
        ("--policy bayes-joint --rf 1575.42", "in Hz"),
    ],
)
def test_bad_input_is_refused_before_the_search(cli, made, tmp_path, words, cause):
    status, _, message = cli("acquire", made, *words.split())
    assert (status, cause in message) == (2, True)
    assert not (tmp_path / "results").exists()
