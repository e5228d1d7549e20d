"""The hidden side of a simulated trial: the true cell, the strength and the carrier's phase."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Bools, Complexes, Floats, Ints
from pnacq.dsp.waveform import phasor
from pnacq.hw.front_end import NO_SIGNAL
from pnacq.kernel import state

PHASES = ("dwell", "visit", "search", "known")
DWELL, VISIT, SEARCH, KNOWN = range(4)
AWAY = -1
CHUNK = 2048  # samples made at a time


class Code(NamedTuple):
    """A code with one entry a sample. It runs on past its period, so that a chunk never wraps."""

    samples: NDArray[np.int8]
    period: int
    samples_a_cell: int

    def place(self, sample: int, timing: int) -> int:
        """Where the code that is `timing` cells late stands at this sample."""
        return (sample - timing * self.samples_a_cell) % self.period


def new_code(samples: NDArray[np.int8], samples_a_cell: int) -> Code:
    return Code(np.resize(samples, len(samples) + CHUNK + 1), len(samples), samples_a_cell)


class Transmitter(NamedTuple):
    phase: int  # for how long it holds
    strengths: Floats  # amplitudes over the design's, one of which lasts a trial
    cell_gain: Floats  # for all cells, or for each
    cell: Ints
    epoch: Ints  # the sample of the code at which the trial starts
    strength: Floats
    carrier: Complexes
    visit: Ints
    parts: Ints  # partial sums in each look of this dwell. They share its phase
    on: Bools  # a user's process may switch it off
    on_air: Floats  # for each look of this dwell, the share of it for which it is on

    def begin(self, cell: int, period: int, rng: np.random.Generator) -> None:
        self.cell[0], self.visit[0] = cell, AWAY
        self.epoch[0] = int(rng.random() * period)
        strength = self.strengths[int(rng.random() * len(self.strengths))]
        self.strength[0] = 0.0 if cell == NO_SIGNAL else strength * self.cell_gain[cell % len(self.cell_gain)]
        self.carrier[0] = self.strength[0] * phasor(0.0 if self.phase == KNOWN else rng.random())

    def carrier_in(self, visit: int, look: int, rng: np.random.Generator) -> complex:
        """The carrier for one look. `visit` names the visit if it hears the signal, and is AWAY if not."""
        afresh = self.phase == DWELL and look % self.parts[0] == 0
        if visit != AWAY and (afresh or (self.phase == VISIT and visit != self.visit[0])):
            self.carrier[0] = self.strength[0] * phasor(rng.random())
        self.visit[0] = visit
        return complex(self.carrier[0] * self.on_air[look])

    def sends_at(self, cell: int) -> bool:
        return bool(self.on[0] and cell == self.cell[0])

    def visit_among(self, cells: Ints, n: int) -> int:
        for index in range(n):
            if cells[index] == self.cell[0]:
                return 0
        return AWAY


def new_transmitter(phase: str, strengths: Floats, cell_gain: Floats, most_looks: int) -> Transmitter:
    return Transmitter(
        phase=PHASES.index(phase),
        strengths=strengths,
        cell_gain=cell_gain,
        cell=state(),
        epoch=state(),
        strength=state(float),
        carrier=state(complex),
        visit=state(),
        parts=state() + 1,
        on=np.ones(1, bool),
        on_air=np.ones(most_looks),
    )
