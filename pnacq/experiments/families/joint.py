"""The joint search: one posterior over timing, frequency and strength, and correlators that go anywhere."""

import math
from dataclasses import dataclass

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp.joint_evidence import JointEvidence, new_joint_evidence
from pnacq.dsp.spectra import DetectorsSums, new_frequency_sums
from pnacq.experiments.families.base import Demands, Searcher
from pnacq.experiments.families.bayes import NEVER_ABSENT, BayesFamily
from pnacq.experiments.families.evidence import VISIT
from pnacq.experiments.families.parameters import LEVEL, Parameter, PosteriorLevel, dwell
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.model.hypotheses import Hypotheses, hypotheses_of
from pnacq.experiments.model.scenario import Scenario
from pnacq.hw.front_end import FrontEnd, Steerable
from pnacq.hw.steering import FreeSteering, OnCells
from pnacq.search.belief import Belief
from pnacq.search.joint_peak import PosteriorPeak, new_peak
from pnacq.search.joint_posterior import JointPosterior, new_joint_posterior
from pnacq.search.policies.joint import VisitRules, new_joint
from pnacq.search.ring import new_ring

# These were chosen by simulation, on 100 chips and 5 kHz at 38 dB-Hz. To halve or double any one of them
# costs under 4 % in time.
LONGEST_VISIT, CHECK_ENERGY = 30.0, 10.0  # on the weakest signal designed for
WORTH_POWER = 6  # of the correlation, in what a signal is worth to a correlator: it finds few on its flanks
JUMP, SUSPECT, OVER_PRIOR = 1.0, 0.12, 3  # a suspect also stands out from a narrow prior
USUAL_AMPLITUDE = 0.85  # of a signal that a visit finds, over its peak's
TELLING = 1 / 4  # nats for each unit of energy by which two hypotheses differ
LOUDEST = 1.5  # amplitude over that designed for, past which the gain is turned down
TOP_STRENGTHS = 2  # that are only there as rivals
UNMODELLED = 0.5  # the chance that is allowed for a visit that fits no hypothesis, as in a fade
MAX_SPAN = 10_000
MISFIT, MISFITTING_D = 1e-9, 4.0  # the same for a signal between hypotheses, where a dwell may have this d
NARROW_CHIPS, NARROW_SHARE = 0.1, 0.005  # pull-ins: the second is in hertz, over C/N0
USUAL_VISIT = 7.0  # energy, as measured
# Real additions and multiplications: for a partial sum at one frequency, and for one likelihood ratio.
OPERATIONS_A_SUM, OPERATIONS_AN_UPDATE = 8, 8


@dataclass(frozen=True)
class JointFamily(BayesFamily):
    keeps_own_posterior, needs_all_frequencies = True, True

    def defaults(self, design: Design, success: float) -> Parameters:
        steady = design.scenario.unbroken_s / design.stages[0].seconds + 1e-9
        span = min(math.ceil(LONGEST_VISIT / _weakest_energy(design)), steady, MAX_SPAN)
        return super().defaults(design, success) | {"span": max(int(span), 1)}

    def refusal(self, scenario: Scenario) -> str | None:
        if scenario.doppler and not scenario.parallel:
            return "tests all frequencies at once: give --doppler-search parallel"
        return super().refusal(scenario)

    def finds_the_peak(self, scenario: Scenario) -> bool:
        """A narrow pull-in would take a very fine grid, and the hand-over is then quicker to compute."""
        wide = scenario.pull_in >= NARROW_CHIPS and scenario.pull_in_hz >= NARROW_SHARE * scenario.cn0_hz
        return wide and not _unmodelled(scenario)

    def searcher(self, design: Design, belief: Belief, front: FrontEnd) -> Searcher:
        scenario, grid = design.scenario, design.once(hypotheses_of)
        posterior, rules, slots = _posterior(design, grid), _rules(design, grid), _correlators(design, grid)
        evidence, peak = _evidence(design, grid, slots), _peak(design, grid, rules.check)
        policy = new_joint(posterior, peak, evidence, rules, slots)
        steering: FreeSteering | OnCells = OnCells()
        if scenario.hands_over and isinstance(front, Steerable):
            ring = grid.steps_a_chip, grid.first_chips, grid.margin, grid.places
            steering = FreeSteering(front.grid, *ring, grid.hertz, scenario.drift, posterior.seconds)
        return Searcher(policy, evidence, DetectorsSums(evidence.sums), steering, peak)

    def demands(self, design: Design) -> Demands:
        """Visits are taken to have the usual energy, and a weight to take four bytes."""
        grid, stage = design.once(hypotheses_of), design.stages[0]
        frequencies, slots = len(grid.hertz), _correlators(design, grid)
        visit_s = stage.seconds * min(
            max(USUAL_VISIT / _weakest_energy(design), 1), design.parameters["span"]
        )
        updates = frequencies * (2 * grid.steps_a_chip - 1) * len(grid.odds) * OPERATIONS_AN_UPDATE / visit_s
        sums = frequencies * (OPERATIONS_A_SUM * stage.parts + OPERATIONS_AN_UPDATE) / stage.seconds
        drift = (frequencies * len(grid.prior) + 4 * grid.places) * np.abs(grid.pace).max()
        memory = 4 * (frequencies * len(grid.prior) * (len(grid.odds) + 1) + 4 * grid.places)
        return Demands(grid.weights, memory, float(slots * (updates + sums) + drift))


