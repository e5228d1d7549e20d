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


def traffic(order: Order, prior: Floats, leave_wrong: Any, leave_true: Any, toll: complex = 1) -> Traffic:
    """`leave_...` are a visit's chances of no lock, for all cells or for each.

    They may be complex, as values of a characteristic function; `toll` is then a switch's.
    """
    cells = len(prior)
    leave_wrong, fade = np.broadcast_to(leave_wrong, cells), np.broadcast_to(leave_true / leave_wrong, cells)
    moved = np.diff(order.cells, prepend=order.cells[0]) != 0
    true, wrong = np.zeros(cells, fade.dtype), np.zeros(cells, fade.dtype)
    weights: Any = prior
    switches = 0.0
    for part, repeats in ((slice(order.loop), False), (slice(order.loop, None), True)):
        visited = order.cells[part]
        if not len(visited):
            continue
        passed = np.cumprod(leave_wrong[visited] * np.where(moved[part], toll, 1))
        arrived = passed / leave_wrong[visited]
        worn = fade ** np.bincount(visited, minlength=cells)
        if repeats:
            weights = weights / np.where(weights == 0, 1, 1 - worn * passed[-1])
        own = weights[visited] * fade[visited] ** order.earlier_visits[part]
        # Summed from the end, the weight of all cells involves no subtraction.
        everyone = np.cumsum(((1 - fade[visited]) * own)[::-1])[::-1] + weights @ worn
        np.add.at(true, visited, arrived * own)
        np.add.at(wrong, visited, arrived * (everyone - own))
        switches += (arrived * everyone)[moved[part]].sum()
        weights = weights * worn * (0 if repeats else passed[-1])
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

    flow = traffic(order, prior, gain(wrong.leave), gain(true.leave), np.exp(1j * omega * switch))
    value = np.sum(flow.true * gain(true.accept) + flow.wrong * gain(wrong.accept)) + flow.unfinished
    return math.sqrt(max(-2 * math.log(abs(value)), 0)) / omega
