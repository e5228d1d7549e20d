"""What a set of trials adds up to. Tallies add, and their size does not grow with the trials."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.experiments.engine import step
from pnacq.experiments.engine.intervals import Interval, mean_interval
from pnacq.search.policies import ABSENT

BINS_AN_OCTAVE, ERROR_BINS_AN_OCTAVE, LEAST_ERROR = 128, 16, 2.0**-10
HISTOGRAM = ("bins", "ended", "locked", "longest")
HANDED_OVER = ("vain_hand_overs", "timing_errors", "frequency_errors")  # stored only if there are any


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
    # By time, in the bins that are used, each half a per cent wide: searches that ended, right locks,
    # and the longest of them.
    bins: Ints
    ended: Ints
    locked: Ints
    longest: Floats
    vain_hand_overs: int = 0  # that found nothing
    # The sizes of the errors that were handed over with a signal there, counted by `error_bins`.
    timing_errors: Counter[int] = field(default_factory=Counter)
    frequency_errors: Counter[int] = field(default_factory=Counter)

    def __add__(self, other: "Tally") -> "Tally":
        both = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in HISTOGRAM)
        merged: dict[str, Any] = dict(zip(HISTOGRAM, _histogram(*both), strict=True))
        for name, ours in vars(self).items():
            theirs = getattr(other, name)
            if isinstance(ours, Sums):
                merged[name] = Sums(ours.total + theirs.total, ours.of_squares + theirs.of_squares)
            elif name not in HISTOGRAM:
                merged[name] = ours + theirs
        return Tally(**merged)

    @property
    def precision(self) -> float:
        """Half the width of the mean time's 95 % interval, over the mean."""
        high = self.ticks.interval(self.trials)[1]
        return high * self.trials / self.ticks.total - 1 if self.ticks.total else 0.0

    def quantile_ticks(self, level: float) -> float:
        """The time by which this share of all searches had ended; infinite if the deadline came first."""
        return self._ticks_until(self.ended, level * self.trials)

    def lock_ticks(self, chance: float) -> float:
        """The time by which this share of the searches with a signal had locked rightly."""
        return self._ticks_until(self.locked, chance * self.present)

    def _ticks_until(self, counts: Ints, wanted: float) -> float:
        if wanted <= 0:
            return 0.0
        place = np.searchsorted(np.cumsum(counts), wanted - 1e-9)
        return float(self.longest[place]) if place < len(counts) else math.inf

    def to_json(self) -> dict[str, Any]:
        held = {name: value for name, value in vars(self).items() if name not in HANDED_OVER or value}
        return {name: value.tolist() if name in HISTOGRAM else value for name, value in held.items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Tally":
        values: dict[str, Any] = {}
        for name, value in stored.items():
            if name in HISTOGRAM:
                values[name] = np.array(value, float if name == "longest" else np.int64)
            elif isinstance(value, dict):
                values[name] = Counter({int(place): count for place, count in value.items()})
            else:
                values[name] = Sums(*value) if isinstance(value, list) else value
        return cls(**values)


def _histogram(
    bins: Ints, ended: Ints | None, locked: Ints, ticks: Floats
) -> tuple[Ints, Ints, Ints, Floats]:
    """Entries of one bin are merged."""
    lowest = bins.min(initial=64 * BINS_AN_OCTAVE)
    bins = bins - lowest
    counts = np.bincount(bins, ended)
    used, longest = np.flatnonzero(counts), np.zeros(len(counts))
    np.maximum.at(longest, bins, ticks)
    locks = np.bincount(bins, locked)
    return used + lowest, counts[used].astype(np.int64), locks[used].astype(np.int64), longest[used]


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
    ended = verdict >= ABSENT
    bins = (BINS_AN_OCTAVE * np.log2(np.maximum(ticks[ended], 1))).astype(np.int64)
    histograms = _histogram(bins, None, right[ended], ticks[ended])
    fields: list[Any] = [*map(int, [*counts, columns[step.FALSE_LOCKS].sum()]), *sums, *histograms]
    errors = (error_bins(columns[column]) for column in (step.TIMING_ERROR, step.FREQUENCY_ERROR))
    fields += [int(columns[step.VAIN_HAND_OVERS].sum()), *errors]
    return Tally(len(verdict), *fields)


def error_bins(errors: Floats) -> Counter[int]:
    """Each size is rounded up to a power of 2^(1 / ERROR_BINS_AN_OCTAVE)."""
    sizes = np.maximum(np.abs(errors[np.isfinite(errors)]), LEAST_ERROR)
    bins, counts = np.unique(np.ceil(ERROR_BINS_AN_OCTAVE * np.log2(sizes)).astype(int), return_counts=True)
    return Counter(dict(zip(bins.tolist(), counts.tolist(), strict=True)))


def error_quantile(errors: Counter[int], level: float) -> float:
    """The size that this share of them does not exceed."""
    bins = sorted(errors)
    place = np.searchsorted(np.cumsum([errors[each] for each in bins]), level * errors.total() - 1e-9)
    return float(2 ** (bins[place] / ERROR_BINS_AN_OCTAVE))
