"""The design of least calculated mean time."""

import math

import numpy as np
from scipy import optimize

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.model.design import Design
from pnacq.experiments.tuning.goal import WEAKER_SHARE, Goal, on_weaker_signal
from pnacq.experiments.tuning.knobs import LOOKS_NAMES, Knob, knobs, turned, whole_looks

PRECISION = 2e-3  # of the risk, while searching; it moves the time by under 1e-4
ROUGH_PRECISION = 0.2  # on a real link, where it moves the time by under 0.5 %
MISSES_GOAL = 1e30  # seconds, so that any design that meets the goal beats any that does not
TRUSTED_SLIP = 0.15  # chips in a visit. Past it a design gives up more often than is calculated
Scored = tuple[float, Design]


def fastest_calculated(design: Design, goal: Goal) -> Design:
    best = _descend(_best_choice(_scored(design, goal), goal), knobs(design, goal.fixed), goal)
    if (chosen := _best_choice(best, goal))[0] < best[0]:
        best = _descend(chosen, knobs(design, goal.fixed), goal)
    # Walk among the test's counts, refitting all else at each, until no step gains enough to tell.
    tried = set()
    while True:
        before = best[0]
        for counts in design.family.neighbours(best[1], goal.fixed):
            if tuple(counts.values()) not in tried:
                tried.add(tuple(counts.values()))
                start = _scored(best[1].but(**counts), goal)
                best = min(best, _descend(start, knobs(design, goal.fixed), goal), key=_cost)
        if not best[0] < (0.97 if design.scenario.hands_over else 0.995) * before:
            break
    if (rounded := whole_looks(best[1])).parameters != best[1].parameters:
        others = [knob for knob in knobs(design, goal.fixed) if not {*knob.names} & {*LOOKS_NAMES}]
        return _descend(_scored(rounded, goal), others, goal)[1]
    return rounded


def _cost(scored: Scored) -> float:
    return scored[0]


def _scored(design: Design, goal: Goal) -> Scored:
    """Its mean time, once it is as strict as the goal needs."""
    try:
        design = goal.strict_enough(design, ROUGH_PRECISION if design.scenario.hands_over else PRECISION)
        shortfall = goal.shortfall(design)
        cost = _time_cost(design, goal) if shortfall == 1 else MISSES_GOAL * shortfall
    except (InputError, NotCalculable):
        return math.inf, design
    return cost if cost > 0 else math.inf, design


def _time_cost(design: Design, goal: Goal) -> float:
    cost = (analysis := design.family.analysis(design)).cost(goal.success)
    if not design.scenario.hands_over:
        return cost
    cost += WEAKER_SHARE * design.family.analysis(on_weaker_signal(design)).cost(goal.success)
    return cost * max(analysis.slip_in_a_visit / TRUSTED_SLIP, 1) ** 2


def _best_choice(best: Scored, goal: Goal) -> Scored:
    others = [_scored(best[1].but(**choice), goal) for choice in best[1].family.choices(best[1], goal.fixed)]
    return min([best, *others], key=_cost)


def _descend(start: Scored, free: list[Knob], goal: Goal) -> Scored:
    """Nelder and Mead's simplex, in turns of each knob."""
    best, strictness = start, goal.strictness(start[1])

    def log_cost(turns: Floats) -> float:
        nonlocal best
        design = start[1]
        if goal.constrained(design):
            design = design.but(**{strictness.name: best[1].parameters.get(strictness.name)})  # a close guess
        for knob, amount in zip(free, turns.tolist(), strict=True):
            design = turned(design, knob, amount, whole=False)
        scored = _scored(design, goal)
        best = min(best, scored, key=_cost)
        # Where no threshold will do, longer dwells are the way out.
        return math.log(scored[0]) if scored[0] < math.inf else 1e3 - float(turns[0])

    if free:
        # Start where the goal is met, if longer dwells can do that: far from there the errors level off.
        origin = np.zeros(len(free))
        for _ in range(12):
            if log_cost(origin) < math.log(MISSES_GOAL / 10):
                break
            origin += [bool({*knob.names} & {*start[1].family.dwell_names}) for knob in free]
        simplex = origin * (best[0] < MISSES_GOAL / 10) + np.vstack([np.zeros(len(free)), np.eye(len(free))])
        flat = 2e-3 if start[1].family.analysis(start[1]).approximation or strictness.precision else 2e-4
        flat = 1e-2 if start[1].scenario.hands_over else flat  # the calculation is itself no better
        limits = {"initial_simplex": simplex, "xatol": 300 * flat, "fatol": flat, "maxfev": 60 * len(free)}
        optimize.minimize(log_cost, simplex[0], method="Nelder-Mead", options=limits)
    return best
