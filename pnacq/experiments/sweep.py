"""The main job: acquisition time against d, exact and measured."""

import math
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from pnacq.dsp.detector import d_from_snr_db
from pnacq.errors import InputError
from pnacq.experiments.describe import design_report, open_folder, scenario_line, stage_figures
from pnacq.experiments.design import Design
from pnacq.experiments.exact.figures import obstacle
from pnacq.experiments.measurement import QUIET_SIDELOBES, Measurement, departures, measurement
from pnacq.experiments.options.base import Config
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.output.folder import write_csv
from pnacq.experiments.output.progress import progress
from pnacq.experiments.output.result import NOT_IN_JSON, Result, footer, shown, table, text
from pnacq.experiments.predict import Prediction, prediction_or_none
from pnacq.experiments.scenario import Scenario, new_scenario
from pnacq.experiments.simulate import MAX_UNASKED_S
from pnacq.experiments.solve import design_from, fastest_d, find_policy
from pnacq.experiments.trials import Job, run
from pnacq.experiments.workload import affordable_trials, duration, refuse_if_endless

SECONDS_A_WAY, MOST_TRIALS = 1.0, 20_000
SLOW_WAY_S = 20  # a way that was not asked for is left out if its fewest trials take longer
CURVE_POINTS = 25
FALSE_NOTE_CHANCE = 1e-3


@dataclass(frozen=True)
class Point:
    d: float
    exact: Prediction | None
    measured: list[Measurement]
    design: Design = field(metadata=NOT_IN_JSON, repr=False)


@dataclass(frozen=True)
class Sweep(Result):
    points: list[Point]
    minimum: Prediction | None
    notes: list[str]
    files: list[Path]
    curve: list[Prediction] = field(metadata=NOT_IN_JSON, repr=False)
    title: str | None = field(metadata=NOT_IN_JSON)

    def report(self) -> RenderableType:
        design = self.points[0].design
        parts: list[RenderableType] = [text(self.title, "bold")] if self.title else []
        heading = f"{design.policy}: {scenario_line(design.scenario)}"
        if exact := [point.exact for point in self.points if point.exact]:
            columns = ["d", "dwell, s", "alpha", "beta", "p_correct", "dwells", "T·L", "time, s"]
            rows = [
                (p.d, p.dwell_s, p.alpha, p.beta, p.p_correct, p.mean_dwells, p.mean_energy, p.mean_time_s)
                for p in exact
            ]
            parts.append(
                table(f"{'Calculated' if exact[0].approximation else 'Exact'}, {heading}", columns, rows)
            )
        if measured := [(point.d, each) for point in self.points for each in point.measured]:
            columns = ["d", "level", "engine", "trials", "wrong", "no lock", "T·L", "95 % interval"]
            counts = [
                (d, m.level, m.engine, m.trials, m.tally.wrong, round(m.p_no_lock * m.trials), m.mean_energy)
                for d, m in measured
            ]
            intervals = [" to ".join(map(shown, each.mean_energy_ci)) for _, each in measured]
            both = [(*row, interval) for row, interval in zip(counts, intervals, strict=True)]
            parts.append(table("Measured" if exact else f"Measured, {heading}", columns, both))
        if best := self.minimum:
            line = (
                f"Fastest at d = {best.d:.4f}: T·L = {shown(best.mean_energy)}, {shown(best.mean_time_s)} s."
            )
            parts += [text(line, "bold"), design_report(best.design)]
        return Group(*parts, footer(self.notes, self.files))

    def csv_rows(self) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = []
        for point in self.points:
            if point.exact:
                scalars = {
                    k: v for k, v in point.exact.to_json().items() if not isinstance(v, dict | list | None)
                }
                rows.append({"d": point.d, "source": "exact", **point.exact.parameters, **scalars})
            for each in point.measured:
                stage = vars(stage_figures(each.design)[0])
                rows.append({"d": point.d, "source": "measured", **stage, **each.csv_row()})
        return rows


