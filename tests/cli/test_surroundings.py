"""pnacq as a program: odd encodings, closed pipes, signals, and caches that are damaged or read-only."""

import io
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import pnacq
from pnacq.hw.writing import new_files

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")
PATIENCE_S = 120  # only so that a failure cannot hang the tests
ENDLESS_POLICY = """
from typing import NamedTuple
import numpy as np

class Stuck(NamedTuple):
    calls: np.ndarray

    @classmethod
    def build(cls, prior):
        # A mapped file lets the test see the loop run, even compiled.
        return cls(np.asarray(np.memmap("calls", np.int64)))

    def reset(self):
        pass

    def choose(self, cells):
        cells[0] = 0
        return 1, 0

    def observe(self, cells, llr, m):
        if llr[0] != -1:  # not the dwell with which every policy is first tried
            self.calls[0] = 1
            while self.calls[1] == 0:
                self.calls[2] += self.calls[0]
        return -1
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def python(*words, env=None, **streams):
    env = os.environ | {"PYTHONPATH": str(Path(pnacq.__file__).parents[1])} | (env or {})
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    # A test run in the background would hand on an ignored SIGINT, and one under nohup an ignored SIGHUP.
    stops = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGHUP")]
    before = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
    with subprocess.Popen([sys.executable, *words], env=env, **streams) as process:
        for stop, handler in before.items():
            signal.signal(stop, handler)
        try:
            yield process
        finally:
            process.kill()


def ending(process):
    out, err = process.communicate(timeout=PATIENCE_S)
    return process.returncode, out, err


def run(*words, **how):
    with python(*words, **how) as process:
        return ending(process)


def wait_for(condition, process):
    limit = time.monotonic() + PATIENCE_S
    while not condition():
        assert process.poll() is None, ending(process)
        assert time.monotonic() < limit
        time.sleep(0.01)


@pytest.mark.parametrize("encoding", ["ascii", "cp932", "cp1252"])
def test_a_report_survives_any_encoding(encoding):
    words = "predict", "--cells", "10"
    status, out, err = run("-m", "pnacq", *words, env={"PYTHONIOENCODING": encoding})
    assert (status, err) == (0, b"")
    assert "T·L".encode(encoding, "replace") in out


@pytest.mark.parametrize(("encoding", "title"), [("cp1252", "é ?"), ("ascii", "? ?"), ("utf-8", "é Ω")])
def test_a_result_prints_in_any_encoding(encoding, title, monkeypatch):
    result = pnacq.trace(cells=4, title="é Ω")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    print(result, flush=True)
    printed = sys.stdout.buffer.getvalue().decode(encoding)
    assert title in printed and "???" not in printed


@posix
@pytest.mark.parametrize("words", ["predict", "predict --json", "predict --help", "--version"])
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    status, _, err = run("-m", "pnacq", *words.split(), stdout=writer, env={"PYTHONUNBUFFERED": ""})
    os.close(writer)
    assert (status, err) == (128 + signal.SIGPIPE, b"")


@posix
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_stopped_generate_does_not_block_the_next(stop):
    with python("-m", "pnacq", "generate", "a.sigmf-meta", "--duration", "100") as process:
        wait_for(lambda: any(file.stat().st_size for file in Path().rglob("*.sigmf-data")), process)
        process.send_signal(getattr(signal, stop))
        status, _, err = ending(process)
    if stop != "SIGKILL":
        assert (status, err, list(Path().iterdir())) == (1, b"pnacq: interrupted.\n", [])
    assert all(file.stat().st_size for file in pnacq.generate("a.sigmf-meta", duration=0.002).files)


def test_a_file_that_appears_meanwhile_is_not_overwritten():
    with pytest.raises(pnacq.InputError, match="never overwritten"), new_files([Path("a"), Path("b")]):
        Path("b").write_text("mine")
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"b": "mine"}


@posix
@pytest.mark.parametrize(
    ("command", "engine"),
    [("trace", "compiled"), ("simulate", "compiled"), ("simulate", "simpy"), ("sweep", "simpy")],
)
def test_ctrl_c_ends_a_policy_that_loops_for_ever(command, engine):
    Path("stuck.py").write_text(ENDLESS_POLICY)
    Path("calls").write_bytes(bytes(24))
    script = f"""
import threading, pnacq
try:
    pnacq.{command}(policy="stuck.py:Stuck", cells=4, d=4, alpha=0.01, engine="{engine}", level="statistic")
except KeyboardInterrupt:
    for thread in threading.enumerate()[1:] if "{engine}" == "simpy" else ():
        thread.join()  # interpreted code stops using its core
    print("stopped")
"""
    with python("-c", script) as process:
        wait_for(lambda: any(Path("calls").read_bytes()), process)
        process.send_signal(signal.SIGINT)
        assert ending(process) == (0, b"stopped\n", b"")


@posix
def test_a_home_that_cannot_be_written_to_makes_no_noise():
    Path("file").touch()  # modes do not stop root, but a file in the place of a folder stops anyone
    nowhere = str(Path("file/home").resolve())
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR"], nowhere)
    status, _, err = run("-m", "pnacq", "trace", "--cells", "4", "--title", "日本", "--out", "out", env=env)
    assert (status, err) == (0, b"")
    assert Path("out/trace.png").stat().st_size
