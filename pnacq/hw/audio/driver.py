"""The process that holds the PortAudio stream. `pnacq.hw.audio.stream` starts it and talks to it.

A process of its own keeps the callback clear of the receiver's hold on the interpreter. It can also
be killed, which is the only way out of PortAudio once an audio server has died.

Its job is a line of JSON on stdin, and it answers with one on stdout. Frames follow. Each further
line on stdin is a new mix and any new link, or null to fade out; the end of stdin stops the sound at once.
"""

import atexit
import json
import os
import sys
import threading
from collections import deque
from queue import SimpleQueue
from typing import Any, BinaryIO

import numpy as np

from pnacq.errors import InputError, RunError
from pnacq.hw.audio.card import FLAGGED, HEARD, MARK_UNIT, MARKS, NEW_MIX, PLAYED
from pnacq.hw.audio.link import FADE_S, Link
from pnacq.hw.audio.portaudio import choose, list_devices, load
from pnacq.hw.audio.transmitter import AudioTransmitter, Mix

BLOCK = 1024
LEAD_S = 0.4  # How far the transmitter works ahead of the callback.
MAX_BACKLOG_S = 120
FELL_BEHIND = 3  # An exit status.


class Duplex:
    """One stream, silent until it has a transmitter."""

    def __init__(self, rate: int, seed: int):
        self.rate, self.seed = rate, seed
        self.transmitter: AudioTransmitter | None = None
        self.ring = np.zeros((int(LEAD_S * rate / BLOCK) + 2, BLOCK), np.float32)
        self.rendered = self.played = self.passed = 0  # In blocks.
        self.captured: SimpleQueue[tuple[Any, Any, bool] | None] = SimpleQueue()  # None stops at once.
        self.outbox: SimpleQueue[bytes] = SimpleQueue()
        self.orders: deque[dict[str, Any] | None] = deque()
        self.changes: deque[int] = deque()

    def callback(self, heard: Any, out: Any, frames: int, time: Any, status: Any) -> None:
        """PortAudio's, for both directions: play the next block of the ring, and queue what was heard."""
        slot = self.ring[self.played % len(self.ring)]
        out[:, 0], slot[:] = slot, 0
        self.captured.put(
            (heard[:, 0].copy(), out[:, 0].copy(), bool(status) or self.played >= self.rendered)
        )
        self.played += 1

    def listen(self, heard: Any, frames: int, time: Any, status: Any) -> None:
        """PortAudio's, for an input alone."""
        self.captured.put((heard[:, 0].copy(), 0.0, bool(status)))

    def render_ahead(self) -> None:
        """Fill the ring up to the block being played, taking up a new mix between blocks."""
        while self.rendered < self.played + len(self.ring) - 1:
            if self.orders and (order := self.orders[0]) is not None:
                if order["link"]:
                    self.transmitter = AudioTransmitter(Link(*order["link"]), self.rate, self.seed)
                assert self.transmitter
                self.transmitter.mix = Mix(*order["mix"])
                self.changes.append(self.rendered)
                self.orders.popleft()
            if self.transmitter:
                self.ring[self.rendered % len(self.ring)] = self.transmitter.render(
                    self.rendered * BLOCK, BLOCK
                )
            self.rendered += 1

    def pump(self) -> None:
        """Feed the callback and pass on what it captures, until told to stop."""
        while None not in list(self.orders):
            self.pass_on()
            if self.outbox.qsize() * BLOCK > MAX_BACKLOG_S * self.rate:
                os._exit(FELL_BEHIND)
            self.render_ahead()

    def pass_on(self) -> None:
        """Wait for a captured block, mark it, and put it in the outbox."""
        block = np.zeros((BLOCK, 3), np.float32)
        block[:, HEARD], block[:, PLAYED], flagged = self.captured.get() or sys.exit()
        changed = bool(self.changes) and self.changes[0] <= self.passed
        if changed:
            self.changes.popleft()
        block[0, MARKS] = (NEW_MIX * changed + FLAGGED * flagged) * MARK_UNIT
        self.outbox.put(block.tobytes())
        self.passed += 1

    def fade_out(self, latency_s: float) -> None:
        ahead = (self.played + np.arange(len(self.ring))) % len(self.ring)
        ramp = np.clip(1 - np.arange(self.ring.size) / (FADE_S * self.rate), 0, 1).reshape(self.ring.shape)
        self.ring[ahead] *= ramp
        done = self.played + 4 + (FADE_S + latency_s) * self.rate / BLOCK
        while self.passed < done:
            self.pass_on()


def serve(job: dict[str, Any], pipe: BinaryIO) -> None:
    """List the devices if the job is empty. Otherwise run its stream until told to stop."""
    sd = load()
    if not job:
        _answer(pipe, devices=list_devices(sd))
        return
    ends, name, rate = choose(sd, job["input"], job["output"], job["sample_rate"], job["plays"])
    duplex = Duplex(rate, job["seed"])
    duplex.render_ahead()
    shape = {"samplerate": rate, "blocksize": BLOCK, "channels": 1, "dtype": "float32", "latency": "high"}
    try:
        if job["plays"]:
            stream = sd.Stream(device=ends, callback=duplex.callback, **shape)
        else:
            stream = sd.InputStream(device=ends[0], callback=duplex.listen, **shape)
        stream.start()
    except sd.PortAudioError as error:
        raise RunError(
            f"cannot open {name} ({error.args[0]}): close other programs that use it, or choose an --input "
            "and an --output of one host API from `pnacq devices`"
        ) from None
    described = [
        (role, device["name"], sd.query_hostapis(device["hostapi"])["name"], rate, latency_s)
        for role, device, latency_s in zip(
            ("input", "output"), map(sd.query_devices, ends), np.ravel(stream.latency), strict=False
        )
    ]
    _answer(pipe, name=name, sample_rate_hz=rate, ends=described)
    threading.Thread(target=_take_orders, args=(duplex,), daemon=True).start()
    threading.Thread(target=_send, args=(duplex.outbox, pipe), daemon=True).start()
    try:
        duplex.pump()
        if job["plays"]:
            duplex.fade_out(stream.latency[1])
    finally:
        # Once the audio server has gone, this and PortAudio's own exit handler never return.
        watchdog = threading.Timer(1, os._exit, [1])
        watchdog.daemon = True
        watchdog.start()
        stream.abort()


def _take_orders(duplex: Duplex) -> None:
    for line in sys.stdin:
        duplex.orders.append(json.loads(line))
    duplex.captured.put(None)


def _send(outbox: SimpleQueue[bytes], pipe: BinaryIO) -> None:
    while True:
        pipe.write(outbox.get())
        pipe.flush()


def _answer(pipe: BinaryIO, **answer: Any) -> None:
    pipe.write(json.dumps(answer).encode() + b"\n")
    pipe.flush()


def main() -> None:
    # Audio libraries print as they please, so the frames get a descriptor of their own.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # This runs after PortAudio's exit handler, and spares the threads that still wait on the pipes.
    atexit.register(os._exit, 0)
    try:
        serve(json.loads(sys.stdin.readline()), pipe)
    except Exception as error:
        _answer(pipe, error=str(error), bad_input=isinstance(error, InputError))


if __name__ == "__main__":
    main()
