"""The course of every sweep: plan the points, run their trials, measure, and save."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pnacq.errors import InputError
from pnacq.experiments.engine.trials.series import Series
from pnacq.experiments.model.design import Design
from pnacq.experiments.results.grid import Grid
from pnacq.experiments.results.measurement import measurement
from pnacq.experiments.results.prediction import Prediction
from pnacq.experiments.results.sweep import Point, Sweep
from pnacq.experiments.store.saving import save_sweep
from pnacq.experiments.studies.study import Study


class Way(NamedTuple):
    """One measurement of a point. On samples its design may be rounded."""

    design: Design
    series: Series


class PlannedPoint(NamedTuple):
    """A point before its trials are run."""

    design: Design
    exact: Prediction | None
    ways: list[Way]


class Course(NamedTuple):
    """What a sweep of d and a grid differ in. A point that cannot be is the reason why."""

    points: Iterable[PlannedPoint | InputError]  # gone through only once the folder is claimed
    conclude: Callable[[list[Point | InputError], list[Path]], Sweep | Grid]


def run_sweep(study: Study, course: Course) -> Sweep | Grid:
    """The one pipeline, for a sweep of d and for a grid."""
    files, plans = study.begin(), list(course.points)
    study.run([way.series for plan in plans if isinstance(plan, PlannedPoint) for way in plan.ways])
    result = course.conclude([_measured(plan, many=study.settings.is_grid) for plan in plans], files)
    if study.out:
        save_sweep(result, study.out)
    return result


def _measured(plan: PlannedPoint | InputError, *, many: bool) -> Point | InputError:
    """With `many` points, none keeps the tables that this works out."""
    if isinstance(plan, InputError):
        return plan
    measured = []
    for design, series in plan.ways:
        if isinstance(series.result, InputError):
            return series.result
        found = measurement(
            design.bare() if many else design, series.tally(), series.job.engine, series.job.level
        )
        measured.append(replace(found, design=design))
    return Point(plan.design.stages[0].d, plan.exact, measured, plan.design)
