"""The peak of a joint posterior: where it lies, how sure it is, and where to ask about it next."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.kernel import out_of_line, state
from pnacq.search.joint_posterior import JointPosterior

# Two ways to count: as the posterior that is reported does, and as the test that ends a search does. That one
# gives each strength equal odds, so that it is as strict with each, and narrows the pull-in a little.
TEST, REPORT, ELSEWHERE = range(3)
FREQUENCY, TIMING = range(2)


class PosteriorPeak(NamedTuple):
    by_timing: Floats  # [way, steps from the lock]: the share of such a hypothesis for which it is right
    by_bins: Floats  # [way, frequencies from it]: likewise
    alike: Floats  # [level, level]: by how much a visit shrinks the odds of one where the other is true
    near: Floats  # [step, strength]: the weights around it, of about its frequency, as the test counts them
    columns: Floats  # the weight around it of each frequency
    lock: Ints
    doubts: Floats  # by each way; and the weight, as the test counts it, that is not in `near`

    def doubt(self, cell: int) -> float:
        """1 - the posterior that the latest lock is right."""
        return float(self.doubts[REPORT])

    @out_of_line
    def examine_peak(self, posterior: JointPosterior, place: int) -> None:
        """Set `lock` to the mean of the hypotheses around this place, and `doubts`."""
        posterior.weights_heard(place, self.columns)
        lead = 0
        for frequency in range(len(self.columns)):
            lead = frequency if self.columns[frequency] > self.columns[lead] else lead
        moment, weight, band = 0.0, 1e-300, self.by_bins.shape[1] - 1
        for frequency in range(max(lead - band, 0), min(lead + band + 1, len(self.columns))):
            moment, weight = moment + frequency * self.columns[frequency], weight + self.columns[frequency]
        self.lock[FREQUENCY] = math.floor(moment / weight + 0.5)
        self.lock[TIMING] = math.floor(place - posterior.shift_of(self.lock[FREQUENCY]) + 0.5)
        self.gather_peak(posterior)
        moment, weight, half = 0.0, 1e-300, len(self.near) // 2
        for step in range(len(self.near)):
            for strength in range(self.near.shape[1]):
                moment, weight = moment + step * self.near[step, strength], weight + self.near[step, strength]
        off_centre = math.floor(moment / weight + 0.5) - half
        if off_centre:
            self.lock[TIMING] += off_centre
            self.gather_peak(posterior)

    def likeliest_near(self) -> tuple[int, int]:
        """The step and the strength."""
        best_step, best_strength = len(self.near) // 2, 0
        for step in range(len(self.near)):
            for strength in range(self.near.shape[1]):
                if self.near[step, strength] > self.near[best_step, best_strength]:
                    best_step, best_strength = step, strength
        return best_step, best_strength

    @out_of_line
    def gather_peak(self, posterior: JointPosterior) -> None:
        half, strengths, band = len(self.near) // 2, self.near.shape[1], self.by_bins.shape[1] - 1
        lead, ring = self.lock[FREQUENCY], posterior.ring
        for step in range(len(self.near)):
            for strength in range(strengths):
                self.near[step, strength] = 0.0
        plain = right = tested = in_band = tested_right = 0.0
        for frequency in range(len(self.columns)):
            shift = math.floor(posterior.shift_of(lead) - posterior.shift_of(frequency) + 0.5)
            timing, bins = (self.lock[TIMING] + shift - half) % ring.size, min(abs(frequency - lead), band)
            for step in range(len(self.near)):
                steps = abs(step - half)
                for strength in range(strengths if timing < len(posterior.timing_prior) else 0):
                    weight = posterior.weights[frequency, timing, strength]
                    plain += weight
                    right += weight * self.by_bins[REPORT, bins] * self.by_timing[REPORT, steps]
                    weight /= posterior.odds[strength]
                    tested += weight
                    weight *= self.by_bins[TEST, bins]
                    self.near[step, strength] += weight
                    in_band, tested_right = (
                        in_band + weight,
                        tested_right + weight * self.by_timing[TEST, steps],
                    )
                timing = ring.wrapped(timing + 1)
        total = posterior.total_weight()
        # Far away the weakest strength, which is the last to be ruled out, may have all the weight.
        tested += max(total - plain, 0.0) / posterior.odds[0]
        self.doubts[REPORT], self.doubts[TEST] = max(1 - right / total, 0.0), 1 - tested_right / tested
        self.doubts[ELSEWHERE] = max(tested - in_band, 0.0)

    @out_of_line
    def places_to_ask(self, posterior: JointPosterior) -> tuple[int, int]:
        """Where a visit is expected to leave least weight on the rivals of the likeliest hypothesis.

        For a second correlator, also the place a chip from there, on the peak's other side.
        """
        half, strengths, reach = len(self.near) // 2, self.near.shape[1], posterior.reach
        lead_step, lead_strength = self.likeliest_near()
        best, least = 0, math.inf
        for ask in range(1 - reach, reach):
            alike = self.alike[abs(ask) * strengths + lead_strength]
            left = self.doubts[ELSEWHERE] * alike[reach * strengths]
            for step in range(len(self.near)):
                wrong = 1 - self.by_timing[TEST, min(abs(step - lead_step), half)]
                level = min(abs(step - lead_step - ask), reach) * strengths
                for strength in range(strengths):
                    left += wrong * self.near[step, strength] * alike[level + strength]
            best, least = (ask, left) if left < least else (best, least)
        place = self.lock[TIMING] + lead_step - half + best + posterior.shift_of(self.lock[FREQUENCY])
        first, size = math.floor(place + 0.5), posterior.ring.size
        return first % size, (first - reach if best > 0 else first + reach) % size


def new_peak(
    by_timing: Floats, by_bins: Floats, alike: Floats, frequencies: int, strengths: int
) -> PosteriorPeak:
    near = np.zeros((2 * by_timing.shape[1] - 1, strengths))
    return PosteriorPeak(
        by_timing, by_bins, alike, near, state(float, frequencies), state(size=2), state(float, 3)
    )
