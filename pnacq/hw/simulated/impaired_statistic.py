"""The statistic level for an impaired signal. Interference and quantisation enter as their loss in d."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.waveform import noise, phasor
from pnacq.hw.front_end import CellGrid, Dwells
from pnacq.hw.simulated.channel import Channel
from pnacq.hw.simulated.noise_floor import Floor
from pnacq.hw.simulated.transmitter import AWAY, Transmitter
from pnacq.kernel import kernel

SLICES_A_CHANGE, MAX_SLICES = 64, 512


@kernel
def further_slices(pace_hz: float, seconds: float) -> float:
    """Beyond one, into which a look is cut so that a channel of this pace is steady in each."""
    return min(SLICES_A_CHANGE * pace_hz * seconds, MAX_SLICES)


class ImpairedStatistic(NamedTuple):
    channel: Channel
    dwells: Dwells
    floor: Floor
    parts: Ints  # for each stage, how many of those looks are the partial sums of one
    d: Floats
    sidelobe: Floats  # its standard deviation in a wrong cell, for each stage
    tick_s: float
    pace_hz: float  # of the channel's quickest change
    gains: Complexes  # a buffer: the channel in each slice of a look
    ended: Floats

    @property
    def transmitter(self) -> Transmitter:
        return self.channel.transmitter

    @property
    def grid(self) -> CellGrid:
        return self.channel.grid

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        self.channel.start(cell, 1, rng)

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        looks, seconds = self.dwells.looks[stage], self.dwells.ticks[stage] * self.tick_s
        self.channel.transmitter.parts[0] = self.parts[stage]
        for look in range(looks):
            start = now * self.tick_s + look * seconds
            visit = self.channel.visit_near(cells, n, start + seconds / 2)
            carrier = self.channel.transmitter.carrier_in(visit, look, rng)
            slices = 0 if visit == AWAY else self.slice_channel(start, seconds, rng)
            heard = total = 0j
            for index in range(n):
                shared = self.shared_noise(cells[index], cells[index - 1]) if index else 0.0
                heard = shared * heard + math.sqrt(1 - shared**2) * noise(rng) if shared else noise(rng)
                signal = self.d[stage] * self.response(cells[index], start, seconds, slices)
                if self.sidelobe[stage] and signal == 0:
                    signal = complex(self.sidelobe[stage] * rng.standard_normal())
                z[index * looks + look] = carrier * signal + heard
                total += z[index * looks + look]
            if self.dwells.summed:
                z[look] = total * (1 / math.sqrt(n))
        self.floor.draw_looks(stage, self.channel.transmitter.strength[0], rng)
        self.floor.scale_outputs(z, n * looks, stage)
        self.ended[0] = now * self.tick_s + looks * seconds
        return int(self.dwells.ticks[stage] * looks)

    def shared_noise(self, cell: int, other: int) -> float:
        """The correlation of two correlators' noise, if they are on one frequency."""
        grid = self.channel.grid
        apart = grid.chips(cell, 0.0) - grid.chips(other, 0.0)
        return float(self.channel.shape.correlation(apart)) if grid.hertz(cell) == grid.hertz(other) else 0.0

    def slice_channel(self, start: float, seconds: float, rng: np.random.Generator) -> int:
        """Draw the channel's gain in each slice of the look. Returns their number."""
        slices = min(1 + int(further_slices(self.pace_hz, seconds)), MAX_SLICES)
        for part in range(slices):
            self.gains[part] = self.channel.gain_at(start + (part + 0.5) * seconds / slices, rng)
        return slices

    def response(self, cell: int, start: float, seconds: float, slices: int) -> complex:
        """The look's output for a unit signal."""
        total, hertz = 0j, self.channel.grid.hertz(cell)
        for part in range(slices):
            time = start + (part + 0.5) * seconds / slices
            overlap = self.channel.overlap(cell, time)
            if overlap != 0:
                angle = math.pi * (self.channel.hertz_at(time) - hertz) * seconds / slices
                sinc = math.sin(angle) / angle if angle else 1.0
                turns = self.channel.cycles_by(time) - hertz * time
                total += self.gains[part] * overlap * phasor(turns) * (sinc / slices)
        return total

    def errors(self, cell: int) -> tuple[float, float]:
        return self.channel.errors_then(cell, self.ended[0])

    def is_right(self, cell: int) -> bool:
        return self.channel.grid.pulls_in(self.errors(cell))
