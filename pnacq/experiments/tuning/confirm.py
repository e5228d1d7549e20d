"""A tuned design's results, from random numbers that had no part in choosing it."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from pnacq.errors import InputError
from pnacq.experiments.engine.intervals import Interval
from pnacq.experiments.engine.workload import FEWEST_TRIALS, workload
from pnacq.experiments.exact.strong_signal import holds_up_to_dbhz
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.results.base import NOT_IN_JSON
from pnacq.experiments.results.measurement import Measurement, measurement
from pnacq.experiments.results.prediction import Prediction, prediction_or_none
from pnacq.experiments.results.promise import ErrorCount
from pnacq.experiments.tuning.counting import failure_counts
from pnacq.experiments.tuning.goal import CONFIRM, WEAKER_DB, Effort, Goal

# Where there are exact results the simulation is only a check, and gives the percentiles.
CONFIRMING, CHECKING = Effort(15.0, 40_000), Effort(3.0, 40_000)
GLANCING, ON_SAMPLES = Effort(1.0, 4000), Effort(4.0, 10_000)
MAX_WAVEFORM_S = 120
STRONGER_DB = 10.0
ESTIMATE_SLACK = 1.1  # by which an estimate may pass the allowance before it condemns a design


@dataclass(frozen=True)
class OffLevel:
    """A design on a signal that is weaker or stronger than it is made for."""

    p_correct: float
    mean_time_s: float
    trials: int | None  # None if they are exact

    @property
    def correct(self) -> str:
        """A few hundred trials do not bear four decimals."""
        return (
            f"{round(self.p_correct * self.trials)}/{self.trials}" if self.trials else f"{self.p_correct:.4f}"
        )


@dataclass(frozen=True)
class Tuned:
    policy: str
    parameters: Parameters
    meets_goal: bool  # nothing shows that it misses `success`, and it locks in time
    misses_success: bool
    shortfall: str | None  # what shows that
    p_correct: float
    p_wrong: float
    p_no_lock: float  # the three add to 1
    p_wrong_basis: str  # exact, bound, estimated or counted
    worst_count: ErrorCount | None = field(metadata=NOT_IN_JSON)  # where `success` rests on counts
    success_shown: float | None  # by that count, with 95 % confidence
    p_lock: float  # a right lock, if there is a signal
    mean_energy: float
    mean_time_s: float
    mean_time_s_ci: Interval | None  # None if it is exact
    time_99_s: float
    speed_up: float  # over first-yes
    weaker: OffLevel | None  # with a signal 3 dB weaker
    stronger: OffLevel | None  # and with one 10 dB stronger
    holds_up_to_dbhz: float | None  # with a named code
    measured: Measurement
    waveform: Measurement | None
    config: Path | None
    design: Design = field(metadata=NOT_IN_JSON, repr=False)


def measured(design: Design, goal: Goal, trials: int, level: str = "statistic") -> Measurement:
    return measurement(design, goal.tally(design, trials, CONFIRM, level), "compiled", level)


def exact_or_none(design: Design) -> Prediction | None:
    exact = prediction_or_none(design)
    return None if exact is None or exact.approximation else exact


def confirmed(design: Design, truth: Truth, goal: Goal, trials: int | None) -> Tuned:
    given, scenario = goal.strictness(design).name in goal.fixed, truth.scenario
    design = replace(design.facing(truth), success=goal.success, strictness_given=given)
    exact = exact_or_none(design)
    seen = measured(design, goal, trials or goal.trials(design, CHECKING if exact else CONFIRMING))
    best_known: Prediction | Measurement = exact or seen
    p_wrong, basis = (exact.p_wrong, "exact") if exact else (seen.p_wrong, "counted")
    if not exact and seen.p_wrong_estimate is not None:
        p_wrong, basis = seen.p_wrong_estimate, "estimated"
    elif (
        not exact
        and scenario.deadline
        and design.calculable
        and not design.family.analysis(design).approximation
    ):
        p_wrong, basis = (
            design.family.analysis(design).risk(goal.success),
            "bound",
        )  # a deadline only takes locks away
    # Where false locks are not counted, the count of right ones would not add up with them.
    p_no_lock = max(1 - exact.p_correct - p_wrong, 0.0) if exact else min(seen.p_no_lock, 1 - p_wrong)
    p_correct = best_known.p_correct if basis in ("exact", "counted") else 1 - p_wrong - p_no_lock
    p_lock = seen.p_lock
    if scenario.p_present < 0.5:
        p_lock = goal.tally(design, seen.trials, CONFIRM, p_present=1.0).right / seen.trials
    elif scenario.p_present == 1:
        p_lock = p_correct
    waveform = on_samples(design, goal, 5 * ON_SAMPLES.seconds) if scenario.code_name else None
    # Under a penalty a false lock is no failure, so there is none to count unless the search may give up.
    by_count = basis == "counted" and (scenario.penalty is None or scenario.p_present < 1)
    by_level = not exact and len(truth.strengths) > 1
    counts = failure_counts(seen, goal, recount=by_count and not trials) if by_count or by_level else []
    worst = max(counts, key=lambda count: count.limit) if by_count else None
    allowed = 1 - goal.success
    faults = [result.shortfall for result in (exact, seen, waveform) if result and result.shortfall]
    faults += [f"{count}." for count in counts if count.shows_more_than(allowed)]
    if basis != "counted" and p_wrong > ESTIMATE_SLACK * allowed:
        faults.append(f"A false lock has a chance of {p_wrong:.3g}.")
    return Tuned(
        policy=design.policy,
        parameters=design.parameters,
        meets_goal=not faults and p_lock >= (goal.p_lock or 0),
        misses_success=bool(faults),
        shortfall=next(iter(faults), None),
        p_correct=p_correct,
        p_wrong=p_wrong,
        p_no_lock=p_no_lock,
        p_wrong_basis=basis,
        worst_count=worst,
        success_shown=1 - worst.limit if worst else None,
        p_lock=p_lock,
        mean_energy=best_known.mean_energy,
        mean_time_s=best_known.mean_time_s,
        mean_time_s_ci=None if exact else seen.mean_time_s_ci,
        time_99_s=seen.time_quantiles_s["0.99"],
        speed_up=math.nan,  # known once all are tuned
        weaker=_off_level(design, goal, -WEAKER_DB),
        stronger=_off_level(design, goal, STRONGER_DB),
        holds_up_to_dbhz=None if faults and truth.is_as_assumed else holds_up_to_dbhz(design),
        measured=seen,
        waveform=waveform,
        config=None,
        design=design,
    )


def on_samples(design: Design, goal: Goal, limit_s: float = MAX_WAVEFORM_S) -> Measurement | None:
    """At the waveform level, unless even a few trials take longer than the limit."""
    try:
        if workload(design, "waveform").seconds("compiled") * FEWEST_TRIALS > limit_s:
            return None
    except InputError:
        return None
    return measured(design, goal, goal.trials(design, ON_SAMPLES, "waveform"), "waveform")


def _off_level(design: Design, goal: Goal, gain_db: float) -> OffLevel | None:
    design = design.facing(replace(design.truth, loss_db=-gain_db))
    try:
        slow = workload(design, "statistic").seconds("compiled") * FEWEST_TRIALS > MAX_WAVEFORM_S
        best_known = exact_or_none(design) or (
            None if slow else measured(design, goal, goal.trials(design, GLANCING))
        )
    except InputError:
        return None  # such a signal is never found
    return (
        OffLevel(best_known.p_correct, best_known.mean_time_s, getattr(best_known, "trials", None))
        if best_known
        else None
    )
