"""The joint search: listen where the posterior expects most signal, and stop when one window holds it all.

Its cells are the places of the posterior's ring. A lock is a frequency times the ring's size, plus a timing.
"""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.kernel import out_of_line, state
from pnacq.search.joint_peak import FREQUENCY, TEST, TIMING, PosteriorPeak
from pnacq.search.joint_posterior import JointPosterior, Likelihoods
from pnacq.search.policies import ABSENT, GO_ON

FREE = -1
FRUITLESS = 0.1  # the share of the prior that is left when a signal that seemed too strong proves not to be


class VisitRules(NamedTuple):
    leave: float  # a visit ends when the signal expected there has fallen by this many nats,
    span: int  # or after this many dwells,
    jump: float  # or when it has risen to these odds
    suspect: float  # the share of the weight from which a peak is checked,
    check: int  # in visits of this many dwells
    allowed_doubt: float
    absent_level: float
    too_strong: int  # a strength that has too few above it to be told from the flank of a stronger signal


class Joint(NamedTuple):
    posterior_of: JointPosterior
    peak: PosteriorPeak
    evidence: Likelihoods
    rules: VisitRules
    places: Ints  # of each correlator
    stayed: Ints  # the dwells of its visit
    shares: Floats  # of the total weight, that it could hear at the start
    heard: Floats  # [correlator, frequency]: how that was spread
    checking: Ints  # the places at which one correlator, or two, check a peak, while any others wait

    def reset(self) -> None:
        self.start_again_at(FREE)

    def choose(self, cells: Ints) -> tuple[int, int]:
        posterior, n = (
            self.posterior_of,
            len(self.places) if self.checking[0] == FREE else min(len(self.places), 2),
        )
        posterior.follow_drift()
        for slot in range(n):
            if self.places[slot] == FREE:
                place = posterior.ring.best_place() if self.checking[0] == FREE else self.checking[slot]
                self.places[slot], self.stayed[slot] = place, 0
                self.shares[slot] = (
                    posterior.weights_heard(place, self.heard[slot]) / posterior.total_weight()
                )
                self.evidence.start_sum(slot)
                if len(self.places) > 1:  # correlators within a chip would hear the same noise
                    posterior.ring.take_places(place, posterior.reach - 1, 1)
            cells[slot] = self.places[slot]
        return n, 0

    def observe(self, cells: Ints, llr: Floats, m: int) -> int:
        posterior, rules, suspect, most = self.posterior_of, self.rules, FREE, -1.0
        for slot in range(m):
            self.stayed[slot] += 1
        for slot in range(m):
            place = self.places[slot]
            if self.checking[0] == FREE:
                ratio = self.evidence.mean_ratio(slot, self.heard[slot])
                llr[slot] = math.log(max(ratio, 1e-300))
                undecided = llr[slot] > -rules.leave and ratio * self.shares[slot] < rules.jump
                stays = undecided and self.stayed[slot] < rules.span
            else:
                stays = self.stayed[slot] < rules.check
            if stays and not self.evidence.is_saturated(slot):
                continue
            if not self.end_visit(slot):
                return GO_ON
            for near in range(place - posterior.reach, place + posterior.reach + 1):
                worth = posterior.ring.worth_at(posterior.ring.wrapped(near))
                if worth > most:
                    suspect, most = posterior.ring.wrapped(near), worth
        if suspect == FREE:
            return GO_ON
        self.checking[0] = FREE
        if posterior.ring.total_mass() < FRUITLESS and self.evidence.restore_gain():
            self.start_again_at(FREE)
            return GO_ON
        if posterior.p_nothing() >= rules.absent_level:
            return ABSENT
        best = posterior.ring.best_place()
        suspect = best if posterior.ring.worth_at(best) > most else suspect
        return self.check_peak(suspect) if self.share_around(suspect) >= rules.suspect else GO_ON

    def reject(self, cell: int) -> None:
        """The weight around it falls to that of an average chip."""
        posterior, size = self.posterior_of, self.posterior_of.ring.size
        place = math.floor(cell % size + posterior.shift_of(cell // size) + 0.5) % size
        others = max(1 - self.share_around(place), 1e-15)
        posterior.scale_around(place, others * min(posterior.reach / len(posterior.timing_prior), 0.1))
        self.checking[0] = FREE

    def share_around(self, place: int) -> float:
        posterior, mass = self.posterior_of, 0.0
        for near in range(place + 1 - posterior.reach, place + posterior.reach):
            mass += posterior.ring.mass_at(near)
        return mass / posterior.total_weight()

    @out_of_line
    def check_peak(self, place: int) -> int:
        posterior, peak = self.posterior_of, self.peak
        for slot in range(len(self.places)):
            if self.places[slot] != FREE and not self.end_visit(slot):
                return GO_ON
        peak.examine_peak(posterior, place)
        if peak.doubts[TEST] > self.rules.allowed_doubt:
            self.checking[0], self.checking[1] = peak.places_to_ask(posterior)
        elif peak.likeliest_near()[1] >= self.rules.too_strong:
            self.evidence.turn_gain_down()
            self.start_again_at(place)
        else:
            return int(peak.lock[FREQUENCY] * posterior.ring.size + peak.lock[TIMING] % posterior.ring.size)
        return GO_ON

    @out_of_line
    def end_visit(self, slot: int) -> bool:
        """Returns whether its evidence holds. If not, the search starts again at its place."""
        place = self.places[slot]
        if self.evidence.close_sum(slot):
            self.free_correlator(slot)
            self.posterior_of.apply_visit(place, slot, self.evidence)
            return True
        self.start_again_at(place)
        return False

    @out_of_line
    def start_again_at(self, place: int) -> None:
        for slot in range(len(self.places)):
            self.free_correlator(slot)
        self.posterior_of.reset_weights()
        self.checking[0], self.checking[1] = (
            place,
            self.posterior_of.ring.wrapped(place + self.posterior_of.reach),
        )

    def free_correlator(self, slot: int) -> None:
        if len(self.places) > 1 and self.places[slot] != FREE:
            self.posterior_of.ring.take_places(self.places[slot], self.posterior_of.reach - 1, -1)
        self.places[slot] = FREE


def new_joint(
    posterior: JointPosterior, peak: PosteriorPeak, evidence: Likelihoods, rules: VisitRules, slots: int
) -> Joint:
    places, heard = state(size=slots), np.zeros((slots, len(posterior.pace)))
    places[:] = FREE
    return Joint(
        posterior, peak, evidence, rules, places, state(size=slots), state(float, slots), heard, state(size=2)
    )
