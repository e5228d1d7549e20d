"""How much computing a simulation takes, roughly. The estimate reads no clock, so that a seed repeats."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.exact import NoExactFigures
from pnacq.experiments.exact.figures import Analysis
from pnacq.experiments.exact.searches import Rules

# Seconds on one core of an ordinary computer.
CORRELATION_S = {"compiled": 4e-8, "simpy": 2e-5}
SAMPLE_S, DESPREAD_S, COMPARE_S = 9e-9, 1e-9, 2e-10
IMPAIRED_FACTOR = 3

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
        return (self.correlations + 5) * CORRELATION_S[engine] + self.sample_s

    @property
    def most_dwells(self) -> int:
        """Beyond this a search is taken never to end."""
        return int(min(1000 * self.dwells + 1e6, 2**61))


def workload(design: Design, level: str) -> Workload:
    scenario, given = design.scenario, design.scenario.options
    scenario.refuse_if_unlisted()
    if design.perfect:
        raise InputError(
            "an alpha or beta of 0 takes an endless dwell, so it can be predicted but not simulated"
        )
    if level == "waveform" and design.dwell_seconds.max() * scenario.sample_rate > MAX_DWELL_SAMPLES:
        raise InputError(f"a dwell may have {MAX_DWELL_SAMPLES} samples: use --level statistic")
    try:
        analysis = Analysis(design)
        found = analysis.with_signal(Rules(penalty=given.penalty))
        dwells, air = found.dwells, found.air_s
    except NoExactFigures:
        dwells = _sequential_dwells(design)
        air = dwells * design.dwell_seconds[0]
    if not dwells < math.inf:
        dwells, air = 1e300, 1e300 * design.dwell_seconds[0]
    # Without a signal a search runs for several passes.
    longer = 1 + 10 * (1 - given.p_present)
    if "passes" in design.parameters:
        longer = min(longer, 50 * design.parameters["passes"] * design.cells / dwells)
    longer = min(longer, (given.deadline or math.inf) / air)
    dwells, samples, bank = max(dwells * longer, 1), air * longer * scenario.sample_rate, design.correlators
    factor = IMPAIRED_FACTOR + given.users / 2 if scenario.impaired else 1
    if level == "waveform":
        sample_s = samples * (SAMPLE_S * factor + DESPREAD_S * bank)
    else:
        compared = (
            min(samples, 2 * dwells * len(scenario.code)) if given.code and not scenario.impaired else 0
        )
        sample_s = compared * COMPARE_S * bank
    correlations = dwells * bank * design.stages[0].looks * (IMPAIRED_FACTOR if scenario.impaired else 1)
    if scenario.impaired and level == "statistic":
        # Near the signal, a channel that changes is followed through each look in slices.
        rate = max(given.bit_rate, math.pi * given.linewidth, 1 / (given.fading or math.inf))
        near = min(2 * scenario.cells_per_chip / scenario.timings, 1)
        correlations *= 1 + near * min(64 * rate * design.stages[0].seconds, 512) / 2
    if design.kind.bayesian:
        # Each correlation updates the cell's neighbours too, for each strength that the signal may have.
        correlations *= scenario.cells_per_chip * (2 if len(scenario.assumed.strengths) > 1 else 1)
    return Workload(dwells, correlations, sample_s)


def _sequential_dwells(design: Design) -> float:
    """Each cell ahead of the true one takes about a nat to dismiss, and the true one some ten to accept."""
    stage, strength = design.stages[0], min(float(design.scenario.strengths.min()), 1.0)
    d = design.expected_d(stage) * strength
    summed = min(design.parameters.get("span", math.inf), 4 / d**2) if design.kind.phase != "dwell" else 1
    energy = d * d * max(summed, 1)
    nats = stage.looks * energy**2 / (8 + 3.5 * energy) / max(summed, 1)
    if design.kind.evidence == "known":
        nats = 3 / 8 * d * d
    if design.kind.bayesian:
        ahead = float(design.true_prior[design.scan_order] @ np.arange(1, design.cells + 1))
    else:
        ahead = design.cells / 2
    return (ahead * (1 + 1.5 / nats) / design.correlators + 8 / nats) / strength**2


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
    units = (("years", 365.25 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    count = float(f"{seconds / size:.2g}")
    return f"{count:g} {name}"
