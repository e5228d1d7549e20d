"""From options to a design: fill in the parameters that were not given."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NoReturn

from pnacq.dsp import detector
from pnacq.dsp.largest_bin import any_bin_chance
from pnacq.errors import InputError
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.families import family_of
from pnacq.experiments.families.base import Family
from pnacq.experiments.families.dwells import suited
from pnacq.experiments.families.operating_point import bins_tested, operating_point
from pnacq.experiments.families.parameters import LEAST_ALPHA, LOOKS, alpha, dwell
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.model.hand_over import hand_over_for
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.design import THRESHOLD_NAMES, DesignOptions, ThresholdOptions
from pnacq.experiments.options.truth import truth_from
from pnacq.search.first_yes_design import alpha_for_success, best_d

TWO_OF_THREE = "a design is d with success, or exactly two of d, alpha and beta"
MIDDLING_D = 6.0  # near the best of a single dwell, for any number of cells
FEWEST_CHIPS = 16  # in a default dwell on a signal so strong that its sidelobes are the noise
# The fastest d is sought up to HIGHEST_D * looks^LOOKS_EXPONENT, over the amplitude of all looks together.
# Both are generous, so that the minimum lies inside for any number of cells and looks.
HIGHEST_D, LOOKS_EXPONENT = 14, 0.2
# On an impaired link the calculation is slower and rougher, so d is sought in steps. They cost under 3 %.
SCALE_STEP, MOST_SCALE_STEPS, SCALE_PRECISION = 1.15, 40, 0.05


def design_from(options: DesignOptions, sampled: bool = False) -> Design:
    """The design that the options ask for. With `sampled`, or a named code, dwells are whole samples."""
    truth = truth_from(options)
    return design_at(options, truth, options.only_d(truth.scenario), sampled)


def design_at(options: ThresholdOptions, truth: Truth, d: float | None, sampled: bool = False) -> Design:
    """The same in a given world and at a given d. With None that is `--set d`, or the policy's own."""
    family = family_of(options.policy)
    errors = {"alpha": options.alpha, "beta": 0.0 if options.pd == 1 else options.beta}
    perfect = tuple(name for name, chance in errors.items() if chance == 0)
    if perfect:
        if options.alpha is None or (options.beta is None and options.pd is None):
            raise InputError(f"{perfect[0]} = 0 takes an endless dwell: give both alpha and beta, and no d")
        least = dict.fromkeys(perfect, LEAST_ALPHA) | ({"pd": None} if options.pd == 1 else {})
        options = options.model_copy(update=least)
    design = solve(
        truth, family, _given_parameters(options, family, d, truth.assumed), options.success, sampled
    )
    asked = "success" in options.asked()
    if design.success is None and asked:
        _refuse_contradiction(design, options)
    # A saved design sets its strictness by name. Two of d, alpha and beta are a design without a promise.
    saved = family.strictness is not None and family.strictness.name in family.spelt(options.set)
    if design.success is None and (asked or saved):
        design = replace(design, success=options.success, strictness_given=True)
    return replace(design, perfect=perfect) if perfect else design


def _given_parameters(options: ThresholdOptions, family: Family, d: float | None, truth: Truth) -> Parameters:
    """`--set`, and the first stage's d, alpha and looks under any of their names."""
    parameters = family.spelt(options.set)
    for names in (("alpha", "threshold"), ("beta", "pd"), ("looks",)):
        options.refuse_synonyms(names, parameters)
    named = {
        name: value for name, value in (("d", d), ("alpha", options.alpha), ("looks", options.looks)) if value
    }
    given = named | parameters | ({"d": d} if d else {})
    ranges = {"d": dwell(None), "alpha": alpha(None), "looks": LOOKS}
    first = {
        key: ranges[key].checked(key, given[key]) for key in ranges if key in given and key in family.known
    }
    looks, law = first.get("looks", 1), truth.scenario.law
    if options.threshold is not None:
        if truth.scenario.parallel and "d" not in first:
            raise InputError("the false alarms of a threshold depend on the FFT's length: give d too")
        bins = bins_tested(truth, first["d"]) if truth.scenario.parallel else 1
        first["alpha"] = any_bin_chance(law.false_alarm(options.threshold, looks), bins)
    if (beta := options.beta if options.pd is None else 1 - options.pd) is not None:
        if ("d" in first) == ("alpha" in first):
            raise InputError(TWO_OF_THREE)
        first["d"], point = operating_point(truth, law, first.get("d"), first.get("alpha"), beta, looks)
        first["alpha"] = point.alpha
    if first.get("alpha", 1) < LEAST_ALPHA:
        raise InputError("that threshold is so high that noise never crosses it: alpha would be under 1e-300")
    family.spelt(dict.fromkeys((given | first).keys() - family.known))  # refuses those that it lacks
    return given | first


