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
    """The usual chips of radio links."""

    reach: float = 1.0  # the timing error beyond which the correlation is 0
    slope: float = 1.0  # at which it falls from its peak

    @property
    def has_side_peaks(self) -> bool:
        return False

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

    def area(self, error: Floats) -> Floats:
        """Under the correlation, from 0 to each of these."""
        error = np.clip(error, -1, 1)
        return error - error * np.abs(error) / 2

    def summed_power(self, samples_per_chip: int) -> float:
        """The squared correlation at every sample's delay, summed, in chips."""
        return (2 + samples_per_chip**-2) / 3


class Boc(NamedTuple):
    """Sine BOC(1,1), as Galileo's E1 has it: each chip changes sign at its middle."""

    reach: float = 1.0
    slope: float = 3.0

    @property
    def has_side_peaks(self) -> bool:
        return True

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

    def correlation(self, error: Any) -> Any:
        """Two triangles of half the width, less a whole one: 0 at a third of a chip, and then a side peak.

        >>> Boc().correlation(np.array([0, 0.25, 0.5, 0.75, 1])).tolist()
        [1.0, 0.25, -0.5, -0.25, 0.0]
        """
        narrow, wide = 1 - 2 * abs(error), 1 - abs(error)
        return narrow + abs(narrow) - (wide + abs(wide)) / 2

    def area(self, error: Floats) -> Floats:
        return RECTANGULAR.area(2 * error) - RECTANGULAR.area(error)

    def summed_power(self, samples_per_chip: int) -> float:
        return (1 + 5 * samples_per_chip**-2) / 3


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
# The simulator's chips, which also know their correlation. By the name that `--pulse` takes.
SimulatedShape = Rectangular | Boc
SIMULATED: dict[str, SimulatedShape] = {"rect": RECTANGULAR, "boc": Boc()}
# All of them, each with its usual settings.
SHAPES: dict[str, ChipShape] = {**SIMULATED, "rrc": RootRaisedCosine()}
