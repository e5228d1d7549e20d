"""One posterior over a signal's timing, frequency and strength.

A hypothesis names a timing at time 0, in steps of a grid. Its frequency moves it along a ring of places,
which is where correlators are put.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.kernel import out_of_line, state
from pnacq.search.ring import Ring

SMALLEST, LARGEST = 1e-40, 1e40  # totals beyond which the weights are scaled
NOTHING, REGRID_S, FASTEST = range(3)


class Likelihoods(Protocol):
    """Of each correlator's visit. A level is the signal's distance * strengths + its strength."""

    def start_sum(self, slot: int) -> None:
        """A visit begins."""

    def mean_ratio(self, slot: int, weights: Floats) -> float:
        """So far, for a usual level, summed over the frequencies with these weights."""

    def is_saturated(self, slot: int) -> bool:
        """Whether the visit already tells more than the grid of hypotheses can take in."""

    def close_sum(self, slot: int) -> bool:
        """The visit has ended. False if it was stronger than any hypothesis, so that all evidence is void."""

    def turn_gain_down(self) -> None:
        """Take all later signals as half as strong."""

    def restore_gain(self) -> bool:
        """Returns whether it was turned down."""

    def envelope_terms(self, slot: int, frequency: int) -> tuple[float, float]:
        """What all levels share at this frequency."""

    def level_ratio(self, level: int, terms: tuple[float, float]) -> float:
        """The likelihood ratio of the visit that was last closed."""


class JointPosterior(NamedTuple):
    timing_prior: Floats
    odds: Floats  # of each strength
    prior_nothing: float
    pace: Floats  # of each frequency, in steps a second
    margin: int  # the place of timing 0, at time 0
    reach: int  # steps at which a correlator no longer hears a signal
    fineness: int  # distances told apart in a step
    seconds: Floats  # the time now, which the receiver's clock sets
    weights: Floats  # [frequency, timing, strength]
    by_frequency: Floats  # [frequency, timing]: summed over the strengths
    ring: Ring  # summed over the frequencies too, by place
    offsets: Ints  # from each frequency's timings to their places in the ring
    values: Floats

    @out_of_line
    def reset_weights(self) -> None:
        frequencies, timings, strengths = self.weights.shape
        for frequency in range(frequencies):
            for timing in range(timings):
                weight = self.by_frequency[frequency, timing] = self.timing_prior[timing] / frequencies
                for strength in range(strengths):
                    self.weights[frequency, timing, strength] = weight * self.odds[strength]
        self.values[NOTHING] = self.prior_nothing
        self.regrid()

    def total_weight(self) -> float:
        return float(self.ring.total_mass() + self.values[NOTHING])

    def p_nothing(self) -> float:
        return float(self.values[NOTHING] / self.total_weight())

    def shift_of(self, frequency: int) -> float:
        """From its timings to their places, now."""
        return float(self.margin + self.pace[frequency] * self.seconds[0])

    def follow_drift(self) -> None:
        if self.seconds[0] > self.values[REGRID_S]:
            self.regrid()

    @out_of_line
    def regrid(self) -> None:
        """Sum the weights by their places, for as long as the fastest takes to move a step."""
        ring, lasts = self.ring, 1 / self.values[FASTEST]
        self.values[REGRID_S] = self.seconds[0] + lasts
        masses = ring.masses[len(ring.masses) >> 1 :]
        for place in range(ring.size):
            masses[place] = 0.0
        for frequency in range(len(self.pace)):
            offset = math.floor(self.shift_of(frequency) + self.pace[frequency] * lasts / 2 + 0.5)
            offset %= ring.size
            self.offsets[frequency], row = offset, self.by_frequency[frequency]
            for weights, places in (
                (row[: ring.size - offset], masses[offset:]),
                (row[ring.size - offset :], masses[:]),
            ):
                for timing in range(len(weights)):
                    places[timing] += weights[timing]
        ring.refit_ring(0, ring.size)

    @out_of_line
    def weights_heard(self, place: int, heard: Floats) -> float:
        """What a correlator there is worth. Fills `heard` with each frequency's share of that."""
        ring, total = self.ring, 1e-300
        for frequency in range(len(heard)):
            worth, centre = 0.0, ring.wrapped(place - self.offsets[frequency])
            for apart in range(1 - len(ring.window), len(ring.window)):
                timing = ring.wrapped(centre + apart)
                if timing < len(self.timing_prior):
                    worth += ring.window[abs(apart)] * self.by_frequency[frequency, timing]
            heard[frequency] = worth
            total += worth
        for frequency in range(len(heard)):
            heard[frequency] /= total
        return total

    @out_of_line
    def apply_visit(self, place: int, slot: int, evidence: Likelihoods) -> None:
        """Bayes' rule, for every hypothesis that a correlator there could hear."""
        ring, strengths, farthest = self.ring, len(self.odds), self.reach * self.fineness
        for frequency in range(len(self.pace)):
            terms = evidence.envelope_terms(slot, frequency)
            fine = math.floor((place - self.shift_of(frequency)) * self.fineness + 0.5)
            first = (fine - farthest) // self.fineness + 1
            timing, apart = first % ring.size, first * self.fineness - fine
            while apart < farthest:
                if timing < len(self.timing_prior):
                    total, level = 0.0, abs(apart) * strengths
                    for strength in range(strengths):
                        self.weights[frequency, timing, strength] *= evidence.level_ratio(
                            level + strength, terms
                        )
                        total += self.weights[frequency, timing, strength]
                    self.by_frequency[frequency, timing] = total
                timing, apart = ring.wrapped(timing + 1), apart + self.fineness
        self.sum_around(place)

    @out_of_line
    def scale_around(self, place: int, factor: float) -> None:
        """Multiply the weights of all that a correlator there could hear."""
        for frequency in range(len(self.pace)):
            for near in range(place + 1 - self.reach, place + self.reach):
                timing = (near - self.offsets[frequency]) % self.ring.size
                if timing < len(self.timing_prior):
                    self.scale_hypothesis(frequency, timing, factor)
        self.sum_around(place)

    def scale_hypothesis(self, frequency: int, timing: int, factor: float) -> None:
        self.by_frequency[frequency, timing] *= factor
        for strength in range(len(self.odds)):
            self.weights[frequency, timing, strength] *= factor

    @out_of_line
    def sum_around(self, place: int) -> None:
        ring, reach = self.ring, self.reach + (1 if self.fineness > 1 else -1)
        for near in range(place - reach, place + reach + 1):
            mass, wrapped = 0.0, ring.wrapped(near)
            for frequency in range(len(self.pace)):
                timing = ring.wrapped(wrapped - self.offsets[frequency])
                mass += self.by_frequency[frequency, timing] if timing < len(self.timing_prior) else 0.0
            ring.put_mass(near, mass)
        ring.refit_ring(place, reach)
        total = self.total_weight()
        if total < SMALLEST or total > LARGEST:
            self.values[NOTHING] /= max(total, 1e-300)
            for frequency in range(len(self.pace)):
                for timing in range(len(self.timing_prior)):
                    self.scale_hypothesis(frequency, timing, 1 / max(total, 1e-300))
            self.regrid()


def new_joint_posterior(
    prior: Floats,
    odds: Floats,
    p_present: float,
    pace: Floats,
    ring: Ring,
    *,
    margin: int,
    reach: int,
    fineness: int,
) -> JointPosterior:
    values, shape = state(float, 3), (len(pace), len(prior))
    values[FASTEST] = max(np.abs(pace).max(), 1e-300)
    weights = np.zeros((*shape, len(odds))), np.zeros(shape)
    fixed = prior, odds, (1 - p_present) / p_present, pace, margin, reach, fineness
    return JointPosterior(*fixed, state(float), *weights, ring, state(size=len(pace)), values)
