"""A modelled sound card and room, for machines that have neither."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.pulse import interpolator, windowed_sinc
from pnacq.hw.audio.card import FLAGGED, HEARD, MARK_UNIT, MARKS, NEW_MIX, PLAYED, Frames
from pnacq.hw.audio.link import Link, Source
from pnacq.hw.audio.processing import with_automatic_gain, with_noise_suppression
from pnacq.hw.audio.track import Track
from pnacq.hw.audio.transmitter import AudioTransmitter, Mix

BLOCK = 4096
MAX_RESPONSE_S = 4
KEEP_S = 10
LOUDEST_HZ = 2000  # The width of the band by which a room's response is scaled.
FILTER_S, PASSED = 0.004, 0.92  # Half the length of a band's filter, and where it has fallen by 6 dB.
DELAYS_S = -0.005, 1.95  # Past these, two clocks have run a buffer dry or over.


class Dropout(NamedTuple):
    at_s: float
    frames: int  # Silent frames put into the input or, if negative, frames lost from it.
    flagged: bool


class Model(NamedTuple):
    """What lies between output and input, in the order of its fields. Sounds are at `sample_rate_hz`."""

    sample_rate_hz: int = 48000
    response: Floats | None = None  # Scaled so that its loudest band keeps its power.
    band_hz: float | None = None  # Nothing higher passes.
    delay_s: float = 0.05
    drift_ppm: float = 0.0  # How much faster the input's clock runs than the output's.
    gain: float = 1.0
    interference: Floats | None = None  # Played in a loop.
    hiss: float = 1e-4  # RMS of the input's own white noise.
    noise_suppression: bool = False
    auto_gain: bool = False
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

    name, ends, reopenings = "the modelled card", (), 0

    def __init__(self, seed: int, model: Model):
        self.sample_rate_hz, self._model, self._seed = model.sample_rate_hz, model, seed
        self._transmitter: AudioTransmitter | None = None
        self._next_link: Link | None = None
        self._rng = np.random.default_rng([seed, 1])
        rate, keep = self.sample_rate_hz, KEEP_S * self.sample_rate_hz
        self._played = self._air = Track(self._render, keep, float)
        if model.response is not None:
            self._air = _filtered(self._air, _levelled(model.response, rate), 0, keep)
        if model.band_hz:
            taps = _low_pass(model.band_hz, rate)
            self._air = _filtered(self._air, taps, len(taps) // 2, keep)
        self._input = Track(self._microphone, keep, float)
        if model.noise_suppression:
            self._input = with_noise_suppression(self._input, rate, keep)
        if model.auto_gain:
            self._input = with_automatic_gain(self._input, rate, keep)
        self._dropouts = iter(model.dropouts)
        self._dropout = next(self._dropouts, None)
        self._changes: list[int] = []
        self._frame = self._slip = 0
        self._opened = time.monotonic()

    def tune(self, link: Link) -> None:
        self._next_link = link

    def play(self, mix: Mix) -> None:
        if self._next_link:
            self._transmitter = AudioTransmitter(self._next_link, self.sample_rate_hz, self._seed)
            self._next_link = None
        assert self._transmitter
        self._transmitter.mix = mix
        self._changes.append(max([self._played.end, *(frame + 1 for frame in self._changes)]))

    def read(self) -> Frames:
        first, frames, dropout = self._frame, BLOCK, self._dropout
        if dropout and dropout.at_s * self.sample_rate_hz < first + 1:
            self._dropout = next(self._dropouts, None)
            return self._slipped(dropout.frames, dropout.flagged)
        delay_s = (first - self._sent_at(first - self._slip)) / self.sample_rate_hz
        if not DELAYS_S[0] < delay_s < DELAYS_S[1]:
            return self._slipped(BLOCK if delay_s < 0 else -BLOCK, True)
        if dropout:
            frames = min(frames, int(dropout.at_s * self.sample_rate_hz) - first)
        return self._block(frames)

    def close(self, *, at_once: bool) -> None:
        pass

    def _slipped(self, frames: int, flagged: bool) -> Frames:
        self._slip += frames
        block = self._block(max(frames, 1))
        block[: max(frames, 0), HEARD] = 0
        block[0, MARKS] += FLAGGED * MARK_UNIT * flagged
        return block

    def _block(self, frames: int) -> Frames:
        """The next frames, with no dropout among them."""
        model, first, last = self._model, self._frame, self._frame + frames
        block = np.zeros((frames, 3), np.float32)
        block[:, PLAYED] = self._played(first, last)
        # Clipping is at full scale, as on a real input: a lower `clip` is a preamplifier turned up.
        block[:, HEARD] = np.clip(self._input(first - self._slip, last - self._slip) / model.clip, -1, 1)
        while self._changes and self._changes[0] < last:
            block[self._changes.pop(0) - first, MARKS] = NEW_MIX * MARK_UNIT
        self._frame = last
        if model.real_time:
            time.sleep(max(self._opened + last / self.sample_rate_hz - time.monotonic(), 0))
        return block

    def _render(self, first: int) -> Floats:
        return self._transmitter.render(first, BLOCK) if self._transmitter else np.zeros(BLOCK)

    def _sent_at(self, index: Any) -> Any:
        """When the output played what the input has as this sample."""
        return (index - self._model.delay_s * self.sample_rate_hz) / (1 + self._model.drift_ppm * 1e-6)

    def _microphone(self, first: int) -> Floats:
        model, index = self._model, np.arange(first, first + BLOCK)
        sent_at = self._sent_at(index)
        heard = model.gain * interpolator().read(self._air(*interpolator().span(sent_at)), sent_at)
        if model.interference is not None:
            heard += model.interference[index % len(model.interference)]
        return np.asarray(heard + model.hiss * self._rng.standard_normal(BLOCK))


def _filtered(source: Source, taps: Floats, ahead: int, keep: int) -> Track:
    """The source convolved with these taps, of which the first `ahead` come before time 0."""
    count = max(BLOCK, len(taps) // 4)
    size = fft.next_fast_len(len(taps) + count, real=True)
    spectrum = fft.rfft(taps, size)

    def more(first: int) -> Floats:
        last = first + count + ahead
        return np.asarray(fft.irfft(fft.rfft(source(last - size, last)) * spectrum, size)[-count:])

    return Track(more, keep, float)


def _low_pass(band_hz: float, rate_hz: int) -> Floats:
    half, share = round(FILTER_S * rate_hz), min(2 * PASSED * band_hz / rate_hz, 1)
    return windowed_sinc(np.arange(-half, half + 1), half, share)


def _levelled(response: Floats, rate_hz: int) -> Floats:
    """Scaled so that its loudest band keeps its power. No link then clips."""
    size = max(len(response), rate_hz // 10)
    power, lines = np.cumsum(np.abs(fft.rfft(response, size)) ** 2), LOUDEST_HZ * size // rate_hz
    return np.asarray(response / np.sqrt(np.max(power[lines:] - power[:-lines]) / lines))
