import json

import numpy as np
import pytest

import pnacq
from pnacq.dsp.pulse import root_raised_cosine
from pnacq.errors import RunError
from pnacq.hw.audio.link import PRESETS, waveform
from pnacq.hw.audio.listening import ListeningFrontEnd, Overheard
from pnacq.hw.audio.tape import Recorder
from pnacq.hw.front_end import TICKS_A_SAMPLE, CellGrid, Dwells
from tests.agreement import Z, assert_alike, assert_count, error


def noisy(preset, seconds, ppm, cn0_dbhz=None):
    """The code from a player whose clock runs `ppm` fast, in white noise."""
    link = PRESETS[preset]
    code = waveform(link, 48000 / (1 + ppm * 1e-6), 48000 * seconds, start=1234.5)
    density = 10 ** (-(cn0_dbhz or link.cn0_dbhz) / 10)
    return 0.01 * (code + np.random.default_rng(1).normal(0, np.sqrt(density * 24000), len(code)))


def listen_to(tmp_path, sound, **options):
    recorder = Recorder(tmp_path / "a.wav", 48000, json.dumps({"listen": True, **options}))
    recorder.write(np.column_stack([sound, 0 * sound, 0 * sound]).astype(np.float32))
    recorder.close()
    return pnacq.loopback(replay=tmp_path / "a.wav", duration=len(sound) / 48000)


def test_a_player_on_another_clock_is_found(tmp_path):
    result = listen_to(tmp_path, noisy("cable", 4, 100))
    assert result.doppler_hz == pytest.approx(0.9, abs=0.1)
    assert result.drift_ppm == pytest.approx(-100, abs=10)
    assert result.cn0_dbhz == pytest.approx(33, abs=0.5)
    assert result.trials * result.mean_time_s > 3.5  # the searches fill the sound
    assert result.counts["wrong"] == result.near_locks <= 1
    assert result.timing_error_chips["0.5"] < 0.125  # which the nearest cell alone would give
    assert (result.glitches, result.discarded_trials) == (0, 1)  # the one that the end cut short


def test_the_search_covers_frequency(tmp_path):
    """A shift of 150 Hz, which turns a dwell of d = 5 by a whole cycle."""
    spectrum = np.fft.rfft(noisy("cable", 2, 0))
    result = listen_to(tmp_path, np.fft.irfft(np.roll(spectrum, 300)), doppler=170, d=[5], cells=8)
    assert result.design.bins == 4
    assert result.doppler_hz == pytest.approx(150, abs=0.2)
    assert result.counts["right"] >= result.trials - 1 >= 2


def test_the_hand_over_leaves_an_echo(tmp_path):
    """Of -3 dB, 10.25 chips early. Without it a third of the locks are there."""
    code = waveform(PRESETS["cable"], 48000, 48000 * 6, start=1234.5 + 41)
    result = listen_to(tmp_path, noisy("cable", 6, 0) + 0.007 * code)
    assert result.trials > 20
    assert result.counts["wrong"] <= 1
    assert result.design.hand_over.timing.probes.max() == pytest.approx(10.25 + 0.5)


def test_the_room_preset(tmp_path):
    result = listen_to(tmp_path, noisy("room", 9, -50), preset="room")
    assert result.doppler_hz == pytest.approx(-0.35, abs=0.1)
    assert result.counts["right"] + result.near_locks == result.trials >= 4


def test_a_gap_in_the_loop_discards_its_trial(tmp_path):
    loop = np.append(noisy("cable", 2, 0)[:80000], np.zeros(9001))
    result = listen_to(tmp_path, np.resize(loop, 5 * 48000))
    assert result.glitches == 2
    assert result.discarded_trials >= 3
    assert result.counts["right"] + result.near_locks == result.trials > 20


@pytest.mark.parametrize(("level", "message"), [(0, "is silent"), (0.1, "does not hear mseq:5.*generate")])
def test_no_code_to_hear(tmp_path, level, message):
    with pytest.raises(RunError, match=message):
        listen_to(tmp_path, level * np.random.default_rng(1).normal(size=96000))


