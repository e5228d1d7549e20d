"""Windows and macOS, on a stand-in for sounddevice; and the faults that it alone can make."""

import logging
import re
from contextlib import contextmanager

import numpy as np
import pytest

from pnacq.errors import InputError, RunError
from pnacq.hw.audio import stream
from pnacq.hw.audio.card import FLAGGED, HEARD, MARK_UNIT, MARKS
from pnacq.hw.audio.link import PRESETS
from pnacq.hw.audio.portaudio import choose
from pnacq.hw.audio.receiver import Receiver
from pnacq.hw.audio.stream import SoundCard
from pnacq.hw.audio.tape import Tape
from pnacq.hw.audio.transmitter import Mix
from tests.hw.audio.stand_in import DIRECT_SOUND, MME, STALE, WASAPI, WDM_KS, Computer

WINDOWS = Computer("windows")
NARROW = PRESETS["cable"]._replace(chip_rate_hz=4000.0, carrier_hz=3500.0, cn0_dbhz=28.0)


@pytest.fixture
def computer(tmp_path, monkeypatch):
    """Makes the driver's process find a stand-in."""
    monkeypatch.setattr("pnacq.hw.audio.receiver.MAX_CALIBRATIONS", 100)  # a busy machine flags late blocks
    monkeypatch.syspath_prepend(tmp_path)
    source = "import sys, tests.hw.audio.stand_in as s; sys.modules[__name__] = s.Computer({!r}, **{!r})"
    return lambda system, **faults: (tmp_path / "sounddevice.py").write_text(source.format(system, faults))


@contextmanager
def opened(*devices, **more):
    card = SoundCard(1, *devices, **more)
    try:
        card.tune(NARROW)
        yield card
    finally:
        card.close(at_once=True)


def chosen(input=None, output=None, rate=None, computer=WINDOWS):
    return choose(computer, {"input": input, "output": output}, rate)


def test_naming_one_device_picks_the_other_from_its_host_api():
    for device in WINDOWS.devices:
        role = "input" if device["max_input_channels"] else "output"
        ports = chosen(**{role: str(device["index"])})
        assert device["index"] in [port.number for port in ports]
        assert {port.host_api for port in ports} == {WINDOWS.host_apis[device["hostapi"]]["name"]}


@pytest.mark.parametrize(
    ("input", "output", "host_apis", "rates"),
    [
        (None, None, [MME, MME], [44100, 44100]),
        ("usb", "USB", [MME, MME], [44100, 44100]),
        ("Headset (Zoë's Buds Hands-Free ", None, [MME, MME], [44100, 44100]),
        ("Headset (Zoë's Buds Hands-Free AG Audio)", None, [WASAPI, WASAPI], [16000, 48000]),
        ("usb", "Speakers (Realtek High Definition Audio)", [WASAPI, WASAPI], [44100, 48000]),
        ("Primary Sound Capture Driver", "usb", [DIRECT_SOUND, DIRECT_SOUND], [44100, 44100]),
        ("bthhfenum", "Sound Mapper", [WDM_KS, MME], [8000, 44100]),
    ],
)
def test_names_settle_the_host_apis_and_rates(input, output, host_apis, rates):
    ports = chosen(input, output)
    assert [port.host_api for port in ports] == host_apis
    assert [port.sample_rate_hz for port in ports] == rates


@pytest.mark.parametrize(("system", "columns"), [("windows", 80), ("windows", 50), ("mac", 80)])
def test_a_name_copied_from_the_list_selects_its_device(system, columns, computer, cli, monkeypatch):
    computer(system)
    monkeypatch.setenv("COLUMNS", str(columns))
    sd = Computer(system)
    row = r"^ +(\d+) +\d+ +\d+ +\d+ +(?:input|output)? +(.+(?:\n {20,}\S.*)*)"
    copied = re.findall(row, cli("devices").out, re.MULTILINE)
    assert len(copied) == len(sd.devices)
    for number, name in copied:
        device = sd.devices[int(number)]
        role = "input" if device["max_input_channels"] else "output"
        if device["name"] == "Digital Output (High Definition":  # MME cuts two names to this
            with pytest.raises(InputError, match=r"2 sound outputs match .*--output 8 for .*, 9 for"):
                choose(sd, {role: name}, None)
        else:
            assert sd.devices[choose(sd, {role: name}, None)[0].number]["name"] == device["name"]


