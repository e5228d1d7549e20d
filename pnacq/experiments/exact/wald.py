"""What both calculations of Wald's test share: the bounds as envelopes, and the check of their own error.

Each returns `ends`, an array [outcome, power] that holds E[N^power; outcome] for a visit of N dwells.
The outcomes are ACCEPT and LEAVE, and the powers are 0, 1 and 2.
"""

import math
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import special

from pnacq.arrays import Floats
from pnacq.dsp.bessel import log_i0_array
from pnacq.experiments.exact import NotCalculable
from pnacq.search.cell_tests import Wald

ACCEPT, LEAVE = 0, 1
# Two resolutions must agree this well. It is a quarter of the 0.2 % that the docs promise.
TOLERANCE = 5e-4


@cache
def _log_i0_table() -> tuple[Floats, Floats]:
    x = np.concatenate([[0], np.geomspace(1e-3, 1e13, 4000)])
    return np.sqrt(log_i0_array(x)), x


def envelope_at(evidence: Floats, d: float, dwells: float | Floats) -> Floats:
    """The envelope of a sum of `dwells` whose evidence this is; 0 if even that has more."""
    target = np.maximum(evidence + dwells * d * d / 2, 0)
    x = np.interp(np.sqrt(target), *_log_i0_table())
    # One step of Newton's method squares the table's error.
    x -= (log_i0_array(x) - target) * special.i0e(x) / np.maximum(special.i1e(x), 1e-300)
    return np.asarray(x / d)


def negligible_chances(test: Wald) -> Floats:
    """For each outcome, the chance below which its error is held absolutely and not relatively.

    A search divides by the chance to accept. A miss counts only beside Wald's bound on it, exp(lower).
    """
    return np.array([1e-290, 1e-4 * math.exp(test.lower)])


def first_settled(estimates: Iterable[Floats], test: Wald) -> Floats:
    """The first of ever finer estimates of `ends` that agrees with the one before."""
    for coarse, fine in pairwise(estimates):
        total = fine.sum(0)
        scale = np.column_stack([fine[:, 0] + negligible_chances(test), np.tile(total[1:], (2, 1))])
        variance_change = abs(_variance(fine) - _variance(coarse))
        if (
            np.all(np.abs(fine - coarse) <= TOLERANCE * scale)
            and abs(total[0] - 1) <= TOLERANCE
            and variance_change <= 2 * TOLERANCE * (_variance(fine) + TOLERANCE * total[2])
        ):
            # An outcome that is all but impossible may come out just under zero.
            ends = np.where(np.all(fine > 0, axis=1, keepdims=True), fine, 0.0)
            return np.asarray(ends / ends[:, 0].sum())
    raise NotCalculable(
        f"an SPRT from {test.lower:.3g} to {test.upper:.3g} at this d and signal strength,"
        " whose quadrature does not reach 0.2 % within its limit of work"
    )


def _variance(ends: Floats) -> float:
    chance, first, second = ends.sum(0)
    return float(second / chance - (first / chance) ** 2) if chance > 0 else math.nan
