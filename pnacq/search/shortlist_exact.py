"""Exact figures of the two-stage search: scan into a short list, verify it, go round again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pnacq.arrays import Floats
from pnacq.search.arguments import probability, whole
from pnacq.search.list_filling import at_most_each, false_cells_reached, scan
from pnacq.search.priors import MAX_CELLS, normalised


class ShortlistFigures(NamedTuple):
    p_correct: float
    p_wrong: float
    mean_scans: float
    mean_verifications: float
    mean_switches: float  # dwells on another cell than the dwell before


class Pass(NamedTuple):
    """One scan and its verifications. Each array has an entry for each position of the true cell."""

    p_correct: Floats
    p_wrong: Floats
    mean_scans: Floats
    mean_verifications: Floats
    mean_stays: Floats  # dwells whose successor, in this pass or the next, is on the same cell


def shortlist_figures(
    prior_in_scan_order: ArrayLike, capacity: int, alpha: float, pd: float, alpha2: float, pd2: float
) -> ShortlistFigures:
    """The search that repeats `one_pass`, each time from the first cell, until a verification says yes.

    Given the true cell the passes are independent and alike, so by Wald's identity each figure is that of
    one pass over the chance that a pass locks. Only then is it averaged over the prior. If some possible
    true cell never leads to a lock, the means are infinite and p_correct + p_wrong < 1.

    >>> figures = shortlist_figures(np.ones(1023), 16, 0.005, 0.9, 1e-6, 0.99)
    >>> print(f"{figures.p_wrong:.3e} {figures.mean_scans:.1f} {figures.mean_verifications:.3f}")
    3.180e-06 1148.1 4.190
    """
    prior = normalised(prior_in_scan_order)
    each = one_pass(prior.size, capacity, alpha, pd, alpha2, pd2)
    p_lock = each.p_correct + each.p_wrong
    ends = p_lock > 1e-290  # below this, the mean number of dwells would overflow
    passes = np.divide(prior, p_lock, out=np.zeros(prior.size), where=ends)
    # Not `@`: on long vectors it would wake the threads of BLAS.
    p_correct, p_wrong, scans, verifications, stays = (float((passes * figure).sum()) for figure in each)
    if prior[~ends].any():
        scans, verifications = np.inf, np.inf if each.mean_verifications[~ends].any() else verifications
    switches = scans + verifications - stays - 1 if prior.size > 1 else 0.0
    return ShortlistFigures(min(p_correct, 1.0), min(p_wrong, 1.0), scans, verifications, max(switches, 0.0))


def one_pass(cells: int, capacity: int, alpha: float, pd: float, alpha2: float, pd2: float) -> Pass:
    """Scan until the list is full or the cells run out, then verify in list order up to the first yes.

    `alpha` and `pd` are the chances of a yes in one dwell of the scan; `alpha2` and `pd2`, of a verification.
    """
    cells = whole("cells", cells, 1, MAX_CELLS)
    capacity = min(whole("capacity", capacity, 1), cells)
    alpha, pd = probability("alpha", alpha), probability("pd", pd)
    alpha2, pd2 = probability("alpha2", alpha2), probability("pd2", pd2)

    # The chance that j false cells leave room on the list, and that none of them wins the lock.
    none_locks = np.exp(special.xlog1py(np.arange(cells), -alpha * alpha2))
    listed = alpha * (1 - alpha2)
    listed_given_none = listed / (listed + (1 - alpha)) if listed else 0.0
    room, room_for_two = (
        none_locks * at_most_each(cells, capacity - spare, listed_given_none) for spare in (1, 2)
    )
    true_verified = pd * room
    false_verified = alpha * false_cells_reached(room, (1 - pd) * room + pd * (1 - pd2) * room_for_two)
    verified = true_verified + false_verified

    # A dwell stays put only round a list of one entry: the last cell scanned, or a first cell that fails.
    if capacity == 1:
        stays = verified + listed
        stays[0] = verified[0] + pd * (1 - pd2)
    else:
        others_silent = float(np.exp(special.xlog1py(cells - 2, -alpha)))
        false_alone, true_alone = alpha * (1 - pd) * others_silent, pd * (1 - alpha) * others_silent
        stays = np.full(cells, false_alone * (2 - alpha2))
        stays[0] = false_alone + true_alone * (1 - pd2)
        stays[-1] = true_alone + false_alone * (1 - alpha2)
    scans = scan(cells, capacity, alpha, pd)[1]
    return Pass(pd2 * true_verified, alpha2 * false_verified, scans, verified, stays)
