"""The fastest design of each policy, ranked."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.catalogue import POLICIES
from pnacq.experiments.describe import open_folder, stored_settings
from pnacq.experiments.design import Design
from pnacq.experiments.options.base import Config, suggestion
from pnacq.experiments.options.design import GoalOptions
from pnacq.experiments.options.tune import TuneOptions
from pnacq.experiments.output.folder import write_config, write_csv
from pnacq.experiments.output.progress import progress
from pnacq.experiments.scenario import Scenario, new_scenario
from pnacq.experiments.solve import draft, find_policy, why_not
from pnacq.experiments.tune import deadline
from pnacq.experiments.tune.confirm import (
    GLANCING,
    Tuned,
    confirmed,
    errs_too_often,
    exact_or_none,
    measured,
    on_samples,
)
from pnacq.experiments.tune.goal import Goal
from pnacq.experiments.tune.ranking import Ranking
from pnacq.experiments.tune.search import tuned

DEFAULT_P_LOCK = 0.9
FLOOR = "bayes-known"


def tune(config: Config = None, **given: Any) -> Ranking:
    """For each policy, the parameters of least mean time at `success`, confirmed on fresh seeds."""
    options = TuneOptions.load(config, given)
    scenario = new_scenario(options)
    scenario.refuse_if_unlisted()
    goal, (policies, with_floor) = goal_of(options), _policies(options, scenario)
    files = open_folder(options.out, options, scenario)

    designs, notes, floor = [], [], None
    with progress("Tuning", len(policies) + with_floor + 1) as advance:
        for policy in policies:
            try:
                designs.append(confirmed(tuned(scenario, policy, goal), scenario, goal, options.trials))
            except InputError as reason:
                notes.append(f"{policy} is left out: {reason}.")
            advance(1)
        if not designs:
            raise InputError(notes[0].replace(" is left out", "").removesuffix("."))
        if with_floor:
            known = scenario.but(phase="known")
            with suppress(InputError):
                floor = confirmed(tuned(known, FLOOR, goal), known, goal, options.trials)
                notes.append(f"({FLOOR}) needs the carrier's phase, so it is only a floor for the others.")
            advance(1)
        smith = next((each.mean_time_s for each in designs if each.policy == "first-yes"), None)
        smith = smith or _first_yes_seconds(scenario, goal)
        designs = _ranked([replace(each, speed_up=smith / each.mean_time_s) for each in designs], goal)
        floor = floor and replace(floor, speed_up=smith / floor.mean_time_s)
        ranking = Ranking(
            designs, floor, options.success, goal.p_lock, None, None, [], notes, files, options.title
        )
        ranking = _with_advice(ranking, goal)
    return _saved(ranking, options, goal, options.out) if options.out else ranking


def goal_of(options: TuneOptions) -> Goal:
    if options.p_lock is not None and options.deadline is None:
        raise InputError("p-lock is the chance of a lock by the deadline: give a --deadline too")
    if options.trials == 0:
        raise InputError("tune confirms each design by simulation, and needs at least one trial")
    p_lock = (options.p_lock or DEFAULT_P_LOCK) if options.deadline else None
    # A false lock is no lock in time either, so false locks may use only a part of that allowance.
    success = max(options.success, 1 - (1 - p_lock) / 4) if p_lock else options.success
    return Goal(success, p_lock, options.set, options.seed, options.workers)


def _policies(options: TuneOptions, scenario: Scenario) -> tuple[list[str], bool]:
    """Those to rank, and whether to add the floor. Bad names and parameters are refused before any work."""
    found = [find_policy(policy) for policy in options.policy]
    if any(own for _, _, own in found):
        raise InputError("tune knows the parameters of the built-in policies only: use sweep for your own")
    names = list(dict.fromkeys(name for name, _, _ in found))
    floor = scenario.options.phase != "known" and (not names or (FLOOR in names and len(names) > 1))
    names = [name for name in names if not (floor and name == FLOOR)]
    names = names or [name for name, kind in POLICIES.items() if not why_not(kind, scenario)]
    known = {name: (*POLICIES[name].start, POLICIES[name].strictness) for name in names}
    for key in options.set.keys() - {key for keys in known.values() for key in keys}:
        hint = suggestion(key, (key for keys in known.values() for key in keys))
        raise InputError(f"no policy to be tuned has a parameter {key!r}{hint}")
    for name in names:
        draft(
            scenario, name, {k: v for k, v in options.set.items() if k in known[name]}, options.success, False
        )
    return names, floor and not why_not(POLICIES[FLOOR], scenario.but(phase="known"))


def _first_yes_seconds(scenario: Scenario, goal: Goal) -> float:
    try:
        design = tuned(scenario, "first-yes", goal._replace(fixed={}), calculated_only=True).but(scenario)
        return (exact_or_none(design) or measured(design, goal, goal.trials(design, GLANCING))).mean_time_s
    except InputError:
        return math.nan


def _ranked(designs: list[Tuned], goal: Goal) -> list[Tuned]:
    def rank(each: Tuned) -> tuple[float, ...]:
        if each.meets_goal:
            return 0, each.mean_time_s
        return 1, errs_too_often(each.measured, goal) * (1 - each.p_correct), -each.p_lock, each.mean_time_s

    best, *others = sorted(designs, key=rank)
    if best.design.scenario.options.code and best.waveform is None:
        # The winner is worth a longer wait at the waveform level than the others.
        waveform = on_samples(best.design, goal)
        best = replace(
            best, waveform=waveform, meets_goal=best.meets_goal and not errs_too_often(waveform, goal)
        )
    return sorted([best, *others], key=rank)


def _with_advice(ranking: Ranking, goal: Goal) -> Ranking:
    best, notes = ranking.designs[0], ranking.notes
    design, late = best.design, best.p_lock < (goal.p_lock or 0)
    if not all(each.meets_goal for each in ranking.designs):
        notes.append("* does not meet the goal." if best.meets_goal else "No design meets the goal.")
    cn0 = deadline.cn0_needed(design, goal) if late else None
    if late:
        remedy = (
            f"A C/N0 of {cn0:.1f} dB-Hz would do."
            if cn0 is not None
            else "A stronger signal alone would not do."
        )
        notes.append(f"The nearest, {best.policy}, locks in time with chance {best.p_lock:.3f}. {remedy}")
    banked = (late or design.correlators > 1) and design.kind.search != "group"
    curve = deadline.time_against_correlators(design, goal) if banked else []
    fewest = None
    if goal.p_lock:
        fewest = deadline.fewest_correlators(design, goal, curve) if banked else None if late else 1
    if goal.p_lock and banked:
        count = (
            f"{fewest} correlators are the fewest that meet" if fewest else "No number of correlators meets"
        )
        notes.append(f"With the dwells of this {best.policy}, {count.lower()} the deadline.")
    return replace(ranking, cn0_needed_dbhz=cn0, fewest_correlators=fewest, time_against_correlators=curve)


def _saved(ranking: Ranking, options: TuneOptions, goal: Goal, out: Path) -> Ranking:
    from pnacq.experiments.figures.times import plot_lock_chance
    from pnacq.experiments.figures.tune import plot_correlators, plot_ranking, plot_weaker
    from pnacq.experiments.output.figure import save

    stored = stored_settings(options, ranking.designs[0].design.scenario)[0]
    shared = {name: value for name, value in stored.items() if name in GoalOptions.model_fields}

    def config(design: Design, name: str) -> Path:
        given = design.scenario.options
        own = {"phase": given.phase, "correlators": given.correlators, "policy": design.policy}
        return write_config(out / f"{name}.toml", shared | own | {"set": design.parameters})

    designs = [replace(each, config=config(each.design, each.policy)) for each in ranking.designs]
    floor = ranking.floor and replace(ranking.floor, config=config(ranking.floor.design, FLOOR))
    ranking = replace(ranking, designs=designs, floor=floor)
    names, tuned_designs = zip(*ranking.named, strict=True)
    times = plot_lock_chance([each.measured for each in tuned_designs], title=options.title, names=names)
    ranking.files.append(write_csv(out / "tune.csv", ranking.csv_rows()))
    pictures = {"ranking": plot_ranking(ranking), "lock-time": times, "weaker": plot_weaker(ranking)}
    if ranking.time_against_correlators:
        pictures["correlators"] = plot_correlators(ranking)
    ranking.files.extend(save(ax, out / f"{name}.png") for name, ax in pictures.items())
    if ranking.time_against_correlators and ranking.fewest_correlators:
        fewest = deadline.with_bank(designs[0].design, goal, ranking.fewest_correlators)
        ranking.files.append(config(fewest, "fewest-correlators"))
    ranking.notes.append(f"Each design is saved as a CONFIG: pnacq simulate {designs[0].config}")
    return ranking
