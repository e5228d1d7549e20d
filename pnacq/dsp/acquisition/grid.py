"""The timings and frequencies that a search tries, and the replica that it tries them with."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.baseband import Samples
from pnacq.dsp.chips import RECTANGULAR, ChipShape
from pnacq.dsp.codes import Chips


@dataclass(frozen=True)
class SearchGrid:
    """A look is one coherent sum, of `periods` code periods. Doppler rows lie half a cycle a look apart."""

    chips: int
    chip_rate_hz: float
    span_hz: float
    periods: int = 1
    shape: ChipShape = RECTANGULAR
    # The width of the band that the recording holds.
    bandwidth_hz: float = math.inf
    # Each share by which the code may run fast, for one hertz of Doppler.
    drifts: tuple[float, ...] = (0.0,)

    @cached_property
    def size(self) -> int:
        """Samples in a period: two a chip, which hold the main lobe, and more for a very wide span."""
        per_chip = 2 * max(1, 0.75 + self.span_hz / self.chip_rate_hz)
        return int(fft.next_fast_len(math.ceil(per_chip * self.chips)))

    @property
    def period_s(self) -> float:
        return self.chips / self.chip_rate_hz

    @property
    def rate_hz(self) -> float:
        return self.size / self.period_s

    @property
    def look_s(self) -> float:
        return self.periods * self.period_s

    @property
    def look_size(self) -> int:
        return self.periods * self.size

    @property
    def step_hz(self) -> float:
        return 0.5 / self.look_s

    @property
    def last_row(self) -> int:
        return max(0, math.ceil(self.span_hz / self.step_hz - 0.5))

    def looks(self, samples: int) -> int:
        return max(1, round(samples / self.look_size))

    def rows_by_stretch(self, samples: int) -> dict[int, list[int]]:
        """The rows to try for each number of samples that the code may gain over the whole recording."""
        found: dict[int, set[int]] = defaultdict(set)
        for row in range(-self.last_row, self.last_row + 1):
            edges = [
                min(max((row + side) * self.step_hz, -self.span_hz), self.span_hz) for side in (-0.5, 0.5)
            ]
            for drift in self.drifts:
                low, high = sorted(round(edge * drift * samples) for edge in edges)
                for stretch in range(low, high + 1):
                    found[stretch].add(row)
        return {stretch: sorted(rows) for stretch, rows in found.items()}

    def pulse(self, frequency: Floats) -> Floats:
        """A chip's spectrum, at `frequency` in chip rates."""
        inside = np.abs(frequency) <= self.bandwidth_hz / self.chip_rate_hz / 2
        return np.asarray(self.shape.spectrum(frequency) * inside)

    @cached_property
    def lines(self) -> Floats:
        """The frequency of each bin of a period's spectrum, in cycles a period."""
        return np.asarray(np.rint(fft.fftfreq(self.size) * self.size))

    @cached_property
    def leakage(self) -> float:
        """The mean share of a signal's energy that another code's correlator takes in."""
        power = self.pulse(self.lines / self.chips) ** 2
        return float(np.sum(power**2) / np.sum(power) ** 2 / self.periods)

    @cached_property
    def _chip_spectrum(self) -> Samples:
        # The first chip's middle lies half a chip after the period's start.
        frequency = self.lines / self.chips
        return np.asarray(self.pulse(frequency) * np.exp(-1j * np.pi * frequency), np.complex64)

    def replica(self, code: Chips) -> Samples:
        """The spectrum of one period, scaled so that a look's worth has energy 1."""
        spectrum = fft.fft(code.astype(np.float32))[self.lines.astype(int) % self.chips] * self._chip_spectrum
        return np.asarray(spectrum * math.sqrt(self.size / self.periods / np.sum(np.abs(spectrum) ** 2)))
