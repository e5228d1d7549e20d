"""From options to a design: fill in the parameters that were not given."""

import math
from dataclasses import replace

from pnacq.dsp import detector
from pnacq.errors import InputError
from pnacq.experiments.catalogue import POLICIES, RANGES, Kind, Parameters, built_in_name, is_own
from pnacq.experiments.design import BIN_SPACING, Design, in_force
from pnacq.experiments.exact import NoExactFigures
from pnacq.experiments.exact.figures import Analysis, obstacle
from pnacq.experiments.options.base import suggestion
from pnacq.experiments.options.design import THRESHOLD_NAMES, DesignOptions
from pnacq.experiments.own_policy import own_policy
from pnacq.experiments.parameters import TWO_OF_THREE, checked, given_parameters
from pnacq.experiments.scenario import Scenario, new_scenario
from pnacq.hw.simulated.transmitter import PHASES
from pnacq.search.first_yes_design import alpha_for_success, best_d

FEWEST_CHIPS = 16


def design_from(options: DesignOptions, sampled: bool = False, scenario: Scenario | None = None) -> Design:
    """The design that the options ask for. With `sampled`, or a named code, dwells are whole samples."""
    scenario = scenario or new_scenario(options)
    errors = {"alpha": options.alpha, "beta": 0.0 if options.pd == 1 else options.beta}
    perfect = tuple(name for name, chance in errors.items() if chance == 0)
    if perfect:
        if options.alpha is None or (options.beta is None and options.pd is None):
            raise InputError(f"{perfect[0]} = 0 takes an endless dwell: give both alpha and beta, and no d")
        least = dict.fromkeys(perfect, RANGES["alpha"].low) | ({"pd": None} if options.pd == 1 else {})
        options = options.model_copy(update=least)
    design = solve(scenario, options.policy, given_parameters(options, scenario), options.success, sampled)
    if design.success is None and options.success != DesignOptions.model_fields["success"].default:
        _refuse_contradiction(design, options)
        design = replace(design, success=options.success, strictness_given=True)
    return replace(design, perfect=perfect) if perfect else design


def _refuse_contradiction(design: Design, options: DesignOptions) -> None:
    """A threshold that is given leaves `success` nothing to decide, so one that was asked for must hold."""
    given = [name for name in THRESHOLD_NAMES if getattr(options, name) is not None]
    if given and design.kind.strictness == "alpha" and options.penalty is None:
        risk = Analysis(design.but(design.scenario.assumed)).risk(options.success)
        if risk > 1.001 * (1 - options.success):
            cause = f"this {given[0]} gives false locks with chance {risk:.3g}"
            raise InputError(f"success = {options.success:g} cannot be met: {cause}")


def draft(scenario: Scenario, policy: str | type, given: Parameters, success: float, sampled: bool) -> Design:
    """The parameters given, and the catalogue's starting points for all but the strictness."""
    name, kind, own = find_policy(policy)
    if reason := why_not(kind, scenario):
        raise InputError(f"{name} {reason}")
    given, sampled = checked(name, kind, given), sampled or scenario.options.code is not None
    start = kind.start | {"d": kind.start["d"] or 6.0}
    for key in start.keys() & {"d", "d2", "d3"}:
        start[key] /= math.sqrt(scenario.efficiency)
        if (
            sampled
            and kind.phase == "dwell"
            and (loudness := 2 * scenario.cn0_hz / scenario.options.chip_rate) > 1
        ):
            # Sidelobes are then the noise, and only the number of chips tells one cell from another.
            start[key] = max(start[key] * math.sqrt(1 + loudness), math.sqrt(FEWEST_CHIPS * loudness))
    # A count that is given takes the other of its pair along.
    for low, high, gap in (("m", "n", 0), ("b", "a", 1)):
        if low in start and kind.search == "serial":
            start[high] = max(start[high], given.get(low, 0) + gap)
            start[low] = min(start[low], given.get(high, math.inf) - gap)
    if scenario.cell_alpha is not None:
        start["alpha"] = float(scenario.cell_alpha.mean())
    if scenario.cell_beta is not None:
        alpha = (start | given).get("alpha", (1 - success) / scenario.timings)
        beta = min(scenario.cell_beta.mean(), (1 - alpha) / 2)
        start["d"] = detector.required_d(alpha, beta, given.get("looks", 1))
    design = Design(scenario, name, kind, in_force(scenario, start | given, sampled), sampled, own)
    return design.but(None, **(_scenario_defaults(design, success) | given))


