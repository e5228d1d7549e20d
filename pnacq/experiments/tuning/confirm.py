"""A tuned design's results, from random numbers that had no part in choosing it."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from pnacq.errors import InputError
from pnacq.experiments.engine.intervals import Interval, binomial_interval
from pnacq.experiments.engine.workload import FEWEST_TRIALS, workload
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.results.base import NOT_IN_JSON
from pnacq.experiments.results.measurement import Measurement, measurement
from pnacq.experiments.results.prediction import Prediction, prediction_or_none
from pnacq.experiments.tuning.goal import CONFIRM, Effort, Goal
from pnacq.experiments.tuning.strictness import false_lock_counts

# Where there are exact results the simulation is only a check, and gives the percentiles.
CONFIRMING, CHECKING = Effort(15.0, 40_000), Effort(3.0, 40_000)
GLANCING, ON_SAMPLES = Effort(1.0, 4000), Effort(4.0, 10_000)
MAX_WAVEFORM_S = 120
WEAKER_DB = 3.0
FALSE_BLAME = 0.005  # the chance that a count condemns a design that meets its goal


@dataclass(frozen=True)
class Weaker:
    """A design on a signal 3 dB weaker than it is made for."""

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
    meets_goal: bool
    p_correct: float
    p_wrong: float
    p_no_lock: float  # the three add to 1
    p_wrong_basis: str  # exact, bound, estimated or counted
    p_lock: float  # a right lock, if there is a signal
    mean_energy: float
    mean_time_s: float
    mean_time_s_ci: Interval | None  # None if it is exact
    time_99_s: float
    speed_up: float  # over first-yes
    weaker: Weaker | None  # with a signal 3 dB weaker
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
    design, scenario = design.facing(truth), truth.scenario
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
    safe = basis == "counted" or p_wrong <= 1.1 * (1 - goal.success)
    return Tuned(
        policy=design.policy,
        parameters=design.parameters,
        meets_goal=safe
        and p_lock >= (goal.p_lock or 0)
        and not any(errs_too_often(m, goal) for m in (seen, waveform)),
        p_correct=p_correct,
        p_wrong=p_wrong,
        p_no_lock=p_no_lock,
        p_wrong_basis=basis,
        p_lock=p_lock,
        mean_energy=best_known.mean_energy,
        mean_time_s=best_known.mean_time_s,
        mean_time_s_ci=None if exact else seen.mean_time_s_ci,
        time_99_s=seen.time_quantiles_s["0.99"],
        speed_up=math.nan,  # known once all are tuned
        weaker=_weaker(design, goal),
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


def errs_too_often(seen: Measurement | None, goal: Goal) -> bool:
    """With a signal, giving up is an error as a false lock is. Being late is a matter apart."""
    if seen is None:
        return False
    (wrong, present), without_signal = false_lock_counts(seen.tally)
    counts = (wrong + seen.tally.missed + seen.tally.endless, present), without_signal
    return any(binomial_interval(hits, among, FALSE_BLAME)[0] > 1 - goal.success for hits, among in counts)


def _weaker(design: Design, goal: Goal) -> Weaker | None:
    design = design.facing(replace(design.truth, loss_db=WEAKER_DB))
    try:
        slow = workload(design, "statistic").seconds("compiled") * FEWEST_TRIALS > MAX_WAVEFORM_S
        best_known = exact_or_none(design) or (
            None if slow else measured(design, goal, goal.trials(design, GLANCING))
        )
    except InputError:
        return None  # such a signal is never found
    return (
        Weaker(best_known.p_correct, best_known.mean_time_s, getattr(best_known, "trials", None))
        if best_known
        else None
    )
