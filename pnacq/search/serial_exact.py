"""Exact figures of a serial search, for any order, prior and cell test.

Smith's section 4 holds for any order, with a visit in place of a dwell. Here it is summed in time
linear in the length of the order's laps, with the repeats of each as a geometric series.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pnacq.arrays import Bools, Floats, Ints
from pnacq.search.orders import Lap
from pnacq.search.visits import Visit


class Traffic(NamedTuple):
    """Mean numbers of visits to the true cell and to others, in all or by cell."""

    true: Any
    wrong: Any
    switches: Any
    unfinished: Any  # the chance that the order runs out


def log_leave(visit: Visit) -> Floats:
    """The log of the chance that a visit ends without a lock, accurate at both ends."""
    accept, leave = visit.accept[0], visit.leave[0]
    logs: Floats = np.where(
        accept < 0.5, np.log1p(-np.minimum(accept, 0.5)), np.log(np.maximum(leave, 1e-300))
    )
    return logs


def traffic(
    laps: Iterable[Lap], prior: Floats, past_wrong: Any, past_true: Any, toll: complex = 0
) -> Traffic:
    """`past_...` are the logs of a visit's chances of no lock, for all cells or for each.

    They may be complex, as logs of a characteristic function; `toll` is then a switch's.
    """
    cells, alike = len(prior), np.size(past_wrong) == np.size(past_true) == 1
    fade = np.atleast_1d(past_true - past_wrong)
    true, wrong = (np.zeros(1 if alike else cells, fade.dtype) for _ in range(2))
    weights: Any = prior
    switches = 0.0

    def at(values: Any, visited: Ints) -> Any:
        return values if np.size(values) == 1 else values[visited]

    for (visited, times), moved in _with_moves(laps):
        passed = np.cumsum(at(past_wrong, visited) + toll * moved)
        arrived = np.exp(passed - at(past_wrong, visited))
        counts = np.bincount(visited, minlength=cells)
        kept = np.exp(fade * np.arange(counts.max() + 1))[counts] if alike else np.exp(fade * counts)
        if times == 1:
            after = weights * kept * np.exp(passed[-1])
        else:
            weights, after = _repeated(weights, fade * counts + passed[-1], times)
        own = weights[visited]
        if counts.max() > 1:
            own = own * np.exp(at(fade, visited) * _earlier_visits(visited, counts))
        # Summed from the end, the weight of all cells involves no subtraction.
        everyone = np.cumsum((-np.expm1(at(fade, visited)) * own)[::-1])[::-1] + np.sum(weights * kept)
        for total, visits in ((true, arrived * own), (wrong, arrived * (everyone - own))):
            if alike:
                total += visits.sum()
            else:
                np.add.at(total, visited, visits)
        switches += np.sum(arrived * everyone, where=moved)
        weights = after
    return Traffic(true, wrong, switches, weights.sum())


def _with_moves(laps: Iterable[Lap]) -> Iterator[tuple[Lap, Bools]]:
    """Which visits follow one to another cell. A lap is divided if its first time differs in that."""
    previous = None
    for cells, times in laps:
        moved = cells != np.roll(cells, 1)
        arrives = previous is not None and previous != cells[0]
        if arrives != moved[0]:
            yield Lap(cells), np.append(arrives, moved[1:])
            times -= 1
        if times:
            yield Lap(cells, times), moved
        previous = cells[-1]


def _repeated(weights: Any, decay: Any, times: float) -> tuple[Any, Any]:
    """The weights summed over the starts of all repeats, and those left after the last."""
    decay = decay - 1e-290  # a search that cannot end is then merely very long
    if times == math.inf:
        return weights / -np.expm1(decay), np.zeros(1)
    return weights * (np.expm1(times * decay) / np.expm1(decay)), weights * np.exp(times * decay)


def _earlier_visits(visited: Ints, counts: Ints) -> Ints:
    """How often each entry's cell has come before it."""
    earlier = np.empty_like(visited)
    ranks = np.arange(len(visited)) - np.repeat(np.cumsum(counts) - counts, counts)
    earlier[np.argsort(visited, kind="stable")] = ranks
    return earlier


def time_deviation(
    laps: Iterable[Lap], prior: Floats, wrong: Visit, true: Visit, switch: float, mean: float
) -> float:
    """The standard deviation of the time, from its characteristic function near 0.

    Good to about 1e-5 of the mean.
    """
    omega = 2e-3 / mean

    def gain(moments: Floats) -> Any:
        return moments[0] + 1j * omega * moments[1] - omega**2 / 2 * moments[2]

    def log_gain(visit: Visit) -> Any:
        first, second = visit.leave[1:] / np.maximum(visit.leave[0], 1e-300)
        return log_leave(visit) + 1j * omega * first - omega**2 / 2 * (second - first**2)

    flow = traffic(laps, prior, log_gain(wrong), log_gain(true), 1j * omega * switch)
    value = np.sum(flow.true * gain(true.accept) + flow.wrong * gain(wrong.accept)) + flow.unfinished
    return math.sqrt(max(-2 * math.log(abs(value)), 0)) / omega if value else math.nan
