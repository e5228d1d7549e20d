"""Acquisition time against d, measured with each engine and at each level."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from pnacq.dsp.detector import d_from_snr_db
from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.exact.figures import obstacle
from pnacq.experiments.measurement import QUIET_SIDELOBES, departures, measurement
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.output.folder import write_csv
from pnacq.experiments.predict import Prediction, prediction_or_none
from pnacq.experiments.scenario import Scenario, new_scenario
from pnacq.experiments.simulate import trials_of
from pnacq.experiments.solve import design_from, fastest_d, find_policy
from pnacq.experiments.sweep.result import FALSE_NOTE_CHANCE, Point, Sweep
from pnacq.experiments.sweep.study import Study
from pnacq.experiments.trials import Job, Series, expected_trials
from pnacq.experiments.workload import duration

SECONDS_A_WAY, MOST_TRIALS = 1.0, 20_000
SLOW_WAY_S = 20  # a way that was not asked for is left out if it takes longer
CURVE_POINTS = 25


def sweep_d(study: Study) -> Sweep:
    options = study.settings.options
    designs, best = sweep_designs(options, new_scenario(options))
    if options.trials == 0 and (reason := obstacle(designs[0])):
        raise InputError(f"there are no exact figures for {reason}: ask for some trials")
    designs = _as_first_decided(study, "designs", designs)
    ways, notes = _plan(study, designs)
    points = [Point(design.stages[0].d, prediction_or_none(design), [], design) for design in designs]
    files = study.begin()

    study.run([series for way in ways for _, series in way])
    for way in ways:
        for point, (design, series) in zip(points, way, strict=True):
            point.measured.append(measurement(design, series.tally(), series.job.engine, series.job.level))
    return sweep_of(options, points, best, notes + study.notes + _differences(points), files)


def _as_first_decided(study: Study, key: str, designs: list[Design]) -> list[Design]:
    """Another version's solver, or another machine's, may differ in the last digits."""
    decided = study.ledger.decide(key, lambda: [design.parameters for design in designs])
    return [replace(designs[0], parameters=parameters) for parameters in decided]


def sweep_designs(options: SweepOptions, scenario: Scenario) -> tuple[list[Design], Design | None]:
    """The design at each point, and the fastest of all if it can be calculated."""
    asked, best = asked_ds(options, scenario), _best_design(options, scenario)
    return [design_at(options, scenario, d) for d in asked] or _designs_around(options, scenario, best), best


def sweep_of(
    options: SweepOptions, points: list[Point], best: Design | None, notes: list[str], files: list[Path]
) -> Sweep:
    """The result, with the exact curve. It is saved in `options.out`."""
    exact, scenario = [point.exact for point in points if point.exact], points[0].design.scenario
    # With a fixed threshold the quickest points may be those that lock falsely, so those are passed over.
    found = best and prediction_or_none(best)
    sound = [each for each in exact if each.p_wrong <= 1.001 * (1 - options.success) or found]
    minimum = min(
        [found, *sound] if found else sound,
        key=lambda p: p.mean_time_s * (1 - 1e-9 * (p is found)),
        default=None,
    )
    if exact and not minimum:
        notes = [*notes, f"With this threshold no point meets success = {options.success:g}."]
    elif minimum and not found and minimum.d in (min(p.d for p in exact), max(p.d for p in exact)):
        notes = [*notes, "The fastest point is at an end of the sweep: one beyond it may be faster."]
    curve = _curve(options, scenario, [p for p in (*exact, minimum) if p])
    result = Sweep(points, minimum, notes, files, curve, options.title)
    if options.out:
        from pnacq.experiments.figures.sweep import plot_sweep
        from pnacq.experiments.output.figure import save

        files.append(write_csv(options.out / "sweep.csv", result.csv_rows()))
        files.append(save(plot_sweep(result), options.out / "sweep.png"))
    return result


def asked_ds(options: SweepOptions, scenario: Scenario) -> list[float]:
    named = [*options.d, *map(scenario.d_of, options.dwell), *map(d_from_snr_db, options.snr_db)]
    return list(dict.fromkeys(named))


def design_at(options: SweepOptions, scenario: Scenario, d: float | None, sampled: bool = False) -> Design:
    values = {name: getattr(options, name) for name in DesignOptions.model_fields}
    parameters = {name: value for name, value in options.set.items() if name != "d" or d is None}
    values.update(d=d, dwell=None, snr_db=None, set=parameters)
    one = DesignOptions.model_construct(**values)
    return design_from(one, sampled, scenario)


def _best_design(options: SweepOptions, scenario: Scenario) -> Design | None:
    """Only a strictness that follows `success` makes one d comparable with another."""
    kind = find_policy(options.policy)[1]
    thresholds = options.alpha, options.threshold, options.beta, options.pd
    fixed = kind.strictness in options.set or (kind.strictness == "alpha" and any(thresholds))
    if fixed or options.beta or options.pd:
        return None
    design = design_at(options, scenario, None)
    if obstacle(design):
        return None
    if kind.start["d"] is None and "d" not in options.set:
        return design
    return design_at(options, scenario, fastest_d(design.but(scenario.assumed), options.success))


def _designs_around(options: SweepOptions, scenario: Scenario, best: Design | None) -> list[Design]:
    start = options.set.get("d") or find_policy(options.policy)[1].start["d"] or 6.0
    centre = best.stages[0].d if best else design_at(options, scenario, start).stages[0].d
    step = 2.0 ** round(math.log2(centre / 12)) * (1 if centre > 4 else 2)
    designs = {}
    for steps in (-2, -1, 0, 1, 2, 4):
        try:
            design = design_at(options, scenario, (round(centre / step) + steps) * step)
            designs[design.stages[0].d] = design
        except InputError:
            if steps == 0:
                raise
    return list(designs.values())


def _plan(study: Study, designs: list[Design]) -> tuple[list[list[tuple[Design, Series]]], list[str]]:
    """For each way of measuring, its work at each point."""
    options, notes = study.settings.options, []
    ways: list[list[tuple[Design, Series]]] = []
    levels = [options.level] if options.level else ["statistic", "waveform"]
    for level in levels if options.trials != 0 else []:
        used = designs
        if level == "waveform" and not designs[0].sampled:
            used = [design_at(options, each.scenario, each.stages[0].d, True) for each in designs]
            used = _as_first_decided(study, "designs on samples", used)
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
                    (job.design, study.series(f"{level}, {engine}, d[{index}]", job, counts[index]))
                    for index, job in enumerate(jobs)
                ]
            )
    return ways, notes


def _counts(options: SweepOptions, jobs: list[Job], most_s: float) -> list[int | None]:
    counts = [
        trials_of(options, job.work, job.engine, SECONDS_A_WAY / len(jobs), MOST_TRIALS) for job in jobs
    ]
    total = sum(
        expected_trials(trials, options.precision) * job.work.seconds(job.engine)
        for job, trials in zip(jobs, counts, strict=True)
    )
    if total > most_s:
        raise InputError(f"it would take {duration(total)}; ask for it with --level and --engine")
    return counts


def _curve(options: SweepOptions, scenario: Scenario, known: list[Prediction]) -> list[Prediction]:
    """The known points, with more between them if they are few. With many cells each takes a while."""
    curve, wanted = {each.d: each for each in known}, CURVE_POINTS if scenario.timings < 10**5 else 5
    if 0 < len(curve) < wanted:
        low, high = min(curve), max(curve)
        ends = (low, high) if high > 1.2 * low else (0.85 * low, 1.2 * high)
        for d in set(np.geomspace(*ends, wanted).tolist()) - curve.keys():
            with suppress(InputError):  # no threshold meets success at this d
                if found := prediction_or_none(design_at(options, scenario, d)):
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
        ratio = scenario.true_cn0_hz / scenario.options.chip_rate
        if approximation:
            notes.append(f"The calculation only approximates {approximation}: trust the measurement.")
        elif ratio > QUIET_SIDELOBES and scenario.options.code is None:
            notes.append(
                f"C/N0 is {ratio:.2g} of the chip rate, so wrong cells hold the code's sidelobes, which "
                "ideal cells lack. Name the code with --code, and the threshold allows for them."
            )
    return notes
