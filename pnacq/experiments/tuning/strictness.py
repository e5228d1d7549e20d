"""Make a design as strict, and as patient, as its goal needs and no more."""

import math

from pnacq.experiments.engine.intervals import binomial_interval
from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.exact.analysis import at_each_level
from pnacq.experiments.model.design import Design
from pnacq.experiments.results.measurement import model_is_right
from pnacq.experiments.solve import doubt_allowed, with_passes
from pnacq.experiments.tuning.goal import CALIBRATE, Effort, Goal

CALIBRATING, COUNTING = Effort(0.5, 30_000), Effort(3.0, 200_000)
ATTEMPTS = 6
# Of the false locks allowed. No count could show that a design which takes them all meets its goal.
SHARE_AIMED_AT = 0.6


def excess_doubt(design: Design, goal: Goal, tally: Tally) -> float:
    """The mean 1 - posterior over what is allowed; 1 where that does not set the strictness."""
    if (
        not (not design.calculable and goal.constrained(design) and tally.doubt.total)
        or design.scenario.impaired
    ):
        return 1.0
    return tally.doubt.interval(tally.trials)[1] / doubt_allowed(design, goal.success)


def calibrated(design: Design, goal: Goal) -> Design:
    """The strictness by calculation or, since a posterior overshoots its level, by its mean at the stop."""
    design = goal.strict_enough(design)
    if not (not design.calculable and goal.constrained(design)) or design.scenario.impaired:
        return design
    trials, best = goal.trials(design, CALIBRATING), design
    for _ in range(ATTEMPTS):
        excess = excess_doubt(design, goal, goal.tally(with_passes(design, goal.success), trials, CALIBRATE))
        if excess <= 1 and design.looseness >= best.looseness:
            best = design
        if 0.96 < excess <= 1 or (excess < 1 and design.looseness >= goal.strictness(design).loosest):
            break
        # In odds, so that a level under a half is approached as surely as one near 1.
        odds = design.looseness / (1 - design.looseness) * min(0.985 / excess, 100)
        design = design.at_looseness(min(odds / (1 + odds), goal.strictness(design).loosest))
    return best


def false_lock_counts(tally: Tally) -> list[tuple[int, int]]:
    """False locks and trials, with a signal and without."""
    wrong_without, absent = tally.wrong_without_signal, tally.trials - tally.present
    return [(tally.wrong - wrong_without, tally.present), (wrong_without, absent)]


def _trusted(design: Design) -> bool:
    """Whether its false locks are known without counting them."""
    return (
        model_is_right(design, "statistic")
        if not design.calculable
        else not design.family.analysis(design).approximation
    )


def _trials_to_count(design: Design, goal: Goal) -> int:
    return goal.trials(
        design, COUNTING._replace(trials=min(COUNTING.trials, math.ceil(100 / (1 - goal.success))))
    )


def with_few_misses(design: Design, goal: Goal) -> Design:
    """Where the receiver's model is not the truth, give up later until a count shows few enough misses."""
    name = design.family.patience
    if name not in design.parameters or name in goal.fixed or _trusted(design):
        return design
    trials = _trials_to_count(at_each_level(design)[0], goal)
    for attempt in range(ATTEMPTS):
        weakest = at_each_level(design)[0]
        missed = goal.tally(weakest, trials, CALIBRATE + 1 + attempt, p_present=1.0).missed
        if missed <= max(trials * (1 - goal.success) / 2, 1):
            break
        design = design.family.more_patient(design)
        design = design if not design.calculable else goal.strict_enough(design)
    return design


def strict_by_counting(design: Design, goal: Goal) -> Design:
    """Where the receiver's model is not the truth only counting is honest: adjust until the count agrees."""
    if _trusted(design) or not goal.constrained(design):
        return design
    # With a signal, misses have half of the allowance if the search may give up.
    allowances = [(1 - goal.success) / (2 if design.scenario.p_present < 1 else 1), 1 - goal.success]
    trials = [_trials_to_count(level, goal) for level in at_each_level(design)]
    passed, adequate, nearest, least = None, None, design, math.inf
    for attempt in range(ATTEMPTS):
        tallies = [
            goal.tally(level, count, CALIBRATE + 1 + ATTEMPTS + attempt)
            for level, count in zip(at_each_level(design), trials, strict=True)
        ]
        counts = [
            (*count, SHARE_AIMED_AT * allowed)
            for tally in tallies
            for count, allowed in zip(false_lock_counts(tally), allowances, strict=True)
        ]
        excess = max(hits / (among * allowed) if hits > 1 else 0.0 for hits, among, allowed in counts)
        if excess <= 1 / SHARE_AIMED_AT:
            adequate = adequate or design
        if excess <= 1:
            passed = design
            # Only a count that surely leaves room to spare may loosen the design.
            room = min(
                allowed / binomial_interval(hits, among)[1] for hits, among, allowed in counts if among
            )
            # A hand-over hides false alarms from the count, but each costs it much time.
            if design.scenario.hands_over or room < 2 or least < math.inf or design.looseness >= 0.5:
                break
            design = design.at_looseness(min(design.looseness * room, 0.5))
        elif passed or excess > max(0.9 * least, 3 / SHARE_AIMED_AT):
            break  # some errors, such as a lock on a neighbour, do not yield to strictness
        else:
            nearest, least = design, excess
            design = design.at_looseness(max(design.looseness / (1.3 * excess) ** (1 + attempt), 1e-300))
    return passed or adequate or nearest