@pytest.mark.parametrize("slip", [0.0, 0.25, -0.3, 0.5, 1.0])
def test_a_probe_is_heard_and_scored_where_it_has_slipped_to(slip):
    """Half of the slip is given, and half follows from the probe's frequency by the middle of the look."""
    link, chips, hertz, wait_s = PRESETS["cable"], 310, 0.01, 0.5
    heard = Overheard(noisy("cable", 1, 0, cn0_dbhz=80), 48000, link, 20)
    middle_s, end_s = wait_s + chips / 2 / 12000, wait_s + chips / 12000
    grid = CellGrid(62, 2, 31, 1, 40, slip / 2 / hertz / middle_s, 0, 0.4, 100, np.zeros((2, 3)))
    dwells = Dwells(np.array([2 * chips * TICKS_A_SAMPLE]), np.array([1]), False)
    front, z = ListeningFrontEnd(heard, grid, dwells), np.zeros(2, complex)
    front.hide(20, None)
    # The code began 308.625 chips ago, so the nearest cell is an eighth of a chip late.
    probes = np.array([grid.steer(0, 10, 0, -0.125), grid.steer(1, 10, hertz, slip / 2 - 0.125)])
    front.dwell(probes, 2, 0, round(wait_s * 24000 * TICKS_A_SAMPLE), z, None)
    raised_cosine = np.sinc(slip) * np.cos(np.pi * slip / 4) / (1 - slip**2 / 4)
    assert abs(z[1] / z[0]) == pytest.approx(raised_cosine, abs=0.04)  # sidelobes are 1/31
    assert front.errors(probes[1])[0] == pytest.approx(slip / 2 * (1 + end_s / middle_s), abs=0.02)
    assert front.is_right(probes[1]) == (abs(slip) < 0.4)


def test_the_joint_search_beats_the_default_and_agrees_with_the_simulator(tmp_path):
    usual = listen_to(tmp_path, noisy("cable", 16, 100))
    joint = pnacq.loopback(
        replay=tmp_path / "a.wav", policy="bayes-joint", duration=16, out=tmp_path / "joint"
    )
    assert usual.policy == "bayes-soft"
    spread = np.hypot(error(usual, "mean_time_s"), error(joint, "mean_time_s"))
    assert usual.mean_time_s - joint.mean_time_s > Z * spread
    assert_count(joint.counts["wrong"], joint.trials, 0.001)
    assert joint.trials * joint.mean_time_s > 15.5  # no search was lost
    simulated = pnacq.simulate(tmp_path / "joint/config.toml", cn0=joint.cn0_dbhz, trials=60, engine="simpy")
    assert simulated.design.scenario.parallel
    assert_alike(joint, simulated)


@pytest.mark.parametrize("design", [{"policy": "bayes-joint"}, {"doppler_search": "parallel", "d": [4]}])
def test_partial_sums_find_the_frequency(tmp_path, design):
    """Were a partial sum longer than the design says, the frequency would be off in proportion."""
    shifted = np.fft.irfft(np.roll(np.fft.rfft(noisy("cable", 2, 0)), 300))
    result = listen_to(tmp_path, shifted, doppler=170, pull_in_hz=60, cells=8, **design)
    assert result.design.bins == 1 < result.design.stages[0].bins
    assert result.trials >= 5
    assert_count(result.counts["wrong"], result.trials, 0.001)


def test_a_narrow_pull_in_is_met(tmp_path):
    result = listen_to(tmp_path, noisy("cable", 2, 0), policy="bayes-joint", pull_in=0.25, cells=8)
    assert result.design.scenario.pull_in == 0.25
    pulse, delays = root_raised_cosine(np.arange(-64, 65) / 4, 0.25), np.arange(5)
    matched = np.correlate(pulse, pulse, "same")[64 + delays] / 4
    assert result.design.scenario.shape.correlation(delays / 4) == pytest.approx(matched, abs=1e-3)
    assert result.trials >= 10
    assert_count(result.counts["wrong"], result.trials, 0.001)
