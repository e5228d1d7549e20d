"""What happens to a real signal on its way. Both levels draw from this one model."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats
from pnacq.dsp.chips import SimulatedShape
from pnacq.dsp.waveform import noise, phasor
from pnacq.hw.front_end import NO_SIGNAL, STRONG_ENOUGH, CellGrid
from pnacq.hw.simulated.transmitter import AWAY, Transmitter
from pnacq.kernel import state


class Motion(NamedTuple):
    """Where the signal lies, and how it changes. A rate of 0 turns its effect off."""

    timing_offset: float  # chips from the true cell; NaN for anywhere within the cell
    frequency_hz: float  # NaN for anywhere within the true cell's bin
    drift: float = 0.0  # chips a second
    linewidth_hz: float = 0.0
    bit_rate: float = 0.0
    fade_rate: float = 0.0  # new Rayleigh amplitudes a second
    doppler_rate: float = 0.0  # hertz a second


DELAY, FREQUENCY, CLOCK, TURNS, NEXT_BIT, BIT, NEXT_FADE = range(7)


class Channel(NamedTuple):
    """The paths from the transmitter, and the state of all that changes along them."""

    transmitter: Transmitter
    grid: CellGrid
    shape: SimulatedShape
    motion: Motion
    path_delay: Floats  # chips after the direct path, which comes first
    path_size: Floats
    path_gain: Complexes  # with this trial's phases
    fade: Complexes
    now: Floats

    def start(self, cell: int, period: int, rng: np.random.Generator) -> None:
        self.transmitter.begin(cell, period, rng)
        grid, motion, now = self.grid, self.motion, self.now
        within = (rng.random() - 0.5) / grid.cells_per_chip
        within = within if math.isnan(motion.timing_offset) else motion.timing_offset
        now[DELAY] = grid.chips(cell, 0.0) + within
        anywhere = grid.hertz(cell) + (rng.random() - 0.5) * grid.bin_hz
        now[FREQUENCY] = anywhere if math.isnan(motion.frequency_hz) else motion.frequency_hz
        now[CLOCK], now[TURNS], now[BIT], self.fade[0] = 0.0, 0.0, 1.0, 1 + 0j
        now[NEXT_BIT] = -rng.random() / motion.bit_rate if motion.bit_rate else math.inf
        now[NEXT_FADE] = -rng.random() / motion.fade_rate if motion.fade_rate else math.inf
        for path in range(len(self.path_size)):
            self.path_gain[path] = self.path_size[path] * phasor(rng.random() if path else 0.0)

    def gain_at(self, time: float, rng: np.random.Generator) -> complex:
        """Fading, data and phase noise together. Time must not go back."""
        motion, now = self.motion, self.now
        if time >= now[NEXT_BIT]:
            now[BIT] = 1.0 if rng.random() < 0.5 else -1.0
            now[NEXT_BIT] += (1 + math.floor((time - now[NEXT_BIT]) * motion.bit_rate)) / motion.bit_rate
        if time >= now[NEXT_FADE]:
            self.fade[0] = noise(rng) * math.sqrt(0.5)
            now[NEXT_FADE] += (1 + math.floor((time - now[NEXT_FADE]) * motion.fade_rate)) / motion.fade_rate
        gain = complex(self.fade[0] * now[BIT])
        if motion.linewidth_hz:
            spread = math.sqrt(motion.linewidth_hz * max(time - now[CLOCK], 0.0) / (2 * math.pi))
            now[TURNS] += spread * rng.standard_normal()
            gain *= phasor(now[TURNS])
        now[CLOCK] = time
        return gain

    def hertz_at(self, time: float) -> float:
        return float(self.now[FREQUENCY] + self.motion.doppler_rate * time)

    def cycles_by(self, time: float) -> float:
        """Of the carrier's offset."""
        return self.hertz_at(time / 2) * time

    def delay_at(self, time: float) -> float:
        """Of the direct path, in chips."""
        return float(
            self.now[DELAY] + self.motion.drift * time + self.grid.chips_a_cycle * self.cycles_by(time)
        )

    def overlap(self, cell: int, time: float) -> complex:
        """The correlations of all paths, at this cell's timing."""
        total, late = 0j, self.grid.chips(cell, time) - self.delay_at(time)
        for path in range(len(self.path_delay)):
            total += self.path_gain[path] * self.shape.correlation(
                self.grid.apart(late - self.path_delay[path])
            )
        return total

    def visit_near(self, cells: np.ndarray, n: int, time: float) -> int:
        """Names the visit, if this dwell hears the signal at all."""
        for index in range(n if self.transmitter.cell[0] != NO_SIGNAL else 0):
            if self.overlap(cells[index], time) != 0:
                return int(cells[0]) if n == 1 else 0
        return AWAY

    def errors_then(self, cell: int, time: float) -> tuple[float, float]:
        """As `Steerable.errors`, from the nearest of the strongest paths."""
        if self.transmitter.cell[0] == NO_SIGNAL or not self.transmitter.on[0]:
            return math.inf, math.inf
        late, chips, strongest = self.grid.chips(cell, time) - self.delay_at(time), math.inf, 0.0
        for size in self.path_size:
            strongest = max(strongest, size)
        for path in range(len(self.path_delay)):
            error = self.grid.apart(late - self.path_delay[path])
            if self.path_size[path] >= STRONG_ENOUGH * strongest - 1e-12 and abs(error) < abs(chips):
                chips = error
        return chips, self.grid.hertz(cell) - self.hertz_at(time)


def new_channel(
    transmitter: Transmitter,
    grid: CellGrid,
    shape: SimulatedShape,
    motion: Motion,
    delays: Floats,
    sizes: Floats,
) -> Channel:
    drawn = state(complex, len(sizes)), state(complex), state(float, 7)
    return Channel(transmitter, grid, shape, motion, delays, sizes, *drawn)
