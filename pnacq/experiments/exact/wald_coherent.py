"""A visit of Wald's test on the evidence of a running coherent sum.

The sum's envelope is a Markov process, with a signal or without. Its density is carried forward on a grid,
between two bounds that rise with time. Short dwells are too many to follow, so they are taken in strides.
A test that looks only once a stride overshoots further; drawing its bounds in by the difference leaves an
error in proportion to the stride, which Richardson's extrapolation removes.
Source of the overshoot: Siegmund, "Sequential Analysis", 1985, chapter X.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pnacq.arrays import Floats
from pnacq.experiments.exact.wald import ACCEPT, LEAVE, envelope_at, first_settled, negligible_chances
from pnacq.search.cell_tests import Wald

OVERSHOOT = 0.5825971579  # -zeta(1/2) / sqrt(2 pi): the mean overshoot of a Gaussian walk, in steps
REACH = 7.5  # a step is this many standard deviations long with a chance of 1e-13
SLOW = 1.0  # the drift of a stride, in standard deviations, up to which the grid reaches past it
SIDE_NODES = 5  # the grid's nodes on each side of a bound that give the density there
BLOCK = 32  # the coarsest strides that share one grid
STRIDE_ENERGY = 0.25  # the d^2 of the coarsest stride
REMAINDER = 1e-6  # the share of any result that may lie beyond the last dwell followed
MAX_NODES = 2500  # of one grid, whose kernel takes 8 bytes for each pair
MAX_WORK = 6e9  # in products of a kernel's entry with a density: a few seconds
# What building an entry, and Python's part of a stride, cost in those products. Measured with NumPy 2.
ENTRY_WORK, STRIDE_WORK = 100, 20_000


class DwellRun(NamedTuple):
    """Equal strides on one grid. Lengths are in standard deviations of a stride."""

    dwells: Floats  # at the end of each stride
    unit: float  # that standard deviation
    low: Floats  # the bounds, at the end of each stride
    high: Floats
    spacing: float
    nodes: range  # the grid is these multiples of the spacing


@lru_cache(maxsize=256)
def coherent(test: Wald, d: float, true_d: float) -> Floats:
    """The `ends` of a visit to a cell of index `true_d`, by a receiver that expects `d`."""
    return first_settled(_estimates(test, d, true_d), test)


def _estimates(test: Wald, d: float, true_d: float) -> Iterator[Floats]:
    """Ever finer estimates of `ends`, until MAX_WORK is spent."""
    coarser, work = None, MAX_WORK
    for level in range(9):
        ends, work = _follow(test, d, true_d, level, work)
        if work < 0:
            return
        yield ends if coarser is None or _longest_stride(d, true_d) == 1 else 2 * ends - coarser
        coarser = ends


def _longest_stride(d: float, true_d: float) -> float:
    """Strides of under four dwells would save less than their extrapolation costs."""
    stride = STRIDE_ENERGY / (d * max(d, true_d))
    return stride if stride >= 4 else 1.0


def _blocks(test: Wald, d: float, true_d: float, level: int) -> Iterator[DwellRun]:
    """Every level has the same blocks. Each halves what a stride has beyond one dwell, on a finer grid."""
    # Against a long dwell's bounds the density falls by up to d nats in a standard deviation.
    spacing = 1 / np.clip(d / 2, 2.5, 20) / 1.25**level
    quiet = min(-test.lower, test.upper) / d**2  # about the dwells before a bound can be met
    start = 0
    while True:
        coarsest = max(min((quiet + start) / BLOCK, _longest_stride(d, true_d)), 1)
        # The grid must cover all that the density and the bounds travel in one block.
        travel = max(true_d, d / 2) * math.sqrt(coarsest)
        span = math.ceil(coarsest * np.clip(BLOCK // (2 * travel), 1, BLOCK))
        count = round(span / (1 + (coarsest - 1) / 2**level))
        dwells, unit = start + span / count * np.arange(1, count + 1), math.sqrt(span / count)
        low, high = envelope_at(np.array(test)[:, None], d, dwells) / unit
        inward = OVERSHOOT * (1 - 1 / unit)
        low = low + np.minimum(inward, low)  # the lower bound starts as a point, which nothing crosses
        high = np.maximum(high - inward, low)
        # Neither the usual paths nor those that lead to a rare accept stray further than this.
        spread = REACH * np.sqrt(dwells)
        bottom = np.min(dwells * min(true_d, abs(d - true_d)) - spread) / unit
        top = (dwells[-1] * max(true_d, d - true_d) + spread[-1]) / unit
        counted = _counted(d, true_d, unit)
        below, above = REACH * (LEAVE in counted), (REACH + SLOW) * (ACCEPT in counted)
        first = math.floor(max(low[0] - below, bottom, 0) / spacing) - SIDE_NODES
        last = math.ceil(min(high[-1] + above, top) / spacing) + SIDE_NODES
        yield DwellRun(dwells, unit, low, high, spacing, range(first, last + 1))
        start += span


def _rarer(d: float, true_d: float) -> int:
    """The outcome against the drift. The envelope rises by true_d a dwell, and the bounds by d / 2."""
    return ACCEPT if true_d < d / 2 else LEAVE


def _counted(d: float, true_d: float, unit: float) -> set[int]:
    """The outcomes that land close enough to their bound to be counted there. Any other takes the rest.

    An accept may be rare even with the drift, if the lower bound is near. The rest would lose its digits.
    """
    return {_rarer(d, true_d), ACCEPT} if true_d * unit <= SLOW else {_rarer(d, true_d)}


def _follow(test: Wald, d: float, true_d: float, level: int, work: float) -> tuple[Floats, float]:
    """`ends` at one resolution, and what is left of `work`. If that is negative, they are unfinished."""
    rare, ends = _rarer(d, true_d), np.zeros((2, 3))
    envelope, mass = np.zeros(1), np.ones(1)
    for block in _blocks(test, d, true_d, level):
        size, count = len(block.nodes), len(block.dwells)
        work -= size * ENTRY_WORK * (len(mass) + size * (count > 1)) + count * (size**2 + STRIDE_WORK)
        if work < 0 or size > MAX_NODES:
            return ends, -1.0
        r = np.array(block.nodes) * block.spacing
        over_zero, over_low, over_high = (
            _weights_above(edge, r, block.spacing) for edge in (np.zeros(1), block.low, block.high)
        )
        staying, alive = over_low - over_high, mass.sum()
        density = np.empty((count, size))
        density[0] = _kernel(envelope / block.unit, r, true_d * block.unit) @ mass
        if count > 1:
            kernel = _kernel(r, r, true_d * block.unit)
            kernel[np.abs(kernel) < 1e-150] = 0  # subnormal products are slow
            for stride in range(1, count):
                density[stride] = kernel @ (density[stride - 1] * staying[stride - 1])
        ended = (density * [over_high, over_zero - over_low]).sum(-1)
        for outcome in {ACCEPT, LEAVE} - _counted(d, true_d, block.unit):
            ended[outcome] = -np.diff((density * staying).sum(1), prepend=alive) - ended[1 - outcome]
        powers = block.dwells ** np.arange(3)[:, None]
        ends += ended @ powers.T

        kept = staying[-1] != 0
        envelope, mass = r[kept] * block.unit, (density[-1] * staying[-1])[kept]
        # A path turns against the drift, for a given distance, with a chance that falls exponentially.
        distance = block.unit * (block.high[-1] - r if rare == ACCEPT else r - block.low[-1])[kept]
        turning = np.abs(mass) @ np.exp(-abs(d - 2 * true_d) * np.maximum(distance, 0))
        if (
            turning <= REMAINDER * (abs(ends[rare, 0]) + negligible_chances(test)[rare])
            and np.abs(mass).sum() * powers[2, -1] <= REMAINDER * ends[:, 2].sum()
        ):
            break
    return ends, work


def _kernel(before: Floats, after: Floats, amplitude: float) -> Floats:
    """[after, before]: the density of the envelope after one step, which is odd in `after`.

    It is the Rice law of noise alone, times the change in the likelihood ratio I0(amplitude r).
    """
    r, s = np.abs(after)[:, None], np.abs(before)
    kernel = np.exp(-((r - s - amplitude) ** 2) / 2)
    reached = kernel > 0
    kernel[reached] *= special.i0e((r * s)[reached])
    kernel *= after[:, None] * special.i0e(amplitude * r)
    kernel /= special.i0e(amplitude * s)
    return np.asarray(kernel)


def _weights_above(edges: Floats, grid: Floats, spacing: float) -> Floats:
    """[edge, node]: the trapezoid rule from each edge upwards, corrected for where the edge lies."""
    return spacing * np.interp((grid - edges[:, None]) / spacing, *_edge_table())


@cache
def _edge_table() -> tuple[Floats, Floats]:
    """A node's weight against its distance above an edge: the integral of Lagrange's interpolating kernel."""
    parts = 2048
    nodes, place = np.arange(1 - SIDE_NODES, SIDE_NODES + 1), (np.arange(parts) + 0.5) / parts
    pieces = [
        np.prod([(place - other) / (node - other) for other in nodes if other != node], axis=0)
        for node in nodes[::-1]
    ]
    weights = np.concatenate([[0], np.cumsum(pieces)])
    return np.linspace(-SIDE_NODES, SIDE_NODES, len(weights)), weights / weights[-1]