def sweep(config: Config = None, **given: Any) -> Sweep:
    """Acquisition time against d. Each d gets the threshold, or level, that `success` needs."""
    options = SweepOptions.load(config, given)
    if options.level == "audio":
        from pnacq.experiments.loopback.experiment import sweep_on_card

        return sweep_on_card(options)
    scenario = new_scenario(options)
    designs, best = sweep_designs(options, scenario)
    if options.trials == 0 and (reason := obstacle(designs[0])):
        raise InputError(f"there are no exact figures for {reason}: ask for some trials")
    plan, notes = _plan(options, designs)
    files = open_folder(options.out, options, scenario)

    points = [Point(design.stages[0].d, prediction_or_none(design), [], design) for design in designs]
    with progress(
        "Sweeping", sum(trials * job.work.seconds(job.engine) for _, job, trials in plan)
    ) as advance:
        for index, job, trials in plan:
            each = job.work.seconds(job.engine)
            tally = run(job, trials, options.workers, lambda done, each=each: advance(done * each))  # type: ignore[misc]
            points[index].measured.append(measurement(job.design, tally, job.engine, job.level))
    return sweep_of(options, points, best, notes + _differences(points), files)


def sweep_designs(options: SweepOptions, scenario: Scenario) -> tuple[list[Design], Design | None]:
    """The design at each point, and the fastest of all if it can be calculated."""
    asked, best = asked_ds(options, scenario), _best_design(options, scenario)
    return [design_at(options, scenario, d) for d in asked] or _designs_around(options, scenario, best), best


def sweep_of(
    options: SweepOptions, points: list[Point], best: Design | None, notes: list[str], files: list[Path]
) -> Sweep:
    """The result, with the exact curve. It is saved in `options.out`."""
    exact, scenario = [point.exact for point in points if point.exact], points[0].design.scenario
    minimum = (best and prediction_or_none(best)) or min(exact, key=lambda p: p.mean_time_s, default=None)
    curve = _curve(options, scenario, [p.d for p in (*exact, minimum) if p])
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


def _plan(options: SweepOptions, designs: list[Design]) -> tuple[list[tuple[int, Job, int]], list[str]]:
    """For each point and way of measuring, the job and its trials."""
    plan: list[tuple[int, Job, int]] = []
    notes = []
    levels = [options.level] if options.level else ["statistic", "waveform"]
    engines = [options.engine] if options.engine else ["compiled", "simpy"]
    for level in levels if options.trials != 0 else []:
        resample = level == "waveform" and not designs[0].sampled
        used = [
            design_at(options, each.scenario, each.stages[0].d, True) if resample else each
            for each in designs
        ]
        for engine in engines:
            # Each d has random numbers of its own, or all points would err to the same side.
            jobs = [Job(each, level, engine, options.seed, round(1e6 * each.stages[0].d)) for each in used]
            seconds = SECONDS_A_WAY / len(jobs)
            optional = bool(plan) and options.trials is None
            try:
                counts = [
                    options.trials or affordable_trials(job.work, engine, seconds, MOST_TRIALS)
                    for job in jobs
                ]
                for job, trials in zip(jobs, counts, strict=True):
                    refuse_if_endless(job.work, engine, trials, *([] if options.trials else [MAX_UNASKED_S]))
                total = sum(
                    trials * job.work.seconds(engine) for job, trials in zip(jobs, counts, strict=True)
                )
                if optional and total > SLOW_WAY_S:
                    raise InputError(f"it would take {duration(total)}; ask for it with --level and --engine")
            except InputError as reason:
                if not optional:
                    raise
                notes.append(f"Left out, {level} level under {engine}: {reason}.")
                continue
            plan += zip(range(len(jobs)), jobs, counts, strict=True)
    return plan, notes


def _curve(options: SweepOptions, scenario: Scenario, ds: list[float]) -> list[Prediction]:
    if not ds:
        return []
    low, high = (min(ds), max(ds)) if max(ds) > 1.2 * min(ds) else (0.85 * min(ds), 1.2 * max(ds))
    curve = []
    for d in sorted(
        {*ds, *np.geomspace(low, high, CURVE_POINTS if scenario.timings < 10**5 else 7).tolist()}
    ):
        try:
            curve.append(prediction_or_none(design_at(options, scenario, d)))
        except InputError:
            continue  # no threshold meets success at this d
    return [each for each in curve if each]


def _differences(points: list[Point]) -> list[str]:
    """Where measured and exact differ by more than chance, and why."""
    notes, tests = [], 2 * sum(len(point.measured) for point in points)
    for point, level in product(points, ("statistic", "waveform")):
        # The engines share their first trials, so the one that made more speaks for both.
        measured = max((m for m in point.measured if m.level == level), key=lambda m: m.trials, default=None)
        exact = measured and point.exact and prediction_or_none(measured.design)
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
