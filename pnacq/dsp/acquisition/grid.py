"""The timings and frequencies that a search tries, and the replica that it tries them with."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.baseband import Samples
from pnacq.dsp.chips import RECTANGULAR, ChipShape
from pnacq.dsp.codes import Chips

# A cheap receiver's clock is off by up to 100 ppm, and a satellite's motion adds a few more.
CLOCK_ERROR = 1.05e-4
# Beyond this many samples gained, to stretch the recording costs less than to add along more lines.
MOST_SLACK = 24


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
    # The middle of the span.
    centre_hz: float = 0.0
    # At a Doppler of `clock_hz` the code runs fast by the share `clock`, give or take `rate_error`.
    clock: float = 0.0
    clock_hz: float = 0.0
    rate_error: float = 0.0
    # Whether the sign is known to hold for many periods, which makes the search twice as quick.
    steady: bool = False

    @cached_property
    def size(self) -> int:
        """Samples in a period: those that hold the main lobe, and more for a very wide span."""
        beyond = max(0, self.reach_hz / self.chip_rate_hz - 0.25)
        return int(fft.next_fast_len(math.ceil((self.samples_a_chip + 2 * beyond) * self.chips)))

    @property
    def samples_a_chip(self) -> int:
        return 2 * math.ceil(self.shape.main_lobe)

    @property
    def cells(self) -> int:
        """The timings that can be told apart: the chips, or fewer in a narrow band."""
        return round(self.chips * min(1, self.bandwidth_hz / self.chip_rate_hz))

    @property
    def peak_reach(self) -> float:
        """The true peak lies within so many samples of the grid's, even if that is a side peak of BOC."""
        return 1.5 + round(0.75 * (self.samples_a_chip / 2 - 1) * self.size / self.chips)

    @property
    def aligned(self) -> bool:
        """Whether looks must start where the code does. One of several periods needs a steady sign anyway."""
        return self.periods == 1 and not self.steady

    @property
    def reach_hz(self) -> float:
        return abs(self.centre_hz) + self.span_hz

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
    def rows(self) -> range:
        """Row r lies at r × `step_hz`."""
        first = math.floor((self.centre_hz - self.span_hz) / self.step_hz + 0.5)
        return range(first, max(first, math.ceil((self.centre_hz + self.span_hz) / self.step_hz - 0.5)) + 1)

    def looks(self, samples: int) -> int:
        return max(1, round(samples / self.look_size))

    def drifts_at(self, doppler_hz: float) -> list[float]:
        """Each share by which the code is expected to run fast."""
        return [self.clock + drift * (doppler_hz - self.clock_hz) for drift in self.drifts]

    def drift_off(self, doppler_hz: float, drift: float) -> float:
        """How far this drift lies from the nearest that is expected."""
        return min(abs(drift - expected) for expected in self.drifts_at(doppler_hz))

    def following(self, doppler_hz: float, drift: float) -> "SearchGrid":
        """For signals that share a receiver's clock with one of this Doppler and drift."""
        return replace(self, clock=drift, clock_hz=doppler_hz)

    def slack(self, samples: int) -> int:
        """The samples gained or lost that are tried within a stretch, by shifting the looks' energies."""
        return self._served(samples) if self.looks(samples) > 1 else 0

    def other_stretches(self, samples: int) -> range:
        """Beside the expected one, as 0, those that `rate_error` needs."""
        served = self._served(samples)
        step = 2 * served + 1
        most = math.ceil((self._doubt(samples) - served) / step) * step
        return range(-most, most + 1, step)

    def _doubt(self, samples: int) -> int:
        return int(self.rate_error * samples + 0.25)

    def _served(self, samples: int) -> int:
        """The gain, each way, for which one stretch serves. Over a sample a look would smear the looks."""
        return min(self._doubt(samples), self.looks(samples), MOST_SLACK)

    def rows_by_stretch(self, samples: int) -> dict[int, list[int]]:
        """The rows to try for each number of samples that the code may gain over the whole recording."""
        found: dict[int, set[int]] = defaultdict(set)
        low_hz, high_hz = self.centre_hz - self.span_hz, self.centre_hz + self.span_hz
        others = self.other_stretches(samples)
        for row in self.rows:
            edges = [min(max((row + side) * self.step_hz, low_hz), high_hz) for side in (-0.5, 0.5)]
            for drifts in zip(*map(self.drifts_at, edges), strict=True):
                for stretch in range(round(min(drifts) * samples), round(max(drifts) * samples) + 1):
                    for other in others:
                        found[stretch + other].add(row)
        return {stretch: sorted(rows) for stretch, rows in found.items()}

    def pulse(self, frequency: Floats) -> NDArray[Any]:
        """A chip's spectrum, at `frequency` in chip rates."""
        inside = np.abs(frequency) <= self.bandwidth_hz / self.chip_rate_hz / 2
        return np.asarray(self.shape.spectrum(frequency) * inside)

    @cached_property
    def line_powers(self) -> Floats:
        """A chip's power at each of `lines`."""
        return np.asarray(np.abs(self.pulse(self.lines / self.chips)) ** 2)

    @cached_property
    def lines(self) -> Floats:
        """The frequency of each bin of a period's spectrum, in cycles a period."""
        return np.asarray(np.rint(fft.fftfreq(self.size) * self.size))

    @cached_property
    def leakage(self) -> float:
        """The mean share of a signal's energy that another code's correlator takes in."""
        power = self.line_powers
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
