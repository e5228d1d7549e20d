"""What it would take to meet a deadline: a stronger signal, or more correlators."""

import math
from dataclasses import dataclass

from pnacq.errors import InputError
from pnacq.experiments.model.design import Design
from pnacq.experiments.tuning.goal import CONFIRM, Effort, Goal
from pnacq.experiments.tuning.search import tuned

JUDGING, CURVE_POINT = Effort(3.0, 20_000), Effort(2.0, 4000)
MAX_CURVE_POINTS = 12


@dataclass(frozen=True)
class BankTime:
    correlators: int
    trials: int
    mean_time_s: float
    lock_time_s: float  # by which p_lock of the searches have locked


def cn0_needed(design: Design, goal: Goal) -> float | None:
    """In dB-Hz, with the policy tuned again there. None if more signal does not help."""
    truth, deadline = design.truth.assumed, design.scenario.deadline
    assert deadline is not None
    design, before = design.facing(truth), math.inf
    for attempt in range(6):
        needed = goal.time_to_lock(design, goal.trials(design, JUDGING), CONFIRM, surely=True)[1]
        if attempt and needed <= deadline:
            return design.scenario.cn0_dbhz
        if not needed < 0.98 * before:
            return None
        # Time on the air falls in proportion to C/N0; switching and a shortest dwell do not.
        rise = math.ceil(100 * math.log10(max(needed / deadline, 1)) * (1 + attempt) + 0.5) / 10
        given, before = design.scenario, needed if needed > 1.2 * deadline else math.inf
        shifted = given.cn0_range and (given.cn0_range[0] + rise, given.cn0_range[1] + rise)
        try:
            stronger = truth.but(cn0_dbhz=round(design.scenario.cn0_dbhz + rise, 6), cn0_range=shifted)
            design = tuned(stronger, design.family, goal)
        except InputError:
            return None
    return None


def with_bank(design: Design, goal: Goal, correlators: int) -> Design:
    """The same dwells on another number of correlators."""
    design = design.in_scenario(correlators=correlators)
    return (
        design
        if not design.calculable
        else goal.strict_enough(design.facing(design.truth.assumed)).facing(design.truth)
    )


def _bank_time(design: Design, goal: Goal, correlators: int, effort: Effort) -> BankTime:
    design = with_bank(design, goal, correlators)
    trials = goal.trials(design.in_scenario(deadline=None), effort)
    return BankTime(correlators, trials, *goal.time_to_lock(design, trials, CONFIRM, surely=True))


def time_against_correlators(design: Design, goal: Goal) -> list[BankTime]:
    """From one correlator to one for each cell, a full matched filter."""
    steps = min(math.ceil(math.log2(design.cells)), MAX_CURVE_POINTS - 1)
    sizes = sorted({round(design.cells ** (step / max(steps, 1))) for step in range(steps + 1)})
    return [_bank_time(design, goal, size, CURVE_POINT) for size in sizes]


def fewest_correlators(design: Design, goal: Goal, curve: list[BankTime]) -> int | None:
    """By bisection, to the correlator or to 3 %, which is about what the simulation can tell."""
    deadline = design.scenario.deadline
    assert deadline is not None

    def in_time(correlators: int) -> bool:
        return _bank_time(design, goal, correlators, JUDGING).lock_time_s <= deadline

    # The curve's few trials only say where to look.
    likely = [point.correlators for point in curve if point.lock_time_s <= 1.2 * deadline]
    high = next((size for size in likely if in_time(size)), None)
    if high is None:
        return None
    low = max((point.correlators for point in curve if point.correlators < high), default=0)
    while high - low > max(1, 0.03 * high):
        middle = (low + high) // 2
        low, high = (low, middle) if in_time(middle) else (middle, high)
    return high
