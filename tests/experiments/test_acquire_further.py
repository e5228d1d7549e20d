"""Other codes and chips, wrong clocks and late starts. The signals are made from first principles."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pnacq
from pnacq.dsp.acquisition import find_codes
from pnacq.dsp.codes import code_from_name

RATE, L1 = 2.048e6, 1575.42e6
GPS = {number: code_from_name(f"gps:{number}") for number in (3, 7)}
OWN = np.random.default_rng(0).choice([-1, 1], 10230)
SIGNS = np.random.default_rng(1).choice([-1, 1], 97)


def sent(code, seconds, start, hertz, cn0, rate=RATE, chip_rate=1.023e6, ppm=0.0, signs=(1,), boc=False):
    """At a level that suits `noise`. Each period takes the next of `signs`."""
    index = np.arange(round(rate * seconds))
    phase = (index - start) * chip_rate * (1 + ppm / 1e6) / rate + 1e-9
    period, chip = np.divmod(np.floor(phase).astype(int), code.size)
    chips = code[chip] * np.take(signs, period, mode="wrap") * np.where(boc & (phase % 1 >= 0.5), -1, 1)
    return 10 ** (cn0 / 20) * chips * np.exp(2j * np.pi * hertz * index / rate + 1j)


def noise(seconds, rate=RATE, seed=1):
    """N0 = 1."""
    return np.random.default_rng(seed).normal(0, np.sqrt(rate / 2), 2 * round(rate * seconds)).view(complex)


def filtered(samples, factor):
    """As a receiver's filter leaves them, at a rate that is lower by this factor."""
    spectrum, half = np.fft.fft(samples), samples.size // factor // 2
    return np.fft.ifft(np.r_[spectrum[:half], spectrum[-half:]]) / factor


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    path = tmp_path_factory.mktemp("further") / "a.bin"

    def run(samples, rate=RATE, code="gps:7", **options):
        samples.astype("<c8").tofile(path)
        return pnacq.acquire(path, format="cf32_le", sample_rate=rate, code=code, workers=1, **options)

    return run


def assert_found(found, start, hertz, cn0, rate=RATE, samples=0.4):
    """The main lobes, and noise that folds in with no filter, cost up to 1 dB."""
    assert found.start_s * rate == pytest.approx(start, abs=samples)
    assert found.doppler_hz == pytest.approx(hertz, abs=25)
    assert found.cn0_dbhz == pytest.approx(cn0 - 0.5, abs=1.5)


@pytest.mark.parametrize("code", ["gps:7", OWN[:1023]], ids=["gps", "own"])
def test_a_sign_that_changes_with_every_period_splits_no_peak(search, code):
    chips = GPS[7] if isinstance(code, str) else code
    result = search(sent(chips, 0.01, 1024, 1500, 48, signs=(1, -1)) + noise(0.01), code=code)
    assert_found(*result.detections, 1024, 1500, 48)
    surface = result.surface(result.codes[0])
    assert surface.doppler_hz[surface.energies.max(axis=1).argmax()] == 1500


def test_changes_of_sign_cost_no_detections(search):
    """White noise makes Gamma(11), whose threshold here is under 45. The signal adds 55 or more."""
    trials, missed = 30, 0
    for seed in range(trials):
        samples = sent(OWN[:1023], 0.01, 1024, 30 * seed, 38.5, signs=SIGNS[seed:]) + noise(0.01, seed=seed)
        missed += not search(samples, code=OWN[:1023], doppler=1000).detections
    assert missed <= stats.binom.isf(1e-4, trials, stats.ncx2.cdf(2 * 45, 22, 2 * 55))


def test_a_weak_signal_whose_sign_changes_is_found_by_its_steady_phase(search):
    """It adds about 80 to the energy of 100 looks, which is too little for the test by the tail."""
    samples = sent(OWN[:1023], 0.1, 1024, 200, 30, signs=SIGNS) + noise(0.1)
    assert_found(*search(samples, code=OWN[:1023], doppler=250, duration=0.1).detections, 1024, 200, 30)


def test_a_strong_gps_signal_whose_sign_changes_has_the_others_searched_for_that(search):
    strong, weak = (
        sent(GPS[number], 0.02, 1024, 500, cn0, signs=(1, -1)) for number, cn0 in ((3, 46), (7, 36))
    )
    result = search(strong + weak + noise(0.02), code="gps:3,7", duration=0.02, doppler=500)
    assert [found.code for found in result.detections] == ["gps:3", "gps:7"]


