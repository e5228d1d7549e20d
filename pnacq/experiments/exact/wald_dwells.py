"""A visit of Wald's test on the sum of each dwell's own evidence.

From a score x, the chance u of an outcome obeys u(x) = P(the next dwell ends so) + E[u(x + X); it goes on],
where X is that dwell's evidence. The moments of the visit's length obey the same equation with other sources.
It is solved by collocation with splines. Their knots lie a fraction of one step apart at the bounds, where
the overshoot counts, and ever further apart between them, where the walk is a diffusion. So the work grows
only as the logarithm of 1 / d.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pnacq.arrays import Floats, Ints
from pnacq.dsp import detector
from pnacq.dsp.bessel import log_i0_array
from pnacq.experiments.exact.wald import ACCEPT, LEAVE, envelope_at, first_settled
from pnacq.search.cell_tests import Wald

DEGREE = 4
MAX_KNOTS = 1500
REACH = 10.0  # an envelope is this far from its amplitude with a chance of exp(-50)
FAR = 100  # steps from both bounds, beyond which only the first moments of a step count
DECISIVE_D = 30.0  # from here on one dwell nearly always decides, even for a rare outcome
_STENCIL = np.arange(DEGREE + 1) - DEGREE / 2


class Step(NamedTuple):
    """The law of one dwell's evidence X, weighted by exp(tilt X)."""

    d: float
    true_d: float
    tilt: float

    @property
    def envelopes(self) -> tuple[float, float]:
        """The range that holds the law, both with its weight and without."""
        shift = self.tilt * self.d
        return max(self.true_d + min(shift, 0) - REACH, 0), self.true_d + max(shift, 0) + REACH

    def between(self, low: float | Floats, high: float | Floats, nodes: int) -> tuple[Floats, Floats]:
        """Values of X and their chances before weighting, by Gauss's rule between two envelopes."""
        places, weights = _gauss(nodes)
        r = low + (high - low) * places
        density = r * np.exp(-((r - self.true_d) ** 2) / 2) * special.i0e(self.true_d * r)
        return log_i0_array(self.d * r) - self.d**2 / 2, density * (high - low) * weights

    def whole(self) -> tuple[Floats, Floats]:
        """As `between`, over the whole law, with chances that add up to 1."""
        evidence, chance = self.between(*self.envelopes, 96)
        return evidence, chance / chance.sum()


@cache
def _gauss(nodes: int) -> tuple[Floats, Floats]:
    """The places and weights of Gauss and Legendre's rule, from 0 to 1."""
    places, weights = np.polynomial.legendre.leggauss(nodes)
    return (places + 1) / 2, weights / 2


@lru_cache(maxsize=256)
def dwell_by_dwell(test: Wald, d: float, true_d: float) -> Floats:
    """The `ends` of a visit to a cell of index `true_d`, by a receiver that expects `d`."""
    return first_settled(_estimates(test, d, true_d), test)


def _estimates(test: Wald, d: float, true_d: float) -> Iterator[Floats]:
    """Ever finer estimates of `ends`, up to MAX_KNOTS."""
    tilt = _level_tilt(d, true_d)
    accept, leave = Step(d, true_d, max(tilt, 0)), Step(d, true_d, min(tilt, 0))
    for level in range(9):
        knots, nodes = _knots(test, d, 3 * 2**level), min(24 + 12 * level, 96)
        if len(knots) > MAX_KNOTS:
            return
        yield np.array(
            [_moments(test, accept, ACCEPT, knots, nodes), _moments(test, leave, LEAVE, knots, nodes)]
        )


def _level_tilt(d: float, true_d: float) -> float:
    """Roughly the t other than 0 at which E exp(t X) = 1, kept between -1 and 1.

    The rarer outcome's chance goes as exp(t x). With that factor taken out, a tiny chance keeps its digits.
    """
    if d > DECISIVE_D or true_d > 2 * d + REACH:
        return 0.0
    laws = Step(d, true_d, -1.0).whole(), Step(d, true_d, 1.0).whole()
    tilt = 2.0**-13  # so that the bisection never tries 0
    for change in 0.5 ** np.arange(1, 12):
        evidence, chance = laws[int(tilt > 0)]
        tilt += change if chance @ np.expm1(np.minimum(tilt * evidence, 700)) / tilt < 0 else -change
    return float(tilt)


