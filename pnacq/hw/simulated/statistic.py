"""The statistic level: a dwell is one draw of z."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.waveform import noise
from pnacq.hw.front_end import TICKS_A_SAMPLE, Dwells
from pnacq.hw.simulated.noise_floor import Floor
from pnacq.hw.simulated.transmitter import AWAY, CHUNK, Code, Transmitter


class Statistic(NamedTuple):
    """Ideal cells: a wrong one holds noise alone."""

    transmitter: Transmitter
    dwells: Dwells
    floor: Floor
    d: Floats  # for each stage

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        self.transmitter.begin(cell, 1, rng)

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        looks = self.dwells.looks[stage]
        outputs = 1 if self.dwells.summed else n
        for index in range(outputs * looks):
            z[index] = noise(rng)
        for index in range(n):
            if cells[index] == self.transmitter.cell[0]:
                d = self.d[stage] * math.sqrt(outputs / n)
                for look in range(looks):
                    z[index % outputs * looks + look] += d * self.transmitter.carrier_in(0, look, rng)
                break
        else:
            self.transmitter.visit[0] = AWAY
        self.floor.draw_looks(stage, self.transmitter.strength[0], rng)
        self.floor.scale_outputs(z, n * looks, stage)
        return int(self.dwells.ticks[stage] * looks)

    def is_right(self, cell: int) -> bool:
        return self.transmitter.sends_at(cell)


class CodedStatistic(NamedTuple):
    """Cells of a named code: the noise is drawn once, around the sidelobe that the dwell would see."""

    transmitter: Transmitter
    dwells: Dwells
    floor: Floor
    d: Floats
    code: Code

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        self.transmitter.begin(cell, self.code.period, rng)

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        looks, length = self.dwells.looks[stage], self.dwells.ticks[stage] // TICKS_A_SAMPLE
        visit = self.transmitter.visit_among(cells, n)
        group = n if self.dwells.summed else 1
        for look in range(looks):
            start = self.transmitter.epoch[0] + now // TICKS_A_SAMPLE + look * length
            scale = (
                self.d[stage] / (length * math.sqrt(group)) * self.transmitter.carrier_in(visit, look, rng)
            )
            for output in range(n // group):
                agreement = 0
                for index in range(output * group, (output + 1) * group):
                    agreement += self.agreement(cells[index], start, length)
                z[output * looks + look] = scale * agreement + noise(rng)
        self.floor.draw_looks(stage, self.transmitter.strength[0], rng)
        self.floor.scale_outputs(z, n * looks, stage)
        return int(self.dwells.ticks[stage] * looks)

    def agreement(self, cell: int, start: int, length: int) -> int:
        """The code at its true timing, times the cell's replica, summed. Whole periods are alike."""
        whole, rest = divmod(length, self.code.period)
        total = 0
        for times, span in ((whole, self.code.period), (1, rest)):
            for first in range(start, start + (span if times else 0), CHUNK):
                count = min(CHUNK, start + span - first)
                sent = self.code.samples[self.code.place(first, self.transmitter.cell[0]) :]
                replica = self.code.samples[self.code.place(first, cell) :]
                differing = 0
                for index in range(count):
                    differing += 1 if sent[index] != replica[index] else 0
                total += times * (count - 2 * differing)
        return total

    def is_right(self, cell: int) -> bool:
        return self.transmitter.sends_at(cell)
