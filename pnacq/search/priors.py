"""Priors: the chance of each cell before the search. Each sums to 1."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pnacq.arrays import Floats
from pnacq.errors import InputError

MAX_CELLS = 2**24


def uniform(cells: int) -> Floats:
    return np.full(_counted(cells), 1 / cells)


def gaussian(cells: int, sigma: float) -> Floats:
    """A bell of `sigma` cells, centred on the middle and cut off at both ends.

    Beyond about 38 sigma the weights underflow to 0.
    """
    if not 0 < sigma < math.inf:
        raise InputError(f"a Gaussian prior needs a sigma above 0, in cells, not {sigma:g}")
    squares = _from_middle(cells) ** 2
    # Measured from the nearest cell, so that a narrow bell between two cells does not underflow.
    with np.errstate(over="ignore"):
        return normalised(np.exp((squares.min() - squares) / sigma / sigma / 2))


def triangular(cells: int) -> Floats:
    """A triangle that peaks in the middle, and would reach 0 one cell beyond each end.

    >>> triangular(3).tolist()
    [0.25, 0.5, 0.25]
    """
    return normalised((cells + 1) / 2 - np.abs(_from_middle(cells)))


def normalised(weights: ArrayLike) -> Floats:
    """`weights`, on any scale, as probabilities."""
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("a prior is a list of numbers, one for each cell") from None
    if values.ndim != 1:
        raise InputError("a prior is a list of numbers, one for each cell")
    _counted(values.size)
    largest = values.max()
    if not (values.min() >= 0 and largest < math.inf):
        cell = int(np.argmin((values >= 0) & (values < math.inf)))
        cause = "negative" if values[cell] < 0 else "not a finite number"
        raise InputError(f"the prior's weight for cell {cell} is {cause}: {values[cell]:g}")
    if largest == 0:
        raise InputError("the prior's weights are all zero: some cell must hold the signal")
    if largest <= 1 and abs(values.sum() - 1) < 1e-13:
        return values.copy()  # so that a saved prior reads back to the last bit
    scaled = np.ldexp(values, -math.frexp(largest)[1])  # exact, and the sum cannot overflow
    return np.asarray(scaled / scaled.sum())


def _from_middle(cells: int) -> Floats:
    return np.arange(_counted(cells), dtype=np.float64) - (cells - 1) / 2


def _counted(cells: int) -> int:
    if not 1 <= cells <= MAX_CELLS:
        raise InputError(f"a prior has 1 to {MAX_CELLS} cells, not {cells}")
    return cells
