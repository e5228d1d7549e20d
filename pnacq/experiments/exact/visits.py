"""What a visit does under a design: to an empty cell, to a wrong one, and to those near the signal."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pnacq.arrays import Floats
from pnacq.dsp import losses
from pnacq.dsp.largest_bin import any_bin_chance
from pnacq.errors import InputError
from pnacq.experiments.exact.wald_coherent import coherent
from pnacq.experiments.exact.wald_dwells import dwell_by_dwell
from pnacq.experiments.model.design import Design, Stage
from pnacq.search.cell_tests import Automaton, Wald
from pnacq.search.visits import Visit, automaton_visit

TIMING_NODES, FREQUENCY_NODES, FADING_NODES, DRIFT_NODES, PHASE_NODES = 16, 4, 24, 15, 6
WALD_NODES, FLIP_NODES = 9, 4
STRADDLE = 0.5
STEADY_ENOUGH = 0.97  # the share of the power that bits leave, over which their mean loss will do
FLIP_VARIANCE = (
    0.75  # of a look's power p, over p (1 - p). It is 0.8 for a short look, and 0.7 for a whole bit
)
MOST_FLIP_COUNT = 900  # of that law, past which SciPy's quadrature overflows
REPEATS_WITHIN = 1.1  # a smaller rise in false locks is within the error of the sidelobes' sampled law
# A cell test is solved as a matrix of states by states, once for each signal level that it may meet.
MAX_MATRIX_ENTRIES = 2**23  # held at once, at about 30 bytes each
MAX_MATRIX_WORK = 2**33  # levels times states cubed: about a second

Test = Automaton | Wald


class Case(NamedTuple):
    """One of the equally likely states of nature that last for a whole search."""

    wrong: Visit
    true: Visit  # to all the cells near the signal, taken as one


def neighbourhood(design: Design) -> Floats:
    """The cells that hold signal, in the order of a sweep, for each place of the signal among them.

    Returns [place, cell, stage]: the amplitude over the stage's d. A yes in any of them starts the hand-over.
    """
    scenario, drift, hertz = design.scenario, design.drift, design.truth.frequency_hz
    per_chip, offset = scenario.cells_per_chip, scenario.timing_offset
    nodes = TIMING_NODES * math.ceil(scenario.shape.slope / per_chip)
    offsets = _nodes(nodes) / per_chip if offset is None else np.array([offset])
    if offset is not None and drift:
        # Over a pass or two the signal drifts off its cell, and perhaps on to the next.
        pass_s = design.cells * design.dwell_seconds[0] / design.correlators
        drifted = min(2 * (drift + design.spreading) * pass_s, 1)
        offsets = (offset + drifted * (_nodes(TIMING_NODES) + 0.5) + 0.5 / per_chip) % (
            1 / per_chip
        ) - 0.5 / per_chip
    delays, sizes = scenario.impairments.delays_and_sizes
    nearby = np.unique(np.round(delays * per_chip)[:, None] + np.arange(-per_chip, per_chip + 1))
    # [place, cell, stage, moment of the dwell]
    slips = drift * design.dwell_seconds[:, None] * _nodes(DRIFT_NODES if drift else 1)
    chips = (nearby / per_chip - offsets[:, None])[..., None, None] + slips
    paths = scenario.shape.correlation(chips[..., None] - delays) * sizes
    alone, together = (paths**2).sum(-1), paths.sum(-1) ** 2
    # Where echoes overlap, their phases matter for a whole search. They are taken as one.
    angles = np.pi * (_nodes(1 if np.allclose(alone, together) else PHASE_NODES) + 0.5)
    power = np.concatenate([np.maximum(alone + np.cos(angle) * (together - alone), 0) for angle in angles])
    overlap = np.where(design.looks > 1, np.sqrt(power.mean(-1)), np.sqrt(power).mean(-1))
    overlap = overlap[:, overlap.any((0, 2))]

    seconds = np.array([stage.seconds for stage in design.stages])
    steady = np.sqrt([design.steady_share(each) for each in seconds])
    if scenario.parallel:
        # Of two bins that straddle the signal either may pass, which makes up for some of their loss.
        cycles = (
            STRADDLE
            * (_nodes(2)[:, None] + 0.5)
            / 2
            * [stage.bin_hz * stage.seconds for stage in design.stages]
        )
        tuned: Floats = math.sqrt(design.partial_share) * np.sinc(cycles) * steady
        return np.concatenate([each * overlap for each in tuned])
    if hertz is None:
        side = min(design.bins // 2, 2)
        errors = (np.arange(-side, side + 1) - _nodes(FREQUENCY_NODES)[:, None]) * design.bin_hz
    else:
        centres = (np.arange(design.bins) - (design.bins - 1) / 2) * design.bin_hz
        errors = centres - hertz
        errors = errors[None, np.sort(np.argsort(np.abs(errors))[:5])]
    tuning = np.abs(np.sinc(errors[..., None] * seconds)) * steady
    amplitude: Floats = tuning[:, None, :, None] * overlap[None, :, None]
    return amplitude.reshape(len(errors) * len(overlap), -1, len(seconds))


def _nodes(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count - 0.5


def signal_answers(design: Design, d: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """The chances of a yes and of a no, for signals whose last axis is the stage.

    The other bins of an FFT may say yes too. That leads a later stage astray, so it counts only without one.
    """
    law, first = design.scenario.law, design.stages[0]
    yes, no = law.detection(d, thresholds, design.looks), law.miss(d, thresholds, design.looks)
    others = first.alpha * (1 - 1 / first.bins) if len(design.stages) == 1 and first.bins > 1 else 0.0
    return yes + others * no, (1 - others) * no


def true_answers(design: Design, amplitude: Floats) -> tuple[Floats, Floats]:
    """The same for amplitudes over each stage's d, on average over the flips of data bits."""
    shares, chances = _look_powers(design)
    d = (amplitude * [stage.d for stage in design.stages])[..., None, :] * np.sqrt(shares)
    thresholds = design.thresholds_at(math.sqrt(np.mean(design.truth.strengths**2)))
    yes, no = signal_answers(design, d, thresholds[:, None])
    return (yes * chances).sum(-2), (no * chances).sum(-2)


