"""The best design of one policy."""

import math

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.families.base import Family
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.solve import draft, fastest_d, with_passes
from pnacq.experiments.tuning.by_calculation import fastest_calculated
from pnacq.experiments.tuning.by_simulation import fastest_simulated
from pnacq.experiments.tuning.goal import CALIBRATE, Effort, Goal
from pnacq.experiments.tuning.knobs import starting_point
from pnacq.experiments.tuning.strictness import calibrated, strict_by_counting, with_few_misses

# Past this many timings the best parameters hardly change, so they are sought on a smaller copy.
SEARCHED_TIMINGS, SIMULATED_CHIPS = 2048, 64  # the second on a real link, whose trials cost far more
CHECKING = Effort(0.7, 6000)
HOPELESSLY_STALE = 3  # chips. Most passes then lose the signal, and some searches take all but for ever


def tuned(truth: Truth, family: Family, goal: Goal, *, calculated_only: bool = False) -> Design:
    """The design of least mean time that meets the goal or, if none does, the one that comes nearest."""
    truth, scenario = truth.assumed, truth.scenario
    fixed = {name: value for name, value in goal.fixed.items() if name in family.known}
    design = draft(truth, family, fixed, goal.success, False)
    # Each cell's own alpha or beta leaves no threshold, or no d, to choose.
    fixed = {name: design.parameters[name] for name in fixed}
    by_cell = {"alpha": scenario.cell_alpha, "d": scenario.cell_beta}
    goal = goal._replace(fixed=fixed | {name: None for name, values in by_cell.items() if values is not None})
    if scenario.penalty == 0 and not scenario.min_dwell and "d" not in goal.fixed:
        raise InputError(
            "a penalty of 0 checks any cell for free, so a shorter dwell is always faster: "
            "give a penalty above 0, a --min-dwell, or --set d"
        )
    design = starting_point(design, goal.fixed)
    design.refuse_long_waits()
    _refuse_if_stale(design)
    if scenario.penalty is not None and goal.strictness(design).name not in goal.fixed:
        design = _strict_as_if_final(design, goal)

    real_link = scenario.hands_over
    limit = SIMULATED_CHIPS * scenario.cells_per_chip
    small, shrunk = _smaller(design, goal, limit if real_link else max(SEARCHED_TIMINGS, limit))
    if small.calculable:
        small = fastest_calculated(small, shrunk)
        if calculated_only:
            return with_passes(goal.strict_enough(small.facing(truth)), goal.success)
    # The calculation treats a bank, and a signal whose strength is random, only roughly. On a real link the
    # few trials that can be afforded are rougher still.
    rough = small.correlators > 1 or scenario.impairments.effect.random_strength
    if not small.calculable or (rough and not real_link):
        small = fastest_simulated(small, shrunk)
    best = _finished(small, design, goal)
    if goal.p_lock and (deadline := scenario.deadline):
        # The design of least mean time may have too long a tail.
        trials = goal.trials(best, CHECKING)
        needed = goal.time_to_lock(best, trials, CALIBRATE, surely=True)[1]
        if deadline < needed < 3 * deadline:
            prompt = _finished(fastest_simulated(small, shrunk, to_lock=True), design, goal)
            return prompt if goal.time_to_lock(prompt, trials, CALIBRATE, surely=True)[1] < needed else best
    return best


def _refuse_if_stale(design: Design) -> None:
    if design.staleness > HOPELESSLY_STALE:
        raise InputError(
            f"the code drifts {design.staleness:.2g} chips before it comes back to a cell: "
            "give more --correlators"
        )


def _strict_as_if_final(design: Design, goal: Goal) -> Design:
    """A start for the strictness under a penalty: false locks in one search of twenty."""
    final = design.in_scenario(penalty=None)
    return goal._replace(success=0.95).strict_enough(final).facing(design.truth)


def _finished(small: Design, full: Design, goal: Goal) -> Design:
    """The small copy's parameters at full size, with the strictness and the passes that it needs there."""
    design = small.facing(full.truth)
    design = design.but(**design.family.at_full_size(small, design, goal.fixed))
    _refuse_if_stale(design)
    if (
        design.family.finds_its_d
        and goal.constrained(design)
        and "d" not in goal.fixed
        and not design.family.analysis(design).approximation
    ):
        design = design.but(d=fastest_d(design, goal.success))  # to the digit, as sweep gives it
    return strict_by_counting(
        with_few_misses(with_passes(calibrated(design, goal), goal.success), goal), goal
    )


def _smaller(design: Design, goal: Goal, limit: int) -> tuple[Design, Goal]:
    """The prior's support, thinned. False locks are allowed in proportion, so that each visit is the same."""
    scenario = design.scenario
    quick = scenario.flat and design.calculable and design.family.quick_when_flat
    quick = quick and (scenario.hands_over or (scenario.p_present == 1 and design.correlators == 1))
    if scenario.timings <= 2 * limit or quick or scenario.errors_by_cell:
        return design, goal
    support = np.flatnonzero(scenario.prior > 1e-9 * scenario.prior.max())
    window = scenario.prior[support[0] : support[-1] + 1]
    # With a bank, the number of cells for each correlator is what matters. On a flat real link it only
    # divides the time.
    banked = design.correlators > 1 and not (scenario.hands_over and scenario.flat)
    thinning = max(min(len(window) // limit, design.correlators if banked else math.inf), 1)
    edges = np.arange(0, len(window), int(thinning))
    prior = np.add.reduceat(window, edges) / np.diff(edges, append=len(window))
    prior = np.full(len(prior), 1 / len(prior)) if scenario.flat else prior / prior.sum()
    deadline = (
        scenario.deadline / thinning if scenario.deadline and design.correlators == 1 else scenario.deadline
    )
    small = design.in_scenario(
        prior=prior, correlators=math.ceil(scenario.correlators / thinning), deadline=deadline
    )
    return small, goal._replace(success=1 - max((1 - goal.success) / thinning, 1e-12))
