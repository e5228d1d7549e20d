"""Acquisition time against d, measured with each engine and at each level."""

import math
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.engine.trials import Job, expected_trials, planned_trials
from pnacq.experiments.engine.workload import duration
from pnacq.experiments.families import family_of
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.design import ThresholdOptions
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.options.truth import truth_from
from pnacq.experiments.results.measurement import QUIET_SIDELOBES, departures
from pnacq.experiments.results.prediction import Prediction, prediction_or_none
from pnacq.experiments.results.sweep import FALSE_NOTE_CHANCE, Point, Sweep
from pnacq.experiments.solve import MIDDLING_D, design_at, fastest_d
from pnacq.experiments.studies.pipeline import Course, PlannedPoint, Way
from pnacq.experiments.studies.study import Study

SECONDS_A_WAY, MOST_TRIALS = 1.0, 20_000  # unless told: computing for each level and engine; trials a point
SLOW_WAY_S = 20  # a way that was not asked for is left out if it takes longer
CURVE_POINTS, FEW_CURVE_POINTS, MANY_CELLS = 25, 5, 10**5
STEPS_AROUND = (-2, -1, 0, 1, 2, 4)  # the default points, in round steps of about a twelfth of the best d


def course_against_d(study: Study) -> Course:
    """Plan a point for each d. A point that fails makes the whole sweep fail."""
    options = study.settings.options
    designs, best = sweep_designs(options, truth_from(options))
    if options.trials == 0 and (reason := designs[0].family.why_not_calculable(designs[0])):
        raise InputError(f"there are no exact figures for {reason}: ask for some trials")
    designs = study.designs("designs", designs)
    ways, notes = _ways(study, designs)

    def conclude(found: list[Point | InputError], files: list[Path]) -> Sweep:
        for failure in (each for each in found if isinstance(each, InputError)):
            raise failure
        points = [each for each in found if isinstance(each, Point)]
        remarks = notes + study.notes + _differences(points)
        return sweep_of(options, points, best, remarks, files, options.title)

    plans = [
        PlannedPoint(design, prediction_or_none(design), [way[index] for way in ways])
        for index, design in enumerate(designs)
    ]
    return Course(plans, conclude)


def sweep_designs(options: ThresholdOptions, truth: Truth) -> tuple[list[Design], Design | None]:
    """The design at each point, and the fastest of all if it can be calculated."""
    asked, best = options.asked_ds(truth.scenario), _best_design(options, truth)
    return [design_at(options, truth, d) for d in asked] or _designs_around(options, truth, best), best


def sweep_of(
    options: ThresholdOptions,
    points: list[Point],
    best: Design | None,
    notes: list[str],
    files: list[Path],
    title: str | None,
) -> Sweep:
    """The result, with its fastest design and the exact curve. `best` is the solver's fastest, if any."""
    exact = [point.exact for point in points if point.exact]
    # With a fixed threshold the quickest points may be those that lock falsely, so those are passed over.
    found = best and prediction_or_none(best)
    sound = [each for each in exact if each.p_wrong <= 1.001 * (1 - options.success) or found]
    # A tie goes to the solver's own minimum.
    minimum = min(
        [found, *sound] if found else sound,
        key=lambda p: p.mean_time_s * (1 - 1e-9 * (p is found)),
        default=None,
    )
    if exact and not minimum:
        notes = [*notes, f"With this threshold no point meets success = {options.success:g}."]
    elif minimum and not found and minimum.d in (min(p.d for p in exact), max(p.d for p in exact)):
        notes = [*notes, "The fastest point is at an end of the sweep: one beyond it may be faster."]
    curve = _curve(options, points[0].design.truth, [p for p in (*exact, minimum) if p])
    return Sweep(points=points, minimum=minimum, notes=notes, files=files, curve=curve, title=title)


def _best_design(options: ThresholdOptions, truth: Truth) -> Design | None:
    """Only a strictness that follows `success` makes one d comparable with another."""
    family = family_of(options.policy)
    fixed = family.strictness is None or family.strictness.name in options.set
    threshold_given = family.is_strict_by_threshold and (options.alpha or options.threshold)
    if fixed or threshold_given or options.beta or options.pd:
        return None
    design = design_at(options, truth, None)
    if not design.calculable:
        return None
    if family.finds_its_d and "d" not in options.set:
        return design
    return design_at(options, truth, fastest_d(design.facing(truth.assumed), options.success))


