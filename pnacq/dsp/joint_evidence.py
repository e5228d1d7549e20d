"""Likelihood ratios for a signal of any frequency and amplitude, from each correlator's coherent sum."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.bessel import LOG_LARGEST, i0_times
from pnacq.dsp.spectra import FrequencySums
from pnacq.kernel import state

FAINT = 1.5  # the d of a whole sum, under which a broken one looks just like it
# Only stronger hypotheses can tell a peak from the flank of a stronger signal. So a sum that is this many
# standard deviations over `loudest`, and more than noise ever is, turns the gain down until it is under that.
OVERLOAD, NEVER_NOISE, BACK_OFF = 2.5, 7.0, 0.9
SATURATED = 12.0  # an envelope past which a signal between two hypotheses fits neither
SIZE, DECAY, LOG_DECAY, BROKEN = range(4)  # of each level, in the visit that is being weighed


class JointEvidence(NamedTuple):
    """A level is one amplitude that a hypothesis may give the correlator.

    A data bit or a fade may break a sum. Its amplitude is then anything up to the level's.
    """

    sums: FrequencySums  # a row for each correlator
    parts: int  # partial sums in a dwell
    scale: float  # that gives noise unit variance
    levels: Floats  # their d in one dwell
    usual: float  # the one that stands for all, while a visit lasts
    loudest: float
    p_broken: Floats  # for each number of dwells
    dwells: Ints  # in each correlator's sum
    attenuation: Floats
    terms: Floats  # [level]

    def forget(self) -> None:
        self.attenuation[0] = 1.0

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        """The policy asks for the ratios that it needs."""
        scale, count = self.scale * self.attenuation[0] / math.sqrt(self.parts), self.sums.real.shape[1]
        for slot in range(n):
            for part in range(slot * self.parts, (slot + 1) * self.parts):
                self.sums.add_partial_sum(slot, 0, count, scale * z[part])
            self.dwells[slot] += 1
        return n

    def start_sum(self, slot: int) -> None:
        self.sums.clear_sums(slot)
        self.dwells[slot] = 0

    def mean_ratio(self, slot: int, weights: Floats) -> float:
        log_decay = -self.dwells[slot] * self.usual * self.usual / 2
        decay, total = math.exp(log_decay), 0.0
        for frequency in range(len(weights)):
            size = math.sqrt(self.sums.power_at(slot, frequency))
            total += weights[frequency] * i0_times(self.usual * size, decay, log_decay)
        return total

    def largest_envelope(self, slot: int) -> float:
        largest = 0.0
        for frequency in range(self.sums.real.shape[1]):
            largest = max(largest, self.sums.power_at(slot, frequency))
        return math.sqrt(largest / self.dwells[slot])

    def is_saturated(self, slot: int) -> bool:
        return self.largest_envelope(slot) > SATURATED

    def close_sum(self, slot: int) -> bool:
        dwells = self.dwells[slot]
        broken = self.p_broken[dwells]
        for level in range(len(self.levels)):
            size = self.levels[level] * math.sqrt(dwells)
            chance = broken if size > FAINT else 0.0
            self.terms[level, SIZE], self.terms[level, BROKEN] = size, chance / max(size, FAINT)
            self.terms[level, LOG_DECAY] = math.log1p(-chance) - size * size / 2
            self.terms[level, DECAY] = math.exp(self.terms[level, LOG_DECAY])
        seen, loudest = self.largest_envelope(slot), self.loudest * math.sqrt(dwells)
        if seen <= max(loudest + OVERLOAD, NEVER_NOISE):
            return True
        self.attenuation[0] *= BACK_OFF * loudest / seen
        return False

    def turn_gain_down(self) -> None:
        self.attenuation[0] /= 2

    def restore_gain(self) -> bool:
        was_down = bool(self.attenuation[0] < 1)
        self.attenuation[0] = 1.0
        return was_down

    def envelope_terms(self, slot: int, frequency: int) -> tuple[float, float]:
        power = self.sums.power_at(slot, frequency) / self.dwells[slot]
        if not self.p_broken[self.dwells[slot]]:
            return math.sqrt(power), 0.0
        # The ratio's integral over all amplitudes.
        log_factor = min(power / 4, LOG_LARGEST)
        return math.sqrt(power), math.sqrt(math.pi / 2) * i0_times(
            power / 4, math.exp(log_factor), log_factor
        )

    def level_ratio(self, level: int, terms: tuple[float, float]) -> float:
        size, (envelope, integral) = self.terms[level, SIZE], terms
        whole = i0_times(size * envelope, self.terms[level, DECAY], self.terms[level, LOG_DECAY])
        return float(whole + (self.terms[level, BROKEN] * integral if envelope < size else 0.0))


def new_joint_evidence(
    sums: FrequencySums,
    parts: int,
    scale: float,
    levels: Floats,
    usual: float,
    loudest: float,
    p_broken: Floats,
) -> JointEvidence:
    buffers = state(size=len(sums.real)), state(float), np.zeros((len(levels), 4))
    return JointEvidence(sums, parts, scale, levels, usual, loudest, p_broken, *buffers)
