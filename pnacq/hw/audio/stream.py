"""A real sound card, held by a driver process. Every wait on it has a time limit."""

import json
import logging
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
from pnacq.hw.audio.driver import FELL_BEHIND, MAX_BACKLOG_S
from pnacq.hw.audio.link import Link
from pnacq.hw.audio.pairing import BLOCK
from pnacq.hw.audio.transmitter import Mix

# The seconds for which the driver may say nothing at each stage, and what it means if it takes longer.
LIMITS_S = {"loading": 60.0, "opening": 10.0, "permission": 60.0, "starting": 8.0, "running": 3.0}
TOO_LONG = {
    "loading": "Python took over {limit:g} s to start the sound: close other programs",
    "opening": "the sound system gave no answer in {limit:g} s: restart its server",
    "permission": "{name} gave nothing but silence for {limit:g} s: unmute it, and allow the terminal, or "
    "the program that runs the notebook, in System Settings > Privacy & Security > Microphone",
    "starting": "{name} opened, but no sound flowed in {limit:g} s: check that it is plugged in and that its "
    "server runs",
    "running": "{name} stopped delivering sound: check that it is plugged in and that its server runs",
}
STEP_S = 0.25  # Windows does not interrupt a wait, so each is short.
NOTICE_S = 2.0
BLOCK_BYTES = BLOCK * 3 * 4  # three columns of 32-bit floats


class _Driver:
    """The driver's process, started on a job, and its `answer`."""

    def __init__(self, **job: Any):
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pnacq.hw.audio.driver"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )
        self.reopenings, self._stage, self._name = 0, "loading", ""
        self._inbox: Queue[Any] = Queue(64)  # Messages, blocks of frames, and at last None.
        self._reader = threading.Thread(target=self._receive, daemon=True)
        self._reader.start()
        try:
            self.send(job)
            self.answer: dict[str, Any] = self.next()
        except BaseException:
            self.end()
            raise

    def send(self, message: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # A driver that has died is noticed by the next read.
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def next(self) -> Any:
        """The answer, and after that each block of frames."""
        while isinstance(message := self._in_time(), dict) and "stage" in message:
            self._stage, self._name = message["stage"], message.get("name", "")
            self.reopenings += "reopened" in message
        if isinstance(message, dict) and "error" in message:
            raise (InputError if message["bad_input"] else RunError)(message["error"])
        if message is not None:
            self._stage = "running"
            return message
        if self.wait(0.2) == FELL_BEHIND:
            raise RunError(f"the receiver fell {MAX_BACKLOG_S} s behind the sound: use a larger --d")
        if self._stage == "running":
            raise self._too_long()
        raise RunError("PortAudio crashed as it started: check the sound system's settings")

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
                self._inbox.get(timeout=0.01)

    def wait(self, seconds: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode

    def _in_time(self) -> Any:
        for step in range(round(LIMITS_S[self._stage] / STEP_S)):
            if self._stage == "permission" and step * STEP_S == NOTICE_S:
                logging.getLogger("pnacq").warning(
                    "Waiting for %s, which is silent. If macOS asks, allow the microphone.", self._name
                )
            with suppress(Empty):
                return self._inbox.get(timeout=STEP_S)
        raise self._too_long()

    def _too_long(self) -> RunError:
        return RunError(TOO_LONG[self._stage].format(name=self._name, limit=LIMITS_S[self._stage]))

    def _receive(self) -> None:
        assert self.process.stdout
        # A driver that is killed may leave half a message.
        with self.process.stdout as pipe, suppress(ValueError):
            for line in pipe:
                if line.strip():
                    self._inbox.put(json.loads(line))
                else:
                    self._inbox.put(np.frombuffer(pipe.read(BLOCK_BYTES), np.float32).reshape(BLOCK, 3))
        self._inbox.put(None)


def list_devices() -> list[dict[str, Any]]:
    driver = _Driver()
    driver.end()
    return list(driver.answer["devices"])


class SoundCard:
    """Silent until `tune` and `play`. Devices go by number or by name. The rate is the input's."""

    def __init__(
        self,
        seed: int,
        input: str | None = None,
        output: str | None = None,
        sample_rate: int | None = None,
        plays: bool = True,
    ):
        devices = {"input": input, "output": output} if plays else {"input": input}
        self._driver = _Driver(seed=seed, devices=devices, sample_rate=sample_rate)
        self.name: str = self._driver.answer["name"]
        self.ends = tuple(End(*end) for end in self._driver.answer["ends"])
        self.sample_rate_hz = self.ends[0].sample_rate_hz
        self._next_link: Link | None = None

    @property
    def reopenings(self) -> int:
        """How often the streams have been opened again, up to the last frame read."""
        return self._driver.reopenings

    def read(self) -> Frames:
        block: Frames = self._driver.next()
        return block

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