def solve(scenario: Scenario, policy: str | type, given: Parameters, success: float, sampled: bool) -> Design:
    """A whole design for the scenario that the receiver assumes, put in the one that it meets."""
    design = draft(scenario.assumed, policy, given, success, sampled)
    settled = not design.kind.strictness or design.kind.strictness in design.parameters
    if "d" not in given and design.kind.start["d"] is None and scenario.cell_beta is None:
        if "alpha" in given:
            raise InputError(TWO_OF_THREE)
        design = design.but(d=fastest_d(design, success, keep_strictness=settled))
    design = design if settled else replace(meeting(design, success), success=success)
    return with_passes(design, success).but(scenario)


def find_policy(policy: str | type) -> tuple[str, Kind, type | None]:
    if is_own(policy):
        return own_policy(policy)
    name = built_in_name(policy)
    if name not in POLICIES:
        raise InputError(f"unknown policy {policy!r}{suggestion(name, POLICIES) or ': see --help'}")
    return name, POLICIES[name], None


def why_not(kind: Kind, scenario: Scenario) -> str | None:
    """Why the scenario does not allow this policy."""
    if PHASES.index(scenario.options.phase) < PHASES.index(kind.phase):
        return f"needs a carrier phase that holds for longer: give --phase {kind.phase}, if yours does"
    by_cell = scenario.cell_alpha is not None or scenario.cell_beta is not None
    if by_cell and (kind.evidence != "hard" or "d2" in kind.start):
        return "has no single alpha and beta to differ by cell"
    if kind.search == "group" and scenario.options.correlators > 1:
        return "uses one correlator"
    if kind.search == "group" and (scenario.cells_per_chip > 1 or scenario.options.doppler):
        return "sums replicas that must not overlap: it takes one cell a chip, and no Doppler search"
    return None


def _scenario_defaults(design: Design, success: float) -> Parameters:
    scenario, kind, given = design.scenario, design.kind, design.scenario.options
    defaults: Parameters = {}
    if design.parameters.get("order") == "expanding":
        defaults["tail"] = 0.2
    if "capacity" in kind.start:
        defaults["capacity"] = design.cells
    if "span" in kind.start and (seconds := coherence_seconds(scenario)) < math.inf:
        defaults["span"] = max(math.floor(seconds / design.stages[0].seconds + 1e-9), 1)
    if kind.bayesian and given.p_present < 1:
        present = given.p_present or 0.5
        defaults["absent_level"] = min(1 / (1 + (1 - success) / 2 * present / (1 - present)), 1 - 1e-14)
    return defaults


def coherence_seconds(scenario: Scenario) -> float:
    """For how long a coherent sum is worth making: about where the channel costs it 1 dB."""
    given = scenario.options
    # A Doppler search pays for a longer sum in bins. Past d = 2.5 that gains nothing.
    searched = max(scenario.seconds(2.5), BIN_SPACING / 2 / given.doppler) if given.doppler else math.inf
    offset = 0.0 if given.doppler else abs(given.frequency_offset or 0.0)
    rate = max(4 * offset, 4 * given.linewidth, 2 * given.bit_rate, 2 / (given.fading or math.inf))
    return min(searched, 1 / rate if rate else math.inf)


def doubt_allowed(design: Design, success: float) -> float:
    """The mean 1 - posterior at which a design errs rarely enough both with a signal and without."""
    present = design.scenario.options.p_present or 0.5
    return (1 - success) * (1 if present == 1 else min(present / 2, 1 - present))


def loosened(design: Design, looseness: float) -> Design:
    """The design at a strictness on one scale for all policies: a chance, to which false locks are akin."""
    name = design.kind.strictness
    value = {"level": 1 - max(looseness, 1e-14), "upper": min(-math.log(looseness), 200.0)}.get(
        name, looseness
    )
    return design.but(None, **{name: value})


def loosest(design: Design) -> float:
    """A threshold that most noise crosses is no threshold, but a level may be well under a half."""
    return 0.5 if "alpha" in design.kind.strictness else 0.95


