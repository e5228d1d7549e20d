"""What a wrong cell holds of the signal: the code's correlation with itself over one dwell."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Floats, Ints

MAX_PRODUCTS = 2**22
MAX_LAGS = 2048
MAX_DWELLS = 2**16
MAX_LOOKS = 16  # more would only even out further, so stopping here errs on the safe side
LEVELS = 48
REDRAWS = 3  # so that a poor sample is unlikely to agree with them all by luck
# A user's code may have a few sidelobes far over the rest, in standard deviations, which a sample would miss.
TALL, FEWEST_TALL, MAX_SCANNED = 7, 8, 2**20


class Sidelobes(NamedTuple):
    """Running sums of the code times itself, for wrong timings. A sample of them, if the code is long."""

    sums: NDArray[np.int32]  # [lag, sample]
    kept: Ints  # which of the lags those are
    shares: Floats  # of the dwells on wrong cells, at each
    laws: dict[tuple[int, int], tuple[Floats, Floats]]  # those worked out so far

    def weighted(self, pairs: Floats) -> "Sidelobes":
        """The same code, when the search meets its lags in these proportions."""
        shares = np.add.reduceat(pairs, self.kept)
        return Sidelobes(self.sums, self.kept, shares / shares.sum(), {})

    def law(self, samples: int, looks: float = 1) -> tuple[Floats, Floats]:
        """Sizes of the sidelobe over the peak, as a root mean square over the looks, and their chances."""
        key = samples, min(round(looks), MAX_LOOKS)
        if key not in self.laws:
            self.laws[key] = self._law(*key)
        return self.laws[key]

    def redrawn_laws(self, samples: int, looks: float = 1) -> list[tuple[Floats, Floats]]:
        """`law` from other starts, levels and lags. A figure's spread over these shows its error."""
        laws = []
        for draw in range(1, REDRAWS + 1):
            lobes = self
            if self.kept[-1] >= len(self.kept):  # the lags are a sample too
                rows = slice(draw % 2, None, 2)
                lobes = Sidelobes(
                    self.sums[rows], self.kept[rows], self.shares[rows] / self.shares[rows].sum(), {}
                )
            laws.append(lobes._law(samples, min(round(looks), MAX_LOOKS), shift=draw / (REDRAWS + 1)))
        if 2 * (self.sums.shape[1] - 1) > MAX_PRODUCTS:
            # One lag stands for all, and has no other to check it. All that it adds is in doubt.
            laws.append((np.zeros(1), np.ones(1)))
        # More looks than are summed would even the sidelobes out, at most to their mean power.
        return [*laws, (np.sqrt([self.power(samples)]), np.ones(1))] if looks > MAX_LOOKS else laws

    def _law(self, samples: int, looks: int, shift: float = 0.0) -> tuple[Floats, Floats]:
        """`shift` moves the starts, and the edges of the levels, by that share of their spacing."""
        period = self.sums.shape[1] - 1
        count = min(period, max(MAX_DWELLS // (len(self.sums) * looks), 8))
        starts = np.linspace(0, period, count, endpoint=False, dtype=int) + int(shift * period / count)
        whole, places = np.divmod(starts[:, None] + samples * np.arange(looks + 1), period)
        running = whole * self.sums[:, -1, None, None] + self.sums[:, places]
        power = np.mean((np.diff(running) / samples) ** 2, axis=-1).ravel()
        # Close sizes share a level, at their root mean square.
        size = np.sqrt(power)
        level = ((size - size.min()) / (np.ptp(size) or 1) * LEVELS + shift).astype(int)
        weight = np.repeat(self.shares / count, count)
        chance = np.bincount(level, weight).astype(float)
        return np.sqrt(np.bincount(level, weight * power)[chance > 0] / chance[chance > 0]), chance[
            chance > 0
        ]

    def power(self, samples: int) -> float:
        size, chance = self.law(samples)
        return float(size**2 @ chance)


def sidelobes(code: NDArray[np.int8], lags: Ints) -> Sidelobes:
    """`code` has one entry a sample, and `lags` are in samples. They start out equally likely."""
    count = min(MAX_LAGS, max(MAX_PRODUCTS // len(code), 1))
    kept = np.unique(np.linspace(0, len(lags) - 1, count, dtype=int))
    if len(kept) < len(lags) and len(code) <= MAX_SCANNED:
        # A lag stands for those up to the next that is kept, and a tall one must stand only for itself.
        tall = _tall_lags(code, lags)[: max(count // 2, FEWEST_TALL)]
        kept = np.unique(np.concatenate([kept, tall, np.minimum(tall + 1, len(lags) - 1)]))
    sums = np.zeros((len(kept), len(code) + 1), np.int32)
    for row, lag in zip(sums, lags[kept], strict=True):
        np.cumsum(code * np.roll(code, lag), out=row[1:])
    return Sidelobes(sums, kept, np.ones(0), {}).weighted(np.ones(len(lags)))


def whole_period_sizes(code: NDArray[np.int8]) -> Floats:
    """Of the code's correlation with itself at each lag, over the peak."""
    return np.abs(np.fft.irfft(np.abs(np.fft.rfft(code.astype(float))) ** 2, len(code))) / len(code)


def _tall_lags(code: NDArray[np.int8], lags: Ints) -> Ints:
    """Which of the lags stand out over a whole period, the tallest first."""
    sizes = whole_period_sizes(code)
    # Those of a random code with as many changes of sign.
    usual = 1 / np.sqrt(1 + np.count_nonzero(np.diff(code)))
    tall = np.flatnonzero(sizes[lags] > TALL * usual)
    return tall[np.argsort(-sizes[lags[tall]], kind="stable")]