def _look_powers(design: Design) -> tuple[Floats, Floats]:
    """[node, stage]: a dwell's power over its mean, and the chance of that, as bits flip during its looks.

    It is the quadrature of a beta law with the same mean and variance.
    """
    rate = design.scenario.impairments.bit_rate
    means = [losses.random_steps(rate, stage.seconds) for stage in design.stages]
    if min(means) > STEADY_ENOUGH:
        return np.ones((1, 1)), np.ones((1, 1))
    nodes = []
    for mean, stage in zip(np.minimum(means, STEADY_ENOUGH), design.stages, strict=True):
        count = min(stage.looks / min(FLIP_VARIANCE, 2 * mean / (1 - mean)) - 1, MOST_FLIP_COUNT)
        places, weights = special.roots_jacobi(FLIP_NODES, (1 - mean) * count - 1, mean * count - 1)
        nodes.append([(places + 1) / 2 / mean, weights / weights.sum()])
    shares, chances = np.stack(nodes, axis=-1)
    return shares, chances


def wrong_answer(design: Design, strength: float) -> Floats:
    """The chance of a yes in a wrong cell, with a named code's sidelobes: [cell or 0, stage]."""
    if design.sidelobes is None or not strength:
        one_bin = design.scenario.law.false_alarm(design.thresholds, design.looks)
        return np.asarray(any_bin_chance(one_bin, np.array([stage.bins for stage in design.stages])))
    columns = []
    for stage, threshold in zip(design.stages, design.thresholds_at(strength).T, strict=True):
        size, chance = design.sidelobes.law(design.samples(stage.d), stage.looks)
        columns.append(
            any_bin_chance(_sidelobe_yes(design, stage, threshold, strength * size) @ chance, stage.bins)
        )
    return np.column_stack(columns).clip(max=1 - 1e-9)


def _sidelobe_yes(design: Design, stage: Stage, thresholds: Floats, size: Floats) -> Floats:
    """[threshold, size]: the chance of a yes on a sidelobe of that amplitude over the design's."""
    d = stage.d * math.sqrt(design.truth.efficiency) * size
    return np.asarray(design.scenario.law.detection(d, thresholds[:, None], stage.looks))


