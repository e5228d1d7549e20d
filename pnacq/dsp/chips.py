"""The shapes of a chip. Each knows its samples and its spectrum, and the simulator's its correlation too.

Times are in chips and frequencies in chip rates. Chip k lasts from k to k + 1.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Floats, Ints
from pnacq.dsp.pulse import carrier_pulse

# Gives the sign of each of these chips.
Signs = Callable[[Ints], NDArray[Any]]
USUAL_ROLL_OFF = 0.25


class ChipShape(Protocol):
    @property
    def roll_off(self) -> float | None:
        """None if the shape has no such setting."""

    @property
    def half_band(self) -> float:
        """The band on each side of the carrier that samples must hold."""

    @property
    def main_lobe(self) -> float:
        """The spectrum's first zero beyond its peak. A search keeps the band within it."""

    @property
    def has_edges(self) -> bool:
        """Whether the waveform jumps, so that it matters on which side of an edge a sample falls."""

    def waveform(self, signs: Signs, times: Floats) -> NDArray[Any]:
        """The signal, of unit power, at these rising times."""

    def spectrum(self, frequency: Floats) -> NDArray[Any]:
        """Of one chip about its middle, to within a constant factor. It is real only if the chip is even."""


class Rectangular(NamedTuple):
    """The simulator's chips, and those of radio links."""

    reach: float = 1.0  # the timing error beyond which the correlation is 0

    @property
    def roll_off(self) -> None:
        return None

    @property
    def half_band(self) -> float:
        return 0.5

    @property
    def main_lobe(self) -> float:
        return 1.0

    @property
    def has_edges(self) -> bool:
        return True

    def waveform(self, signs: Signs, times: Floats) -> NDArray[Any]:
        return signs(np.floor(times).astype(np.int64))

    def spectrum(self, frequency: Floats) -> Floats:
        return np.sinc(frequency)

    def correlation(self, error: Any) -> Any:
        """The triangle: the amplitude that a correlator keeps at this timing error, or at each of an array.

        >>> Rectangular().correlation(-0.25)
        0.75
        """
        height = 1 - abs(error)
        return (height + abs(height)) / 2


class Boc(NamedTuple):
    """Sine BOC(1,1), as Galileo's E1 has it: each chip changes sign at its middle."""

    @property
    def roll_off(self) -> None:
        return None

    @property
    def half_band(self) -> float:
        return 1.0

    @property
    def main_lobe(self) -> float:
        return 2.0

    @property
    def has_edges(self) -> bool:
        return True

    def waveform(self, signs: Signs, times: Floats) -> NDArray[Any]:
        halves = np.floor(2 * times).astype(np.int64)
        return np.asarray(signs(halves // 2) * (1 - 2 * (halves % 2)))

    def spectrum(self, frequency: Floats) -> NDArray[Any]:
        return np.asarray(1j * np.sinc(frequency / 2) * np.sin(np.pi * frequency / 2))


class RootRaisedCosine(NamedTuple):
    """Band-limited chips, as sound needs them."""

    roll_off: float = USUAL_ROLL_OFF

    @property
    def has_edges(self) -> bool:
        return False

    @property
    def half_band(self) -> float:
        return (1 + self.roll_off) / 2

    @property
    def main_lobe(self) -> float:
        return self.half_band

    def waveform(self, signs: Signs, times: Floats) -> NDArray[Any]:
        pulse, centres = carrier_pulse(1.0, 0.0, self.roll_off), times - 0.5
        return np.asarray(pulse.read(signs(np.arange(*pulse.span(centres))), centres) / np.sqrt(2))

    def spectrum(self, frequency: Floats) -> Floats:
        return np.asarray(np.cos(np.pi / 2 * np.clip((np.abs(frequency) - 0.5) / self.roll_off + 0.5, 0, 1)))


RECTANGULAR = Rectangular()
# By the name that `--pulse` takes, each with its usual settings.
SHAPES: dict[str, ChipShape] = {"rect": RECTANGULAR, "boc": Boc(), "rrc": RootRaisedCosine()}
