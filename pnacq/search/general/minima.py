"""The minimum of a unimodal function, on a fixed budget of evaluations (Section 13).

SciPy's golden section wants three bracketing points and a tolerance, so it cannot keep such a budget.
"""

import math
from collections.abc import Callable
from functools import cache

from pnacq.search.arguments import number, whole
from pnacq.search.general.roots import Bracketed

MAX_EVALUATIONS = 70  # by then the bracket has shrunk to the spacing of floats
FIBONACCI = [0, 1]
while len(FIBONACCI) < MAX_EVALUATIONS + 3:
    FIBONACCI.append(FIBONACCI[-1] + FIBONACCI[-2])


def fibonacci_minimum(
    psi: Callable[[float], float], a: float, b: float, evaluations: int, epsilon: float | None = None
) -> Bracketed:
    """Kiefer's search. N evaluations leave (b - a) / F(N+1), plus at most epsilon: no rule does better.

    The last two points lie `epsilon` apart; by default, a hundredth of the final width.
    """
    n = whole("evaluations", evaluations, 2, MAX_EVALUATIONS)
    width = (number("b", b, number("a", a)) - a) / FIBONACCI[n + 1]
    epsilon = width / 100 if epsilon is None else number("epsilon", epsilon, 0, width)
    return _section(psi, a, b, [FIBONACCI[k] / FIBONACCI[k + 1] for k in range(n, 1, -1)], epsilon)


def golden_minimum(psi: Callable[[float], float], a: float, b: float, evaluations: int) -> Bracketed:
    """N evaluations leave (b - a) phi^(1 - N): in the limit, 1.17 times what Fibonacci search leaves."""
    steps = whole("evaluations", evaluations, 2, MAX_EVALUATIONS) - 1
    return _section(psi, number("a", a), number("b", b, a), [(math.sqrt(5) - 1) / 2] * steps)


def grid_minimum(psi: Callable[[int], float], points: int) -> int:
    """The least of psi(0) .. psi(points - 1). N evaluations are enough for F(N+2) - 1 points."""
    points = whole("points", points, 1, FIBONACCI[-1] - 1)
    value = cache(lambda i: number(f"psi({i})", psi(i)) if i < points else math.inf)
    below = -1  # the minimum lies strictly between `below` and `below + F(k)`
    for k in range(next(k for k, f in enumerate(FIBONACCI) if f > points), 3, -1):
        if value(below + FIBONACCI[k - 2]) > value(below + FIBONACCI[k - 1]):
            below += FIBONACCI[k - 2]
    return below + 1


def _section(
    psi: Callable[[float], float], a: float, b: float, shares: list[float], epsilon: float = 0.0
) -> Bracketed:
    """Each step keeps its share of the bracket. New points come from the shares: mirroring would drift."""
    value, points = cache(lambda x: number(f"psi({x})", psi(x))), list[float]()
    kept = b - shares[0] * (b - a)
    points.append(kept)
    for share in shares:
        if share == 0.5:
            points.append(kept + epsilon)
        else:
            points.append(a + share * (b - a) if kept - a < b - kept else b - share * (b - a))
        u, v = sorted([kept, points[-1]])
        a, kept, b = (a, u, v) if value(u) <= value(v) else (u, v, b)
    return Bracketed(kept, (a, b), points)