def _refuse_contradiction(design: Design, options: ThresholdOptions) -> None:
    """A threshold that is given leaves `success` nothing to decide, so one that was asked for must hold."""
    given = [name for name in THRESHOLD_NAMES if getattr(options, name) is not None]
    if given and design.family.is_strict_by_threshold and design.scenario.penalty is None:
        risk = design.family.analysis(design.facing(design.truth.assumed)).risk(options.success)
        if risk > 1.001 * (1 - options.success):
            cause = f"this {given[0]} gives false locks with chance {risk:.3g}"
            remedy = "leave it out, and success sets it"
            raise InputError(f"success = {options.success:g} cannot be met: {cause}; {remedy}")


def draft(
    truth: Truth, family: Family, given: Parameters, success: float, sampled: bool, scale: float = 1.0
) -> Design:
    """The parameters given, and the family's starting points for all but the strictness.

    On an impaired link those are suited to it, and `scale` multiplies the d that they stand for.
    """
    scenario = truth.scenario
    if reason := family.refusal(scenario):
        raise InputError(f"{family.name} {reason}")
    given, sampled = family.checked(given), sampled or scenario.code_name is not None
    start, loudness = family.starts(given), 2 * scenario.cn0_hz / scenario.chip_rate
    for name in family.dwell_names:
        start[name] = (start[name] or MIDDLING_D) / math.sqrt(truth.efficiency)
        if sampled and loudness > 1 and not family.evidence.coherent:
            # Sidelobes are then the noise, and only the number of chips tells one cell from another.
            start[name] = max(start[name] * math.sqrt(1 + loudness), math.sqrt(FEWEST_CHIPS * loudness))
    if scenario.cell_alpha is not None:
        start["alpha"] = float(scenario.cell_alpha.mean())
    if scenario.cell_beta is not None:
        false_alarm = (start | given).get("alpha", (1 - success) / scenario.timings)
        beta = min(scenario.cell_beta.mean(), (1 - false_alarm) / 2)
        start["d"] = detector.required_d(false_alarm, beta, given.get("looks", 1))
    design = Design(truth, family, start | given, sampled, hand_over_success=success).but()
    hand_over_for(truth, success, sampled)  # refuses a pull-in that cannot be reached
    if (scenario.impaired or scenario.cfar) and not family.user_class:
        design = suited(design, given, scale)
    mean_success = 1 - (1 - success) / levels if (levels := _levels_averaged(design)) > 1 else success
    return design.but(**(family.defaults(design, mean_success) | given))


def solve(truth: Truth, family: Family, given: Parameters, success: float, sampled: bool) -> Design:
    """A whole design for the world that the receiver assumes, put in the one that it meets."""
    design = draft(truth.assumed, family, given, success, sampled)
    settled = family.strictness is None or family.strictness.name in design.parameters
    seeks_d = "d" not in given and family.finds_its_d and truth.scenario.cell_beta is None
    if seeks_d and "alpha" in given:
        raise InputError(TWO_OF_THREE)
    if (
        (truth.scenario.impaired or (truth.scenario.cfar and not seeks_d))
        and design.calculable
        and family.evidence.thresholded
        and not (settled or "d" in given)
    ):
        design = _fastest_scale(
            lambda scale: draft(truth.assumed, family, given, success, sampled, scale), success
        )
    elif seeks_d:
        design = design.but(d=fastest_d(design, success, keep_strictness=settled))
    design = design if settled else replace(strict_enough(design, success), success=success)
    return with_passes(design, success).facing(truth)


def _levels_averaged(design: Design) -> int:
    """A posterior bounds only the mean of the errors over a range's levels, and one level may have them all.

    Wald's test needs no such margin, as it is set for the weakest.
    """
    return len(design.scenario.strengths) if design.family.keeps_posterior else 1


def doubt_allowed(design: Design, success: float) -> float:
    """The mean 1 - posterior at which a design errs rarely enough both with a signal and without."""
    present, levels = design.scenario.p_present or 0.5, _levels_averaged(design)
    return (1 - success) * (1 / levels if present == 1 else min(present / 2 / levels, 1 - present))