def sidelobe_error(design: Design) -> float:
    """An estimate of the relative error that a named code's sidelobes leave in the chance of a false lock.

    Their law is taken from a sample of the dwells. And each dwell is taken to meet a new sidelobe, which
    matters once a few of them give most of the yeses.
    """
    if design.sidelobes is None or not design.family.evidence.thresholded:
        return 0.0
    errors, strength = [0.0], design.truth.strengths.max()
    for stage, thresholds in zip(design.stages, design.thresholds.T, strict=True):
        dwell, extremes = (design.samples(stage.d), stage.looks), np.quantile(thresholds, [0, 1])
        size, chance = design.sidelobes.law(*dwell)
        yes = _sidelobe_yes(design, stage, extremes, strength * size)
        mean = np.maximum(yes @ chance, 1e-300)
        # Two dwells on one sidelobe both say yes more often than is taken, by the variance.
        clumping = (yes - mean[:, None]) ** 2 @ chance / mean / 2
        for size, chance in design.sidelobes.redrawn_laws(*dwell):
            redrawn = _sidelobe_yes(design, stage, extremes, strength * size) @ chance
            errors.append(np.max(np.abs(redrawn - mean) / mean + clumping))
    return float(max(errors))


def wrong_visit(design: Design, test: Test, strength: float) -> Visit:
    """With a bank of correlators, its time is that cell's share of the bank's."""
    bank = design.correlators
    if not isinstance(test, Automaton):
        return _wald_visits(design, test, np.zeros(1), bank)
    yes = wrong_answer(design, strength)
    reached = np.cumprod([1, *yes[0, :-1]]).clip(1e-300, 1 - 1e-16)
    share = -np.expm1(bank * np.log1p(-reached)) / (bank * reached) if bank > 1 else 1
    visit = automaton_visit(test, yes, 1 - yes, design.dwell_seconds * share)
    repeats = strength and len(test.stages) > 1 and len(yes) == 1 and not design.scenario.parallel
    if not (repeats and design.sidelobes and design.samples(design.stages[0].d) >= len(design.scenario.code)):
        return visit
    more = max(
        _accepts_a_lasting_sidelobe(design, test, strength, visit) / REPEATS_WITHIN, visit.accept[0, 0]
    )
    accept = visit.accept * more / max(visit.accept[0, 0], 1e-300)
    return Visit(accept, visit.leave * (1 - more) / max(1 - visit.accept[0, 0], 1e-300), visit.dwells)


def _accepts_a_lasting_sidelobe(design: Design, test: Automaton, strength: float, visit: Visit) -> float:
    """The chance of a false lock if a cell keeps its sidelobe for all the dwells of a visit.

    To give each dwell a new one is too kind, once a look lasts the code's period.
    """
    assert design.sidelobes is not None
    last, (accept, seconds, _) = design.stages[-1], visit.accept[:, 0]
    dwells = seconds / max(accept, 1e-300) / design.dwell_seconds[0] if len(design.stages) == 1 else 1
    size, chance = design.sidelobes.law(design.samples(last.d), last.looks * max(dwells, 1))
    each = zip(design.stages, design.thresholds_at(strength).T, strict=True)
    yes = np.concatenate([_sidelobe_yes(design, *stage, strength * size) for stage in each]).T.clip(
        max=1 - 1e-9
    )
    return float(automaton_visit(test, yes, 1 - yes, design.dwell_seconds).accept[0] @ chance)


def cases(design: Design, test: Test) -> list[Case]:
    scenario, strengths = design.scenario, design.truth.strengths
    near = neighbourhood(design) if scenario.impaired else None
    _refuse_if_too_many_states(design, test, near)
    if scenario.sidelobes is not None and design.family.evidence.thresholded:
        wrong = [wrong_visit(design, test, strength) for strength in strengths]
    else:
        wrong = [wrong_visit(design, test, 0.0)] * len(strengths)
    if near is None:
        true = _visits(design, test, strengths[:, None, None] * design.cell_gain[:, None])
        return [Case(each, _row(true, row)) for row, each in enumerate(wrong)]
    each_strength = (
        _lumped(design, test, each, strength * near) for each, strength in zip(wrong, strengths, strict=True)
    )
    return [case for found in each_strength for case in found]


def _refuse_if_too_many_states(design: Design, test: Test, near: Floats | None) -> None:
    if not isinstance(test, Automaton) or (states := len(test.stages)) == 1:
        return
    if near is None:
        levels = at_once = max(len(design.thresholds), len(design.cell_gain)) * len(design.truth.strengths)
    else:
        at_once = near[..., 0].size * (FADING_NODES if design.scenario.impairments.fade_s else 1)
        levels = at_once * len(design.truth.strengths)
    most = int(min((MAX_MATRIX_ENTRIES / at_once) ** (1 / 2), (MAX_MATRIX_WORK / levels) ** (1 / 3)))
    if states > most:
        raise InputError(
            f"this {design.policy} test has {states} states, and with {levels} levels of signal to work out "
            f"it may have {most}: use smaller counts, or fewer impairments or errors by cell"
        )


