"""The waveform level: a dwell makes noisy samples, despreads them with the replica, and sums."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.waveform import bpsk_in_noise, correlate
from pnacq.hw.front_end import TICKS_A_SAMPLE, Dwells
from pnacq.hw.simulated.noise_floor import Floor
from pnacq.hw.simulated.transmitter import CHUNK, Code, Transmitter


class Waveform(NamedTuple):
    transmitter: Transmitter
    dwells: Dwells
    floor: Floor
    amplitude: float
    code: Code
    samples: Complexes  # buffers of one chunk
    replica: Floats

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        self.transmitter.begin(cell, self.code.period, rng)

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        looks, length = self.dwells.looks[stage], self.dwells.ticks[stage] // TICKS_A_SAMPLE
        visit = self.transmitter.visit_among(cells, n)
        outputs = 1 if self.dwells.summed else n
        for look in range(looks):
            start = self.transmitter.epoch[0] + now // TICKS_A_SAMPLE + look * length
            carrier = self.amplitude * self.transmitter.carrier_in(visit, look, rng)
            replica_energy = 0.0
            for output in range(outputs):
                z[output * looks + look] = 0j
            for first in range(start, start + length, CHUNK):
                count = min(CHUNK, start + length - first)
                samples = self.samples[:count]
                sent = self.code.samples[self.code.place(first, self.transmitter.cell[0]) :]
                bpsk_in_noise(samples, sent, carrier, rng)
                self.floor.add_samples(samples, first)
                if self.dwells.summed:
                    replica_energy += self.sum_replicas(cells, n, first, count)
                    z[look] += correlate(samples, self.replica)
                else:
                    replica_energy += count
                    for index in range(n):
                        replica = self.code.samples[self.code.place(first, cells[index]) :]
                        z[index * looks + look] += correlate(samples, replica)
            for output in range(outputs):
                z[output * looks + look] *= 1 / math.sqrt(max(replica_energy, 1.0))
            self.floor.end_look(1 / math.sqrt(length))
        self.floor.scale_outputs(z, n * looks, stage)
        return int(self.dwells.ticks[stage] * looks)

    def sum_replicas(self, cells: Ints, n: int, first: int, count: int) -> float:
        """Build a group's replica, and return its energy."""
        replica, energy = self.replica, 0.0
        for sample in range(count):
            replica[sample] = 0.0
        for index in range(n):
            chips = self.code.samples[self.code.place(first, cells[index]) :]
            for sample in range(count):
                replica[sample] += chips[sample]
        for sample in range(count):
            energy += replica[sample] * replica[sample]
        return energy

    def is_right(self, cell: int) -> bool:
        return self.transmitter.sends_at(cell)