def strict_enough(design: Design, success: float, precision: float = 0.0) -> Design:
    """The design with the strictness that `success` needs: exactly, or by a bound that holds.

    It may be stricter than needed by `precision` of the allowed risk, which saves the solver's work.
    """
    family, scenario = design.family, design.scenario
    if family.strictness is None:
        return design
    if not design.calculable:
        return design.at_looseness(doubt_allowed(design, success) / family.chances_to_err(design))
    if (
        family.solves_on_merged_prior
        and scenario.merged_prior is None
        and scenario.for_solvers is not scenario
    ):
        design = strict_enough(design.facing(design.truth.for_solvers), success).facing(design.truth)
    known = family.strictness.name in design.parameters
    start = design.looseness if known else family.first_looseness(design, success)
    precision = max(precision, family.strictness.precision)

    def risk(looseness: float) -> float:
        value = family.analysis(design.at_looseness(looseness)).risk(success)
        return 1 - success if 0 <= 1 - value / (1 - success) < precision else value / (1 - precision / 2)

    try:
        return design.at_looseness(alpha_for_success(risk, success, start))
    except NotCalculable as reason:
        if (passes := family.passes_by_bound(design, success)) is None:
            raise InputError(f"no threshold can be worked out for {reason}: raise d") from None
        chances = family.chances_to_err(design) * (1 if scenario.p_present == 1 else passes)
        return design.at_looseness(doubt_allowed(design, success) / chances)


def with_passes(design: Design, success: float) -> Design:
    """A search that may have no signal to find needs an end."""
    family = design.family
    if "passes" not in family.known or design.passes or design.scenario.p_present == 1:
        return design
    if not design.calculable:
        # Take it that a pass finds the signal every other time.
        return design.but(passes=math.ceil(math.log2(2 / (1 - success))))
    try:
        return design.but(passes=family.analysis(design).passes(success))
    except NotCalculable:
        if passes := family.passes_by_bound(design, success):
            return design.but(passes=passes)
        raise


def fastest_d(design: Design, success: float, *, keep_strictness: bool = False) -> float:
    """The first stage's d of least mean time, with the strictness that `success` needs at each."""
    latest = design.facing(design.truth.for_solvers)

    def cost(d: float) -> float:
        nonlocal latest
        try:
            latest = latest.but(d=d) if keep_strictness else strict_enough(latest.but(d=d), success)
            analysis = design.family.analysis(latest)
            missed = keep_strictness and analysis.risk(success) > 1 - success
            return math.inf if missed else analysis.cost(success)
        except (InputError, NotCalculable):
            return math.inf

    scenario, looks = design.scenario, design.stages[0].looks
    scale = 1 / math.sqrt(design.truth.efficiency * looks) / design.truth.strengths.min()
    shortest = scenario.d_of(scenario.min_dwell)
    low, high = max(min(scale, 1.0) / 2, shortest), max(HIGHEST_D * scale * looks**LOOKS_EXPONENT, shortest)
    usual = detector.threshold_for((1 - success) / design.cells, looks)
    high *= math.sqrt(scenario.law.like(usual, looks) / usual)
    if design.sidelobes is not None:
        # A strong signal's sidelobes may be small only over a whole period.
        high = max(high, scenario.d_of(len(scenario.code) / scenario.sample_rate))
    try:
        return best_d(cost, low, high)
    except InputError:
        _refuse_any_d(design, success, strictness_given=keep_strictness)


def _fastest_scale(drafted: Callable[[float], Design], success: float) -> Design:
    """Of drafts whose dwells are all lengthened or shortened together, the one of least mean time."""

    @cache
    def scored(steps: int) -> tuple[float, Design]:
        design = drafted(SCALE_STEP**steps)
        try:
            strict = strict_enough(design, success, SCALE_PRECISION)
            return design.family.analysis(strict).cost(success), strict
        except (InputError, NotCalculable):
            return math.inf, design

    best = next((steps for steps in range(0, MOST_SCALE_STEPS, 2) if scored(steps)[0] < math.inf), None)
    if best is None:
        design = scored(0)[1]
        with suppress(NotCalculable):  # a limit that it has passed is the better message
            design.family.analysis(design.at_looseness(1 - success)).risk(success)
        _refuse_any_d(design, success, strictness_given=False)
    for way in (1, -1):
        while abs(best) < MOST_SCALE_STEPS and scored(best + way)[0] < scored(best)[0]:
            best += way
    return scored(best)[1]


def _refuse_any_d(design: Design, success: float, *, strictness_given: bool) -> NoReturn:
    remedy = what_would_help(design, strictness_given=strictness_given)
    raise InputError(
        f"success = {success:.12g} cannot be met by {design.policy} at any d: {remedy}"
    ) from None


def what_would_help(design: Design, *, strictness_given: bool) -> str:
    """What to change when a design cannot meet `success`, the likeliest first."""
    scenario, strictness = design.scenario, design.family.strictness
    remedies = {
        f"leave out {strictness and strictness.name}": strictness_given,
        "give smaller errors by cell": scenario.errors_by_cell,
        "raise --cfar": scenario.cfar,
        "narrow --cn0-range": scenario.cn0_range,
        "use a --code with lower sidelobes": design.sidelobes is not None,
    }
    return ", or ".join([*(words for words, applies in remedies.items() if applies), "lower --success"])