def _designs_around(options: ThresholdOptions, truth: Truth, best: Design | None) -> list[Design]:
    """The default points: round values of d about the best, or else about the policy's usual one."""
    family = family_of(options.policy)
    start = family.checked(family.spelt(options.set)).get("d") or family.parameters["d"].start or MIDDLING_D
    centre = (best or design_at(options, truth, start)).stages[0].d
    step = 2.0 ** round(math.log2(centre / 12)) * (1 if centre > 4 else 2)
    designs = {}
    for steps in STEPS_AROUND:
        try:
            design = design_at(options, truth, (round(centre / step) + steps) * step)
            designs[design.stages[0].d] = design
        except InputError:
            if steps == 0:
                raise
    return list(designs.values())


def _ways(study: Study, designs: list[Design]) -> tuple[list[list[Way]], list[str]]:
    """For each level and engine, its work at each point; and notes on those that are left out."""
    options, notes = study.settings.options, []
    ways: list[list[Way]] = []
    levels = [options.level] if options.level else ["statistic", "waveform"]
    for level in levels if options.trials != 0 else []:
        used = designs
        if level == "waveform" and not designs[0].sampled:
            used = [design_at(options, each.truth, each.stages[0].d, True) for each in designs]
            used = study.designs("designs on samples", used)
        for engine in [options.engine] if options.engine else ["compiled", "simpy"]:
            # Each d has random numbers of its own, or all points would err to the same side.
            jobs = [Job(each, level, engine, options.seed, round(1e6 * each.stages[0].d)) for each in used]
            optional = bool(ways) and options.trials is None
            try:
                counts = _counts(options, jobs, SLOW_WAY_S if optional else math.inf)
            except InputError as reason:
                if not optional:
                    raise
                notes.append(f"Left out, {level} level under {engine}: {reason}.")
                continue
            ways.append(
                [
                    Way(job.design, study.series(f"{level}, {engine}, d[{index}]", job, counts[index]))
                    for index, job in enumerate(jobs)
                ]
            )
    return ways, notes


def _counts(options: SweepOptions, jobs: list[Job], most_s: float) -> list[int | None]:
    """Each job's trials, as `planned_trials`. Refused if together they take over `most_s` seconds."""
    counts = [
        planned_trials(job, options.trials, options.precision, SECONDS_A_WAY / len(jobs), MOST_TRIALS)
        for job in jobs
    ]
    total = sum(
        expected_trials(trials, options.precision) * job.work.seconds(job.engine)
        for job, trials in zip(jobs, counts, strict=True)
    )
    if total > most_s:
        raise InputError(f"it would take {duration(total)}; ask for it with --level and --engine")
    return counts


def _curve(options: ThresholdOptions, truth: Truth, known: list[Prediction]) -> list[Prediction]:
    """The known points, with more between them if they are few. With many cells each takes a while."""
    curve = {each.d: each for each in known}
    wanted = CURVE_POINTS if truth.scenario.timings < MANY_CELLS else FEW_CURVE_POINTS
    if 0 < len(curve) < wanted:
        low, high = min(curve), max(curve)
        ends = (low, high) if high > 1.2 * low else (0.85 * low, 1.2 * high)
        for d in set(np.geomspace(*ends, wanted).tolist()) - curve.keys():
            with suppress(InputError):  # no threshold meets success at this d
                if found := prediction_or_none(design_at(options, truth, d)):
                    curve[found.d] = found
    return [curve[d] for d in sorted(curve)]


def _differences(points: list[Point]) -> list[str]:
    """Where measured and exact differ by more than chance, and why."""
    notes, tests = [], 2 * sum(len(point.measured) for point in points)
    for point, level in product(points, ("statistic", "waveform")):
        # The engines share their first trials, so the one that made more speaks for both.
        measured = max((m for m in point.measured if m.level == level), key=lambda m: m.trials, default=None)
        exact = point.exact
        if exact and measured and measured.design is not point.design:
            exact = prediction_or_none(measured.design)
        if measured and exact and (found := departures(measured, exact, FALSE_NOTE_CHANCE / tests)):
            notes.append(f"At d = {point.d:.4g}, {level} level, {' and '.join(found)}: more than chance.")
    if notes and points[0].exact:
        scenario, approximation = points[0].design.scenario, points[0].exact.approximation
        ratio = points[0].design.truth.cn0_hz / scenario.chip_rate
        if approximation:
            notes.append(f"The calculation only approximates {approximation}: trust the measurement.")
        elif ratio > QUIET_SIDELOBES and scenario.code_name is None:
            notes.append(
                f"C/N0 is {ratio:.2g} of the chip rate, so wrong cells hold the code's sidelobes, which "
                "ideal cells lack. Name the code with --code, and the threshold allows for them."
            )
    return notes
