"""The chance of each cell after some yes and no answers (Smith 1969, chapter II)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.search.priors import normalised


def posterior(
    prior: ArrayLike, noes: ArrayLike, yeses: ArrayLike, alpha: ArrayLike, beta: ArrayLike
) -> Floats:
    """After so many `noes` and `yeses` at each cell, in whatever order (2-19).

    `alpha` and `beta` may differ from cell to cell.
    """
    chances = normalised(prior)
    no, yes, false_alarm, miss = np.broadcast_arrays(noes, yeses, alpha, beta, chances)[:4]
    if not np.all((false_alarm >= 0) & (miss >= 0) & (false_alarm + miss < 1) & (no >= 0) & (yes >= 0)):
        raise InputError("need alpha >= 0, beta >= 0, alpha + beta < 1, and counts of 0 or more")
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(chances) + np.where(no > 0, no * (np.log(miss) - np.log1p(-false_alarm)), 0)
        logs += np.where(yes > 0, yes * (np.log1p(-miss) - np.log(false_alarm)), 0)
    certain = logs == math.inf  # a yes where there are no false alarms
    if np.isnan(logs).any() or certain.sum() > 1 or logs.max() == -math.inf:
        raise InputError("these answers cannot occur with this prior, alpha and beta")
    return normalised(certain if certain.any() else np.exp(logs - logs.max()))


def update(prior: ArrayLike, cell: int, yes: bool, alpha: float, beta: float) -> Floats:
    """After one answer at `cell`, numbered from 0 (2-3, 2-4).

    >>> update([0.5, 0.5], cell=0, yes=True, alpha=0.1, beta=0.1).round(3).tolist()
    [0.9, 0.1]
    """
    observed = np.arange(np.size(prior)) == cell
    if not observed.any():
        raise InputError(f"there is no cell {cell}: cells are numbered from 0 to {observed.size - 1}")
    return posterior(prior, observed * (not yes), observed * yes, alpha, beta)


def knee(yes: bool, alpha: float, beta: float) -> float:
    """The observed cell's prior at which its posterior has slope 1 (2-8). The posterior is 1 minus it."""
    if_true, if_wrong = (1 - beta, alpha) if yes else (beta, 1 - alpha)
    return math.sqrt(if_wrong) / (math.sqrt(if_wrong) + math.sqrt(if_true))


def count_tables(cells: int, dwells: int) -> int:
    """How many tables of yes and no counts so many dwells can give (2-12).

    >>> count_tables(5, 10)
    92378
    """
    return math.comb(2 * cells + dwells - 1, dwells)
