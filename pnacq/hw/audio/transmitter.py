"""What is played: the code and its noise, both shaped to the link's band."""

from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats
from pnacq.hw.audio.link import FADE_S, Link
from pnacq.hw.audio.track import Track

CHIPS_AT_A_TIME = 256
SETTLING_CHIPS = CHIPS_AT_A_TIME + 32  # After this many, nothing of the last mix is left in the output.


class Mix(NamedTuple):
    """RMS levels, of full scale. C/N0 is the chip rate times (signal / noise)^2."""

    signal: float
    noise: float


class AudioTransmitter:
    """Fades in at the first frame asked for, then plays `mix`, which may change at any time.

    The code's phase is fixed by frame 0.
    """

    def __init__(self, link: Link, sample_rate_hz: float, seed: int):
        self.mix = Mix(0.0, 0.0)
        self._link, self._chips_per_frame = link, link.chip_rate_hz / sample_rate_hz
        self._code, self._rng = link.chips(), np.random.default_rng(seed)
        self._symbols: Track | None = None
        self._loud_from = 0

    def render(self, first: int, frames: int) -> Floats:
        chips = np.arange(first, first + frames, dtype=np.float64) * self._chips_per_frame
        if self._symbols is None:
            self._loud_from = int(chips[0])
            self._symbols = Track(self._draw, 2**15, np.complex128, self._loud_from)
        return np.clip(self._link.modulate(self._symbols, chips), -1, 1)

    def _draw(self, first: int) -> Complexes:
        chips = np.arange(first, first + CHIPS_AT_A_TIME)
        noise = self._rng.normal(0, self.mix.noise / np.sqrt(2), 2 * len(chips)).view(np.complex128)
        if not any(self.mix):
            self._loud_from = first + CHIPS_AT_A_TIME
        fade = np.clip((chips - self._loud_from) / (FADE_S * self._link.chip_rate_hz), 0, 1)
        return np.asarray(fade * (self.mix.signal * self._code[chips % len(self._code)] + noise))