def test_a_mac_name_may_be_typed():
    assert [port.number for port in chosen("zoë's", "Zoë's AirPods", computer=Computer("mac"))] == [2, 3]


def test_a_rate_is_converted_by_wasapi_or_for_an_output_or_refused():
    assert [port.sample_rate_hz for port in chosen("AG Audio)", rate=32000)] == [32000, 32000]
    assert [port.sample_rate_hz for port in chosen("1", "HD Audio output", 32000)] == [32000, 48000]
    with pytest.raises(InputError, match=r"cannot run at 32000 samples/s: use --sample-rate 44100$"):
        chosen("Mic input", rate=32000)


@pytest.mark.parametrize(
    ("input", "output", "rates", "ppm"),
    [("AG Audio)", "Sound Mapper", [16000, 44100], 500), ("Sound Mapper", "AG Audio)", [44100, 16000], -500)],
)
def test_two_rates_clocks_and_host_apis(input, output, rates, ppm, computer):
    computer("windows", ppm=ppm)
    with opened(input, output) as card:
        found = Receiver(Tape(card, NARROW), 0.1).calibration
    assert [end.sample_rate_hz for end in card.ends] == rates
    assert {end.host_api for end in card.ends} == {MME, WASAPI}
    assert card.sample_rate_hz == rates[0]
    assert found.drift_ppm == pytest.approx(ppm, abs=1)
    assert abs(found.paths.strongest) == pytest.approx(1, abs=0.01)
    assert found.rest < 1e-4 * 0.1**2


@pytest.mark.parametrize("role", ["input", "output"])
def test_a_stream_that_ends_is_opened_again_and_flagged(role, computer):
    computer("windows", lives_s=[0.1, 2.5], dying=role)
    with opened() as card:
        card.play(Mix(0, 0.1))
        blocks = [card.read() for _ in range(150)]
    assert card.reopenings == 2  # The first was before any sound flowed.
    loud = np.array([block[:, HEARD].std() > 0.05 for block in blocks])
    flagged = np.array([int(block[0, MARKS] / MARK_UNIT) & FLAGGED for block in blocks], bool)
    (last_before,) = np.flatnonzero(loud[:-1] & ~loud[1:])
    assert flagged[last_before + 1]
    assert STALE not in np.concatenate(blocks)[:, HEARD]
    assert loud[-1] and not flagged[-1]


def test_a_stream_that_will_not_open_again_is_reported_in_portaudios_words(computer):
    computer("windows", lives_s=[1], openings=1)
    words = r"stopped delivering sound; the input .* PortAudio says .*Device unavailable \[PaErrorCode -9985"
    with opened(plays=False) as card, pytest.raises(RunError, match=words):
        for _ in range(500):
            card.read()


def test_a_stream_that_always_ends_is_given_up(computer):
    computer("windows", lives_s=[0.05] * 99)
    with pytest.raises(RunError, match="as soon as it was opened, 5 times in a row"):
        SoundCard(1)


@pytest.mark.parametrize("prompt", ["blocks", "zeros"])
def test_the_wait_for_permission_is_not_a_dead_device(prompt, computer, monkeypatch, caplog):
    computer("mac", prompt=prompt, prompt_s=3.5)
    monkeypatch.setattr(
        stream, "LIMITS_S", dict.fromkeys(stream.LIMITS_S, 3) | {"loading": 60, "permission": 60}
    )
    with caplog.at_level(logging.WARNING), opened() as card:
        card.play(Mix(0, 0.1))
        assert np.concatenate([card.read() for _ in range(100)])[:, HEARD].std() > 0.03
    (notice,) = caplog.messages
    assert "If macOS asks, allow the microphone" in notice


def test_permission_that_is_refused_is_named(computer, monkeypatch):
    computer("mac", prompt="zeros", prompt_s=999)
    monkeypatch.setitem(stream.LIMITS_S, "permission", 1)
    with pytest.raises(RunError, match=r"'MacBook Pro Microphone' gave nothing but silence.*Privacy"):
        SoundCard(1)
