"""The design of least simulated time. All candidates meet the same true cells and the same seed."""

import math
from collections.abc import Callable

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.model.design import Design
from pnacq.experiments.solve import with_passes
from pnacq.experiments.tuning.goal import SEARCH, WEAKER_SHARE, Effort, Goal, on_weaker_signal
from pnacq.experiments.tuning.knobs import Knob, knobs, turned
from pnacq.experiments.tuning.strictness import calibrated, excess_doubt

SEARCHING = Effort(0.35, 30_000)
MAX_TURNS, PLAY_OFF, CLEAR_GAIN = 10, 4, 1.03
MISSED_SLACK = 0.05
MOST_BINS = 2.5  # of a parallel Doppler search, over those at the start
WEAKER_FEWER, COLLAPSED = 12, 40
ENERGY_A_NAT = 3.0  # about what the true cell takes to gain one nat of evidence


def fastest_simulated(design: Design, goal: Goal, *, to_lock: bool = False) -> Design:
    """Least mean time or, with `to_lock`, least time until `p_lock` is reached."""
    design = calibrated(design, goal)
    start, trials, real_link = design, goal.trials(design, SEARCHING), design.scenario.hands_over

    most_missed = _missed_in_a_pass(start, goal, trials) + MISSED_SLACK

    def cost(candidate: Design, trials: int = trials) -> float:
        try:
            candidate = candidate if not candidate.calculable else goal.strict_enough(candidate, 0.01)
            if goal.shortfall(candidate) > goal.shortfall(design):
                return math.inf
            # A longer coherent sum costs bins and computing. Chance alone must not lead there.
            if candidate.stages[0].bins > MOST_BINS * start.stages[0].bins:
                return math.inf
            if _missed_in_a_pass(candidate, goal, trials) > most_missed:
                return math.inf
            if to_lock:
                return goal.time_to_lock(candidate, trials, SEARCH)[1]
            # Cut off by a deadline, a slow design would look no worse than a middling one.
            unhurried = with_passes(candidate.in_scenario(deadline=None), goal.success)
            tally = goal.tally(unhurried, trials, SEARCH)
            seconds = candidate.tick_s * tally.ticks.total / trials
            if real_link:
                seconds += WEAKER_SHARE * _weaker_seconds(candidate, goal, trials, seconds)
        except (InputError, NotCalculable):
            return math.inf
        # The level stays put, so charge each candidate for the evidence that it still owes.
        owed = math.log(excess_doubt(candidate, goal, tally)) * ENERGY_A_NAT / candidate.truth.efficiency
        return seconds + owed * candidate.scenario.seconds(1.0)

    if not design.calculable and (others := design.family.choices(design, goal.fixed)):
        design = min((design.but(**choice) for choice in others), key=cost)
    free = knobs(design, goal.fixed)
    for _ in range((2 if real_link else 3) if len(free) > 1 and not design.calculable else 1):
        moved = 0.0
        for knob in free:
            turns = _line_search(design, knob, cost)
            design, moved = turned(design, knob, turns), max(moved, abs(turns))
        if moved < 1:
            break
    if real_link and design.parameters != start.parameters:
        # The few trials may have led it astray, so it must beat the start clearly in more of them.
        return (
            design if CLEAR_GAIN * cost(design, PLAY_OFF * trials) < cost(start, PLAY_OFF * trials) else start
        )
    return design


def _missed_in_a_pass(design: Design, goal: Goal, trials: int) -> float:
    """Where the passes cannot be calculated, a design could gain its time by giving up on more signals."""
    if design.calculable or design.scenario.p_present == 1 or "passes" not in design.family.known:
        return 0.0
    once = design.in_scenario(deadline=None).but(passes=1)
    return goal.tally(once, trials, SEARCH, p_present=1.0).missed / trials


def _weaker_seconds(design: Design, goal: Goal, trials: int, usual_s: float) -> float:
    """It has little weight, so a few trials do, each of which is cut off once it has plainly collapsed."""
    weaker, few = (
        on_weaker_signal(design).in_scenario(deadline=COLLAPSED * usual_s),
        math.ceil(trials / WEAKER_FEWER),
    )
    return weaker.tick_s * goal.tally(weaker, few, SEARCH).ticks.total / few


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
