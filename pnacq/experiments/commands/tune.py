"""`pnacq tune`: the fastest design of each policy, ranked."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pnacq.errors import InputError, suggestion
from pnacq.experiments.commands import shared_config
from pnacq.experiments.families import BUILT_IN, family_of
from pnacq.experiments.families.base import Family
from pnacq.experiments.families.bayes import BAYES_KNOWN as FLOOR
from pnacq.experiments.families.first_yes import FIRST_YES as BASELINE
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.config import Config, read_config
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.options.truth import truth_from
from pnacq.experiments.options.tune import TuneOptions
from pnacq.experiments.results.describe import parameter_line
from pnacq.experiments.results.progress import news, progress
from pnacq.experiments.solve import draft, what_would_help
from pnacq.experiments.store.folder import CONFIG_NAME, open_folder, write_config, write_csv
from pnacq.experiments.tuning import deadline
from pnacq.experiments.tuning.confirm import (
    GLANCING,
    Tuned,
    confirmed,
    exact_or_none,
    measured,
    on_samples,
)
from pnacq.experiments.tuning.goal import Goal, goal_of
from pnacq.experiments.tuning.ranking import Ranking, csv_row, headline, warnings_for
from pnacq.experiments.tuning.search import tuned

TABLE_NAME = "tune.csv"


def tune(config: Config = None, **given: Any) -> Ranking:
    """For each policy, the parameters of least mean time at `success`, confirmed on fresh seeds."""
    options = shared_config.load(TuneOptions, config, given)
    truth = truth_from(options)
    truth.scenario.refuse_if_unlisted()
    if options.p_lock is not None and options.deadline is None:
        raise InputError("p-lock is the chance of a lock by the deadline: give a --deadline too")
    if options.trials == 0:
        raise InputError("tune confirms each design by simulation, and needs at least one trial")
    goal, (families, with_floor) = goal_of(options, options.set, options.p_lock), _families(options, truth)
    files = open_folder(options.out, options, truth)

    designs, notes, floor = [], [], None
    with progress("Tuning", len(families) + with_floor + 1) as advance:
        for number, family in enumerate(families, 1):
            try:
                designs.append(_finished(family, truth, goal, options, f"{number} of {len(families)}"))
            except InputError as reason:
                notes.append(f"{family.name} is left out: {reason}.")
            if options.out and designs:
                write_csv(options.out / TABLE_NAME, map(csv_row, designs))  # for a run that is cut short
            advance(1)
        if not designs:
            raise InputError(notes[0].replace(" is left out", "").removesuffix("."))
        if with_floor:
            known = truth.but(phase=FLOOR.evidence.phase)
            with suppress(InputError):
                floor = _finished(FLOOR, known, goal, options, "the floor")
                notes.append(
                    f"({FLOOR.name}) needs the carrier's phase, so it is only a floor for the others."
                )
            advance(1)
        baseline_s = _baseline_seconds(designs, truth, goal)
        ranking = Ranking(
            designs=_ranked(
                [replace(each, speed_up=baseline_s / each.mean_time_s) for each in designs], goal
            ),
            misses_success=False,
            warnings=[],
            floor=floor and replace(floor, speed_up=baseline_s / floor.mean_time_s),
            success=options.success,
            p_lock=goal.p_lock,
            cn0_needed_dbhz=None,
            fewest_correlators=None,
            time_against_correlators=[],
            notes=notes,
            files=files,
            title=options.title,
        )
        ranking = _with_warnings(_with_advice(ranking, goal))
    return _saved(ranking, options, goal, options.out) if options.out else ranking


def _finished(family: Family, truth: Truth, goal: Goal, options: TuneOptions, turn: str) -> Tuned:
    """Tuned, confirmed, saved and announced."""
    design = tuned(truth, family, goal)
    news.info("%s, %s: checking %s", turn, family.name, parameter_line(design))
    found = confirmed(design, truth, goal, options.trials)
    found = replace(found, config=options.out and _config(found.design, options.out, family.name))
    news.info(
        "%s, %s: %s%s",
        turn,
        family.name,
        headline(found),
        f". Saved as {found.config}" if found.config else "",
    )
    return found


def _config(design: Design, out: Path, name: str) -> Path:
    stored, scenario = read_config(out / CONFIG_NAME), design.scenario
    shared = {name: value for name, value in stored.items() if name in DesignOptions.model_fields}
    own = {"phase": scenario.phase, "correlators": scenario.correlators, "policy": design.policy}
    return write_config(out / f"{name}.toml", shared | own | {"set": design.parameters})


def _families(options: TuneOptions, truth: Truth) -> tuple[list[Family], bool]:
    """Those to rank, and whether to add the floor. Bad names and parameters are refused before any work."""
    named = list({family.name: family for family in map(family_of, options.policy)}.values())
    if any(family.user_class for family in named):
        raise InputError("tune knows the parameters of the built-in policies only: use sweep for your own")
    floor = truth.scenario.phase != FLOOR.evidence.phase and (
        not named or (FLOOR in named and len(named) > 1)
    )
    families = [family for family in named if not (floor and family is FLOOR)]
    families = families or [family for family in BUILT_IN if not family.refusal(truth.scenario)]
    known = [name for family in families for name in family.known]
    for key in options.set.keys() - known:
        raise InputError(f"no policy to be tuned has a parameter {key!r}{suggestion(key, known)}")
    for family in families:
        own = {name: value for name, value in options.set.items() if name in family.known}
        draft(truth, family, own, options.success, False)
    return families, floor and not FLOOR.refusal(truth.scenario.but(phase=FLOOR.evidence.phase))


def _baseline_seconds(designs: list[Tuned], truth: Truth, goal: Goal) -> float:
    """The mean time that speed-ups are stated over."""
    for each in designs:
        if each.design.family is BASELINE:
            return each.mean_time_s
    try:
        design = tuned(truth, BASELINE, goal._replace(fixed={}), calculated_only=True).facing(truth)
        return (exact_or_none(design) or measured(design, goal, goal.trials(design, GLANCING))).mean_time_s
    except InputError:
        return math.nan


def _ranked(designs: list[Tuned], goal: Goal) -> list[Tuned]:
    def rank(each: Tuned) -> tuple[float, ...]:
        if each.meets_goal:
            return 0, each.mean_time_s
        return 1, each.misses_success * (1 - each.p_correct), -each.p_lock, each.mean_time_s

    best, *others = sorted(designs, key=rank)
    if best.design.scenario.code_name and best.waveform is None:
        # The winner is worth a longer wait at the waveform level than the others.
        waveform = on_samples(best.design, goal)
        best = replace(best, waveform=waveform)
        if waveform and waveform.misses_success and not best.misses_success:
            best = replace(best, meets_goal=False, misses_success=True, shortfall=waveform.shortfall)
    return sorted([best, *others], key=rank)


def _with_advice(ranking: Ranking, goal: Goal) -> Ranking:
    """With what would meet the deadline: a stronger signal, or more correlators."""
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
    banked = (late or design.correlators > 1) and not design.family.evidence.pooled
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


def _with_warnings(ranking: Ranking) -> Ranking:
    best, lines = ranking.designs[0], warnings_for(ranking.designs)
    design = best.design
    if best.misses_success:
        remedy = what_would_help(design, strictness_given=design.strictness_given)
        if not design.truth.is_as_assumed:
            remedy = "tune for the signal that is met"
        lines.insert(0, f"No design meets success = {design.success:.12g}: {remedy}.")
    elif not best.meets_goal:
        lines.insert(0, f"No design locks by the deadline with chance {ranking.p_lock:g}.")
    return replace(ranking, misses_success=best.misses_success, warnings=lines)


def _saved(ranking: Ranking, options: TuneOptions, goal: Goal, out: Path) -> Ranking:
    from pnacq.experiments.figures.style import save
    from pnacq.experiments.figures.times import plot_lock_chance
    from pnacq.experiments.figures.tune import plot_correlators, plot_ranking, plot_weaker

    names, tuned_designs = zip(*ranking.named, strict=True)
    times = plot_lock_chance([each.measured for each in tuned_designs], title=options.title, names=names)
    ranking.files.append(write_csv(out / TABLE_NAME, ranking.csv_rows()))
    pictures = {"ranking": plot_ranking(ranking), "lock-time": times, "weaker": plot_weaker(ranking)}
    if ranking.time_against_correlators:
        pictures["correlators"] = plot_correlators(ranking)
    ranking.files.extend(save(ax, out / f"{name}.png") for name, ax in pictures.items())
    if ranking.time_against_correlators and ranking.fewest_correlators:
        fewest = deadline.with_bank(ranking.designs[0].design, goal, ranking.fewest_correlators)
        ranking.files.append(_config(fewest, out, "fewest-correlators"))
    ranking.notes.append(f"Each design is saved as a CONFIG: pnacq simulate {ranking.designs[0].config}")
    return ranking
