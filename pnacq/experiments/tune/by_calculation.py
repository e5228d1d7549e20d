"""The design of least calculated mean time."""

import math

import numpy as np
from scipy import optimize

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.exact import NoExactFigures
from pnacq.experiments.exact.figures import Analysis, approximation
from pnacq.experiments.tune.goal import Goal
from pnacq.experiments.tune.knobs import Knob, choices, knobs, neighbours, turned, whole_looks

PRECISION = 2e-3  # of the risk, while searching; it moves the time by under 1e-4
Scored = tuple[float, Design]


def fastest_calculated(design: Design, goal: Goal) -> Design:
    best = _descend(_best_choice(_scored(design, goal), goal), knobs(design, goal.fixed), goal)
    if (chosen := _best_choice(best, goal))[0] < best[0]:
        best = _descend(chosen, knobs(design, goal.fixed), goal)
    # Walk among the test's counts, refitting all else at each, until no step gains half a per cent.
    tried = set()
    while True:
        before = best[0]
        for counts in neighbours(best[1], goal.fixed):
            if tuple(counts.values()) not in tried:
                tried.add(tuple(counts.values()))
                start = _scored(best[1].but(None, **counts), goal)
                best = min(best, _descend(start, knobs(design, goal.fixed), goal), key=_cost)
        if not best[0] < 0.995 * before:
            break
    if (rounded := whole_looks(best[1])).parameters != best[1].parameters:
        others = [knob for knob in knobs(design, goal.fixed) if not knob.names[0].startswith("looks")]
        return _descend(_scored(rounded, goal), others, goal)[1]
    return rounded


def _cost(scored: Scored) -> float:
    return scored[0]


def _scored(design: Design, goal: Goal) -> Scored:
    try:
        design = goal.strict_enough(design, PRECISION)
        # Any design that meets the goal beats any that does not.
        shortfall = goal.shortfall(design)
        cost = Analysis(design).cost(goal.success) if shortfall == 1 else 1e30 * shortfall
    except (InputError, NoExactFigures):
        return math.inf, design
    return cost if cost > 0 else math.inf, design


def _best_choice(best: Scored, goal: Goal) -> Scored:
    others = [_scored(best[1].but(None, **choice), goal) for choice in choices(best[1], goal.fixed)]
    return min([best, *others], key=_cost)


def _descend(start: Scored, free: list[Knob], goal: Goal) -> Scored:
    """Nelder and Mead's simplex, in turns of each knob."""
    best, strictness = start, start[1].kind.strictness

    def log_cost(turns: Floats) -> float:
        nonlocal best
        design = start[1]
        if goal.constrained(design):
            design = design.but(None, **{strictness: best[1].parameters.get(strictness)})  # a close guess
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
            if log_cost(origin) < math.log(1e29):
                break
            origin += [knob.names[0] in ("d", "d2", "d3") for knob in free]
        simplex = origin * (best[0] < 1e29) + np.vstack([np.zeros(len(free)), np.eye(len(free))])
        flat = 2e-3 if approximation(start[1]) or strictness == "upper" else 2e-4
        limits = {"initial_simplex": simplex, "xatol": 300 * flat, "fatol": flat, "maxfev": 60 * len(free)}
        optimize.minimize(log_cost, simplex[0], method="Nelder-Mead", options=limits)
    return best