def _row(visits: Visit, row: int) -> Visit:
    return Visit(*(field[..., row, :] for field in visits))


def _visits(design: Design, test: Test, amplitude: Floats) -> Visit:
    if isinstance(test, Automaton):
        return automaton_visit(test, *true_answers(design, amplitude), design.dwell_seconds)
    visits = _wald_visits(design, test, amplitude.ravel(), 1)
    shape = amplitude.shape[:-1]
    return Visit(
        visits.accept.reshape(3, *shape), visits.leave.reshape(3, *shape), visits.dwells.reshape(shape)
    )


def fading_gains(design: Design) -> Floats:
    """Equally likely amplitudes, if a fade outlasts a dwell."""
    lasts = design.scenario.impairments.fade_s >= design.dwell_seconds[0]
    return np.sqrt(-np.log(_nodes(FADING_NODES) + 0.5)) if lasts else np.ones(1)


def passes_in_a_fade(changes: float, ends: Floats) -> Floats:
    """From the chances that a pass changes the fade, and ends the search. A deep one takes the most."""
    return 1 / (changes + (1 - changes) * ends)


def _lumped(design: Design, test: Test, wrong: Visit, amplitude: Floats) -> list[Case]:
    """For each place, one visit that stands for the whole neighbourhood.

    A fade that outlasts a dwell is taken to hold for that visit.
    """
    fade_s, rayleigh = design.scenario.impairments.fade_s, fading_gains(design)
    near = _visits(design, test, amplitude[:, None] * rayleigh[:, None, None])  # [place, fade, cell]
    left = np.cumprod(near.leave[0], axis=-1)
    evenly = design.scenario.flat or design.family.sweeps_evenly(design)
    revisit = design.cells if evenly else 1 / design.prior.max()
    changes = min(revisit * float(np.mean(wrong.seconds)) / fade_s, 1) if len(rayleigh) > 1 else 1.0
    shares = passes_in_a_fade(changes, 1 - left[..., -1])
    shares /= shares.sum(-1, keepdims=True)
    if amplitude.shape[1] == 1:
        visits = Visit(*((field * shares[..., None]).sum(-2) for field in near))
        return [Case(wrong, _row(visits, place)) for place in range(len(amplitude))]
    reached = np.concatenate([np.ones_like(left[..., :1]), left[..., :-1]], axis=-1)

    def total(of_each_cell: Floats) -> Floats:
        return np.asarray(((reached * of_each_cell).sum(-1) * shares).sum(-1))

    # The search already charges the other cells as wrong ones, so only their excess counts here.
    missed, dwells = (left[..., -1] * shares).sum(-1), wrong.dwells + total(near.dwells - wrong.dwells)
    leaving = wrong.seconds * missed + total(near.leave[1] - wrong.seconds * near.leave[0])
    unknown = np.full_like(missed, math.nan)
    accept = np.array([total(near.accept[0]), total(near.accept[1]), unknown])
    leave = np.array([missed, np.maximum(leaving, 0), unknown])
    return [
        Case(wrong, Visit(accept[:, place, None], leave[:, place, None], dwells[place]))
        for place in range(len(amplitude))
    ]


def _wald_visits(design: Design, test: Wald, amplitude: Floats, bank: int) -> Visit:
    """Sidelobes are taken as noise that fills the unit to which the detector scales z."""
    stage, scale = design.stages[0], design.sidelobe_rise**-0.5
    assumed = design.expected_d(stage) * design.scenario.strengths.min() * scale
    true_d, seconds = stage.d * amplitude * scale, stage.seconds / bank
    calculate = coherent if design.family.evidence.coherent else dwell_by_dwell
    # Each takes a quadrature, so many are read off a curve through a few. Its logs are smooth in d^2.
    many = len(np.unique(true_d)) > WALD_NODES
    nodes = true_d.max() * np.linspace(0, 1, WALD_NODES) ** 1.25 if many else true_d
    ends = np.stack([calculate(test, float(assumed), float(each)) for each in nodes], axis=-1)
    if many:
        from scipy.interpolate import PchipInterpolator  # slow to import

        ends = np.exp(PchipInterpolator(nodes**2, np.log(np.maximum(ends, 1e-300)), axis=-1)(true_d**2))
        ends /= ends[:, 0].sum(0)
    accept, leave = ends * seconds ** np.arange(3)[:, None]
    return Visit(accept, leave, ends[:, 1].sum(0))
