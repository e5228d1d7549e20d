"""The first-yes search of equally likely cells, in closed form."""

import math
from typing import NamedTuple

from pnacq.errors import InputError
from pnacq.search.first_yes_order import rates


class Figures(NamedTuple):
    p_correct: float
    p_wrong: float
    mean_dwells: float  # until the stop, right or wrong


def uniform_figures(cells: int, alpha: float, beta: float, pd: float | None = None) -> Figures:
    """Smith's (3-30) and (3-45), in a form that holds down to alpha = 0. No prior does worse.

    >>> round(uniform_figures(10, alpha=1e-12, beta=0.1).mean_dwells, 4)
    6.6111
    """
    if cells < 1:
        raise InputError(f"a search has at least one cell, not {cells}")
    pd, log_q = rates(alpha, beta, pd).pd, math.log1p(-alpha)
    # In the first sweep: the chance of reaching the true cell, and the mean dwells spent before it.
    reached = -math.expm1(cells * log_q) / (cells * alpha) if alpha else 1.0
    before = (1 - reached) / alpha if cells * alpha >= 1 else _dwells_before(cells, alpha)
    # After a miss: the mean dwells on the other cells, and the chance that the lap is the last.
    lap = -math.expm1((cells - 1) * log_q) / alpha if alpha else cells - 1.0
    ending = pd + beta * alpha * lap
    on_wrong = (pd * before + beta * lap) / ending
    return Figures(min(pd * reached / ending, 1.0), min(alpha * on_wrong, 1.0), reached / ending + on_wrong)


def _dwells_before(cells: int, alpha: float) -> float:
    """(1 - reached) / alpha by its binomial series, as the subtraction would cancel."""
    total, term, k = 0.0, (cells - 1) / 2, 2
    while total + term != total:
        total, term, k = total + term, -term * alpha * (cells - k) / (k + 1), k + 1
    return total
