"""What the driver plays: made once, at the input's rate, and read both by the tape and by the output."""

from collections import deque
from collections.abc import Iterator
from itertools import count, islice, tee
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp.pulse import Kernel, windowed_sinc
from pnacq.hw.audio.link import Link
from pnacq.hw.audio.pairing import BLOCK
from pnacq.hw.audio.track import Track
from pnacq.hw.audio.transmitter import AudioTransmitter, Mix


class Played(NamedTuple):
    samples: Floats
    new_mix: bool


class Player:
    """Two endless runs of blocks. Whichever is ahead makes the sound, so an order shows in both alike."""

    def __init__(self, rate: int, output_rate: int, seed: int):
        self._rate, self._seed, self._frame = rate, seed, 0
        self._orders: deque[tuple[Mix, Link | None]] = deque()
        self.for_tape, copy = tee(self._blocks())
        self.for_output = converted((block.samples for block in copy), rate, output_rate)

    def begin_at(self, block: int) -> None:
        """Make this block the tape's first, and the transmitter's. Call it before any order."""
        deque(islice(self.for_tape, block), maxlen=0)
        self._frame -= block * BLOCK

    def order(self, mix: Mix, link: Link | None) -> None:
        """Each order is taken up at a block of its own. The first must have a link."""
        self._orders.append((mix, link))

    def _blocks(self) -> Iterator[Played]:
        transmitter = None
        while True:
            if new_mix := bool(self._orders):
                mix, link = self._orders.popleft()
                transmitter = AudioTransmitter(link, self._rate, self._seed) if link else transmitter
                assert transmitter
                transmitter.mix = mix
            samples = transmitter.render(self._frame, BLOCK) if transmitter else np.zeros(BLOCK)
            self._frame += BLOCK
            yield Played(samples, new_mix)


def converted(blocks: Iterator[Floats], from_hz: int, to_hz: int) -> Iterator[Floats]:
    """The same sound at another rate: flat to 0.43 of the lower rate, and 65 dB down from half of it."""
    if from_hz == to_hz:
        return blocks
    stretch = max(from_hz / to_hz, 1)
    reach, width = round(32 * stretch), 0.93 / stretch
    kernel = Kernel.of(lambda t: windowed_sinc(t, reach, width), reach)
    sound = Track(lambda first: next(blocks), round(4 * BLOCK * stretch), float)
    instants = (
        np.arange(first, first + BLOCK, dtype=np.float64) * (from_hz / to_hz) for first in count(0, BLOCK)
    )
    return (kernel.read(sound(*kernel.span(each)), each) for each in instants)
