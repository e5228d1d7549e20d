"""The process that holds the PortAudio streams. `pnacq.hw.audio.stream` starts it and talks to it.

A process of its own keeps the callbacks clear of the receiver's hold on the interpreter. It can also
be killed, which is the only way out of PortAudio once an audio server has died.

Its job is a line of JSON on stdin. Each further line is a new mix and any new link, or null to fade out;
the end of stdin stops the sound at once. On stdout go lines of JSON: each stage that it reaches, its
answer, and any error. An empty line there is followed by a block of frames.
"""

import atexit
import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, BinaryIO

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError, RunError
from pnacq.hw.audio.card import FLAGGED, HEARD, MARK_UNIT, MARKS, NEW_MIX, PLAYED
from pnacq.hw.audio.duplex import Duplex, hears_anything
from pnacq.hw.audio.link import FADE_S, Link
from pnacq.hw.audio.pairing import BLOCK, Heard, Pairing
from pnacq.hw.audio.player import Player
from pnacq.hw.audio.portaudio import CORE_AUDIO, Port, card_name, choose, list_devices, load
from pnacq.hw.audio.transmitter import Mix

LEAD_S = 0.4  # How far the transmitter works ahead of the output's callback.
MAX_BACKLOG_S = 120
MAX_FALSE_STARTS = 5  # Openings in a row that end before their sound flows.
FELL_BEHIND = 3  # An exit status.


class Outbox:
    """Writes to the pipe from a thread, so that a receiver that is busy does not hold up the sound."""

    def __init__(self, pipe: BinaryIO):
        self.waiting: SimpleQueue[bytes] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, args=(pipe,), daemon=True)
        self._writer.start()

    def say(self, **message: Any) -> None:
        self.waiting.put(json.dumps(message).encode() + b"\n")

    def end_with(self, **message: Any) -> None:
        """Say this last, and wait until the receiver has had it."""
        self.say(**message)
        self.waiting.put(b"")
        self._writer.join()

    def _write(self, pipe: BinaryIO) -> None:
        with suppress(OSError), pipe:
            while message := self.waiting.get():
                pipe.write(message)
                pipe.flush()


class Pump:
    """Feeds the output, passes on the input beside it, and opens both again if one ends."""

    def __init__(self, sd: Any, ports: list[Port], seed: int, outbox: Outbox):
        self._errands: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._name, self._outbox, self._plays = card_name(ports), outbox, len(ports) == 2
        self._rate, self._output_rate = ports[0].sample_rate_hz, ports[-1].sample_rate_hz
        self._player, self._pairing = Player(self._rate, self._output_rate, seed), Pairing(self._rate)
        self._duplex = Duplex(sd, ports, partial(self.ask, self._hear), partial(self.ask, self._take))
        self._false_starts, self._stop_at = 0, math.inf

    def ask(self, errand: Callable[..., object], *arguments: Any) -> None:
        """Have the main thread do this. Any thread may ask."""
        self._errands.put(partial(errand, *arguments))

    def run(self) -> None:
        self._feed()
        self._duplex.open()
        self._outbox.say(stage="starting", name=self._name)
        while time.monotonic() < self._stop_at:
            self._feed()
            with suppress(Empty):
                self._errands.get(timeout=0.1)()
            if self._errands.empty() and not self._duplex.running:
                self._reopen()
            if self._outbox.waiting.qsize() * BLOCK > MAX_BACKLOG_S * self._rate:
                os._exit(FELL_BEHIND)
            if abs(self._pairing.lag_s) > MAX_BACKLOG_S:  # One stream hangs, and nobody reads to see it.
                raise RunError(f"{self._name} stopped delivering sound")

    def obey(self, order: dict[str, Any] | None) -> None:
        if order:
            self._player.order(Mix(*order["mix"]), order["link"] and Link(*order["link"]))
            return
        self._duplex.fade_out()
        held_s = sum(end.latency_s + 2 * BLOCK / end.sample_rate_hz for end in self._duplex.ends)
        self._stop_at = time.monotonic() + (FADE_S + held_s) * self._plays

    def close(self) -> None:
        self._duplex.close()

    def _feed(self) -> None:
        while self._plays and len(self._duplex.queued) < 1 + LEAD_S * self._output_rate / BLOCK:
            self._duplex.queued.append(next(self._player.for_output))

    def _take(self, fed: bool, flagged: bool) -> None:
        self._pairing.take(fed * BLOCK / self._output_rate, flagged)

    def _hear(self, samples: Floats, flagged: bool) -> None:
        if not self._plays:  # An output that keeps perfect step stands in.
            self._take(True, False)
        began = self._pairing.first
        blocks = self._pairing.hear(samples, flagged)
        if began is None and self._pairing.first is not None:
            self._player.begin_at(self._pairing.first)
            self._outbox.say(name=self._name, ends=self._duplex.ends)
        for block in blocks:
            self._pass_on(block)

    def _pass_on(self, heard: Heard) -> None:
        played, block = next(self._player.for_tape), np.zeros((BLOCK, 3), np.float32)
        block[:, HEARD], block[:, PLAYED] = heard.samples, played.samples
        block[0, MARKS] = (NEW_MIX * played.new_mix + FLAGGED * heard.flagged) * MARK_UNIT
        self._outbox.waiting.put(b"\n" + block.tobytes())

    def _reopen(self) -> None:
        stopped = f"{self._name} stopped delivering sound"
        self._false_starts = 0 if self._pairing.settled else self._false_starts + 1
        if self._false_starts == MAX_FALSE_STARTS:
            raise RunError(
                f"{stopped} as soon as it was opened, {MAX_FALSE_STARTS} times in a row, and PortAudio gives "
                "no reason: choose another --input or --output from `pnacq devices`"
            )
        self._duplex.close()
        try:
            self._duplex.open()
        except RunError as refusal:
            raise RunError(f"{stopped}; {refusal}") from None
        self._pairing.restart()
        self._outbox.say(stage="starting", name=self._name, reopened=True)


def serve(job: dict[str, Any], outbox: Outbox) -> None:
    """List the devices if the job is empty. Otherwise run its streams until told to stop."""
    outbox.say(stage="opening")
    sd = load()
    if not job:
        outbox.end_with(devices=list_devices(sd))
        return
    ports = choose(sd, job["devices"], job["sample_rate"])
    pump = Pump(sd, ports, job["seed"], outbox)
    threading.Thread(target=_take_orders, args=(pump,), daemon=True).start()
    if ports[0].host_api == CORE_AUDIO:
        # While macOS asks for permission, an opening either blocks or gives zeros.
        outbox.say(stage="permission", name=repr(ports[0].name))
        while not hears_anything(sd, ports):
            pass
        outbox.say(stage="opening")
    with closing(pump):
        pump.run()


def _take_orders(pump: Pump) -> None:
    for line in sys.stdin:
        pump.ask(pump.obey, json.loads(line))
    pump.ask(sys.exit)
    # Once the audio server has gone, closing a stream never returns, nor does PortAudio's exit handler.
    time.sleep(1)
    os._exit(1)


def main() -> None:
    # Audio libraries print as they please, so the frames get a descriptor of their own.
    outbox = Outbox(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    # This runs after PortAudio's exit handler, and spares the threads that still wait on the pipes.
    atexit.register(os._exit, 0)
    try:
        serve(json.loads(sys.stdin.readline()), outbox)
    except Exception as error:
        outbox.end_with(error=str(error), bad_input=isinstance(error, InputError))


if __name__ == "__main__":
    main()
