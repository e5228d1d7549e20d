"""What the hand-over adds to a search, from the energies that it can expect."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pnacq.arrays import Floats
from pnacq.dsp import losses
from pnacq.dsp.peak import PeakModel, level
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.hand_over import HandOverPlan
from pnacq.hw.hand_over import FEWEST_ROUNDS, MOST_SWEEPS, SWEEP_CAUTION, SWEEP_MARGIN

PEAKS = np.array([-0.4, -0.2, 0.0, 0.2, 0.4])  # in steps from the centre, where the peak is taken to lie
ALARM_CHIPS = np.array([0.1, 0.2, 0.35, 0.6])  # from the peak: a search often raises its alarm on the flank
# Estimates: the rounds that it takes to reach the peak, and those by which a whole number overshoots.
APPROACH_ROUNDS, OVERSHOOT_ROUNDS = 0.7, 0.5
# With side peaks: the further rounds to leave one, and by how much the errors grow with so many rivals.
SIDE_PEAK_ROUNDS, SIDE_PEAK_ERRORS = 1.4, 4
# Sidelobes of this energy in a dwell may pass for a signal, so the hand-over is taken not to reject them.
LOUD_SIDELOBES = 0.5
# A comparison ends past its bound, the further the more nats a round gives, and it allows too much for an
# uneven signal. So it uses only a share of its allowance for errors. These are fitted to counts on 19 links.
MOST_USED, OVERSHOOT_NATS, OVERSHOOT_POWER, UNEVEN_POWER, FOOLED_SHARE = 1.2, 0.63, 2.9, 6, 0.05
MOST_FOOLED = 0.002  # however loose `success` is, since a signal must still be seen


class Spent(NamedTuple):
    dwells: float
    air_s: float
    time_s: float


class HandOverCost(NamedTuple):
    found: Spent  # with a signal
    vain: Spent  # after a false alarm
    p_fooled: float  # the share of false alarms that it hands over
    p_stray: float  # that it hands a signal over beyond the pull-in


class Settling(NamedTuple):
    rounds: float
    p_wrong: float


def hand_over_cost(design: Design, plan: HandOverPlan) -> HandOverCost:
    found = np.mean([_with_signal(design, plan, each) for each in _energies(design, plan)], axis=0)
    quiet = plan.patience.quiet_rounds * (MOST_SWEEPS if len(plan.span_hz) > 1 else 1)
    return HandOverCost(
        _effort(design, plan, found[:3]),
        _effort(design, plan, np.array([quiet, quiet, 0.0])),
        1.0 if sidelobes_are_loud(design, plan) else min(FOOLED_SHARE * plan.doubt, MOST_FOOLED),
        float(found[3]),
    )


def sidelobes_are_loud(design: Design, plan: HandOverPlan) -> bool:
    """Whether the hand-over may take one for the signal."""
    if not design.sidelobes:
        return False
    lobes = design.sidelobes.power(design.samples(plan.d))
    return bool(_energies(design, plan).max() * lobes * math.sqrt(plan.looks) > LOUD_SIDELOBES)


def _energies(design: Design, plan: HandOverPlan) -> Floats:
    """Of one look on the peak, at each strength of the signal."""
    tuned = losses.frequency(design.scenario.frequency_offset, plan.seconds)
    return (plan.d * design.truth.strengths) ** 2 * design.steady_share(plan.seconds) * tuned


def _effort(design: Design, plan: HandOverPlan, rounds: Floats) -> Spent:
    """Of so many rounds of the sweep, of timings and of frequencies."""
    probes = np.array(
        [len(plan.span_hz) * (len(plan.span_hz) > 1), len(plan.timing.probes), len(plan.frequency.probes)]
    )
    each = np.ceil(probes / design.correlators)
    dwells, moves = float(rounds @ each), float(np.where(each > 1, rounds * each, (rounds * each > 0)).sum())
    air = dwells * plan.looks * plan.seconds
    return Spent(dwells, air, air + moves * design.scenario.switch_time)


def _with_signal(design: Design, plan: HandOverPlan, energy: float) -> tuple[float, float, float, float]:
    """The rounds of each comparison, and the chance of an error. `energy` is of one look on the peak."""
    scenario, sweeps = design.scenario, len(plan.span_hz)
    on_cell = losses.timing(scenario.cells_per_chip, 0, scenario.shape) if scenario.off_cell else 1.0
    in_bin = losses.frequency_bin(2 * scenario.doppler / sweeps, plan.seconds) if sweeps else 1.0
    peaks = PEAKS if scenario.timing_offset is None else np.array([scenario.timing_offset / plan.timing.step])
    timing = _settling(plan, plan.timing, energy * in_bin, peaks)
    frequency = _settling(plan, plan.frequency, energy * on_cell, PEAKS * 4 / 3) if sweeps else Settling(0, 0)
    flanks = scenario.shape.correlation(ALARM_CHIPS / scenario.shape.slope) ** 2
    alarms = flanks if scenario.between_cells else [on_cell]
    swept = sweeps and not scenario.parallel
    sweep = float(np.mean([_sweep_rounds(plan, energy * each * in_bin) for each in alarms])) if swept else 0.0
    if scenario.shape.has_side_peaks:
        timing = Settling(timing.rounds + SIDE_PEAK_ROUNDS, timing.p_wrong * SIDE_PEAK_ERRORS)
    return sweep, APPROACH_ROUNDS + timing.rounds, frequency.rounds, timing.p_wrong + frequency.p_wrong


def _sweep_rounds(plan: HandOverPlan, energy: float) -> float:
    """Until an empty frequency has fallen behind."""
    patience, top = plan.patience, level(plan.looks * (2 + energy), plan.looks)
    uneven = SWEEP_CAUTION * patience.sure * patience.unevenness * top * top
    rounds = (SWEEP_MARGIN**2 + uneven) / max(top - math.sqrt(plan.looks), 1e-9) ** 2
    return min(max(rounds + OVERSHOOT_ROUNDS, FEWEST_ROUNDS), 2 * patience.quiet_rounds)


def _settling(plan: HandOverPlan, comparison: PeakModel, energy: float, peaks: Floats) -> Settling:
    """Until the best wrong place is far enough behind. Misfits grow in proportion to the rounds."""
    patience, each = plan.patience, []
    comparison = comparison._replace(misfits=comparison.misfits.copy())
    for peak in peaks * comparison.step:
        apart = np.abs(comparison.places - peak)
        for gains in comparison.gains[apart <= apart.min() + 1e-12]:
            _, misfit, _, rival = comparison.fit_peak(plan.looks * (2 + energy * gains**2), plan.looks)
            variance = 1 + patience.unevenness * plan.looks * energy * gains.max() ** 2
            nats = max(rival - misfit, 1e-9)
            rounds = patience.sure * variance / nats + OVERSHOOT_ROUNDS
            used = MOST_USED / (1 + nats / OVERSHOOT_NATS) ** OVERSHOOT_POWER / variance**UNEVEN_POWER
            each.append((min(max(rounds, FEWEST_ROUNDS), patience.most_rounds), min(used, 1)))
    rounds, used = np.mean(each, axis=0)
    return Settling(rounds, used * float(special.chdtrc(1, 2 * patience.sure)))
