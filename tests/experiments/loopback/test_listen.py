import json

import numpy as np
import pytest

import pnacq
from pnacq.errors import RunError
from pnacq.hw.audio.link import PRESETS, waveform
from pnacq.hw.audio.tape import Recorder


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
