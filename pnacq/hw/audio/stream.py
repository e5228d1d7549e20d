"""A real sound card, held by a driver process. Every wait on it has a time limit."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, Queue
from typing import Any

import numpy as np

from pnacq.errors import InputError, RunError
from pnacq.hw.audio.card import End, Frames
from pnacq.hw.audio.driver import BLOCK, FELL_BEHIND, MAX_BACKLOG_S
from pnacq.hw.audio.link import Link
from pnacq.hw.audio.transmitter import Mix

OPEN_S = 10.0
STALL_S = 3.0
BLOCK_BYTES = BLOCK * 3 * 4  # three columns of 32-bit floats


class _Driver:
    """The driver's process, started on a job. `answer` is its first line, and `inbox` gets its frames."""

    def __init__(self, **job: Any):
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pnacq.hw.audio.driver"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )
        self.inbox: Queue[bytes] = Queue(64)
        self._reader = threading.Thread(target=self._receive, daemon=True)
        self._reader.start()
        try:
            self.send(job)
            self.answer = self._answer()
        except BaseException:
            self.end()
            raise

    def send(self, message: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # A driver that has died is noticed by the next read.
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def end(self) -> None:
        """Ask it to stop, then kill it."""
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.wait(1)
        finally:
            self.process.kill()
            self.wait(1)
        while self._reader.is_alive() and self.process.poll() is not None:
            with suppress(Empty):
                self.inbox.get(timeout=0.01)

    def wait(self, seconds: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode

    def _answer(self) -> dict[str, Any]:
        try:
            line = self.inbox.get(timeout=OPEN_S)
        except Empty:
            raise RunError(f"the sound system gave no answer in {OPEN_S:g} s: restart its server") from None
        if not line:
            raise RunError("PortAudio crashed as it started: check the sound system's settings")
        answer: dict[str, Any] = json.loads(line)
        if "error" in answer:
            raise (InputError if answer["bad_input"] else RunError)(answer["error"])
        return answer

    def _receive(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            self.inbox.put(pipe.readline())
            while len(block := pipe.read(BLOCK_BYTES)) == BLOCK_BYTES:
                self.inbox.put(block)
        self.inbox.put(b"")


def list_devices() -> list[dict[str, Any]]:
    driver = _Driver()
    driver.end()
    return list(driver.answer["devices"])


class SoundCard:
    """Silent until `tune` and `play`. Devices go by number or by part of their name."""

    def __init__(
        self,
        seed: int,
        input: str | None = None,
        output: str | None = None,
        sample_rate: int | None = None,
        plays: bool = True,
    ):
        self._driver = _Driver(seed=seed, input=input, output=output, sample_rate=sample_rate, plays=plays)
        self.name: str = self._driver.answer["name"]
        self.sample_rate_hz: int = self._driver.answer["sample_rate_hz"]
        self.ends = tuple(End(*end) for end in self._driver.answer["ends"])
        self.reopenings = 0
        self._next_link: Link | None = None

    def read(self) -> Frames:
        with suppress(Empty):
            if block := self._driver.inbox.get(timeout=STALL_S):
                return np.frombuffer(block, np.float32).reshape(BLOCK, 3)
        if self._driver.wait(0.2) == FELL_BEHIND:
            raise RunError(f"the receiver fell {MAX_BACKLOG_S} s behind the sound: use a larger --d")
        raise RunError(
            f"{self.name} stopped delivering sound: check that it is plugged in and that its server runs"
        )

    def tune(self, link: Link) -> None:
        """Play this link from the next `play` on."""
        self._next_link = link

    def play(self, mix: Mix) -> None:
        self._driver.send({"mix": mix, "link": self._next_link})
        self._next_link = None

    def close(self, *, at_once: bool) -> None:
        try:
            if not at_once:
                self._driver.send(None)
                self._driver.wait(2)
        finally:
            self._driver.end()
