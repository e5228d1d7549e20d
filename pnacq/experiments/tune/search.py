"""The best design of one policy."""

import math

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.exact.figures import approximation, obstacle
from pnacq.experiments.scenario import Scenario
from pnacq.experiments.solve import draft, fastest_d, find_policy, with_passes
from pnacq.experiments.tune.by_calculation import fastest_calculated
from pnacq.experiments.tune.by_simulation import fastest_simulated
from pnacq.experiments.tune.goal import CALIBRATE, Effort, Goal
from pnacq.experiments.tune.knobs import starting_point
from pnacq.experiments.tune.strictness import calibrated, counted, patient

# Past this many timings the best parameters hardly change, so they are sought on a smaller copy.
SEARCHED_TIMINGS = 2048
CHECKING = Effort(0.7, 6000)


def tuned(scenario: Scenario, policy: str, goal: Goal, *, calculated_only: bool = False) -> Design:
    """The design of least mean time that meets the goal or, if none does, the one that comes nearest."""
    scenario, kind = scenario.assumed, find_policy(policy)[1]
    fixed = {name: value for name, value in goal.fixed.items() if name in (*kind.start, kind.strictness)}
    design = draft(scenario, policy, fixed, goal.success, False)
    # Each cell's own alpha or beta leaves no threshold, or no d, to choose.
    fixed = {name: design.parameters[name] for name in fixed}
    by_cell = {"alpha": scenario.cell_alpha, "d": scenario.cell_beta}
    goal = goal._replace(fixed=fixed | {name: None for name, values in by_cell.items() if values is not None})
    if scenario.options.penalty == 0 and not scenario.options.min_dwell and "d" not in goal.fixed:
        raise InputError(
            "a penalty of 0 checks any cell for free, so a shorter dwell is always faster: "
            "give a penalty above 0, a --min-dwell, or --set d"
        )
    design = starting_point(design, goal.fixed)
    if scenario.options.penalty is not None and kind.strictness not in goal.fixed:
        design = _strict_as_if_final(design, goal)

    small, shrunk = _smaller(design, goal)
    if not obstacle(small):
        small = fastest_calculated(small, shrunk)
        if calculated_only:
            return with_passes(goal.strict_enough(small.but(scenario)), goal.success)
    # The calculation treats a bank, and a signal whose strength is random, only roughly.
    given = scenario.options
    if (
        obstacle(small)
        or small.correlators > 1
        or given.fading
        or given.bit_rate
        or given.linewidth
        or given.echo
    ):
        small = fastest_simulated(small, shrunk)
    best = _finished(small, design, goal)
    if goal.p_lock and (deadline := scenario.options.deadline):
        # The design of least mean time may have too long a tail.
        trials = goal.trials(best, CHECKING)
        needed = goal.time_to_lock(best, trials, CALIBRATE, surely=True)[1]
        if deadline < needed < 3 * deadline:
            prompt = _finished(fastest_simulated(small, shrunk, to_lock=True), design, goal)
            return prompt if goal.time_to_lock(prompt, trials, CALIBRATE, surely=True)[1] < needed else best
    return best


def _strict_as_if_final(design: Design, goal: Goal) -> Design:
    """A start for the strictness under a penalty: false locks in one search of twenty."""
    final = design.but(design.scenario.but(penalty=None))
    return goal._replace(success=0.95).strict_enough(final).but(design.scenario)


def _finished(small: Design, full: Design, goal: Goal) -> Design:
    """The small copy's parameters at full size, with the strictness and the passes that it needs there."""
    design = small.but(full.scenario)
    if "capacity" in design.parameters and "capacity" not in goal.fixed:
        design = design.but(capacity=math.ceil(small.parameters["capacity"] * design.cells / small.cells))
    if design.parameters.get("order") != "expanding":
        design = design.but(tail=None)
    if (
        design.kind.start["d"] is None
        and goal.constrained(design)
        and "d" not in goal.fixed
        and not approximation(design)
    ):
        design = design.but(d=fastest_d(design, goal.success))  # to the digit, as sweep gives it
    return counted(patient(with_passes(calibrated(design, goal), goal.success), goal), goal)


def _smaller(design: Design, goal: Goal) -> tuple[Design, Goal]:
    """The prior's support, thinned. False locks are allowed in proportion, so that each visit is the same."""
    scenario, given = design.scenario, design.scenario.options
    limit = max(SEARCHED_TIMINGS // design.bins, 64 * scenario.cells_per_chip)
    quick = (
        scenario.flat and not obstacle(design) and design.kind.search != "shortlist" and given.p_present == 1
    )
    by_cell = scenario.cell_alpha is not None or scenario.cell_beta is not None
    if scenario.timings <= 2 * limit or (quick and design.correlators == 1) or by_cell:
        return design, goal
    support = np.flatnonzero(scenario.prior > 1e-9 * scenario.prior.max())
    window = scenario.prior[support[0] : support[-1] + 1]
    # With a bank, the number of cells for each correlator is what matters.
    thinning = max(min(len(window) // limit, design.correlators if design.correlators > 1 else math.inf), 1)
    edges = np.arange(0, len(window), int(thinning))
    prior = np.add.reduceat(window, edges) / np.diff(edges, append=len(window))
    prior = np.full(len(prior), 1 / len(prior)) if scenario.flat else prior / prior.sum()
    changes: dict[str, float] = {"correlators": math.ceil(given.correlators / thinning), "cells": len(prior)}
    if given.deadline and design.correlators == 1:
        changes["deadline"] = given.deadline / thinning
    small = Scenario(given.model_copy(update=changes), prior, prior, None, None)
    return design.but(small), goal._replace(success=1 - max((1 - goal.success) / thinning, 1e-12))
