"""What real, modelled and recorded sound cards have in common."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pnacq.hw.audio.link import Link
from pnacq.hw.audio.transmitter import Mix

# One row a frame, in the three columns below. A recording has the same three channels.
Frames = NDArray[np.float32]
HEARD, PLAYED, MARKS = range(3)
# Bits of the third column, which is scaled to be inaudible.
NEW_MIX, FLAGGED = 1, 2
MARK_UNIT = 2.0**-15


class End(NamedTuple):
    """The input or the output of a card. The latency is the host API's own estimate."""

    role: str
    name: str
    host_api: str
    sample_rate_hz: int
    latency_s: float


class Card(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def sample_rate_hz(self) -> int: ...

    @property
    def ends(self) -> tuple[End, ...]:
        """Empty unless the card is real."""

    @property
    def reopenings(self) -> int: ...

    def tune(self, link: Link) -> None:
        """Play this link from the next `play` on."""

    def read(self) -> Frames:
        """The next frames. Raises RunError if there will be no more."""

    def play(self, mix: Mix) -> None:
        """Change the mix soon. The frame at which that happens is marked NEW_MIX."""

    def close(self, *, at_once: bool) -> None:
        """Fade out, or cut the sound at once. Never waits for long."""