@settings(max_examples=15)
@given(st.floats(1, 2000), st.floats(-500, 500), st.sampled_from([2.048e6, 2.6e6, 4e6]))
def test_boc_is_never_found_on_a_side_peak(search, start, hertz, rate):
    samples = sent(OWN[:1023], 0.005, 8 * start, hertz, 48, 8 * rate, signs=SIGNS, boc=True)
    samples = filtered(samples, 8) + noise(0.005, rate)
    (found,) = search(samples, rate, OWN[:1023], pulse="boc", doppler=500).detections
    assert (found.start_s - start / rate) * 1.023e6 == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    ("rate", "seconds", "signal"),
    [
        (12e6, 0.02, {"chip_rate": 10.23e6, "ppm": -3}),
        (12e6, 0.01, {"chip_rate": 10.23e6, "ppm": 100}),
        (4e6, 0.04, {"boc": True, "ppm": -100}),
    ],
)
def test_a_code_of_10230_chips(search, rate, seconds, signal):
    samples = sent(OWN, seconds, 5432, 300, 44, rate, signs=SIGNS, **signal) + noise(seconds, rate)
    options = {"chip_rate": signal.get("chip_rate"), "pulse": "boc" if "boc" in signal else None}
    result = search(samples, rate, OWN, doppler=500, duration=seconds, **options)
    assert_found(*result.detections, 5432, 300, 44, rate)


def test_galileo_in_the_public_recordings(data_folder):
    truths = json.loads((data_folder / "gnss" / "galileo-truth.json").read_text())["files"]
    files = json.loads((Path(__file__).parents[1] / "reference" / "gnss-truth.json").read_text())["files"]
    for name, truth in truths.items():
        rate, present = files[name]["sample_rate"], {one["prn"]: one for one in truth["satellites"]}
        result = pnacq.acquire(
            data_folder / "gnss" / name,
            **{"format": files[name]["datatype"], "sample_rate": rate, "carrier": files[name]["if_hz"]},
            **{"code": f"{data_folder}/codes/galileo-e1c.txt:1-36", "pulse": "boc", "duration": 0.04},
        )
        found = {int(one.code.rpartition(":")[2]): one for one in result.detections}
        assert present.keys() - set(truth["marginal"]) <= found.keys() <= present.keys()
        for number, one in found.items():
            assert abs(one.start_sample - present[number]["start_sample"]) / rate * 1.023e6 <= 0.25
            assert one.doppler_hz == pytest.approx(present[number]["doppler_hz"], abs=100)
            assert one.cn0_dbhz == pytest.approx(present[number]["cn0_dbhz"], abs=2.5)


@pytest.mark.parametrize(
    ("ppm", "seconds", "cn0"), [(51.5, 0.1, 45), (100, 0.01, 48), (-100, 0.1, 33), (-45, 0.01, 50)]
)
def test_a_code_is_timed_at_its_own_rate(search, ppm, seconds, cn0):
    samples = sent(GPS[7], seconds, 900, 80_200, cn0, ppm=ppm) + noise(seconds)
    result = search(samples, carrier=80_000, duration=seconds, doppler=500)
    assert_found(*result.detections, 900, 200, cn0)
    assert result.detections[0].chip_rate_ppm == pytest.approx(ppm, abs=0.5e6 / (RATE * seconds))
    assert "ppm" in result.notes[-1]


def test_a_strong_signal_shows_the_clock_for_a_weak_one(search):
    samples = sent(GPS[7], 0.06, 900, 200, 45, ppm=-90) + sent(GPS[3], 0.06, 100, -400, 34, ppm=-90)
    strong, weak = search(samples + noise(0.06), code="gps:3,7", duration=0.06, doppler=500).detections
    assert_found(strong, 900, 200, 45)
    assert_found(weak, 100, -400, 34)


@pytest.mark.parametrize("hertz", [6500, 9700, -157_000])
def test_signals_beyond_the_default_span(search, hertz):
    other = hertz + np.sign(hertz) * 4000
    samples = sum(
        sent(GPS[number], 0.01, start, doppler, cn0, ppm=1e6 * doppler / L1)
        for number, start, doppler, cn0 in ((7, 500, hertz, 54), (3, 77, other, 42))
    )
    result = search(samples + noise(0.01), code="gps:3,7")
    assert_found(result.detections[0], 500, hertz, 54)
    assert_found(result.detections[1], 77, other, 42)
    assert "Nothing lay within ±5000 Hz" in str(result)
    assert abs(result.doppler_centre_hz - hertz) < result.doppler_span_hz


def test_a_drift_too_small_to_show_is_not_called_unexplained(search):
    """The code gains a third of a sample, just as its Doppler implies."""
    result = search(sent(GPS[7], 0.005, 500, 50_000, 55, ppm=5e10 / L1) + noise(0.005), doppler=51_000)
    assert_found(*result.detections, 500, 50_000, 55)
    assert result.notes == []


def test_a_span_that_is_given_is_kept(search):
    assert search(sent(GPS[7], 0.01, 500, 30_000, 45) + noise(0.01), doppler=5000).detections == []


def test_an_image_a_chip_rate_away_gives_way_to_its_source(search):
    samples = sent(OWN[:255], 0.02, 900, 51_000, 50, 4e5, 5e4) + noise(0.02, 4e5)
    (found,) = search(samples, 4e5, OWN[:255], chip_rate=5e4).detections
    assert_found(found, 899.5, 51_000, 50, 4e5)


