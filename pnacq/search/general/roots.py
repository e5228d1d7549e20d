"""Searching a line for a sign change, with exact answers or noisy ones (Section 13)."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from pnacq.arrays import Floats
from pnacq.errors import InputError, RunError
from pnacq.search.arguments import distribution, number, whole

RootRule = Literal["brent", "bisection", "chord", "parabola"]
Point = tuple[float, float]


class Bracketed(NamedTuple):
    x: float  # the root, or the least point seen
    bracket: tuple[float, float]
    points: list[float]  # where psi was evaluated inside the first bracket, in order


def bracketed_root(
    psi: Callable[[float], float],
    a: float,
    b: float,
    delta: float,
    rule: RootRule = "brent",
    most: int = 10_000,
) -> Bracketed:
    """A point with |psi| <= delta, in at most `most` steps, if psi is continuous and changes sign on [a, b].

    Brent's method and bisection are SciPy's. The chord and the parabola are the paper's.
    """
    if rule not in get_args(RootRule):
        raise InputError(f"rule must be one of {get_args(RootRule)}, not {rule!r:.40}")
    a, b = number("a", a), number("b", b, a)
    delta, most = number("delta", delta, 0), whole("most", most, 1, 10**6)
    values = {x: number(f"psi({x})", psi(x)) for x in (a, b)}
    ends, discarded = [a, b], []

    def probe(x: float) -> float:
        """Narrows the bracket. Within delta it returns 0, at which every rule stops."""
        if x not in values:
            values[x] = number(f"psi({x})", psi(x))
            side = int(values[x] != 0 and (values[x] > 0) == (values[b] > 0))
            discarded.append(ends[side])
            ends[side] = x
        return values[x] if abs(values[x]) > delta else 0.0

    if np.sign(probe(a)) * np.sign(probe(b)) > 0:
        raise InputError(f"psi has one sign at both {a} and {b}, so they bracket no root")
    if rule in ("brent", "bisection"):
        from scipy import optimize  # slow to import

        method = optimize.brentq if rule == "brent" else optimize.bisect
        method(probe, a, b, xtol=1e-300, maxiter=most, disp=False)
    else:
        while len(discarded) < most and all(map(probe, ends)):
            through = ends + discarded[-1:] if rule == "parabola" else ends
            x = _zero(*((x, values[x]) for x in through))
            if not ends[0] < x < ends[1]:
                break
            probe(x)
    best = min(ends, key=lambda x: abs(values[x]))
    if probe(best):
        raise RunError(f"{rule} stopped after {len(discarded)} steps at psi({best}) = {values[best]:.3g}")
    return Bracketed(best, (ends[0], ends[1]), list(values)[2:])


def _zero(left: Point, right: Point, third: Point | None = None) -> float:
    """Where the chord through two points, or the parabola through three, crosses zero between the two."""
    (a, at_a), (b, at_b) = left, right
    slope = (at_b - at_a) / (b - a)
    if third:
        bend = ((third[1] - at_b) / (third[0] - b) - slope) / (third[0] - a)
        tangent = slope - bend * (b - a)
        root = math.copysign(math.sqrt(max(tangent * tangent - 4 * bend * at_a, 0)), slope)
        if tangent + root and a < (x := a - 2 * at_a / (tangent + root)) < b:
            return x
    return a - at_a / slope


class NoisyBisection(NamedTuple):
    cell: int  # the likeliest
    belief: Floats
    cuts: list[int]  # the number of cells to the left of each


def noisy_bisection(
    is_left: Callable[[int], bool],
    cells: int,
    error: float,
    success: float = 0.999,
    most: int = 1000,
    prior: ArrayLike | None = None,
) -> NoisyBisection:
    """Find a cell by asking `is_left(cut)`, "is it below cell `cut`?", which lies with chance `error`.

    Stops once a cell's posterior reaches `success`, or after `most` questions: `belief` tells which.
    """
    belief = distribution(prior, whole("cells", cells, 2, 2**20))
    error, success = number("error", error, 0, 0.5), number("success", success, 0, 1)
    most, cuts = whole("most", most, 1, 10**10 // max(cells, 10**4)), list[int]()
    while len(cuts) < most and belief.max() < success:
        unevenness = np.abs(belief[:-1].cumsum() - 0.5)
        cuts.append(int(np.argmax(unevenness <= unevenness.min() + 1e-12)) + 1)
        belief = after_noisy_answer(belief, cuts[-1], is_left(cuts[-1]), error)
    return NoisyBisection(int(belief.argmax()), belief, cuts)


def after_noisy_answer(belief: Floats, cut: int, left: bool, error: float) -> Floats:
    """Bayes's update: the side that the answer names gains, and no cell is ever ruled out."""
    to_left = 1 - error if left else error
    belief = np.concatenate([belief[:cut] * to_left, belief[cut:] * (1 - to_left)])
    return belief / float(belief.sum())
