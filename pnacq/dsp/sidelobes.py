"""What a wrong cell holds of the signal: the code's correlation with itself over one dwell."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Floats

MAX_PRODUCTS = 2**22
MAX_DWELLS = 2**16
MAX_LEVELS = 48


class Sidelobes(NamedTuple):
    """Running sums of the code times itself, for wrong timings. A sample of them, if the code is long."""

    sums: NDArray[np.int32]  # [lag, sample]
    pairs: Floats  # the share of pairs of cells that lie each lag apart
    laws: dict[int, tuple[Floats, Floats]]  # those worked out so far

    def law(self, samples: int) -> tuple[Floats, Floats]:
        """Sizes of the sidelobe, as a share of the peak, and their chances, in a dwell of `samples`."""
        if samples not in self.laws:
            self.laws[samples] = self._law(samples)
        return self.laws[samples]

    def _law(self, samples: int) -> tuple[Floats, Floats]:
        period = self.sums.shape[1] - 1
        starts = np.linspace(0, period, min(period, MAX_DWELLS // len(self.sums)), endpoint=False, dtype=int)
        whole, ends = np.divmod(starts + samples, period)
        size = np.abs(whole * self.sums[:, -1:] + self.sums[:, ends] - self.sums[:, starts])
        # Close sizes share a level, at their root mean square.
        level = ((size - size.min()) // (np.ptp(size) // MAX_LEVELS + 1)).ravel()
        weight = np.repeat(self.pairs / len(starts), len(starts))
        chance = np.bincount(level, weight).astype(float)
        power = np.bincount(level, weight * (size.ravel() / samples) ** 2)
        return np.sqrt(power[chance > 0] / chance[chance > 0]), chance[chance > 0]

    def power(self, samples: int) -> float:
        size, chance = self.law(samples)
        return float(size**2 @ chance)


def sidelobes(code: NDArray[np.int8], lags: NDArray[np.int64], pairs: Floats) -> Sidelobes:
    """`code` has one entry a sample. `pairs` weighs each of the `lags`, which are in samples."""
    kept = np.unique(np.linspace(0, len(lags) - 1, min(2048, max(MAX_PRODUCTS // len(code), 1)), dtype=int))
    sums = np.zeros((len(kept), len(code) + 1), np.int32)
    for row, lag in zip(sums, lags[kept], strict=True):
        np.cumsum(code * np.roll(code, lag), out=row[1:])
    shares = np.add.reduceat(pairs, kept)
    return Sidelobes(sums, shares / shares.sum(), {})
