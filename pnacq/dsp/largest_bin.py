"""The false alarms of a threshold on the largest bin of an FFT that is padded to twice its length.

The largest bin passes if the first does, or if the energy rises through the threshold from one bin to the
next. Good to 5 % of the chance, against counts with 1 to 20 looks. Arguments broadcast.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from pnacq.dsp.detector import plain

BINS_A_CYCLE = 2  # in a frequency of 1 / (coherent time)
# Two neighbours' energies pass together like normal deviates of this correlation. Their own is sinc^2(1/2).
CORRELATION = 0.48
STEPS = 5  # each gains a digit or more


def bins_across(hertz: float, seconds: float) -> int:
    return max(math.ceil(BINS_A_CYCLE * hertz * seconds - 1e-9), 1)


def independent_bins(one_bin: Any, bins: Any) -> Any:
    """How many would pass as often, if each did so on its own with this chance."""
    chance = np.clip(one_bin, 1e-290, 0.999)
    rises = 2 * special.owens_t(special.ndtri(chance), math.sqrt((1 - CORRELATION) / (1 + CORRELATION)))
    return 1 + (bins - 1) * np.log1p(-rises / (1 - chance)) / np.log1p(-chance)


def any_bin_chance(one_bin: Any, bins: Any) -> Any:
    """That any of these bins passes.

    >>> round(any_bin_chance(1e-9, 100) / 1e-9)
    100
    """
    if np.all(bins == 1):
        return one_bin
    return plain(-np.expm1(independent_bins(one_bin, bins) * np.log1p(-np.minimum(one_bin, 1 - 1e-15))))


def one_bin_chance(any_bin: float, bins: int) -> float:
    """The inverse."""
    chance = any_bin / bins
    for _ in range(STEPS if bins > 1 else 0):
        chance = -math.expm1(math.log1p(-any_bin) / independent_bins(chance, bins))
    return chance