def _knots(test: Wald, d: float, density: int) -> Floats:
    """`density` knots for each factor e in the distance from the nearer bound."""
    fall, half = d * d / 2, (test.upper - test.lower) / 2
    step = min(fall, d)
    span = math.log1p(half / step)
    distances = step * np.expm1(np.linspace(0, span, math.ceil(density * max(span, 0.5)) + 1))
    inner = np.concatenate([test.lower + distances[1:], test.upper - distances[-2:0:-1]])
    # The density of X jumps at its least value, -fall. So u has a kink one fall above the lower bound,
    # and a milder one at each further fall. A repeated knot lets the spline follow.
    for falls in range(1, DEGREE):
        if (kink := test.lower + falls * fall) < test.upper - 1e-4 * min(step, half):
            apart = np.abs(inner - kink) > min(step, half) / density / 4
            inner = np.append(inner[apart], [kink] * (DEGREE + 1 - falls))
    return np.concatenate([[test.lower] * (DEGREE + 1), np.sort(inner), [test.upper] * (DEGREE + 1)])


def _moments(test: Wald, step: Step, outcome: int, knots: Floats, nodes: int) -> Floats:
    """E[N^power; outcome] from a score of 0."""
    x = np.convolve(knots[1:-1], np.full(DEGREE, 1 / DEGREE), "valid")  # Greville's points
    bound, tail = (test.upper, detector.detection) if outcome == ACCEPT else (test.lower, detector.miss)
    # The start is one more row, so that its first dwell is taken exactly.
    x = np.append(x, 0.0)
    ending = tail(step.true_d, envelope_at(bound - x, step.d, 1) ** 2 / 2) * np.exp(step.tilt * (bound - x))
    values = _spline_sums(knots, x[:, None], np.ones((len(x), 1)))
    change = _change_in_a_dwell(test, step, knots, x, values, nodes)
    size = np.abs(change[:-1]).max(1)
    inverse = np.linalg.inv(-change[:-1] / size[:, None]) / size

    def solved(source: Floats) -> Floats:
        spline = inverse @ source[:-1]
        return np.asarray(values @ spline + (change @ spline + source) * (np.arange(len(x)) == len(x) - 1))

    chance = solved(ending)
    first = solved(chance)
    second = solved(2 * first - chance)
    return np.asarray(np.array([chance, first, second])[:, -1] * math.exp(-step.tilt * bound))


def _change_in_a_dwell(
    test: Wald, step: Step, knots: Floats, x: Floats, values: Floats, nodes: int
) -> Floats:
    """E[B(x + X); the test goes on] - B(x), for each score x and each basis spline B."""
    evidence, chance = step.whole()
    spacing = np.minimum(x - test.lower, test.upper - x) / FAR
    far = spacing > math.sqrt(chance @ evidence**2)
    change = np.empty_like(values)

    near = x[~far, None]
    edges = np.array([test.lower, min(test.lower + step.d**2 / 2, test.upper), test.upper])
    low, kink, high = np.clip(envelope_at(edges - near, step.d, 1), *step.envelopes).T[..., None]
    middle = np.where((low < kink) & (kink < high), kink, (low + high) / 2)
    rise, weight = np.concatenate([step.between(low, middle, nodes), step.between(middle, high, nodes)], -1)
    rise = np.clip(rise, test.lower - near, test.upper - near)
    change[~far] = _spline_sums(knots, near + rise, weight * np.exp(step.tilt * rise)) - values[~far]

    if far.any():
        # Subtracting would lose every digit here. A wide stencil with the moments of X loses none.
        powers = np.arange(DEGREE + 1)
        moments = chance * np.exp(step.tilt * evidence) @ evidence[:, None] ** powers
        moments[0] = chance @ np.expm1(step.tilt * evidence)
        weight = np.linalg.solve(_STENCIL ** powers[:, None], (moments / spacing[far, None] ** powers).T).T
        change[far] = _spline_sums(knots, x[far, None] + spacing[far, None] * _STENCIL, weight.astype(float))
    return change


def _spline_sums(knots: Floats, places: Floats, weights: Floats) -> Floats:
    """[row, B]: the weighted sum of each basis spline B over a row of places."""
    count = len(knots) - DEGREE - 1
    first, basis = _basis(knots, places)
    columns = first + count * np.arange(len(places))[:, None] + np.arange(DEGREE + 1)[:, None, None]
    sums = np.bincount(columns.ravel(), (basis * weights).ravel(), count * len(places))
    return np.asarray(sums.reshape(-1, count), float)


def _basis(knots: Floats, x: Floats) -> tuple[Ints, Floats]:
    """The first of the B-splines that are not zero at x, and their values, by de Boor's recurrence."""
    cell = np.clip(np.searchsorted(knots, x, "right") - 1, DEGREE, len(knots) - DEGREE - 2)
    around = knots[cell + np.arange(1 - DEGREE, DEGREE + 1)[:, None, None]] - x
    basis = np.zeros((DEGREE + 1, *x.shape))
    basis[0] = 1
    for degree in range(1, DEGREE + 1):
        left, right = around[DEGREE - degree : DEGREE], around[DEGREE : DEGREE + degree]
        share = basis[:degree] / (right - left)
        basis[:degree] = share * right
        basis[1 : degree + 1] -= share * left
    return cell - DEGREE, basis
