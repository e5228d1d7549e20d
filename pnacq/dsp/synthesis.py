"""Senders as a receiver would record them, a piece at a time."""

from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Ints
from pnacq.dsp.chips import RECTANGULAR, ChipShape
from pnacq.dsp.codes import Chips


class Sender(NamedTuple):
    """A period starts at sample `start`. A shaped chip peaks where a rectangular one has its middle."""

    code: Chips
    # As received, so with Doppler in both.
    chip_rate_hz: float
    frequency_hz: float
    start: float = 0.0
    phase: float = 0.0
    shape: ChipShape = RECTANGULAR
    # Data, as ±1, repeated without end, and the code periods for which each bit lasts.
    bits: Chips = np.ones(1, np.int8)
    bit_periods: int = 1

    def samples(self, rate_hz: float, first: int, count: int) -> Complexes:
        """Complex samples of unit power.

        >>> Sender(np.array([1, -1, -1], np.int8), 1.0, 0.0, start=1).samples(2.0, 0, 7).real.tolist()
        [-1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0]
        """
        index = np.arange(first, first + count)
        chips = (index - self.start) * self.chip_rate_hz / rate_hz
        shaped = self.shape.waveform(self._symbols, chips)
        cycles = index * self.frequency_hz / rate_hz % 1
        return np.asarray(shaped * np.exp(1j * (2 * np.pi * cycles + self.phase)))

    def _symbols(self, chips: Ints) -> Chips:
        bit = chips // (self.code.size * self.bit_periods)
        return self.code[chips % self.code.size] * self.bits[bit % self.bits.size]