def _unmodelled(scenario: Scenario) -> bool:
    """It has no hypothesis for an echo, or for a strength or a frequency that changes."""
    impairments = scenario.impairments
    return bool(impairments.fade_s or impairments.doppler_rate or len(impairments.paths) > 1)


def _correlators(design: Design, grid: Hypotheses) -> int:
    """As many as can always be kept a chip apart."""
    return max(min(design.correlators, len(grid.prior) // (2 * grid.steps_a_chip - 1)), 1)


def _posterior(design: Design, grid: Hypotheses) -> JointPosterior:
    scenario, steps = design.scenario, grid.steps_a_chip
    ring = new_ring(grid.places, scenario.shape.correlation(np.arange(steps) / steps) ** WORTH_POWER)
    weights = grid.prior, grid.odds, scenario.p_present or 0.5
    return new_joint_posterior(
        *weights, grid.pace, ring, margin=grid.margin, reach=steps, fineness=grid.fineness
    )


def _rules(design: Design, grid: Hypotheses) -> VisitRules:
    given = design.parameters
    return VisitRules(
        leave=given["leave"],
        span=given["span"],
        jump=JUMP,
        suspect=min(max(SUSPECT, OVER_PRIOR * 2 * grid.steps_a_chip * grid.prior.max()), 0.5),
        check=min(math.ceil(CHECK_ENERGY / _weakest_energy(design)), given["span"]),
        allowed_doubt=1 - given["level"],
        absent_level=given.get("absent_level", NEVER_ABSENT),
        too_strong=len(grid.odds) - TOP_STRENGTHS,
    )


def _dwell_d(design: Design) -> float:
    """Of the signal designed for, at its own timing and frequency."""
    scenario, stage = design.scenario, design.stages[0]
    tuned = design.partial_share if scenario.parallel else design.frequency_share(design.coherent_seconds)
    return stage.d * math.sqrt(design.truth.efficiency * tuned / design.sidelobe_rise)


def _weakest_energy(design: Design) -> float:
    return float((_dwell_d(design) * design.scenario.strengths.min()) ** 2)


def _levels(design: Design, grid: Hypotheses, chips: Floats) -> Floats:
    """The d of one dwell, for each of these distances from the signal and each strength."""
    return _dwell_d(design) * np.outer(abs(design.scenario.shape.correlation(chips)), grid.strengths).ravel()


def _evidence(design: Design, grid: Hypotheses, slots: int) -> JointEvidence:
    scenario, stage, distances = design.scenario, design.stages[0], grid.steps_a_chip * grid.fineness
    # A broken sum keeps a third of the power, on average.
    lost = [
        1 - scenario.impairments.look_share(max(count, 1) * stage.seconds)
        for count in range(design.parameters["span"] + 1)
    ]
    misfit = MISFIT * (_dwell_d(design) * scenario.strengths.max() > MISFITTING_D)
    p_broken = np.minimum(1.5 * np.array(lost) + UNMODELLED * _unmodelled(scenario) + misfit, 0.9)
    usual = math.sqrt(_weakest_energy(design)) * (USUAL_AMPLITUDE if grid.steps_a_chip > 1 else 1)
    return new_joint_evidence(
        new_frequency_sums(grid.hertz[None], stage.seconds / stage.parts, scenario.switch_time, slots),
        stage.parts,
        design.sidelobe_rise**-0.5,
        _levels(design, grid, np.arange(distances) / distances),
        usual,
        LOUDEST * _dwell_d(design) * scenario.strengths.max(),
        p_broken,
    )


def _peak(design: Design, grid: Hypotheses, check: int) -> PosteriorPeak:
    scenario, steps, bins = design.scenario, grid.steps_a_chip, len(grid.hertz)
    tolerance = min(scenario.pull_in, 1) * steps
    band = min(scenario.pull_in_hz / (2 * scenario.doppler / bins), bins) if bins > 1 else 1.0
    if design.hand_over:
        tolerance, band = steps + 0.5, bins
    by_timing = (
        _windows(tolerance, min(2 * steps, (grid.places - 1) // 2) + 1) if steps > 1 else np.ones((2, 1))
    )
    levels = _levels(design, grid, np.arange(steps + 1) / steps)
    alike = np.exp(-TELLING * check * (levels[:, None] - levels) ** 2)
    return new_peak(by_timing, _windows(band, math.ceil(band) + 2), alike, bins, len(grid.odds))


def _windows(tolerance: float, size: int) -> Floats:
    """The share of each step of a grid that lies within this many of the first: for the test, and truly."""
    return np.array([np.clip(tolerance - np.arange(size) + edge, 0, 1) for edge in (0.0, 0.5)])


BAYES_JOINT = JointFamily(
    "bayes-joint",
    VISIT,
    PosteriorLevel("level"),
    {
        "d": dwell(1.0),
        "leave": Parameter(0.7, 0.01, 50, tuned_up_to=50),
        "span": Parameter(None, 1, MAX_SPAN, whole=True),  # a longer one gains nothing, and costs weights
        "absent_level": LEVEL,
    },
)
