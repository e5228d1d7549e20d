"""One dwell, with all that it costs on the clock. Both engines call these functions and no others."""

from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.evidence import Detector
from pnacq.hw.front_end import FrontEnd
from pnacq.kernel import kernel
from pnacq.search.belief import LOG_LIMIT, Belief
from pnacq.search.policies import ABSENT, GO_ON, Policy

LATE = -3  # verdicts beside the policies' own
ENDLESS = -4
OUT_OF_RANGE = -5
NEVER = 2**62

# Who keeps the posterior. The engine can follow any policy's evidence with one of its own.
NOBODY, POLICY, ENGINE = range(3)

# A trial's record is a row of these.
VERDICT, RIGHT, TICKS, AIR_TICKS, DWELLS, FALSE_LOCKS, DOUBT, TRUE_CELL = range(8)
COLUMNS = 8


class Costs(NamedTuple):
    """In ticks."""

    switch: int
    penalty: int  # negative if a false lock ends the search
    deadline: int
    most_dwells: int  # a guard against a search that cannot end


class Rig(NamedTuple):
    policy: Policy
    detector: Detector
    front: FrontEnd
    costs: Costs
    belief: Belief
    keeper: int
    correlators: int
    stages: int
    cells: Ints  # buffers
    z: Complexes
    llr: Floats
    counts: Ints  # of this trial, by the columns above
    chosen: Ints  # the last dwell's n and stage, and its number among all of this rig's
    last_dwell: Ints  # the number of each cell's latest; kept only if a move costs time


@kernel
def begin(rig: Rig) -> None:
    rig.policy.reset()
    rig.detector.forget()
    if rig.keeper == ENGINE:
        rig.belief.restart()
    rig.counts[AIR_TICKS] = rig.counts[DWELLS] = rig.counts[FALSE_LOCKS] = 0


@kernel
def step(rig: Rig, now: int, rng: np.random.Generator) -> tuple[int, int]:
    """Dwell once, from tick `now`. Returns the tick at which that ends, and the verdict."""
    cells, costs, counts = rig.cells, rig.costs, rig.counts
    n, stage = rig.policy.choose(cells)
    if rig.keeper == ENGINE and not _in_range(rig, n, stage):
        return now, OUT_OF_RANGE
    if costs.switch and _moves(rig, n) and counts[DWELLS]:
        now += costs.switch
    rig.chosen[0], rig.chosen[1] = n, stage
    ticks = rig.front.dwell(cells, n, stage, now, rig.z, rng)
    if now + ticks > costs.deadline:
        counts[AIR_TICKS] += max(costs.deadline - now, 0)
        return costs.deadline, LATE
    now += ticks
    counts[AIR_TICKS] += ticks
    counts[DWELLS] += 1
    m = rig.detector.weigh(cells, n, stage, rig.z, rig.llr)
    if rig.keeper == ENGINE:
        for index in range(m):
            rig.belief.add(cells[index], rig.llr[index])
        rig.belief.keep_in_range()
    verdict = rig.policy.observe(cells, rig.llr, m)
    if rig.keeper == ENGINE and not ABSENT <= verdict < len(rig.belief.log_weight):
        return now, OUT_OF_RANGE
    if verdict >= 0 and costs.penalty >= 0 and not rig.front.is_right(verdict):
        counts[FALSE_LOCKS] += 1
        rig.policy.reject(verdict)
        if rig.keeper == ENGINE:
            rig.belief.add(verdict, -2 * LOG_LIMIT)
        now, verdict = now + costs.penalty, GO_ON
        if now >= costs.deadline:
            return costs.deadline, LATE
    return now, ENDLESS if verdict == GO_ON and counts[DWELLS] >= costs.most_dwells else verdict


@kernel
def _moves(rig: Rig, n: int) -> bool:
    """Whether any of these cells was not in the dwell before. Correlators that move together wait once."""
    before, moved = rig.chosen[2], False
    for index in range(n):
        moved = moved or rig.last_dwell[rig.cells[index]] < before
        rig.last_dwell[rig.cells[index]] = before + 1
    rig.chosen[2] = before + 1
    return moved


@kernel
def _in_range(rig: Rig, n: int, stage: int) -> bool:
    """Compiled code checks no bounds, and a user's policy may be wrong."""
    fits = 0 < n <= rig.correlators and 0 <= stage < rig.stages
    for index in range(n if fits else 0):
        fits = fits and 0 <= rig.cells[index] < len(rig.belief.log_weight)
    return fits


@kernel
def finish(rig: Rig, true_cell: int, now: int, verdict: int, record: Floats) -> None:
    record[VERDICT], record[TICKS], record[TRUE_CELL] = verdict, now, true_cell
    record[RIGHT] = 1.0 if verdict >= 0 and rig.front.is_right(verdict) else 0.0
    record[DOUBT] = rig.belief.doubt(verdict) if verdict >= 0 and rig.keeper != NOBODY else 0.0
    for column in (AIR_TICKS, DWELLS, FALSE_LOCKS):
        record[column] = rig.counts[column]
