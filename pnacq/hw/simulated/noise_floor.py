"""How a simulated receiver learns the noise power, to which it scales the outputs of a dwell."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.waveform import correlate
from pnacq.hw.simulated.transmitter import Code


class EstimatedFloor(NamedTuple):
    """Cell-averaging CFAR. Its correlators run the code backwards, a chip apart, so none is on the signal."""

    backwards: Code  # whose cells are chips
    looks: Ints  # for each stage that has a threshold
    leakage: Floats  # likewise: what they hear of a unit signal, over the noise
    sums: Complexes  # one for each, in this look
    heard: Floats  # |z|^2, over them all and this dwell's looks

    def add_samples(self, samples: Complexes, first: int) -> None:
        for chip in range(len(self.sums)):
            self.sums[chip] += correlate(samples, self.backwards.samples[self.backwards.place(first, chip) :])

    def end_look(self, scale: float) -> None:
        for chip in range(len(self.sums)):
            self.heard[0] += scale * scale * (self.sums[chip].real ** 2 + self.sums[chip].imag ** 2)
            self.sums[chip] = 0j

    def draw_looks(self, stage: int, strength: float, rng: np.random.Generator) -> None:
        """In place of samples."""
        if stage < len(self.leakage):
            power = 2 * (1 + self.leakage[stage] * strength * strength)
            self.heard[0] = power * rng.standard_gamma(float(len(self.sums) * self.looks[stage]))

    def scale_outputs(self, z: Complexes, count: int, stage: int) -> None:
        """A hand-over lasts so many dwells that it is taken to know the noise."""
        if stage < len(self.leakage):
            scale = math.sqrt(2 * len(self.sums) * self.looks[stage] / max(self.heard[0], 1e-300))
            for index in range(count):
                z[index] *= scale
        self.heard[0] = 0.0


class KnownFloor(NamedTuple):
    power: float = 1.0

    def add_samples(self, samples: Complexes, first: int) -> None:
        pass

    def end_look(self, scale: float) -> None:
        pass

    def draw_looks(self, stage: int, strength: float, rng: np.random.Generator) -> None:
        pass

    def scale_outputs(self, z: Complexes, count: int, stage: int) -> None:
        pass


Floor = EstimatedFloor | KnownFloor
