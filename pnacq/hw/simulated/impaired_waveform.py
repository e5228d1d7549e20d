"""The waveform level for an impaired signal: every path, interferer and bit is in the samples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.waveform import correlate, mix, noise, phasor, quantise
from pnacq.hw.front_end import TICKS_A_SAMPLE, Dwells
from pnacq.hw.simulated.channel import FREQUENCY, Channel
from pnacq.hw.simulated.transmitter import CHUNK, Code, Transmitter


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
    amplitude: float
    code: Code
    sample_rate: float
    interferers: Interferers
    bits: int  # of the quantiser; 0 for none
    input_rms: float  # of each part of a sample, as a gain control would find it
    noise_rms: float  # of each part of a sample once quantised and despread
    samples: Complexes  # buffers of one chunk
    mixed: Complexes
    ended: Floats

    @property
    def transmitter(self) -> Transmitter:
        return self.channel.transmitter

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        self.channel.start(cell, self.code.period, rng)
        self.interferers.scatter(self.code.period, rng)

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        looks, length = self.dwells.looks[stage], self.dwells.ticks[stage] // TICKS_A_SAMPLE
        grid, epoch = self.channel.grid, self.channel.transmitter.epoch[0]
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
                self.receive(self.samples[:count], first, carrier, rng)
                tuned_to = math.nan
                for index in range(n):
                    turns_a_sample = -grid.hertz(cells[index]) / self.sample_rate
                    if turns_a_sample != tuned_to:
                        mix(self.mixed, self.samples[:count], turns_a_sample * first, turns_a_sample)
                        tuned_to = turns_a_sample
                    replica = self.code.samples[self.code.place(epoch + first, cells[index] % grid.timings) :]
                    z[index // group * looks + look] += scale * correlate(self.mixed[:count], replica)
        self.ended[0] = (now // TICKS_A_SAMPLE + looks * length) / self.sample_rate
        return int(self.dwells.ticks[stage] * looks)

    def receive(self, samples: Complexes, first: int, carrier: complex, rng: np.random.Generator) -> None:
        channel, chips = self.channel, self.code.samples
        samples_a_chip = self.code.samples_a_cell * channel.grid.cells_per_chip
        for index in range(len(samples)):
            samples[index] = 0j
        pace, period = 1 - channel.motion.drift * samples_a_chip / self.sample_rate, self.code.period
        for path in range(len(channel.path_delay)):
            delay = channel.delay_at((first + 0.5) / self.sample_rate) + channel.path_delay[path]
            position = (channel.transmitter.epoch[0] + first - delay * samples_a_chip) % period
            for index in range(len(samples)):
                # A sample integrates the chips that it straddles.
                place = int(position)
                chip = chips[place] + (position - place) * (chips[place + 1] - chips[place])
                samples[index] += channel.path_gain[path] * chip
                position += pace if position + pace < period else pace - period
        turns_a_sample = channel.now[FREQUENCY] / self.sample_rate
        mix(samples, samples, turns_a_sample * first, turns_a_sample)
        for index in range(len(samples)):
            gain = channel.gain_at((first + index) / self.sample_rate, rng)
            samples[index] = carrier * gain * samples[index] + noise(rng)
        self.interferers.add_to(samples, first, self.code.period, self.sample_rate)
        for index in range(len(samples) if self.bits else 0):
            value = samples[index] * (1 / self.input_rms)
            samples[index] = complex(quantise(value.real, self.bits), quantise(value.imag, self.bits))

    def is_right(self, cell: int) -> bool:
        return self.channel.holds(cell, self.ended[0])
