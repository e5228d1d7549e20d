"""Add up energy along straight lines through time and lag, as a code of the wrong rate leaves them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pnacq.arrays import Floats, Ints

Energies = NDArray[np.float32]


def segments(shares: Floats, count: int) -> tuple[Ints, Floats]:
    """Cut looks that last these shares into at most `count` runs.

    Returns each run's first look, and its middle as a share of the whole time, from -0.5 to 0.5.
    """
    firsts = np.unique(np.arange(count) * shares.size // count)
    lengths = np.add.reduceat(shares, firsts)
    return firsts, (np.cumsum(lengths) - lengths / 2) / lengths.sum() - 0.5


def line_sums(energies: Energies, times: Floats, gains: Ints) -> Energies:
    """From shape (..., times, lags) to (..., gains, lags). The lags go round.

    A line's lag is that at time 0, and falls by its gain in one unit of time.

    >>> line_sums(np.eye(3, dtype="f4"), np.array([-0.5, 0, 0.5]), np.array([-2, 0]))
    array([[0., 3., 0.],
           [1., 1., 1.]], dtype=float32)
    """
    if not gains.any():
        return np.asarray(energies.sum(axis=-2, keepdims=True))
    shifts = np.rint(np.outer(times, gains)).astype(int)
    most, lags = int(np.abs(shifts).max()), energies.shape[-1]
    padded = np.pad(energies, [(0, 0)] * (energies.ndim - 1) + [(most, most)], "wrap")
    windows = sliding_window_view(padded, lags, axis=-1)
    total = np.zeros((*energies.shape[:-2], gains.size, lags), np.float32)
    for time, shift in enumerate(shifts):
        total += windows[..., time, :, :][..., most - shift, :]
    return total
