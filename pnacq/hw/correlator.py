"""The correlator of every front end whose signal is real, and arrives as one number a chip."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pnacq.arrays import Complexes, Ints
from pnacq.hw.front_end import Dwells

PIECE = 2048  # A longer look is summed in pieces, since a live receiver keeps only the latest chips.

# Gives so many chips from a first one on, with noise of variance 1 in each part.
ChipSource = Callable[[int, int], NDArray[Any]]


class ChipCorrelator:
    def __init__(self, code: NDArray[Any]) -> None:
        self._period = len(code)
        self._code = np.resize(code, self._period + PIECE).astype(np.complex128)
        self._replicas = sliding_window_view(self._code, PIECE)

    def look(self, chips: ChipSource, first: int, length: int, lags: Ints) -> Complexes:
        """z for the code delayed by each of `lags` chips, over `length` chips from the `first`."""
        total = np.zeros(len(lags), np.complex128)
        for start in range(first, first + length, PIECE):
            count = min(PIECE, first + length - start)
            total += np.vecdot(self._replicas[(start - lags) % self._period, :count], chips(start, count))
        return total / math.sqrt(length)

    def one_look(self, chips: ChipSource, first: int, length: int, lag: int) -> complex:
        """The same for one lag. Short dwells come by the thousand each second, so this skips the arrays."""
        if length > PIECE:
            return complex(self.look(chips, first, length, np.array([lag]))[0])
        place = (first - lag) % self._period
        return complex(chips(first, length).dot(self._code[place : place + length])) / math.sqrt(length)


def put_outputs(z: Complexes, outputs: Complexes, dwells: Dwells) -> None:
    """Lay out `outputs`, which are [look, cell], as `FrontEnd.dwell` must."""
    looks, cells = outputs.shape
    if dwells.summed:
        z[:looks] = outputs.sum(axis=1) / math.sqrt(cells)
    else:
        z[: outputs.size] = outputs.T.ravel()
