"""A radio in the loop: samples from a pipe, and searches that repeat."""

import csv
import io
import json
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import pnacq
from pnacq.dsp.codes import code_from_name
from pnacq.hw.pipe import Pipe
from tests.cli.test_surroundings import PATIENCE_S, posix, python
from tests.satellite import HERTZ, RATE, START, assert_found, satellite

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


def test_a_signal_that_begins_late_in_a_pipe(plug_in):
    plug_in(cu8(satellite(0.06, heard=lambda time: time >= 0.035)))
    (found,) = pnacq.acquire("-", **RAW).detections
    assert found.begins_s == pytest.approx(0.035, abs=0.001)


@pytest.mark.parametrize("source", ["-", "a.bin"])
def test_a_line_for_each_search(cli, plug_in, tmp_path, source):
    """The signal is there for the first and third. The fourth has only 4 ms."""
    data = cu8(satellite(0.064, heard=lambda time: (time < 0.015) | (abs(time - 0.045) < 0.01)))
    (tmp_path / "a.bin").write_bytes(data)
    words = ["acquire", source, *WORDS, "--every", 0.02, "--doppler", 3000]
    plug_in(data)
    lines = [json.loads(line) for line in cli(*words, "--json", "--out", "out").out.splitlines()]
    assert [(line["time_s"], line["duration_s"]) for line in lines] == [
        *((0, 0.01), (0.02, 0.01), (0.04, 0.01), (0.06, 0.004))
    ]
    starts = [[one["start_sample"] for one in line["detections"]] for line in lines]
    assert starts == [[START], [], [START + 100_000], []]
    with (tmp_path / "out" / "detections.csv").open() as file:
        rows = [(float(row["time_s"]), row["code"]) for row in csv.DictReader(file)]
    assert rows == [(0, "gps:7"), (0.02, ""), (0.04, "gps:7"), (0.06, "")]
    plug_in(data)
    status, out, _ = cli("acquire", "out/config.toml")
    assert (status, out.splitlines()[1], len(out.splitlines())) == (0, "0.02 s: nothing found", 4)
    assert out.startswith(f"0 s: gps:7 at sample {START}, +1")


@pytest.mark.parametrize(
    ("seconds", "options", "times"),
    [
        (0.02, {"every": 0.004}, [0, 0.004, 0.008, 0.012]),
        (0.02, {"every": 0.01}, [0, 0.01]),
        (0.0205, {"every": 0.01}, [0, 0.01]),
        (0.02, {"every": 0.005, "start": 0.006, "duration": 0.002}, [0.006, 0.011, 0.016]),
        (0.02, {"every": 1e300}, [0]),
    ],
)
def test_where_the_searches_lie(plug_in, tmp_path, seconds, options, times):
    (tmp_path / "a.bin").write_bytes(cu8(satellite(seconds)))
    plug_in(cu8(satellite(seconds)))
    searches = list(pnacq.acquire("-", **RAW, **options))
    assert [search.time_s for search in searches] == pytest.approx(times)
    assert searches == list(pnacq.acquire(tmp_path / "a.bin", **RAW, **options))
    assert all(len(search.detections) == 1 for search in searches)


def test_the_searches_pass_a_break_and_span_none(tmp_path):
    captures = [{"core:sample_start": start, "core:frequency": start} for start in (0, 10_000, 50_100)]
    about = {"core:datatype": "cu8", "core:sample_rate": RATE}
    (tmp_path / "a.sigmf-meta").write_text(json.dumps({"global": about, "captures": captures}))
    (tmp_path / "a.sigmf-data").write_bytes(cu8(satellite(0.05)))
    searches = pnacq.acquire(tmp_path / "a.sigmf-meta", code="gps:7", every=0.02)
    assert [(one.time_s, one.duration_s) for one in searches] == [(0, 0.004), (0.02004, 0.01), (0.04, 0.01)]


def test_a_clock_that_is_off_is_found_once_and_followed(plug_in, caplog):
    caplog.set_level("INFO")
    turn = np.exp(2j * np.pi * 15_000 * np.arange(RATE // 20) / RATE)
    plug_in(cu8((satellite(0.05) @ [1, 1j] * turn).view(float)))
    searches = list(pnacq.acquire("-", **RAW, every=0.01))
    assert [search.detections[0].doppler_hz for search in searches] == pytest.approx(
        [15_000 + HERTZ] * 5, abs=50
    )
    assert caplog.text.count("was widened") == 1


def test_the_slow_search_for_a_clock_is_rare(plug_in):
    plug_in(bytes(20_000), times=25)
    options = {"format": "cu8", "sample_rate": 2000, "chip_rate": 1000, "code": "mseq:5", "every": 5}
    searches = pnacq.acquire("-", **options)
    assert [one.time_s for one in searches if "within" in " ".join(one.notes)] == [0, 35, 95]


def test_sound_along_a_file(tmp_path):
    n = np.arange(48000)
    chips = code_from_name("mseq:8")[n // 6 % 255] * (n >= 24000)
    noise = np.random.default_rng(0).normal(0, 0.02, n.size)
    soundfile.write(tmp_path / "a.ogg", 0.05 * chips * np.cos(2 * np.pi * n / 6) + noise, 48000)
    searches = pnacq.acquire(tmp_path / "a.ogg", code="mseq:8", every=0.25, duration=0.2)
    assert [len(search.detections) for search in searches] == [0, 0, 1, 1]


def test_memory_does_not_grow_along_a_pipe(plug_in):
    def peak(times, start, count):
        plug_in(cu8(satellite()), times)
        tracemalloc.start()
        searches = pnacq.acquire("-", **RAW, start=start, every=6, workers=1)
        assert sum(len(search.detections) for search in searches) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # 30 MB pass before each search, and up to 256 of the radio's pieces wait.
    assert peak(2400, 6, 3) < peak(1, 0, 1) + 5e6


def test_the_radio_is_not_kept_waiting_between_searches(plug_in):
    radio = plug_in(cu8(satellite()), times=20)
    searches = pnacq.acquire("-", **RAW, every=0.1)
    next(searches)
    deadline = time.monotonic() + PATIENCE_S
    while radio.sent < radio.size and time.monotonic() < deadline:
        time.sleep(0.01)
    assert radio.sent == radio.size


@posix
@pytest.mark.parametrize(("end", "status"), [("pipe", 0), ("interrupt", 1), ("reader", 141)])
def test_lines_come_while_the_pipe_is_open_and_every_end_is_quiet(tmp_path, end, status):
    words = ["-m", "pnacq", "acquire", "-", *WORDS, "--every", "0.01", "--out", tmp_path / "out"]
    with python(*words, stdin=subprocess.PIPE) as process:
        process.stdin.write(cu8(satellite()))
        process.stdin.flush()
        assert process.stdout.readline().startswith(b"0 s: gps:7")
        if end == "pipe":
            process.stdin.close()
        elif end == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(cu8(satellite()))
            process.stdin.flush()
        assert process.wait(PATIENCE_S) == status
        assert process.stderr.read().splitlines()[1:] == [b"pnacq: interrupted."] * (end == "interrupt")
    assert "gps:7" in (tmp_path / "out" / "detections.csv").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"every": 1e-9}, "less than a sample"), ({"every": 1, "policy": "tong"}, "leave out --policy")],
)
def test_a_bad_repeat_is_refused_before_the_first_search(plug_in, tmp_path, options, cause):
    plug_in(cu8(satellite()))
    with pytest.raises(pnacq.InputError, match=cause):
        pnacq.acquire("-", **RAW, **options, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
