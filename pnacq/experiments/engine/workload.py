"""How much computing a simulation takes, roughly. The estimate reads no clock, so that a seed repeats."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import Rules
from pnacq.experiments.exact.hand_over import hand_over_cost
from pnacq.experiments.model.design import Design
from pnacq.hw.simulated.impaired_statistic import further_slices

# Seconds on one core of an ordinary computer, from `benchmarks/wide.py policies`.
CORRELATION_S = {"compiled": 4e-8, "simpy": 2e-5}
OPERATION_S, SUM_OPERATIONS, RATIO_OPERATIONS = 3.5e-10, 2, 25  # the last two for each bin of an FFT
SAMPLE_S, DESPREAD_S, COMPARE_S = 9e-9, 1e-9, 2e-10
# As timed, in ideal correlations or samples: an impaired one, a slice, an interferer, a trial's start.
IMPAIRED_COST, SLICE_COST, INTERFERER_COST, START_COST = 3, 0.5, 0.5, 5

# A dwell of energy E tells about E^2 / (WEAK_DWELL + STRONG_DWELL * E) nats. The first gives the limit for
# a weak envelope, E^2 / 8. The second, like those below, is a rough fit to simulated searches.
WEAK_DWELL, STRONG_DWELL = 8, 3.5
KNOWN_PHASE_NATS = 3 / 8  # for each unit of energy
VISIT_ENERGY = 4  # of a usual coherent sum in an empty cell
NATS_TO_DISMISS, NATS_TO_ACCEPT = 1.5, 8
BINS_NATS = 3  # an FFT of e^3 bins halves what a dwell tells
EMPTY_SEARCH = 10  # a search with no signal takes about so many times one with
DWELLS_A_VISIT = 50  # at most, on average

MAX_TRIAL_S = 600
MAX_RUN_S = 30 * 86400
MAX_DWELL_SAMPLES = 2**26  # Ctrl-C is noticed between dwells
FEWEST_TRIALS = 10


class Workload(NamedTuple):
    """Of one trial, on average."""

    dwells: float
    correlations: float
    sample_s: float  # computing time on samples

    def seconds(self, engine: str) -> float:
        return (self.correlations + START_COST) * CORRELATION_S[engine] + self.sample_s

    @property
    def most_dwells(self) -> int:
        """Beyond this a search is taken never to end."""
        return int(min(1000 * self.dwells + 1e6, 2**61))


def workload(design: Design, level: str) -> Workload:
    scenario, bank = design.scenario, design.correlators
    scenario.refuse_if_unlisted()
    if design.perfect:
        raise InputError(
            "an alpha or beta of 0 takes an endless dwell, so it can be predicted but not simulated"
        )
    if level == "waveform" and design.dwell_seconds.max() * scenario.sample_rate > MAX_DWELL_SAMPLES:
        raise InputError(f"a dwell may have {MAX_DWELL_SAMPLES} samples: use --level statistic")
    if level == "waveform" and (scenario.cfar or 0) > scenario.period_chips:
        raise InputError(f"on samples cfar is at most the code's {scenario.period_chips} chips")
    dwells, air = _dwells_and_air(design)
    samples, cost = air * scenario.sample_rate, IMPAIRED_COST if scenario.impaired else 1
    stage = design.stages[0]
    correlations, sample_s = dwells * bank * stage.looks * cost, 0.0
    if scenario.parallel:
        correlations = air / stage.seconds * stage.parts * bank
    if level == "waveform":
        others = scenario.impairments.effect.spread_sources
        sample_s = samples * (
            SAMPLE_S * (cost + INTERFERER_COST * others) + DESPREAD_S * (bank + (scenario.cfar or 0))
        )
    elif scenario.impaired:
        # Near the signal, a channel that changes is followed through each look in slices.
        near = min(2 * scenario.cells_per_chip / scenario.timings, 1)
        correlations *= (
            1
            + near
            * further_slices(scenario.impairments.effect.pace_hz, stage.seconds / stage.parts)
            * SLICE_COST
        )
    elif scenario.code_name:
        sample_s = min(samples, 2 * dwells * len(scenario.code)) * COMPARE_S * bank
    # A posterior takes each correlation for the cell's neighbours too, and for each strength of the signal.
    weighings = (
        1 if not design.family.keeps_posterior else scenario.cells_per_chip * min(len(scenario.strengths), 2)
    )
    if demands := design.family.demands(design):
        sample_s += air * demands.operations_a_second * OPERATION_S
    elif scenario.parallel:
        ratios = 0 if design.family.evidence.thresholded else weighings * RATIO_OPERATIONS * dwells * bank
        sample_s += stage.bins * (SUM_OPERATIONS * correlations + ratios) * OPERATION_S
    else:
        correlations *= weighings
    return Workload(dwells, correlations, sample_s)


def _dwells_and_air(design: Design) -> tuple[float, float]:
    """The mean dwells of a trial, and their seconds."""
    scenario = design.scenario
    try:
        found = design.family.analysis(design).with_signal(Rules(penalty=scenario.penalty))
        dwells, air = found.dwells, found.air_s
    except NotCalculable:
        dwells = _sequential_dwells(design)
        air = dwells * design.dwell_seconds[0]
    if not dwells < math.inf:
        dwells, air = 1e300, 1e300 * design.dwell_seconds[0]
    if plan := design.hand_over:
        found_dwells, found_air, _ = hand_over_cost(design, plan).found
        dwells, air = dwells + found_dwells, air + found_air
    longer = 1 + EMPTY_SEARCH * (1 - scenario.p_present)
    if design.passes:
        longer = min(longer, DWELLS_A_VISIT * design.passes * design.cells / dwells)
    longer = min(longer, (scenario.deadline or math.inf) / air)
    return max(dwells * longer, 1), air * longer


def _sequential_dwells(design: Design) -> float:
    """Each cell ahead of the true one takes a nat or two to dismiss, and the true one some ten to accept."""
    stage, strength, evidence = (
        design.stages[0],
        min(float(design.truth.strengths.min()), 1.0),
        design.family.evidence,
    )
    d = design.expected_d(stage) * strength
    summed = max(min(design.span or math.inf, VISIT_ENERGY / d**2), 1) if evidence.coherent else 1
    energy = d * d * summed
    nats = stage.looks * energy**2 / (WEAK_DWELL + STRONG_DWELL * energy) / summed
    if evidence.knows_phase:
        nats = KNOWN_PHASE_NATS * d * d
    if design.family.keeps_posterior:
        ahead = float(design.true_prior[design.likeliest_first] @ np.arange(1, design.cells + 1))
    else:
        ahead = design.cells / 2
    nats /= 1 + math.log(stage.bins) / BINS_NATS
    return (ahead * (1 + NATS_TO_DISMISS / nats) / design.correlators + NATS_TO_ACCEPT / nats) / strength**2


def affordable_trials(work: Workload, engine: str, seconds: float, most: int) -> int:
    """A round number of trials that take about this long."""
    count = min(max(seconds / work.seconds(engine), FEWEST_TRIALS), most)
    unit = 10 ** math.floor(math.log10(count))
    return int(count // unit * unit)


def refuse_if_endless(work: Workload, engine: str, trials: int, limit_s: float = MAX_RUN_S) -> None:
    each = work.seconds(engine)
    if each > MAX_TRIAL_S or each * trials > limit_s:
        advice = (
            "raise d or cells-per-chip, or lower success"
            if each > MAX_TRIAL_S
            else "ask for a number of trials that you can wait for"
        )
        raise InputError(
            f"this simulation would take about {duration(each * trials)}: {trials} trials "
            f"of {work.dwells:.2g} dwells each; {advice}"
        )


def duration(seconds: float) -> str:
    """In words, to two digits."""
    units = (("years", 365.25 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    count = float(f"{seconds / size:.2g}")
    return f"{count:g} {name}"
