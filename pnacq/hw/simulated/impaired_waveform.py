"""The waveform level for an impaired signal: every path, interferer and bit is in the samples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.waveform import correlate, mix, noise, phasor, quantise
from pnacq.hw.front_end import TICKS_A_SAMPLE, CellGrid, Dwells
from pnacq.hw.simulated.channel import Channel
from pnacq.hw.simulated.noise_floor import Floor
from pnacq.hw.simulated.transmitter import CHUNK, Code, Transmitter

STEADY_SAMPLES = 32  # for which a moving frequency is held


class Interferers(NamedTuple):
    """Other users and a jammer, which is a user whose chips are all 1."""

    codes: NDArray[np.int8]  # [source, sample], running on as a Code does
    amplitude: Floats
    centre_hz: Floats
    spread_hz: Floats  # each trial draws a frequency within this of the centre
    drawn: Floats  # [source]: delay in samples, frequency, phase

    def scatter(self, period: int, rng: np.random.Generator) -> None:
        for source in range(len(self.codes)):
            self.drawn[source, 0] = math.floor(rng.random() * period)
            self.drawn[source, 1] = self.centre_hz[source] + (2 * rng.random() - 1) * self.spread_hz[source]
            self.drawn[source, 2] = rng.random()

    def add_to(self, samples: Complexes, first: int, period: int, sample_rate: float) -> None:
        for source in range(len(self.codes)):
            place = (first + int(self.drawn[source, 0])) % period
            turns_a_sample = self.drawn[source, 1] / sample_rate
            carrier = self.amplitude[source] * phasor(self.drawn[source, 2] + turns_a_sample * first)
            step = phasor(turns_a_sample)
            for index in range(len(samples)):
                samples[index] += carrier * self.codes[source, place + index]
                carrier *= step


class ImpairedWaveform(NamedTuple):
    channel: Channel
    dwells: Dwells
    floor: Floor
    parts: Ints  # for each stage, how many of those looks are the partial sums of one
    amplitude: float
    code: Code
    sample_rate: float
    interferers: Interferers
    bits: int  # of the quantiser; 0 for none
    input_rms: float  # of each part of a sample, as a gain control would find it
    noise_rms: float  # of each part of a sample once quantised and despread
    gains: Complexes  # buffers of one chunk: what multiplies the code, and what is added to it
    added: Complexes
    samples: Complexes
    mixed: Complexes
    ended: Floats

    @property
    def transmitter(self) -> Transmitter:
        return self.channel.transmitter

    @property
    def grid(self) -> CellGrid:
        return self.channel.grid

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        self.channel.start(cell, self.code.period, rng)
        self.interferers.scatter(self.code.period, rng)

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        looks, length = self.dwells.looks[stage], self.dwells.ticks[stage] // TICKS_A_SAMPLE
        grid, epoch = self.channel.grid, self.channel.transmitter.epoch[0]
        parts = self.channel.transmitter.parts[0] = self.parts[stage]
        group = n if self.dwells.summed else 1
        scale = 1 / (self.noise_rms * math.sqrt(length * group))
        for index in range(n * looks):
            z[index] = 0j
        for look in range(looks):
            start = now // TICKS_A_SAMPLE + look * length
            visit = self.channel.visit_near(cells, n, (start + length / 2) / self.sample_rate)
            carrier = self.amplitude * self.channel.transmitter.carrier_in(visit, look, rng)
            for first in range(start, start + length, CHUNK):
                count = min(CHUNK, start + length - first)
                self.draw_channel(first, count, carrier, rng)
                tuned_to = clocked_at = math.nan
                for index in range(n):
                    turns_a_sample = -grid.hertz(cells[index]) / self.sample_rate
                    slip = grid.slipped(cells[index], (first + count) / self.sample_rate)
                    if slip != clocked_at:
                        self.receive(self.samples[:count], first, cells[index])
                    if slip != clocked_at or turns_a_sample != tuned_to:
                        mix(self.mixed, self.samples[:count], turns_a_sample * first, turns_a_sample)
                    tuned_to, clocked_at = turns_a_sample, slip
                    late = math.floor(grid.timing_of(cells[index]) * self.code.samples_a_cell + 0.5)
                    replica = self.code.samples[self.code.place(epoch + first - late, 0) :]
                    z[index // group * looks + look] += scale * correlate(self.mixed[:count], replica)
                self.floor.add_samples(self.mixed[:count], epoch + first)
            if (look + 1) % parts == 0:
                self.floor.end_look(scale / math.sqrt(parts))
        self.floor.scale_outputs(z, n * looks, stage)
        self.ended[0] = (now // TICKS_A_SAMPLE + looks * length) / self.sample_rate
        return int(self.dwells.ticks[stage] * looks)

    def draw_channel(self, first: int, count: int, carrier: complex, rng: np.random.Generator) -> None:
        """All that is random in these samples."""
        channel = self.channel
        for index in range(count):
            self.gains[index] = carrier * channel.gain_at((first + index) / self.sample_rate, rng)
            self.added[index] = noise(rng)
        steady = STEADY_SAMPLES if channel.motion.doppler_rate else CHUNK
        for index in range(0, count, steady):
            piece, time = self.gains[index : min(index + steady, count)], (first + index) / self.sample_rate
            hertz = channel.hertz_at(time + len(piece) / 2 / self.sample_rate)
            mix(piece, piece, channel.cycles_by(time), hertz / self.sample_rate)
        self.interferers.add_to(self.added[:count], first, self.code.period, self.sample_rate)

    def receive(self, samples: Complexes, first: int, cell: int) -> None:
        """The samples, as the clock of this cell's replica takes them: it follows the cell's frequency."""
        channel, chips, period = self.channel, self.code.samples, self.code.period
        samples_a_chip = self.code.samples_a_cell * channel.grid.cells_per_chip
        start, end = (first + 0.5) / self.sample_rate, (first + 0.5 + len(samples)) / self.sample_rate
        delay = channel.delay_at(start) - channel.grid.slipped(cell, start)
        drifted = channel.delay_at(end) - channel.grid.slipped(cell, end) - delay
        pace = 1 - drifted * samples_a_chip / len(samples)
        for index in range(len(samples)):
            samples[index] = 0j
        for path in range(len(channel.path_delay)):
            late = (delay + channel.path_delay[path]) * samples_a_chip
            position = (channel.transmitter.epoch[0] + first - late) % period
            for index in range(len(samples)):
                # A sample integrates the chips that it straddles.
                place = int(position)
                chip = chips[place] + (position - place) * (chips[place + 1] - chips[place])
                samples[index] += channel.path_gain[path] * chip
                position += pace if position + pace < period else pace - period
        for index in range(len(samples)):
            samples[index] = self.gains[index] * samples[index] + self.added[index]
        for index in range(len(samples) if self.bits else 0):
            value = samples[index] * (1 / self.input_rms)
            samples[index] = complex(quantise(value.real, self.bits), quantise(value.imag, self.bits))

    def errors(self, cell: int) -> tuple[float, float]:
        return self.channel.errors_then(cell, self.ended[0])

    def is_right(self, cell: int) -> bool:
        return self.channel.grid.pulls_in(self.errors(cell))
