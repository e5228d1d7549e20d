"""An input stream and an output stream, opened and closed together, in the driver's process.

One stream for both would need one rate and one host API, and on ALSA it dies if the input is slow to start.
Only the main thread may call these: Windows ties PortAudio to the thread that loaded it.
"""

import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from pnacq.arrays import Floats
from pnacq.hw.audio.card import End
from pnacq.hw.audio.link import FADE_S
from pnacq.hw.audio.pairing import BLOCK
from pnacq.hw.audio.portaudio import Port, cannot_open

LATENCY_S = 0.2  # Asked of each device. PortAudio's "high" can be 35 ms, which a busy computer overruns.
OPEN_TRIES, RETRY_S = 5, 0.3
LISTEN_S = 2.0
FAINT = 1e-4  # Too faint to hear, and yet not zero in 16 bits.


class Duplex:
    """Plays the blocks put in `queued`. The callbacks do no more than tell `heard` and `taken`.

    `heard` gets each block of input, and whether it was flagged. `taken` gets whether the output had
    a block to take, and whether that was flagged.
    """

    def __init__(
        self,
        sd: Any,
        ports: list[Port],
        heard: Callable[[Floats, bool], None],
        taken: Callable[[bool, bool], None],
    ):
        self.queued: deque[Floats] = deque()
        self._sd, self._ports, self._heard, self._taken = sd, ports, heard, taken
        self._streams: list[Any] = []
        self._fade_frames: int | None = None

    def open(self) -> None:
        """Tries for a moment, since a device may be waking or its server restarting."""
        for left in reversed(range(OPEN_TRIES)):
            try:
                for port in self._ports:
                    self._open(port)
                return
            except self._sd.PortAudioError as error:
                refusal = cannot_open(port, str(error))
            self.close()
            if not left:
                raise refusal
            time.sleep(RETRY_S)

    def close(self) -> None:
        """Never returns if JACK has died, or any server has frozen."""
        while self._streams:
            with closing(self._streams.pop()) as stream:
                stream.abort()

    @property
    def ends(self) -> list[End]:
        return [
            End(port.role, port.name, port.host_api, port.sample_rate_hz, stream.latency)
            for port, stream in zip(self._ports, self._streams, strict=True)
        ]

    @property
    def running(self) -> bool:
        # Not by `finished_callback`, which JACK's death does not call.
        try:
            return all(stream.active for stream in self._streams)
        except self._sd.PortAudioError:
            return False

    def fade_out(self) -> None:
        self._fade_frames = 0

    def _open(self, port: Port) -> None:
        kind, callback = (
            (self._sd.InputStream, self._hear)
            if port.role == "input"
            else (self._sd.OutputStream, self._play)
        )
        stream = kind(callback=callback, blocksize=BLOCK, latency=LATENCY_S, **port.settings(self._sd))
        self._streams.append(stream)
        stream.start()

    def _hear(self, samples: Any, frames: int, time: Any, status: Any) -> None:
        self._heard(samples[:, 0].copy(), bool(status))

    def _play(self, samples: Any, frames: int, time: Any, status: Any) -> None:
        fed = bool(self.queued)
        samples[:, 0] = self.queued.popleft() if fed else 0
        if self._fade_frames is not None:
            seconds = (self._fade_frames + np.arange(frames)) / self._ports[-1].sample_rate_hz
            samples[:, 0] *= np.clip(1 - seconds / FADE_S, 0, 1)
            self._fade_frames += frames
        self._taken(fed, bool(status) or not fed)


def hears_anything(sd: Any, ports: list[Port]) -> bool:
    """Whether a new opening gives more than zeros. A faint noise is played, for an input with none."""
    peaks: list[float] = []
    duplex = Duplex(sd, ports, lambda samples, _: peaks.append(np.abs(samples).max()), lambda *_: None)
    noise = np.random.default_rng(0).uniform(-FAINT, FAINT, BLOCK)
    duplex.queued += [noise] * int(LISTEN_S * ports[-1].sample_rate_hz / BLOCK)
    with closing(duplex):
        duplex.open()
        deadline = time.monotonic() + LISTEN_S
        while not any(peaks) and time.monotonic() < deadline:
            time.sleep(0.02)
    return any(peaks)
