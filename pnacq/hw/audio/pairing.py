"""Puts each block of the input beside a block of the output, though the two streams run apart.

The lag is how far the input's count of frames is ahead of the output's. Sound that the output has yet
to take cannot have been heard, so the delay that the receiver finds is at least the lag, and exceeds it
by what the devices hold. Input is passed on only once a lag in range has been seen. If the clocks' drift
or a loss keeps it out of range, whole blocks are added or dropped, and flagged. Nothing else is changed,
so the receiver sees the drift as it is.
"""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats

BLOCK = 1024
MAX_LAG_S = 0.75  # Leaves the devices 1.25 s of the 2 s that calibration searches.
# Where the lag is put. It starts low, as it adds to the delay that is reported. One that has fallen
# below zero is likely to go on falling, so it is put high.
LOW_LAG_S, HIGH_LAG_S = 0.03, 0.4
MAX_BURST_S = 0.2  # More than this at once is a stream that catches up.
PATIENCE_S = 1.0  # A lag that is out of range for less is a burst, and nothing was lost.
SETTLE_S = 0.5  # Longer than a device's buffer, which takes its first blocks at once and may hold stale ones.


class Heard(NamedTuple):
    samples: Floats
    flagged: bool


class Pairing:
    """Is told of both streams' blocks, in the order of their callbacks.

    `first` is the block of output beside which the first block of input goes; None until both flow.
    """

    def __init__(self, rate: int):
        self.first: int | None = None
        self._block_s = BLOCK / rate
        self._passed, self._taken_s = 0, 0.0
        self.restart()

    def restart(self) -> None:
        """Call when the streams have been opened again."""
        self.settled = self._flagged = False
        self._held: list[Heard] = []
        self._lags: list[float] = []
        self._taken_before_s = self._taken_s

    @property
    def lag_s(self) -> float:
        return (self._passed + len(self._held)) * self._block_s - self._taken_s

    def take(self, seconds: float, flagged: bool) -> None:
        """The output has taken so much more sound."""
        self._taken_s += seconds
        self._flagged |= flagged

    def hear(self, samples: Floats, flagged: bool) -> list[Heard]:
        """The blocks, if any, that can now be passed on."""
        if not (self.settled or self._held):
            self._taken_before_s = self._taken_s
        self._held.append(Heard(samples, flagged or self._flagged))
        self._lags.append(self.lag_s)
        self._flagged = False
        held_s = len(self._held) * self._block_s
        if not self.settled:
            flowed_s = min(held_s, self._taken_s - self._taken_before_s)
            return self._settle() if flowed_s >= SETTLE_S else []
        if 0 <= self.lag_s <= MAX_LAG_S:
            return self._release(0)
        if held_s < PATIENCE_S:
            return []
        return self._release(self._shift_to(HIGH_LAG_S if self.lag_s < 0 else LOW_LAG_S))

    def _settle(self) -> list[Heard]:
        """Drop what was heard so far, and go on from where the lag is low."""
        gap = max(self._shift_to(LOW_LAG_S) + len(self._held), 0)
        self.settled, self._held, self._lags = True, [], []
        if self.first is None:
            self.first = self._passed = gap
            return []
        self._flagged = True
        return self._release(gap)

    def _shift_to(self, lag_s: float) -> int:
        """The blocks to add for this lag, judged by the latest ones.

        As one clock slides past the other, the lag steps by a whole burst of the output. That is added.
        """
        latest = self._lags[-1 - int(SETTLE_S / 2 / self._block_s) :]
        burst_s = min(self._block_s - np.diff(latest).min(), MAX_BURST_S)
        return math.ceil((lag_s + burst_s - np.median(latest)) / self._block_s)

    def _release(self, shift: int) -> list[Heard]:
        """What is held, after `shift` blocks of silence, or without that many if it is negative."""
        blocks = [Heard(np.zeros(BLOCK), True)] * shift + self._held[max(-shift, 0) :]
        if shift < 0 and blocks:
            blocks[0] = Heard(blocks[0].samples, True)
        self._flagged |= not blocks
        self._passed += len(blocks)
        self._held, self._lags = [], []
        return blocks
