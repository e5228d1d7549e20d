"""The command itself, live, through the real sounddevice and PortAudio."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from scipy import stats

import pnacq
from tests.virtual_card import SERVERS, virtual_card

# It records too: JACK's loopback ports lose blocks of a client that does not read them.
PLAYER = """
import sys, numpy, sounddevice, soundfile
sound, rate = soundfile.read(sys.argv[1], dtype="float32")
sounddevice.playrec(numpy.tile(sound, 20), rate, channels=1, blocksize=1024)
print(flush=True)
sys.stdin.read()
"""

# A busy machine makes the server flag late blocks, and a run gives up after some in a row. These do not.
# A job in the background inherits an ignored Ctrl-C, so its handler is put back.
PATIENT = """
import signal, sys, pnacq.cli, pnacq.experiments.card.bench as bench, pnacq.hw.audio.receiver as receiver
bench.MAX_DISCARDS = receiver.MAX_CALIBRATIONS = 100
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(pnacq.cli.main(sys.argv[1:]))
"""


@contextmanager
def started(*words):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *map(str, words)], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def in_mid_run(out):
    """A run that has finished some trials."""
    with started("-c", PATIENT, "loopback", "--trials", 10_000, "--out", out) as run:
        deadline = time.monotonic() + 90
        while trials_in(out) < 2:
            assert run.poll() is None, run.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield run


def trials_in(out):
    log = out / "trials.csv"
    return sum(",discarded," not in line for line in log.read_text().splitlines()[1:]) if log.exists() else 0


def is_playing():
    return "PortAudio" in subprocess.run(["jack_lsp"], capture_output=True, text=True, timeout=30).stdout


def assert_saved(run, out, message):
    _, err = run.communicate(timeout=40)
    assert (run.returncode, err.count("\n")) == (1, 1)
    assert message in err
    saved = json.loads((out / "loopback.json").read_text())["trials"]
    assert f"The {saved} finished trials are saved" in err
    assert saved >= 2
    assert abs(saved - trials_in(out)) <= 1  # Ctrl-C may come between the count and the line


@pytest.mark.parametrize(
    ("server", "rate", "name"), [("jack", 48000, "loopback"), ("pulseaudio", 44100, "default")]
)
def test_theory_holds_live_and_the_recording_repeats_it(server, rate, name, tmp_path, monkeypatch):
    monkeypatch.setattr("pnacq.experiments.card.bench.MAX_DISCARDS", 100)
    monkeypatch.setattr("pnacq.hw.audio.receiver.MAX_CALIBRATIONS", 100)
    with virtual_card(server=server):
        live = pnacq.loopback(success=0.9, cn0=39, trials=200, record=tmp_path / "a.wav")
    exact, scores = live.exact, live.scores
    assert (live.trials, live.sample_rate_hz, live.card) == (200, rate, repr(name))
    assert live.drift_ppm == pytest.approx(0, abs=0.5)
    # Where in the noise a trial begins depends on the scheduler, so these are not seeded: hence 1e-7.
    for hits, tests, chance in [
        (scores.false_alarms, scores.wrong_tests, live.exact_alpha),
        (scores.misses, scores.true_tests, exact.beta),
        (live.false_locks, 200, 0.1),
    ]:
        low, high = stats.binom.interval(1 - 1e-7, tests, chance)
        assert low <= hits <= high
    spread = exact.std_time_s / exact.dwell_s / math.sqrt(200)
    assert live.mean_dwells == pytest.approx(exact.mean_dwells, abs=5.5 * spread)
    again = pnacq.loopback(replay=tmp_path / "a.wav")
    assert (again.scores, again.counts, again.mean_dwells) == (scores, live.counts, live.mean_dwells)


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_a_dead_or_frozen_server_ends_the_run_and_saves_it(server, fate, tmp_path):
    with virtual_card(44100, server) as pid, in_mid_run(tmp_path) as run:
        os.kill(pid, getattr(signal, fate))
        # PulseAudio alone lets go of its streams, so that there is an opening to refuse.
        refused = (server, fate) == ("pulseaudio", "SIGKILL")
        assert_saved(
            run,
            tmp_path,
            "sound; the input 'default' will not open" if refused else "stopped delivering sound",
        )


def test_ctrl_c_stops_the_sound_before_it_saves(tmp_path):
    with virtual_card(), in_mid_run(tmp_path) as run:
        assert is_playing()
        run.send_signal(signal.SIGINT)
        deadline = time.monotonic() + 30
        while not (tmp_path / "loopback.csv").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not is_playing()
        assert_saved(run, tmp_path, "interrupted")


def test_listening_to_another_process(tmp_path):
    pnacq.generate(tmp_path / "code.wav", preset="cable")
    with virtual_card(), started("-c", PLAYER, tmp_path / "code.wav") as player:
        assert player.stdout.readline(), player.stderr.read()
        result = pnacq.loopback(listen=True, duration=3)
        player.communicate(timeout=30)
    assert result.doppler_hz == pytest.approx(0, abs=0.2)
    assert result.cn0_dbhz == pytest.approx(33, abs=1)
    assert result.trials >= 10
    # Not seeded. A lock on the flank of the peak is common, and a false one rare.
    assert result.counts["right"] > result.near_locks
    assert result.counts["wrong"] - result.near_locks <= 3


def test_another_program_on_the_input_is_no_loop(tmp_path, cli):
    pnacq.generate(tmp_path / "code.wav", preset="room")
    with virtual_card(), started("-c", PLAYER, tmp_path / "code.wav") as player:
        assert player.stdout.readline(), player.stderr.read()
        status, _, err = cli("loopback", "--volume", 0.001)  # 40 dB under the other sound
        player.communicate(timeout=30)
    assert (status, err.count("\n")) == (1, 1)
    assert "does not hear the output" in err
