"""Sums over all the dwells of a first-yes search, without listing them.

With q = 1 - alpha and w_i the weight at dwell i, every figure follows from a few sums of positive terms.
A **stretch** of dwells is a column of them:

    LENGTH   its number of dwells
    MASS     sum of w_i
    ALIVE    sum of w_i q^(i-1)
    FIRST    sum of w_i (1 + q + ... + q^(i-1))
    SECOND   sum of w_i (1 + 3q + ... + (2i-1) q^(i-1))      only when a variance is wanted

Stretches join end to end, so a round, a run of equal rounds and the endless tail are each one column.
The work grows as levels x log(rounds), however near 1 beta is.
"""

import math
from typing import Any

import numpy as np

from pnacq.arrays import Floats
from pnacq.search.first_yes_order import Rounds

LENGTH, MASS, ALIVE, FIRST, SECOND = range(5)
_DENSE = 6000  # up to this many levels x spans are summed as one table
_SERIES = [(-1) ** k * (k + 1) / math.factorial(k + 2) for k in reversed(range(8))]


def geometric(n: Any, rate: float) -> Any:
    """The sum of exp(-rate k) over k < n."""
    return np.expm1(-rate * n) / math.expm1(-rate)


def odd_geometric(n: Any, rate: float) -> Any:
    """The sum of (2k + 1) exp(-rate k) over k < n."""
    ramp = math.exp(-rate) * n * _bend(rate * n) - np.exp(-rate * n) * _bend(rate)
    return geometric(n, rate) + 2 * (rate / math.expm1(-rate)) ** 2 * n * ramp


def _bend(x: Any) -> Any:
    """(1 - (1 + x) exp(-x)) / x^2, which cancels if it is computed as written."""
    small, large = np.minimum(x, 0.03), np.maximum(x, 0.03)
    direct = (-np.expm1(-large) - large * np.exp(-large)) / large / large
    return np.where(x < 0.03, np.polyval(_SERIES, small), direct)


def total(rounds: Rounds, limit: float, scale: float, *, second: bool = False) -> Floats:
    """The stretch of the first `limit` dwells, which may be infinite, with weights times `scale`."""
    rate, fading = rounds.rate.wrong, rounds.rate.weight
    last, rest = (math.inf, 0.0) if limit == math.inf else rounds.locate(limit)
    levels = _levels(rounds.counts, rounds.weights * scale, rate, second)
    spans = rounds.spans[rounds.spans <= last]
    each = _one_round_of_each(levels, rounds.joins, spans, rate)
    if limit == math.inf:
        runs = _repeated(each, np.diff(spans, append=spans[-1]), rate, fading)
        runs[:, -1] = _endless(each[:, -1], rate, fading)
    else:
        active = rounds.counts * (rounds.joins <= last)
        done = np.clip(rest - (np.cumsum(active) - active), 0, active)
        partial = _joined(_levels(done, rounds.weights * scale, rate, second), rate)
        runs = np.column_stack([_repeated(each, np.diff(spans, append=last), rate, fading), partial])
        spans = np.append(spans, last)
    runs[MASS:] *= np.exp(-fading * spans)
    return _joined(runs, rate)


def _levels(counts: Floats, weights: Floats, rate: float, second: bool) -> Floats:
    """One dwell on each of `counts` cells of equal weight."""
    # Most counts are tiny, and those come from a table.
    large = np.flatnonzero(counts > 3)
    times = np.append(np.arange(min(counts.max(), 3) + 1), counts[large])
    table = _repeated(np.ones((SECOND + second, times.size)), times, rate, 0.0)
    index = counts.astype(np.intp)
    index[large] = 4 + np.arange(large.size)
    levels = table.take(index, axis=1)
    levels[MASS:] *= weights
    return levels


def _one_round_of_each(levels: Floats, joins: Floats, spans: Floats, rate: float) -> Floats:
    """For each span, the stretch of the levels that have joined by then."""
    if spans.size == 1:
        return _joined(levels.compress(joins <= spans[0], axis=1), rate)[:, None]
    if spans.size * joins.size <= _DENSE:
        return _joined(levels[:, None, :] * (joins <= spans[:, None]), rate)
    halves = []
    for half in (spans[: spans.size // 2], spans[spans.size // 2 :]):
        present = joins <= half[-1]
        part, part_joins = levels.compress(present, axis=1), joins[present]
        # Neighbours that take part in all of this half's rounds act as one level.
        late = part_joins > half[0]
        starts = np.flatnonzero(np.append(True, late[1:] | late[:-1]))
        if half.size > 1 and starts.size < 0.8 * late.size:
            before = np.cumsum(part[LENGTH]) - part[LENGTH]
            before -= np.repeat(before[starts], np.diff(starts, append=late.size))
            part = np.add.reduceat(_delayed(part, before, rate), starts, axis=1)
            part_joins = part_joins[starts]
        halves.append(_one_round_of_each(part, part_joins, half, rate))
    return np.hstack(halves)


def _delayed(stretch: Floats, dwells: Any, rate: float) -> Floats:
    """What `stretch` adds to the sums when so many dwells come before it."""
    later = stretch.copy()
    later[ALIVE:] *= np.exp(-rate * dwells)
    if len(later) > SECOND:
        later[SECOND] += 2 * dwells * later[FIRST] + stretch[MASS] * odd_geometric(dwells, rate)
    later[FIRST] += stretch[MASS] * geometric(dwells, rate)
    return later


def _joined(stretches: Floats, rate: float) -> Floats:
    """The stretches along the last axis, one after another."""
    before = np.zeros_like(stretches[LENGTH])
    np.cumsum(stretches[LENGTH, ..., :-1], axis=-1, out=before[..., 1:])
    return np.asarray(_delayed(stretches, before, rate).sum(axis=-1))


def _repeated(stretch: Floats, times: Floats, rate: float, fading: float) -> Floats:
    """Each stretch `times` over, its weights falling by exp(-fading) each time. By doubling."""

    def followed(first: Floats, second: Floats, copies: float) -> Floats:
        later = _delayed(second, first[LENGTH], rate)
        later[MASS:] *= math.exp(-fading * copies)
        return first + later

    result, block, copies, most = stretch * (times % 2), stretch, 1.0, times.max()
    while 2 * copies <= most:
        block, copies = followed(block, block, copies), 2 * copies
        result = np.where(times // copies % 2, followed(block, result, copies), result)
    return result


def _endless(stretch: Floats, rate: float, fading: float) -> Floats:
    """`stretch` for ever: the fixed point of putting it in front of its own faded future."""
    length, rho = stretch[LENGTH], math.exp(-fading)
    kept, lost = math.exp(-fading - rate * length), -math.expm1(-fading - rate * length)
    tail = stretch.copy()
    tail[MASS] /= -math.expm1(-fading)
    tail[ALIVE] /= lost
    tail[FIRST] = (stretch[FIRST] + rho * tail[MASS] * geometric(length, rate)) / lost
    if len(tail) > SECOND:
        carried = rho * tail[MASS] * odd_geometric(length, rate) + 2 * length * kept * tail[FIRST]
        tail[SECOND] = (stretch[SECOND] + carried) / lost
    return tail
