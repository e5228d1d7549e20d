"""Pictures of a joint posterior, over delay and frequency, small enough to keep.

A hypothesis names its timing at time 0. A picture shows it at the delay to which it has drifted since.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.hypotheses import Hypotheses, hypotheses_of

MOST_DELAYS, MOST_FREQUENCIES = 1024, 128  # neighbours are added up until there are no more than these
NEGLIGIBLE = 1e-3  # of the mean weight. A picture leaves out the delays at its edges that have less
CLOSE_CHIPS = 3  # to each side, in a close-up


class Picture(NamedTuple):
    time_s: float
    chips: Floats  # the edges of its columns
    hertz: Floats  # and of its rows
    probability: Floats  # [row, column]

    def between(self, chips: Floats) -> Floats:
        """The probability between each two of these delays, at any frequency."""
        below = np.append(0, np.cumsum(self.probability.sum(0)))
        return np.asarray(np.diff(np.interp(chips, self.chips, below)))


class Plane(NamedTuple):
    """Where the hypotheses lie. The `weights` of its methods are [frequency, timing]."""

    grid: Hypotheses
    doppler: float
    wraps: bool  # the ring of places is one period of the code

    def chips_at(self, places: Ints) -> Floats:
        return self.grid.first_chips + (places - self.grid.margin) / self.grid.steps_a_chip

    def edges_before(self, places: Ints) -> Floats:
        return self.chips_at(places) - 0.5 / self.grid.steps_a_chip

    def place_at(self, chips: float) -> int:
        grid = self.grid
        return (round((chips - grid.first_chips) * grid.steps_a_chip) + grid.margin) % grid.places

    def nearest_lap(self, chips: float, to: float) -> float:
        """The same delay, give or take whole periods of the code."""
        period = self.grid.places / self.grid.steps_a_chip
        return chips - period * round((chips - to) / period) if self.wraps else chips

    def on_ring(self, chips: float) -> float:
        grid = self.grid
        middle = grid.first_chips + ((grid.places - 1) / 2 - grid.margin) / grid.steps_a_chip
        return self.nearest_lap(chips, middle)

    def picture(self, weights: Floats, total: float, time_s: float, most_rows: int) -> Picture:
        """Of all that has any weight to speak of."""
        offsets, count = self._offsets(time_s), len(weights)
        all_rows = self._by_place(weights, offsets)
        first, last = np.flatnonzero(all_rows >= NEGLIGIBLE * all_rows.mean())[[0, -1]]
        columns = np.arange(first, last + 1, math.ceil((last + 1 - first) / MOST_DELAYS))
        rows = np.append(np.arange(0, count, math.ceil(count / most_rows)), count)
        bands = (self._by_place(weights[low:high], offsets[low:high]) for low, high in pairwise(rows))
        sums = [
            np.add.reduceat(band[: last + 1], columns) for band in (bands if len(rows) > 2 else [all_rows])
        ]
        chips = self.edges_before(np.append(columns, last + 1))
        return Picture(time_s, chips, self._hertz_before(rows), np.array(sums) / total)

    def close_up(self, weights: Floats, total: float, time_s: float, place: int) -> Picture:
        """Of each hypothesis around this place."""
        reach = min(CLOSE_CHIPS * self.grid.steps_a_chip, self.grid.places // 2)
        places = place - reach + np.arange(min(2 * reach + 1, self.grid.places) + 1)
        timings = (places[:-1] - self._offsets(time_s)[:, None]) % self.grid.places
        held = timings < weights.shape[1]
        if not self.wraps:
            held &= (places[:-1] >= 0) & (places[:-1] < self.grid.places)
        near = np.take_along_axis(weights, timings * held, 1) * held / total
        return Picture(time_s, self.edges_before(places), self._hertz_before(np.arange(len(near) + 1)), near)

    def _hertz_before(self, rows: Ints) -> Floats:
        return self.doppler * (2 * rows / len(self.grid.hertz) - 1)

    def _offsets(self, time_s: float) -> Ints:
        """From each frequency's timings to their places."""
        return np.floor(self.grid.margin + self.grid.pace * time_s + 0.5).astype(np.int64) % self.grid.places

    def _by_place(self, weights: Floats, offsets: Ints) -> Floats:
        laps = np.zeros(2 * self.grid.places)
        for row, offset in zip(weights, offsets.tolist(), strict=True):
            laps[offset : offset + len(row)] += row
        return laps[: self.grid.places] + laps[self.grid.places :]


def plane_of(design: Design) -> Plane:
    scenario, grid = design.scenario, design.once(hypotheses_of)
    wraps = bool(scenario.code_name) and grid.places == scenario.period_chips * grid.steps_a_chip
    return Plane(grid, scenario.doppler, wraps)
