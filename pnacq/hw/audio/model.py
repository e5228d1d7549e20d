"""A modelled sound card and room, for machines that have neither."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.pulse import interpolator
from pnacq.errors import InputError
from pnacq.hw.audio.card import FLAGGED, HEARD, MARK_UNIT, MARKS, NEW_MIX, PLAYED, Frames
from pnacq.hw.audio.link import Link
from pnacq.hw.audio.track import Track
from pnacq.hw.audio.transmitter import AudioTransmitter, Mix

BLOCK = 4096
MAX_RESPONSE_S = 4
KEEP_S = 10


class Dropout(NamedTuple):
    at_s: float
    frames: int  # Silent frames put into the input or, if negative, frames lost from it.
    flagged: bool


class Model(NamedTuple):
    """What lies between output and input, in the order of its fields. Sounds are at `sample_rate_hz`."""

    sample_rate_hz: int = 48000
    response: Floats | None = None  # Scaled so that the link's band keeps its power.
    delay_s: float = 0.05
    drift_ppm: float = 0.0  # How much faster the input's clock runs than the output's.
    gain: float = 1.0
    interference: Floats | None = None  # Played in a loop.
    hiss: float = 1e-4  # RMS of the input's own white noise.
    clip: float = 1.0
    dropouts: Iterable[Dropout] = ()
    real_time: bool = False


def random_dropouts(per_second: float, rng: np.random.Generator) -> Iterator[Dropout]:
    """Blocks inserted and dropped in turn, at Poisson times. Half of them are flagged."""
    at_s, frames = 0.0, 1024
    while per_second:
        at_s += rng.exponential(1 / per_second)
        yield Dropout(at_s, frames, bool(rng.integers(2)))
        frames = -frames


def resampled(sound: Floats, from_hz: float, to_hz: float) -> Floats:
    """The same sound at another rate."""
    if from_hz == to_hz:
        return sound
    frames = max(round(len(sound) * to_hz / from_hz), 1)
    return np.asarray(fft.irfft(fft.rfft(sound, 2 * len(sound)), 2 * frames)[:frames] * to_hz / from_hz)


class ModelledCard:
    """A `Card` whose input hears its output through `model`."""

    name = "the modelled card"

    def __init__(self, link: Link, seed: int, model: Model):
        link.check(model.sample_rate_hz)
        self.sample_rate_hz, self._model = model.sample_rate_hz, model
        self._transmitter = AudioTransmitter(link, self.sample_rate_hz, seed)
        self._rng = np.random.default_rng([seed, 1])
        keep = KEEP_S * self.sample_rate_hz
        self._played = self._air = Track(lambda first: self._transmitter.render(first, BLOCK), keep, float)
        if model.response is not None:
            self._size = fft.next_fast_len(len(model.response) + 4 * BLOCK, real=True)
            self._room = _levelled(fft.rfft(model.response, self._size), link, self.sample_rate_hz)
            self._air = Track(self._reverberate, keep, float)
        self._dropouts = iter(model.dropouts)
        self._dropout = next(self._dropouts, None)
        self._changes: list[int] = []
        self._frame = self._slip = 0
        self._opened = time.monotonic()

    def play(self, mix: Mix) -> None:
        self._transmitter.mix = mix
        self._changes.append(max([self._played.end, *(frame + 1 for frame in self._changes)]))

    def read(self) -> Frames:
        first, frames, dropout = self._frame, BLOCK, self._dropout
        if dropout and dropout.at_s * self.sample_rate_hz < first + 1:
            self._dropout = next(self._dropouts, None)
            self._slip += dropout.frames
            block = self._block(dropout.frames if dropout.frames > 0 else 1)
            block[: max(dropout.frames, 0), HEARD] = 0
            block[0, MARKS] += FLAGGED * MARK_UNIT * dropout.flagged
            return block
        if dropout:
            frames = min(frames, int(dropout.at_s * self.sample_rate_hz) - first)
        return self._block(frames)

    def close(self, *, at_once: bool) -> None:
        pass

    def _block(self, frames: int) -> Frames:
        """The next frames, with no dropout among them."""
        model, first, last = self._model, self._frame, self._frame + frames
        block = np.zeros((frames, 3), np.float32)
        block[:, PLAYED] = self._played(first, last)
        index = np.arange(first, last) - self._slip
        sent_at = (index - model.delay_s * self.sample_rate_hz) / (1 + model.drift_ppm * 1e-6)
        heard = model.gain * interpolator().read(self._air(*interpolator().span(sent_at)), sent_at)
        if model.interference is not None:
            heard += model.interference[index % len(model.interference)]
        heard += model.hiss * self._rng.standard_normal(frames)
        # Clipping is at full scale, as on a real input: a lower `clip` is a preamplifier turned up.
        block[:, HEARD] = np.clip(heard / model.clip, -1, 1)
        while self._changes and self._changes[0] < last:
            block[self._changes.pop(0) - first, MARKS] = NEW_MIX * MARK_UNIT
        self._frame = last
        if model.real_time:
            time.sleep(max(self._opened + last / self.sample_rate_hz - time.monotonic(), 0))
        return block

    def _reverberate(self, first: int) -> Floats:
        """The next samples of the output, convolved with the room's response."""
        last = first + 4 * BLOCK
        spectrum = fft.rfft(self._played(last - self._size, last)) * self._room
        return np.asarray(fft.irfft(spectrum, self._size)[first - last :])


def _levelled(spectrum: Floats, link: Link, sample_rate_hz: float) -> Floats:
    """The room's spectrum, scaled so that the link's band keeps its power."""
    hertz = np.linspace(0, sample_rate_hz / 2, len(spectrum))
    power = np.mean(np.abs(spectrum[np.abs(hertz - link.carrier_hz) < link.chip_rate_hz / 2]) ** 2)
    if not power > 0:
        raise InputError("the impulse response is silent")
    return np.asarray(spectrum / np.sqrt(power))
