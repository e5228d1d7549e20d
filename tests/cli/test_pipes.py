"""A radio in the loop: samples from a pipe, and searches that repeat."""

import io
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pnacq
from pnacq.hw.pipe import Pipe
from tests.satellite import RATE, assert_found, satellite

RAW = {"format": "cu8", "sample_rate": RATE, "code": "gps:7"}
WORDS = ["--format", "cu8", "--sample-rate", str(RATE), "--code", "gps:7"]


def cu8(frames):
    return (127.5 + 20 * frames).round().astype("u1").tobytes()


class Radio(io.RawIOBase):
    """Sends its bytes in pieces that split samples, so many times over."""

    def __init__(self, data, times=1, terminal=False):
        self.data, self.size, self.sent, self.terminal = data, len(data) * times, 0, terminal

    def readable(self):
        return True

    def isatty(self):
        return self.terminal

    def readinto(self, buffer):
        first = self.sent % max(1, len(self.data))
        piece = self.data[first : first + min(len(buffer), 9999, self.size - self.sent)]
        buffer[: len(piece)] = piece
        self.sent += len(piece)
        return len(piece)


@pytest.fixture
def plug_in(monkeypatch):
    def plug(*args, **kwargs):
        radio = Radio(*args, **kwargs)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(radio)))
        return radio

    return plug


@given(st.integers(1, 9), st.lists(st.tuples(st.integers(0, 30), st.integers(0, 9), st.integers(0, 30))))
def test_a_pipe_gives_the_bytes_that_a_file_would(piece, steps):
    data, floor = bytes(range(200)), 0
    stream = io.BytesIO(data)
    pipe = Pipe(lambda: stream.read(piece))
    for skip, ahead, count in steps:
        floor += skip
        pipe.forget(floor)
        assert pipe.read(floor + ahead, count) == data[floor + ahead :][:count]
    assert pipe.wait_for(999) == 200


@pytest.mark.parametrize("start", [0, 0.0123457])
@pytest.mark.parametrize("format", ["cu8", "ci1"])
def test_a_pipe_is_searched_as_a_file_is(plug_in, tmp_path, format, start):
    data = cu8(satellite(0.03)) if format == "cu8" else np.packbits(satellite(0.03) < 0).tobytes()
    (tmp_path / "a.bin").write_bytes(data)
    plug_in(data)
    options = RAW | {"format": format, "start": start}
    assert (
        pnacq.acquire("-", **options).detections
        == pnacq.acquire(tmp_path / "a.bin", **options).detections
        != []
    )


def test_an_endless_pipe_is_read_only_as_far_as_needed(plug_in):
    radio = plug_in(cu8(satellite()), times=10**9)
    assert_found(pnacq.acquire("-", **RAW))
    assert radio.sent < 70_000


def test_a_saved_config_reads_the_pipe_again_and_a_file_may_be_named_so(cli, plug_in, tmp_path):
    plug_in(cu8(satellite()), times=9)
    assert cli("acquire", "-", *WORDS, "--out", "first").status == 0
    plug_in(cu8(satellite()))
    assert cli("acquire", "first/config.toml", "--json").json["file"] == "<stdin>"
    (tmp_path / "-").write_bytes(cu8(satellite()))
    assert cli("acquire", "./-", *WORDS, "--json").json["detections"]


@pytest.mark.parametrize(
    ("radio", "words", "cause"),
    [
        ({"data": bytes(99999), "terminal": True}, WORDS, "there is none"),
        ({"data": b""}, WORDS, "no samples"),
        ({"data": bytes(999)}, WORDS, "too short"),
        ({"data": bytes(50000)}, [*WORDS, "--start", "2"], "it lasts 0.01 s"),
        ({"data": bytes(99999)}, WORDS[2:], "give --format"),
    ],
)
def test_a_pipe_that_cannot_be_searched(cli, plug_in, tmp_path, radio, words, cause):
    plug_in(**radio)
    status, _, message = cli("acquire", "-", *words)
    assert (status, message.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert cause in message
