"""The audio link: a PN code as BPSK on a carrier, in a band that a laptop can play and hear."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Complexes, Floats
from pnacq.dsp.chips import RootRaisedCosine
from pnacq.dsp.codes import Chips, code_from_name
from pnacq.dsp.pulse import carrier_pulse
from pnacq.errors import InputError

DEFAULT_VOLUME = 0.1  # RMS, of full scale. Peaks of the noise reach about 0.5.
FADE_S = 0.05
CHIP_RATES_HZ = 2000, 24_000

# Gives the values from a first index up to, but not including, a last.
Source = Callable[[int, int], NDArray[Any]]


class Link(NamedTuple):
    """Chip k is a root-raised-cosine pulse centred on k / chip_rate_hz, on cos(2 pi carrier_hz t)."""

    code: str
    cells: int
    chip_rate_hz: float
    carrier_hz: float
    roll_off: float
    cn0_dbhz: float
    bits: str = ""  # of a code that is not built in, as text, which can be sent to the driver

    def chips(self) -> Chips:
        """One period."""
        if not self.bits:
            return code_from_name(self.code)
        return np.where(np.frombuffer(self.bits.encode(), "S1") == b"1", np.int8(-1), np.int8(1))

    @property
    def band_hz(self) -> tuple[float, float]:
        half = self.chip_rate_hz * (1 + self.roll_off) / 2
        return self.carrier_hz - half, self.carrier_hz + half

    def spectrum(self, hertz: Floats) -> Floats:
        """The density of a signal of unit power, times the chip rate: 1 in the middle of the band."""
        return RootRaisedCosine(self.roll_off).spectrum((hertz - self.carrier_hz) / self.chip_rate_hz) ** 2

    def fits(self, sample_rate_hz: float) -> bool:
        return self.band_hz[0] >= 0 and 2 * self.band_hz[1] <= sample_rate_hz

    def check(self, sample_rate_hz: float) -> None:
        low, high = self.band_hz
        if low < 0:
            raise InputError(
                f"{self.chip_rate_hz:g} chips/s need a carrier of {self.carrier_hz - low:g} Hz or more: "
                "raise --carrier or lower --chip-rate"
            )
        if 2 * high > sample_rate_hz:
            raise InputError(
                f"the link reaches {high:g} Hz, which {sample_rate_hz:g} samples/s cannot carry: "
                f"use a --sample-rate of {2 * high:g} or more, or lower --carrier and --chip-rate"
            )

    def modulate(self, symbols: Source, chips: Floats) -> Floats:
        """The waveform at rising times, given in chips. It has the power of the symbols."""
        pulse = carrier_pulse(1.0, self.carrier_hz / self.chip_rate_hz, self.roll_off)
        first, last = pulse.span(chips)
        turned = symbols(first, last) * self._carrier(np.arange(first, last))
        return np.asarray(pulse.read(turned, chips).real, np.float64)

    def demodulate(
        self, samples: Source, sample_rate_hz: float, chips: NDArray[Any], frames: Floats
    ) -> Complexes:
        """Mix down and match-filter: the symbols numbered `chips`, whose pulses are centred on `frames`."""
        per_chip = sample_rate_hz / self.chip_rate_hz
        pulse = carrier_pulse(per_chip, self.carrier_hz / self.chip_rate_hz, self.roll_off)
        return np.asarray(pulse.read(samples(*pulse.span(frames)), frames) * self._carrier(-chips))

    def _carrier(self, chips: NDArray[Any]) -> Complexes:
        return np.asarray(np.exp(2j * np.pi * (chips * (self.carrier_hz / self.chip_rate_hz) % 1)))


# Sidelobes act as noise of relative power C/N0 over the chip rate, and less once a dwell spans the code.
# The cable's short code is spanned three times by a dwell of d = 5.6. The room's lasts 1.02 s, longer
# than a room rings, and is never spanned, so its C/N0 is a thirtieth of the chip rate.
PRESETS = {
    "cable": Link("mseq:5", 31, chip_rate_hz=12000.0, carrier_hz=9000.0, roll_off=0.25, cn0_dbhz=33.0),
    "room": Link("mseq:13", 31, chip_rate_hz=8000.0, carrier_hz=7000.0, roll_off=0.25, cn0_dbhz=24.0),
}


def waveform(link: Link, sample_rate_hz: float, frames: int, start: float = 0.0) -> Floats:
    """`frames` samples of the code alone, of unit power, from sample `start`. A period begins at 0.

    >>> round(float(np.mean(waveform(PRESETS["cable"], 44100, 44100) ** 2)), 2)
    1.0
    """
    link.check(sample_rate_hz)
    code = link.chips()
    chips = (start + np.arange(frames)) * (link.chip_rate_hz / sample_rate_hz)
    return link.modulate(lambda first, last: code[np.arange(first, last) % len(code)], chips)