def test_a_neighbouring_channel_is_not_taken_for_a_wrong_clock(search):
    samples = sent(code_from_name("glonass"), 0.004, 9, 562_500, 56, 4e6, 511e3) + noise(0.004, 4e6)
    result = search(samples, 4e6, "glonass")
    assert result.detections == []
    assert "within ±166200 Hz" in str(result)


@pytest.mark.parametrize(("begins", "seconds"), [(1.5, 3), (0.55, 2), (1.1, 1.4)])
def test_a_sound_that_begins_late(tmp_path, begins, seconds):
    samples = sent(code_from_name("mseq:10"), seconds, 2400, 8000, 40, 48000, 8000)
    samples[: round(48000 * begins)] = 0
    soundfile.write(tmp_path / "a.wav", (samples + noise(seconds, 48000) / 2**0.5).real / 2000, 48000)
    result = pnacq.acquire(tmp_path / "a.wav", doppler=2)
    (found,) = result.detections
    assert found.begins_s == pytest.approx(begins, abs=0.01)
    assert 0 <= found.start_s - found.begins_s < 1023 / 8000
    assert found.start_sample % 6138 == pytest.approx(2400, abs=2)
    assert found.cn0_dbhz == pytest.approx(40, abs=1.5)
    assert f"begins at {found.begins_s:.4f} s" in str(result)


@pytest.mark.parametrize(("begins", "hertz"), [(0.0043, 1200), (0.9312, 1200), (0.9, 40_000)])
def test_a_radio_signal_that_begins_late(search, begins, hertz):
    samples = sent(GPS[7], 1, 900, hertz, 48, ppm=1e6 * hertz / L1)
    samples[: round(RATE * begins)] = 0
    (found,) = search(samples + noise(1)).detections
    assert found.begins_s == pytest.approx(begins, abs=3e-4)
    period = 2048 / (1 + hertz / L1)
    assert_found(found, 900 + period * np.ceil((RATE * begins - 900) / period), hertz, 48)


def test_a_duration_that_is_given_is_kept(search):
    samples = sent(GPS[7], 0.03, 900, 0, 48) * (np.arange(61440) > 30_000) + noise(0.03)
    assert search(samples, duration=0.01, doppler=500).detections == []
    (found,) = search(samples, duration=0.03, doppler=500).detections
    assert found.begins_s * RATE == pytest.approx(30_000, abs=500)
    assert_found(found, 900, 0, 48)


def test_a_steady_signal_has_no_beginning_and_no_rate_of_its_own(search):
    for seed in range(20):
        samples = sent(GPS[7], 0.01, 100 * seed, 0, 39 + seed) + noise(0.01, seed=seed)
        (found,) = search(samples, doppler=0).detections
        assert (found.begins_s, found.chip_rate_ppm) == (None, 0)


@pytest.mark.parametrize(("rate", "share"), [(1e6, 0.77), (4e5, 0.37)])
def test_a_recording_under_the_chip_rate_is_found_at_its_loss(search, rate, share):
    """`share` is the integral of sinc² over the band."""
    samples = filtered(sent(GPS[7], 0.01, 4000, 1000, 50, 20 * rate), 20) + noise(0.01, rate)
    (found,) = search(samples, rate).detections
    assert_found(found, 200, 1000, 50.5 + 10 * np.log10(share), rate)


def test_noise_alone_meets_the_false_alarm_rate_over_all_the_further_searches(search):
    """Each trial has three parts, and looks at 100 ppm and 165 kHz each way."""
    trials, rate = 20, 0.1
    results = [search(noise(0.03, 4e5, seed), 4e5, OWN[:255], false_alarm=rate) for seed in range(trials)]
    assert sum(bool(result.detections) for result in results) <= stats.binom.isf(1e-3, trials, rate)
    assert any("±165000 Hz" in str(result) and "went on to 0.03 s" in str(result) for result in results)


def test_the_searches_share_the_false_alarms(search, monkeypatch):
    rates = []

    def counted(samples, grid, codes, false_alarm, *rest):
        rates.append(false_alarm)
        return find_codes(samples, grid, codes, false_alarm, *rest)

    monkeypatch.setattr("pnacq.experiments.recordings.part.find_codes", counted)
    assert search(noise(0.1, 4e5), 4e5, OWN[:255], false_alarm=0.01).detections == []
    assert (len(rates) > 10, sum(rates)) == (True, pytest.approx(0.01))


def test_a_policy_runs_on_boc_chips(search):
    samples = sent(OWN[:1023], 0.05, 900, 300, 50, 5e6, boc=True) + noise(0.05, 5e6)
    options = {"code": OWN[:1023], "pulse": "boc", "doppler": 500, "cells": 8, "trials": 20}
    result = search(samples, 5e6, policy="first-yes", **options)
    assert result.measured.counts["wrong"] == 0
    assert result.measured.design.scenario.cn0_dbhz == pytest.approx(49.3, abs=0.7)
