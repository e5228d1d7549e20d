"""Smith's chapter IV: the alpha that gives the wanted success, and the d that costs least.

The detector arrives inside the callables, as the search knows nothing of signals.
"""

import math
from collections.abc import Callable

from pnacq.errors import InputError

MIN_ALPHA, MAX_ALPHA = 1e-300, 0.5
_GOLDEN = (3 - math.sqrt(5)) / 2


def alpha_for_success(
    p_wrong_of_alpha: Callable[[float], float], success: float, start: float | None = None
) -> float:
    """The alpha at which `p_wrong_of_alpha`, a rising function, is 1 - `success`. Good to 1e-12.

    If even MAX_ALPHA meets `success`, as with one cell, that is the answer: a detector that says
    yes to most noise is no detector. `start` is a guess; a close one saves half the evaluations.
    """
    if not 0 < success < 1:
        raise InputError(f"success = {success:g} cannot be met: it should be above 0 and below 1")
    floor, ceiling = math.log(MIN_ALPHA), math.log(MAX_ALPHA)

    def excess(log_alpha: float) -> float:
        """In log odds, where p_wrong is nearly a straight line of slope 1 or less."""
        p_wrong = min(max(p_wrong_of_alpha(math.exp(log_alpha)), 1e-320), 1 - 1e-16)
        return math.log(p_wrong / (1 - p_wrong)) - math.log((1 - success) / success)

    low, high = -math.inf, math.inf
    x = min(max(math.log(start or (1 - success) / 100), floor), ceiling)
    value, slope, steps = excess(x), 1.0, (math.inf, math.inf)
    while value:
        if value < 0 and x == ceiling:
            return MAX_ALPHA
        if value > 0 and x == floor:
            raise InputError(f"success = {success:.12g} cannot be met at any threshold: raise d")
        low, high = (x, high) if value < 0 else (low, x)
        step = -value / slope
        if abs(step) < 1e-12:
            return math.exp(x + step)
        # Secant steps, and bisection whenever they leave the bracket or fail to shrink.
        if high - low < math.inf and not (low < x + step < high and abs(step) < steps[0] / 2):
            step = (low + high) / 2 - x
        if high - low < 1e-12:
            return math.exp(low)
        reach = 10 + abs(x)
        after = min(max(x + min(max(step, -reach), reach), floor), ceiling)
        value_after = excess(after)
        slope = max((value_after - value) / (after - x), 1e-9)
        x, value, steps = after, value_after, (steps[1], abs(after - x))
    return math.exp(x)


def best_d(cost_of_d: Callable[[float], float], low: float, high: float) -> float:
    """The d in [low, high] of least cost, to about 1e-6 of itself. The cost is inf where d is infeasible.

    The cost should have one minimum. If that lies at an end of the range, so does the answer.
    """
    if not 0 < low <= high < math.inf:
        raise InputError(f"the range of d should have 0 < low <= high, not {low:g} to {high:g}")
    costs: dict[float, float] = {}

    def visit(d: float) -> None:
        cost = cost_of_d(d)
        costs[d] = math.inf if math.isnan(cost) else cost

    # From the top down, and no further than needed: tiny d is slow to evaluate, and rarely best.
    for d in [high, *(high * (low / high) ** (k / 8) for k in range(1, 8)), low]:
        visit(d)
        if costs[d] > min(costs.values()):
            break
    if min(costs.values()) == math.inf:
        raise InputError(f"no d from {low:g} to {high:g} meets the goal")

    moves = (math.inf, math.inf)
    while True:
        best, *runners_up = sorted(costs, key=costs.__getitem__)[:3]
        left = max((d for d in costs if d < best), default=best)
        right = min((d for d in costs if d > best), default=best)
        wide, least = max(left - best, right - best, key=abs), 1e-6 * best
        if abs(wide) < 2 * least:
            return best
        move = _vertex([(d - best, costs[d] - costs[best]) for d in runners_up])
        if best in (left, right):
            move = math.copysign(max(abs(wide) / 100, least), wide)
        elif not (left + least < best + move < right - least and abs(move) < moves[0] / 2):
            move = math.copysign(least, wide) if abs(move) < least else _GOLDEN * wide
        if abs(move) < least:
            move = math.copysign(least, wide)
        moves = (moves[1], abs(move))
        visit(best + move)


def _vertex(points: list[tuple[float, float]]) -> float:
    """Where the parabola through (0, 0) and two more points is lowest; NaN if it has no such place."""
    if len(points) < 2:
        return math.nan
    (a, rise_a), (b, rise_b) = points
    curvature = (rise_a / a - rise_b / b) / (a - b)
    return (a - rise_a / a / curvature) / 2 if 0 < curvature < math.inf else math.nan