def looseness_of(design: Design) -> float:
    name = design.kind.strictness
    value = design.parameters[name]
    return float(1 - value if name == "level" else math.exp(-value) if name == "upper" else value)


def meeting(design: Design, success: float, precision: float = 0.0) -> Design:
    """The design with the strictness that `success` needs: exactly, or by a bound that holds.

    It may be stricter than needed by `precision` of the allowed risk, which saves the solver's work.
    """
    if not design.kind.strictness:
        return design
    if obstacle(design):
        # By Wald's bound a wrong cell is accepted at most exp(-upper) of the time, and a search
        # makes fewer than two passes on average.
        visits = 1 if design.kind.bayesian else 2 * design.cells
        return loosened(design, doubt_allowed(design, success) / visits)
    if (
        design.policy == "first-yes"
        and design.scenario.coarse_prior is None
        and design.scenario.rough is not design.scenario
    ):
        design = meeting(design.but(design.scenario.rough), success).but(design.scenario)
    known = design.kind.strictness in design.parameters
    counts = design.parameters.keys() & {"m", "a"}  # such tests need many yeses, so each may be cheap
    start = looseness_of(design) if known else 0.05 if counts else (1 - success) / design.cells
    if design.kind.strictness == "upper":
        precision = max(precision, 1e-3)  # quadrature is no better than this

    def risk(looseness: float) -> float:
        value = Analysis(loosened(design, looseness)).risk(success)
        return 1 - success if 0 <= 1 - value / (1 - success) < precision else value / (1 - precision / 2)

    try:
        return loosened(design, alpha_for_success(risk, success, start))
    except NoExactFigures as reason:
        if design.kind.strictness == "upper":
            # By Wald's bound false locks are at most exp(-upper) of the right ones for each cell, and
            # an empty cell is accepted at most that often in each pass.
            passes = 1 if design.scenario.options.p_present == 1 else _passes_by_wald(design, success)
            return loosened(design, doubt_allowed(design, success) / (2 * design.cells * passes))
        raise InputError(f"no threshold can be worked out for {reason}: raise d") from None


def with_passes(design: Design, success: float) -> Design:
    """A search that may have no signal to find needs an end."""
    given = design.scenario.options
    if "passes" not in design.kind.start or "passes" in design.parameters:
        return design
    if given.p_present == 1:
        return design
    # Without a calculation, take it that a pass finds the signal every other time.
    halvings = math.ceil(math.log2(2 / (1 - success)))
    try:
        return design.but(passes=halvings if obstacle(design) else Analysis(design).passes(success))
    except NoExactFigures:
        if design.kind.strictness != "upper":
            raise
        return design.but(passes=_passes_by_wald(design, success))


def _passes_by_wald(design: Design, success: float) -> int:
    """The design's own, or enough if a visit misses as often as Wald's bound allows: exp(lower)."""
    enough = math.ceil(math.log((1 - success) / 2) / design.parameters["lower"])
    return int(design.parameters.get("passes", enough))


def fastest_d(design: Design, success: float, *, keep_strictness: bool = False) -> float:
    """The first stage's d of least mean time, with the strictness that `success` needs at each."""
    latest = design.but(design.scenario.rough)

    def cost(d: float) -> float:
        nonlocal latest
        try:
            latest = latest.but(d=d) if keep_strictness else meeting(latest.but(d=d), success)
            analysis = Analysis(latest)
            missed = keep_strictness and analysis.risk(success) > 1 - success
            return math.inf if missed else analysis.cost(success)
        except (InputError, NoExactFigures):
            return math.inf

    scale = (
        1 / math.sqrt(design.scenario.efficiency * design.stages[0].looks) / design.scenario.strengths.min()
    )
    shortest = design.scenario.d_of(design.scenario.options.min_dwell)
    low, high = max(min(scale, 1.0) / 2, shortest), max(14 * scale * design.stages[0].looks ** 0.2, shortest)
    if design.sidelobes is not None:
        # A strong signal's sidelobes may be small only over a whole period.
        high = max(high, design.scenario.d_of(len(design.scenario.code) / design.scenario.sample_rate))
    try:
        return best_d(cost, low, high)
    except InputError:
        raise InputError(f"success = {success:g} cannot be met by {design.policy} at any d") from None
