"""The C/N0 up to which a design holds.

A named code's sidelobes grow with the signal until they pass for it.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from pnacq.dsp import detector
from pnacq.dsp.bessel import log_i0_array
from pnacq.errors import InputError
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import EXACT_WITHIN, Rules, at_cn0
from pnacq.experiments.model.design import Design

STEP_DB, NEWTON_STEPS = 0.1, 6
FARTHEST_DB = 100  # over the level designed for
# A strong signal is found at the first visit, and so after at most half of the wrong cells on average.
SHARE_OF_CELLS_MET = 0.5
LENGTHS = sorted({round(2 ** (step / 2)) for step in range(49)})  # in dwells, of the sums that are tried
NEGLIGIBLE_SHARE = 0.01  # of the likeliest length of a false lock, past which longer ones are left out


def holds_up_to_dbhz(design: Design) -> float | None:
    """The C/N0, to 0.1 dB, past which false locks first exceed 1 - `success`.

    None without sidelobes or a promise, and where the design does not hold even at its own level.
    """
    scenario, success = design.scenario, design.success
    if design.sidelobes is None or success is None or design.family.strictness is None:
        return None
    if scenario.penalty is not None or scenario.p_present == 0 or design.perfect:
        return None
    design = design.facing(design.truth.assumed)
    top = scenario.cn0_range[1] if scenario.cn0_range else scenario.cn0_dbhz

    def holds(steps: int) -> bool:
        return _risk(design, top + steps * STEP_DB, 1 - success) <= (1 + EXACT_WITHIN) * (1 - success)

    try:
        return round(top + STEP_DB * _last(holds, round(FARTHEST_DB / STEP_DB)), 6) if holds(0) else None
    except (NotCalculable, InputError):
        return None


def _last(holds: Callable[[int], bool], most: int) -> int:
    """The last step that holds, by doubling from 3 dB and then bisection."""
    low, high = 0, most + 1
    while high - low > 1:
        middle = min((low + high) // 2, 2 * low + 32)
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def _risk(design: Design, cn0_dbhz: float, allowed: float) -> float:
    """The chance of a false lock on a signal of this C/N0.

    An analysis of thresholds knows the sidelobes. One of soft evidence takes them as the noise that the
    detector allows for, so its risk is scaled. With no analysis, the design is taken to meet `success`.
    """
    met = at_cn0(design, cn0_dbhz)
    if not design.calculable:
        own = design.truth.strengths.max()
        allowed_for = _crossing(met, 0.0, design.sidelobe_rise), _crossing(design, own)
        return SHARE_OF_CELLS_MET * allowed * _crossing(met, met.truth.strengths[0]) / max(allowed_for)
    p_wrong = design.family.analysis(met).with_signal(Rules()).p_wrong
    if design.family.evidence.thresholded:
        return p_wrong
    return p_wrong * _crossing(met, met.truth.strengths[0]) / _crossing(met, 0.0, design.sidelobe_rise)


def _crossing(design: Design, strength: float, noise: float = 1.0) -> float:
    """In proportion to the chance that a wrong cell's evidence reaches that of a lock.

    Evidence from a given number of dwells passes a bound when their energy passes a threshold. The sum, over
    numbers of dwells, is of the chance of that, on sidelobes of a signal of this strength and in this noise.
    """
    assert design.sidelobes is not None
    amplitude = strength * math.sqrt(design.truth.efficiency)
    if design.family.evidence.knows_phase:
        amplitude *= math.sqrt(2)  # all of a sidelobe lies along the phase, and only half of the noise
    total, law = 0.0, design.scenario.law
    for d, looks, threshold in design.once(_sums):
        size, chance = design.sidelobes.law(design.samples(d), looks)
        met = law.like(threshold, looks) * (1 + strength**2 * design.signal_in_references[0]) / noise
        total += float(law.detection(amplitude * d * size, met, looks) @ chance)
    return max(total, 1e-300)


def _sums(design: Design) -> list[tuple[float, int, float]]:
    """The d, the looks and the threshold of each sum that may lock falsely, in rising length."""
    family, stage, rise = design.family, design.stages[0], design.sidelobe_rise
    nats = max(math.log(design.cells / family.chances_to_err(design) / design.looseness), 1.0)
    expected = design.expected_d(stage) / math.sqrt(rise)
    if not family.keeps_posterior:
        expected *= design.scenario.strengths.min()
    sums, likeliest = [], 0.0
    for dwells in LENGTHS:
        summed = min(dwells, design.span or dwells) if family.evidence.coherent else 1
        looks, index = stage.looks * round(dwells / summed), expected * math.sqrt(summed)
        threshold = looks * (_inverse_log_i0(nats / looks + index**2 / 2) / index) ** 2 / 2
        sums.append((stage.d * math.sqrt(summed), looks, rise * threshold))
        chance = detector.false_alarm(threshold, looks)
        likeliest = max(likeliest, chance)
        # A cell that holds all of the signal has reached the bound by now, so longer sums add ever less.
        if threshold < looks * (1 + index**2 / 2) and chance <= NEGLIGIBLE_SHARE * likeliest:
            break
    return sums


def _inverse_log_i0(value: float) -> float:
    """By Newton's method from above, where ln I0 is convex."""
    x = value + 2 * math.sqrt(value)
    for _ in range(NEWTON_STEPS):
        x -= (log_i0_array(np.array([x]))[0] - value) * special.i0e(x) / special.i1e(x)
    return float(x)
