"""The parts of one dwell, with all that each costs on the clock. Both engines call these and no others."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.evidence import Detector
from pnacq.dsp.spectra import NoSpectra, Spectra
from pnacq.experiments.families.base import Doubting
from pnacq.hw.front_end import FrontEnd
from pnacq.hw.hand_over import BUSY, FOUND, HandOver, NoHandOver
from pnacq.hw.steering import FreeSteering, OnCells
from pnacq.kernel import kernel
from pnacq.search.belief import LOG_LIMIT, Belief
from pnacq.search.policies import ABSENT, GO_ON, Policy

LATE = -3  # verdicts beside the policies' own
ENDLESS = -4
OUT_OF_RANGE = -5
FALSE_LOCK = -6  # which costs a penalty, after which the search goes on
NEVER = 2**62

# Who keeps the posterior. The engine can follow any policy's evidence with one of its own.
NOBODY, POLICY, ENGINE, OWN = range(4)  # the last is a policy's, but no `Belief`

# A trial's record is a row of these.
VERDICT, RIGHT, TICKS, AIR_TICKS, DWELLS, FALSE_LOCKS, DOUBT, TRUE_CELL = range(8)
TIMING_ERROR, FREQUENCY_ERROR, VAIN_HAND_OVERS = range(8, 11)  # the errors are NaN unless one was handed over
COLUMNS = 11


class Costs(NamedTuple):
    """In ticks."""

    switch: int
    penalty: int  # negative if a false lock ends the search
    deadline: int
    most_dwells: int  # a guard against a search that cannot end


class Rig(NamedTuple):
    """All that one search needs. Its arrays are changed as it runs."""

    policy: Policy
    detector: Detector
    spectra: Spectra | NoSpectra
    steering: FreeSteering | OnCells
    doubting: Doubting
    front: FrontEnd
    hand_over: HandOver | NoHandOver
    costs: Costs
    belief: Belief
    keeper: int
    correlators: int
    dwell_ticks: Ints  # for each stage, with all its looks
    tick_s: float
    cells: Ints  # buffers
    z: Complexes
    llr: Floats
    counts: Ints  # of this trial, by the columns above
    chosen: Ints  # the last dwell's n and stage, and its number among all of this rig's
    last_dwell: Ints  # the number of each cell's latest; kept only if a move costs time


@kernel
def begin(rig: Rig) -> None:
    """Start a search."""
    rig.steering.tell_time(0.0)
    rig.policy.reset()
    rig.detector.forget()
    rig.spectra.start_spectra()
    rig.hand_over.stand_by()
    if rig.keeper == ENGINE:
        rig.belief.restart()
    rig.counts[AIR_TICKS] = rig.counts[DWELLS] = rig.counts[FALSE_LOCKS] = rig.counts[VAIN_HAND_OVERS] = 0


@kernel
def aim(rig: Rig) -> tuple[int, int, int]:
    """Choose the next dwell. Returns n, the stage, and the ticks until it starts or OUT_OF_RANGE."""
    if rig.hand_over.is_probing():
        n, stage, moves = rig.hand_over.set_probes(rig.cells)
        rig.chosen[0], rig.chosen[1], rig.chosen[2] = n, stage, rig.chosen[2] + 1
        return n, stage, rig.costs.switch if moves else 0
    n, stage = rig.policy.choose(rig.cells)
    if rig.keeper == ENGINE and not _in_range(rig, n, stage):
        return n, stage, OUT_OF_RANGE
    rig.chosen[0], rig.chosen[1] = n, stage
    move = rig.costs.switch if rig.costs.switch and _moves(rig, n) and rig.counts[DWELLS] else 0
    if move:
        rig.spectra.wait_for_move()
    rig.steering.steer_cells(rig.cells, n)
    return n, stage, move


@kernel
def cut_short(rig: Rig, start: int) -> int:
    """The deadline has come before the end of the dwell that was to start at this tick."""
    rig.counts[AIR_TICKS] += max(rig.costs.deadline - start, 0)
    return LATE


@kernel
def judge(rig: Rig, n: int, stage: int, ticks: int, now: int) -> int:
    """Weigh the outputs of a dwell that has just ended, and tell the policy. Returns the verdict."""
    cells = rig.cells
    rig.counts[AIR_TICKS] += ticks
    rig.counts[DWELLS] += 1
    rig.steering.tell_time(now * rig.tick_s)
    if rig.hand_over.is_probing():
        return _judge_probes(rig, n, now)
    rig.spectra.transform_dwell(cells, n, stage, rig.z)
    m = rig.detector.weigh(cells, n, stage, rig.z, rig.llr)
    if rig.keeper == ENGINE:
        for index in range(m):
            rig.belief.add(cells[index], rig.llr[index])
        rig.belief.keep_in_range()
    verdict = rig.policy.observe(cells, rig.llr, m)
    if rig.keeper == ENGINE and not ABSENT <= verdict < len(rig.belief.log_weight):
        return OUT_OF_RANGE
    if verdict < 0:
        return _going_on(rig) if verdict == GO_ON else verdict
    cell = rig.steering.steer_lock(verdict)
    if rig.hand_over.take_alarm(verdict, cell, rig.spectra.strongest_hertz(verdict), now * rig.tick_s):
        return _going_on(rig)
    if rig.costs.penalty >= 0 and not rig.front.is_right(cell):
        rig.counts[FALSE_LOCKS] += 1
        rig.policy.reject(verdict)
        if rig.keeper == ENGINE:
            rig.belief.add(verdict, -2 * LOG_LIMIT)
        return FALSE_LOCK
    return rig.steering.cell_locked(cell)


@kernel
def _judge_probes(rig: Rig, n: int, now: int) -> int:
    answer = rig.hand_over.weigh_probes(rig.z, n, now * rig.tick_s)
    if answer == BUSY:
        return _going_on(rig)
    alarm = rig.hand_over.alarm_cell()
    if answer == FOUND and (rig.costs.penalty < 0 or rig.front.is_right(rig.hand_over.handed_over(alarm))):
        return rig.hand_over.nearest_cell()
    # The signal may have faded, or the hand-over erred. So a posterior only loses the alarm's evidence.
    if rig.keeper == POLICY or rig.keeper == ENGINE:
        rig.belief.add(alarm, math.log(max(rig.belief.doubt(alarm), 1e-15) / len(rig.belief.log_weight)))
        rig.belief.keep_in_range()
    if rig.keeper != POLICY:  # whose `reject` would rule the cell out for good
        rig.policy.reject(alarm)
    rig.counts[FALSE_LOCKS if answer == FOUND else VAIN_HAND_OVERS] += 1
    return FALSE_LOCK if answer == FOUND else _going_on(rig)


@kernel
def after_penalty(rig: Rig, now: int) -> int:
    """The verdict once a false lock has been paid for, or the deadline has come first."""
    return LATE if now >= rig.costs.deadline else _going_on(rig)


@kernel
def step(rig: Rig, now: int, rng: np.random.Generator) -> tuple[int, int]:
    """The compiled clock: one dwell from tick `now`. Returns the tick at its end, and the verdict."""
    n, stage, move = aim(rig)
    if move == OUT_OF_RANGE:
        return now, OUT_OF_RANGE
    start, deadline = now + move, rig.costs.deadline
    ticks = rig.front.dwell(rig.cells, n, stage, start, rig.z, rng)
    if start + ticks > deadline:
        return deadline, cut_short(rig, start)
    now, verdict = start + ticks, judge(rig, n, stage, ticks, start + ticks)
    if verdict == FALSE_LOCK:
        now = min(now + rig.costs.penalty, deadline)
        verdict = after_penalty(rig, now)
    return now, verdict


@kernel
def _going_on(rig: Rig) -> int:
    return ENDLESS if rig.counts[DWELLS] >= rig.costs.most_dwells else GO_ON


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
    fits = 0 < n <= rig.correlators and 0 <= stage < rig.hand_over.own_stage
    for index in range(n if fits else 0):
        fits = fits and 0 <= rig.cells[index] < len(rig.belief.log_weight)
    return fits


@kernel
def finish(rig: Rig, true_cell: int, now: int, verdict: int, record: Floats) -> None:
    """Fill the trial's record."""
    record[VERDICT], record[TICKS], record[TRUE_CELL] = verdict, now, true_cell
    record[RIGHT] = 1.0 if verdict >= 0 and rig.front.is_right(rig.hand_over.handed_over(verdict)) else 0.0
    errors = rig.hand_over.errors_at(rig.front, verdict) if verdict >= 0 else (math.nan, math.nan)
    record[TIMING_ERROR], record[FREQUENCY_ERROR] = errors
    record[DOUBT] = rig.doubting.doubt(verdict) if verdict >= 0 and rig.keeper != NOBODY else 0.0
    for column in (AIR_TICKS, DWELLS, FALSE_LOCKS, VAIN_HAND_OVERS):
        record[column] = rig.counts[column]
