"""The design of least simulated time. All candidates meet the same true cells and the same seed."""

import math
from collections.abc import Callable

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.engine.assemble import tick_seconds
from pnacq.experiments.exact.figures import approximation, obstacle
from pnacq.experiments.exact.searches import NoExactFigures
from pnacq.experiments.intervals import binomial_interval
from pnacq.experiments.measurement import model_is_right
from pnacq.experiments.solve import doubt_allowed, loosened, looseness_of, with_passes
from pnacq.experiments.tally import Tally
from pnacq.experiments.tune.goal import CALIBRATE, SEARCH, Effort, Goal
from pnacq.experiments.tune.knobs import Knob, choices, knobs, turned

SEARCHING, CALIBRATING, COUNTING = Effort(0.35, 6000), Effort(0.5, 6000), Effort(3.0, 200_000)
MAX_TURNS = 10
ENERGY_A_NAT = 3.0  # about what the true cell takes to gain one nat of evidence


def fastest_simulated(design: Design, goal: Goal, *, to_lock: bool = False) -> Design:
    """Least mean time or, with `to_lock`, least time until `p_lock` is reached."""
    design = calibrated(design, goal)
    trials = goal.trials(design, SEARCHING)

    def cost(candidate: Design) -> float:
        try:
            candidate = candidate if obstacle(candidate) else goal.strict_enough(candidate, 0.01)
            if to_lock:
                return goal.time_to_lock(candidate, trials, SEARCH)[1]
            # Cut off by a deadline, a slow design would look no worse than a middling one.
            unhurried = with_passes(candidate.but(candidate.scenario.but(deadline=None)), goal.success)
            tally = goal.tally(unhurried, trials, SEARCH)
        except (InputError, NoExactFigures):
            return math.inf
        # The level stays put, so charge each candidate for the evidence that it still owes.
        owed = math.log(_excess_doubt(candidate, goal, tally)) * ENERGY_A_NAT / candidate.scenario.efficiency
        return tick_seconds(candidate) * tally.ticks.total / trials + owed * candidate.scenario.seconds(1.0)

    if obstacle(design) and (others := choices(design, goal.fixed)):
        design = min((design.but(None, **choice) for choice in others), key=cost)
    free = knobs(design, goal.fixed)
    for _ in range(3 if len(free) > 1 and obstacle(design) else 1):
        moved = 0.0
        for knob in free:
            turns = _line_search(design, knob, cost)
            design, moved = turned(design, knob, turns), max(moved, abs(turns))
        if moved < 1:
            break
    return design


def _line_search(design: Design, knob: Knob, cost: Callable[[Design], float]) -> float:
    """Walk downhill, then fit a parabola through the points around the lowest, which averages their noise."""
    costs: dict[int, float] = {}
    known: dict[tuple[object, ...], float] = {}  # rounding and floors make some turns alike
    lowest = 0
    for reach in (1, 2):
        while wanted := [
            t for t in range(lowest - reach, lowest + reach + 1) if t not in costs and abs(t) <= MAX_TURNS
        ]:
            for turns in wanted:
                candidate = turned(design, knob, turns)
                key = tuple(candidate.parameters.values())
                costs[turns] = known[key] = known[key] if key in known else cost(candidate)
            lowest = min(costs, key=lambda turns: (costs[turns], abs(turns)))
    near = [turns for turns in costs if abs(turns - lowest) <= 2 and costs[turns] < 1.5 * costs[lowest]]
    if len({costs[turns] for turns in near}) < max(len(near), 3):
        return lowest
    curvature, slope, _ = np.polyfit(near, [costs[turns] for turns in near], 2)
    return float(np.clip(-slope / (2 * curvature), lowest - 1.5, lowest + 1.5)) if curvature > 0 else lowest


def _excess_doubt(design: Design, goal: Goal, tally: Tally) -> float:
    """The mean 1 - posterior over what is allowed; 1 where that does not set the strictness."""
    if not (obstacle(design) and goal.constrained(design) and tally.doubt.total) or design.scenario.impaired:
        return 1.0
    return tally.doubt.interval(tally.trials)[1] / doubt_allowed(design, goal.success)


def calibrated(design: Design, goal: Goal) -> Design:
    """The strictness by calculation or, since a posterior overshoots its level, by its mean at the stop."""
    design = goal.strict_enough(design)
    if not (obstacle(design) and goal.constrained(design)) or design.scenario.impaired:
        return design
    trials, best = goal.trials(design, CALIBRATING), design
    for _ in range(6):
        excess = _excess_doubt(design, goal, goal.tally(with_passes(design, goal.success), trials, CALIBRATE))
        if excess <= 1 and looseness_of(design) >= looseness_of(best):
            best = design
        if 0.93 < excess <= 1 or (excess < 1 and looseness_of(design) >= 0.5):
            break
        design = loosened(design, min(looseness_of(design) * min(0.97 / excess, 100), 0.5))
    return best


def counted(design: Design, goal: Goal) -> Design:
    """Where the receiver's model is not the truth only counting is honest: adjust until the count agrees."""
    trusted = model_is_right(design, "statistic") if obstacle(design) else not approximation(design)
    if trusted or not goal.constrained(design):
        return design
    allowed = 1 - goal.success
    trials = goal.trials(design, COUNTING._replace(trials=min(COUNTING.trials, math.ceil(100 / allowed))))
    passed, nearest, least = None, design, math.inf
    for attempt in range(5):
        tally = goal.tally(with_passes(design, goal.success), trials, CALIBRATE + 1 + attempt)
        absent = tally.trials - tally.present
        counts = (
            (tally.wrong - tally.wrong_without_signal, tally.present),
            (tally.wrong_without_signal, absent),
        )
        excess = max(hits / (among * allowed) if hits > 1 else 0.0 for hits, among in counts)
        if excess <= 1:
            passed = design
            # Only a count that surely leaves room to spare may loosen the design.
            room = allowed / max(binomial_interval(hits, among)[1] for hits, among in counts if among)
            if room < 2 or least < math.inf or looseness_of(design) >= 0.5:
                break
            design = loosened(design, min(looseness_of(design) * room, 0.5))
        elif passed or excess > max(0.9 * least, 3):
            break  # some errors, such as a lock on a neighbour, do not yield to strictness
        else:
            nearest, least = design, excess
            design = loosened(design, looseness_of(design) / (1.3 * excess) ** (1 + attempt))
    return passed or nearest
