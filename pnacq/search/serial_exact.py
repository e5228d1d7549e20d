"""Exact figures of a serial search, for any order, prior and cell test.

Smith's section 4 holds for any order, with a visit in place of a dwell. Here it is summed in time
linear in the order's length, with the repeating part as a geometric series.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.search.orders import Order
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


def traffic(order: Order, prior: Floats, past_wrong: Any, past_true: Any, toll: complex = 0) -> Traffic:
    """`past_...` are the logs of a visit's chances of no lock, for all cells or for each.

    They may be complex, as logs of a characteristic function; `toll` is then a switch's.
    """
    cells = len(prior)
    past_wrong, fade = np.broadcast_to(past_wrong, cells), np.broadcast_to(past_true - past_wrong, cells)
    moved = np.diff(order.cells, prepend=order.cells[0]) != 0
    true, wrong = np.zeros(cells, fade.dtype), np.zeros(cells, fade.dtype)
    weights: Any = prior
    switches = 0.0
    for part, repeats in ((slice(order.loop), False), (slice(order.loop, None), True)):
        visited = order.cells[part]
        if not len(visited):
            continue
        passed = np.cumsum(past_wrong[visited] + toll * moved[part])
        arrived = np.exp(passed - past_wrong[visited])
        worn = fade * np.bincount(visited, minlength=cells)
        if repeats:
            weights = weights / (1e-290 - np.expm1(worn + passed[-1]))
        own = weights[visited] * np.exp(fade[visited] * order.earlier_visits[part])
        # Summed from the end, the weight of all cells involves no subtraction.
        everyone = np.cumsum((-np.expm1(fade[visited]) * own)[::-1])[::-1] + weights @ np.exp(worn)
        np.add.at(true, visited, arrived * own)
        np.add.at(wrong, visited, arrived * (everyone - own))
        switches += (arrived * everyone)[moved[part]].sum()
        weights = weights * (0 if repeats else np.exp(worn + passed[-1]))
    return Traffic(true, wrong, switches, weights.sum())


def time_deviation(
    order: Order, prior: Floats, wrong: Visit, true: Visit, switch: float, mean: float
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

    flow = traffic(order, prior, log_gain(wrong), log_gain(true), 1j * omega * switch)
    value = np.sum(flow.true * gain(true.accept) + flow.wrong * gain(wrong.accept)) + flow.unfinished
    return math.sqrt(max(-2 * math.log(abs(value)), 0)) / omega if value else math.nan
