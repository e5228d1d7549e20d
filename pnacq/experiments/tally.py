"""What a set of trials adds up to. Tallies add, and their size does not grow with the trials."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.experiments.engine import step
from pnacq.experiments.intervals import Interval, mean_interval
from pnacq.search.policies import ABSENT

BINS_AN_OCTAVE = 128
BINS = 64 * BINS_AN_OCTAVE


class Sums(NamedTuple):
    total: float = 0.0
    of_squares: float = 0.0

    def interval(self, count: int, scale: float = 1.0, tail: float = 0.025) -> Interval:
        low, high = mean_interval(self.total, self.of_squares, count, tail)
        return low * scale, high * scale


@dataclass(frozen=True, eq=False)
class Tally:
    trials: int
    present: int  # trials with a signal
    right: int  # locks
    wrong: int
    wrong_without_signal: int  # of those
    rightly_absent: int  # the policy gave up, and there was no signal
    missed: int  # it gave up, and there was one
    late: int
    endless: int
    false_locks: int  # that cost a penalty
    dwells: Sums
    air_ticks: Sums
    ticks: Sums
    doubt: Sums  # 1 - posterior at a lock
    # By time, in bins half a per cent wide: searches that ended, right locks, and the longest of them.
    ended: Ints
    locked: Ints
    longest: Floats

    def __add__(self, other: "Tally") -> "Tally":
        merged: dict[str, Any] = {}
        for field in dataclasses.fields(self):
            ours, theirs = getattr(self, field.name), getattr(other, field.name)
            if isinstance(ours, Sums):
                merged[field.name] = Sums(ours.total + theirs.total, ours.of_squares + theirs.of_squares)
            else:
                merged[field.name] = np.maximum(ours, theirs) if field.name == "longest" else ours + theirs
        return Tally(**merged)

    def quantile_ticks(self, level: float) -> float:
        """The time by which this share of all searches had ended; infinite if the deadline came first."""
        place = np.searchsorted(np.cumsum(self.ended), level * self.trials - 1e-9)
        return float(self.longest[place]) if place < BINS else math.inf

    def lock_ticks(self, chance: float) -> float:
        """The time by which this share of the searches with a signal had locked rightly."""
        place = np.searchsorted(np.cumsum(self.locked), chance * self.present - 1e-9)
        return float(self.longest[place]) if place < BINS else math.inf


def tally_of(records: Floats) -> Tally:
    """From trials' records, one a row."""
    columns = records.reshape(-1, step.COLUMNS).T
    verdict, ticks = columns[step.VERDICT], columns[step.TICKS]
    present, right = columns[step.TRUE_CELL] >= 0, columns[step.RIGHT] > 0
    wrong, absent = (verdict >= 0) & ~right, verdict == ABSENT
    kinds = present, right, wrong, wrong & ~present, absent & ~present, absent & present
    counts = [np.count_nonzero(kind) for kind in (*kinds, verdict == step.LATE, verdict == step.ENDLESS)]
    summed = columns[[step.DWELLS, step.AIR_TICKS, step.TICKS, step.DOUBT]]
    sums = [Sums(float(row.sum()), float((row * row).sum())) for row in summed]
    bins, ended = (BINS_AN_OCTAVE * np.log2(np.maximum(ticks, 1))).astype(np.int64), verdict >= ABSENT
    longest = np.zeros(BINS)
    np.maximum.at(longest, bins[ended], ticks[ended])
    histograms = np.bincount(bins[ended], minlength=BINS), np.bincount(bins[right], minlength=BINS), longest
    fields: list[Any] = [*map(int, [*counts, columns[step.FALSE_LOCKS].sum()]), *sums, *histograms]
    return Tally(len(verdict), *fields)
