"""The real sounddevice and PortAudio, on the virtual card."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest

from pnacq.errors import RunError
from pnacq.hw.audio import stream
from pnacq.hw.audio.card import FLAGGED, HEARD, MARK_UNIT, MARKS
from pnacq.hw.audio.link import PRESETS
from pnacq.hw.audio.receiver import Receiver
from pnacq.hw.audio.stream import SoundCard
from pnacq.hw.audio.tape import Tape
from pnacq.hw.audio.transmitter import Mix
from tests.virtual_card import SERVERS, virtual_card

CABLE = PRESETS["cable"]
on_each_server = pytest.mark.parametrize("server", SERVERS, indirect=True)


@pytest.fixture
def server(request):
    with virtual_card(server=getattr(request, "param", "jack")) as pid:
        yield pid


@pytest.fixture
def card(server):
    card = SoundCard(1)
    card.tune(CABLE)
    yield card
    card.close(at_once=True)


def frames_of(card, seconds):
    return np.concatenate([card.read() for _ in range(int(seconds * 48000 / 1024))])


def test_devices_lists_the_card(server, cli):
    (device,) = cli("devices", "--json").json["devices"]
    assert (device["name"], device["sample_rate_hz"], device["default_input"]) == ("loopback", 48000, True)
    assert "input, output" in cli("devices").out


def test_the_delay_is_right_to_a_sample_at_the_cards_own_rate(monkeypatch):
    monkeypatch.setattr("pnacq.hw.audio.receiver.MAX_CALIBRATIONS", 100)  # a busy machine flags late blocks
    with virtual_card(44100):
        card = SoundCard(1, input="LOOP", output="0")
        card.tune(CABLE)
        try:
            tape = Tape(card, CABLE)
            found = Receiver(tape, 0.1).calibration
        finally:
            card.close(at_once=False)
    assert card.sample_rate_hz == 44100
    # This card is bit-exact, so the true delay is where the input equals the output.
    delay, end = round(found.latency_s * 44100), tape.frames
    assert found.latency_s * 44100 == pytest.approx(delay, abs=0.01)
    assert tape.heard(end - 999, end).any()
    assert np.array_equal(tape.heard(end - 999, end), tape.played(end - 999 - delay, end - delay))


def test_an_input_that_is_slow_to_start_lives(monkeypatch):
    monkeypatch.setattr("pnacq.hw.audio.receiver.MAX_CALIBRATIONS", 100)
    with virtual_card(44100, "pulseaudio", slow_start=True):
        for _ in range(2):  # The sink falls asleep again in between.
            card = SoundCard(1)
            card.tune(CABLE)
            try:
                found = Receiver(Tape(card, CABLE), 0.1).calibration
            finally:
                card.close(at_once=True)
            assert [(end.role, end.host_api) for end in card.ends] == [("input", "ALSA"), ("output", "ALSA")]
            assert abs(found.paths.strongest) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("server", ["pulseaudio"], indirect=True)
def test_streams_that_the_server_drops_are_opened_again(card):
    card.play(Mix(0, 0.1))
    frames_of(card, 0.5)
    modules = subprocess.check_output(["pactl", "list", "short", "modules"], text=True)
    (sink,) = (line.split("\t") for line in modules.splitlines() if "null-sink" in line)
    subprocess.run(["pactl", "unload-module", sink[0]], check=True)
    subprocess.run(["pactl", "load-module", sink[1], sink[2]], check=True)
    after = frames_of(card, 3)
    assert card.reopenings >= 1
    assert any((after[:, MARKS] / MARK_UNIT).astype(int) & FLAGGED)
    assert after[-20000:, HEARD].std() > 0.05


def test_what_the_card_lacks_is_named(server, cli):
    for words, message in {
        ("--input", "usb"): "no sound input matches 'usb': give --input a number from `pnacq devices`",
        ("--output", 7): "no sound output matches '7'",
        ("--sample-rate", 44100): "cannot run at 44100 samples/s: use --sample-rate 48000",
    }.items():
        status, _, err = cli("loopback", *words)
        assert (status, err.count("\n")) == (2, 1)
        assert message in err


def test_no_card(server, monkeypatch, cli):
    monkeypatch.setenv("JACK_DEFAULT_SERVER", f"pnacq-never-started-{os.getpid()}")
    assert "No sound card was found" in cli("devices").out
    with pytest.raises(RunError, match=r"no default sound input.*--simulate"):
        SoundCard(1)


def test_missing_portaudio(tmp_path, monkeypatch, cli):
    # The real sounddevice, on a machine whose linker finds no library.
    (tmp_path / "sitecustomize.py").write_text("import ctypes.util as u; u.find_library = lambda name: None")
    monkeypatch.syspath_prepend(tmp_path)
    status, out, err = cli("devices")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "apt install libportaudio2" in err


def test_an_input_that_is_unplugged_is_silent(card):
    ports = subprocess.run(
        ["jack_lsp", "-c", "loopback:capture_1"], capture_output=True, text=True, check=True
    )
    subprocess.run(["jack_disconnect", *ports.stdout.split()], check=True)
    with pytest.raises(RunError, match="is silent"):
        Receiver(Tape(card, CABLE), 0.1)


def test_a_late_callback_is_flagged(card):
    card.read()
    card._driver.process.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    card._driver.process.send_signal(signal.SIGCONT)
    assert any(int(card.read()[0, MARKS] / MARK_UNIT) & FLAGGED for _ in range(500))


@on_each_server
def test_sound_fades_out(card):
    card.play(Mix(0, 0.1))
    blocks = [frames_of(card, 1.5)]
    card._driver.send(None)
    with pytest.raises(RunError):
        while True:
            blocks.append(card.read())
    heard = np.abs(np.concatenate(blocks)[:, HEARD])
    end = np.flatnonzero(heard > 1e-4)[-1]
    assert heard[end - 120 : end].max() < 0.025 < 0.2 < heard[end - 4800 : end - 2400].max()
    assert end < len(heard) - 1024


@on_each_server
def test_a_frozen_server_hangs_neither_a_stream_nor_an_opening(server, card, monkeypatch):
    card.read()
    monkeypatch.setitem(stream.LIMITS_S, "running", 0.5)
    monkeypatch.setitem(stream.LIMITS_S, "opening", 1)
    os.kill(server, signal.SIGSTOP)
    with pytest.raises(RunError, match="stopped delivering sound"):
        frames_of(card, 60)
    card.close(at_once=True)
    assert card._driver.process.poll() is not None
    with pytest.raises(RunError, match="gave no answer"):
        SoundCard(1)
    os.kill(server, signal.SIGKILL)
