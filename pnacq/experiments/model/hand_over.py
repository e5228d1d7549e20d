"""How a scenario's hand-over is set. It is the same for every policy."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pnacq.arrays import Floats
from pnacq.dsp import losses
from pnacq.dsp.peak import PeakModel, frequency_comparison, timing_comparison
from pnacq.errors import InputError
from pnacq.experiments.model.scenario import BIN_SPACING, MAIN_PEAK_SAMPLES, Scenario
from pnacq.experiments.model.truth import Truth
from pnacq.hw.front_end import CellGrid
from pnacq.hw.hand_over import HandOver, Patience, new_hand_over

DWELL_ENERGY = 12.0  # on the peak. A few rounds then settle it, and one look resolves the usual pull-in
FEWEST_CHIPS = 64  # in a look on samples, so that sidelobes stay well under the peak
SHARE_OF_ERRORS = 1 / 4  # of 1 - success, for the timing and again for the frequency
QUIET_ROUNDS = 12  # enough to see the flank of a peak. False alarms are rare, and a miss costs a whole pass
ROUNDS_A_NAT = 40  # at the usual pull-in: some twenty times what it takes
RAYLEIGH_UNEVENNESS = 1 / 4  # the variance of the root of a mean of many exponentials, for each of them
MAX_SWEPT = 2**22
FINEST_PULL_IN = 0.01  # of a chip, or of a cycle in a look


class HandOverPlan(NamedTuple):
    d: float  # of one look
    looks: int
    seconds: float  # of one look
    span_hz: Floats
    drift: float
    probes_a_chip: int
    timing: PeakModel
    frequency: PeakModel
    patience: Patience
    doubt: float  # the chance of a wrong hand-over that it is set for

    def on(self, grid: CellGrid, stage: int) -> HandOver:
        """With fresh state."""
        timing, frequency = (
            each._replace(misfits=each.misfits.copy()) for each in (self.timing, self.frequency)
        )
        return new_hand_over(
            grid,
            stage,
            self.looks,
            self.span_hz,
            self.drift,
            self.probes_a_chip,
            timing,
            frequency,
            self.patience,
        )


def hand_over_for(truth: Truth, success: float, sampled: bool) -> HandOverPlan | None:
    """None where there is no need of one. Of `truth` it reads only the scenario and the noise floor."""
    if not truth.scenario.hands_over:
        return None
    plans = truth.__dict__.setdefault("_hand_overs", {})  # a solver asks for each design that it tries
    if (success, sampled) not in plans:
        plans[success, sampled] = new_plan(truth, success, sampled)
    plan: HandOverPlan = plans[success, sampled]
    return plan


def new_plan(truth: Truth, success: float, sampled: bool) -> HandOverPlan:
    scenario = truth.scenario
    rate = 2 * scenario.cn0_hz * truth.efficiency * scenario.strengths.min() ** 2  # energy a second
    seconds = max(DWELL_ENERGY / rate, FEWEST_CHIPS / scenario.chip_rate if sampled else 0.0)
    seconds = scenario.possible_look(min(seconds, scenario.steady_s), sampled)
    kept = scenario.impairments.look_share(seconds)
    tuned = max(losses.frequency(scenario.frequency_offset, seconds), 1e-3)
    shape, probes = scenario.shape, scenario.probes_a_chip
    if shape.has_side_peaks:
        # What two probes lose astride the main peak, those on the side peaks make up.
        step, straddled = probes // MAIN_PEAK_SAMPLES / probes, 1.0
    else:
        step = max(probes // 2, 1) / probes
        straddled = shape.correlation(step / 2) ** 2 / shape.correlation(1 / 4) ** 2
    looks = looks_for(DWELL_ENERGY, rate * seconds * kept * tuned * min(straddled, 1))

    if scenario.pull_in_hz * seconds < FINEST_PULL_IN:
        raise InputError(
            f"looks of {seconds:.3g} s cannot find the frequency to {scenario.pull_in_hz:.3g} Hz: "
            f"give a --pull-in-hz of at least {1.01 * FINEST_PULL_IN / seconds:.3g}"
        )
    bins = math.ceil(2 * scenario.doppler * seconds / BIN_SPACING)
    if bins > MAX_SWEPT:
        raise InputError(f"the hand-over would sweep {bins} frequencies, and may sweep {MAX_SWEPT}")
    timing = timing_comparison(shape, step, scenario.pull_in, *scenario.impairments.delays_and_sizes)
    frequency = frequency_comparison(seconds, scenario.pull_in_hz, scenario.impairments.look_share)

    doubt = SHARE_OF_ERRORS * (1 - success)
    sure = float(special.chdtri(1, doubt)) / 2
    finer = max(1.0, *(each.step / each.tolerance for each in (timing, frequency)))
    unevenness = _unevenness(scenario, looks, seconds, kept)
    return HandOverPlan(
        d=scenario.d_of(seconds),
        looks=looks,
        seconds=seconds,
        span_hz=(np.arange(bins) - (bins - 1) / 2) * 2 * scenario.doppler / max(bins, 1),
        drift=scenario.drift,
        probes_a_chip=probes,
        timing=timing,
        frequency=frequency,
        patience=Patience(sure, unevenness, QUIET_ROUNDS, math.ceil(ROUNDS_A_NAT * (1 + sure) * finer**2)),
        doubt=doubt * (2 if bins else 1),
    )


def looks_for(energy: float, of_a_look: float) -> int:
    """The looks of one energy that, summed, stand as far out of the noise as one look of another."""
    ratio = (math.sqrt(1 + energy) - 1) / math.expm1(math.log1p(of_a_look) / 2)
    return min(max(round(ratio * ratio), 1), 100_000)


def _unevenness(scenario: Scenario, looks: int, seconds: float, kept: float) -> float:
    """What a look loses, it loses by chance. A slow fade seldom parts two probes, but then by much."""
    effect, fade_s = scenario.impairments.effect, scenario.impairments.fade_s
    by_looks = (1 - kept) / 2 / looks if effect.random_strength else 0.0
    fades = looks * seconds / fade_s if fade_s else 0.0
    return by_looks + (RAYLEIGH_UNEVENNESS * min((3 * fades) ** 0.25, 1, 1 / fades) if fades else 0.0)
