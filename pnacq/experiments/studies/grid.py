"""A grid: one design and one measurement for each combination of the settings."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.engine.trials import Job, planned_trials, result_of
from pnacq.experiments.engine.trials.cluster import Cluster
from pnacq.experiments.engine.trials.pools import POLL_S
from pnacq.experiments.families import family_of
from pnacq.experiments.families.own import is_own
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.grid import WEIGHTS
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.options.truth import truth_from
from pnacq.experiments.results.grid import Grid, GridPoint, grid_notes
from pnacq.experiments.results.prediction import prediction_or_none
from pnacq.experiments.results.progress import progress
from pnacq.experiments.results.sweep import Point
from pnacq.experiments.solve import draft
from pnacq.experiments.store.copies import digest
from pnacq.experiments.studies.identity import copy_of
from pnacq.experiments.studies.pipeline import Course, PlannedPoint, Way
from pnacq.experiments.studies.point_design import decided_design, given_design, is_tuned
from pnacq.experiments.studies.settings import Place, Settings
from pnacq.experiments.studies.study import Study

SECONDS_A_POINT, MOST_TRIALS = 0.5, 20_000  # of computing and of trials, unless told


def course_of_grid(study: Study) -> Course:
    """Plan a point for each combination. A point that fails is left out, with the reason."""
    _refuse_if_no_point_is_allowed(study.settings)
    places, options = list(study.settings.places()), study.settings.options

    def conclude(found: list[Point | InputError], files: list[Path]) -> Grid:
        labels = _labels(study.settings)
        points = [_grid_point(labels, place, each) for place, each in zip(places, found, strict=True)]
        if all(point.left_out for point in points):
            raise InputError(points[0].left_out)
        notes = study.notes + grid_notes(points)
        if options.retune and any(map(is_own, study.settings.values("policy"))):
            notes.append("Your own policy is not tuned: it has the parameters given.")
        return Grid(axes=labels, points=points, minimum=None, notes=notes, files=files, title=options.title)

    return Course(_planned_points(study, places), conclude)


def _planned_points(study: Study, places: list[Place]) -> Iterator[PlannedPoint | InputError]:
    """Each place's design and trials, or why it has none."""
    retune = study.settings.options.retune
    weights: dict[object, Floats] = {}
    with progress("Tuning" if retune else "Designing", len(places)) as advance:
        if study.cluster and retune:
            _tune_on(study.cluster, study, places)
        for place in places:
            try:
                yield _planned(study, place, weights)
            except InputError as reason:
                yield InputError(str(reason))  # without its traceback, which holds the cells
            advance(1)


def _refuse_if_no_point_is_allowed(settings: Settings) -> None:
    """With the first point's reason, before a folder is made."""
    reason = None
    for place in settings.places():
        options = settings.at(place)
        try:
            truth, family = truth_from(options), family_of(options.policy)
            if is_tuned(options):
                draft(truth, family, family.spelt(options.set), options.success, False)
            else:
                given_design(options, truth)
            return
        except InputError as error:
            reason = reason or str(error)
    raise InputError(reason)


def _key(place: Place) -> str:
    """The point's name in the ledger."""
    return " ".join(f"{name}[{index}]" for name, index in place.items())


def _planned(study: Study, place: Place, weights: dict[object, Floats]) -> PlannedPoint:
    """One point, with the design that the ledger has for it or else a new one."""
    options, key = study.settings.at(place), _key(place)
    truth, family = _sharing(truth_from(options), options, weights), family_of(options.policy)
    decided = study.decided_design(f"design, {key}", truth, family, lambda: decided_design(truth, options))
    if "refused" in decided:
        raise InputError(decided["refused"])
    design = Design(truth, family, **decided)
    exact, bare, ways = prediction_or_none(design), design.bare(), []
    if options.trials == 0 and not exact:
        raise InputError(f"{family.name} has no exact figures here: ask for some trials")
    if options.trials != 0:
        # A point's random numbers follow from its own settings, whatever else is in the grid.
        settings = {axis: study.identity[axis]["axis"][at] for axis, at in place.items() if axis != "engine"}
        level, engine = options.level or "statistic", options.engine or "compiled"
        job = Job(design, level, engine, options.seed, int(digest(settings), 16) >> 24)
        trials = planned_trials(job, options.trials, options.precision, SECONDS_A_POINT, MOST_TRIALS)
        ways.append(Way(bare, study.series(key, job, trials)))
    return PlannedPoint(bare, exact and replace(exact, design=bare), ways)


def _sharing(truth: Truth, options: SweepOptions, known: dict[object, Floats]) -> Truth:
    """Points with the same weights hold one copy of them."""

    def shared(name: str, values: Floats | None) -> Floats | None:
        return (
            None if values is None else known.setdefault((name, getattr(options, name), len(values)), values)
        )

    own = {name: shared(name, getattr(truth.scenario, name)) for name in ("prior", "cell_alpha", "cell_beta")}
    return replace(truth.but(**own), other_prior=shared("true_prior", truth.other_prior))


def _tune_on(cluster: Cluster, study: Study, places: list[Place]) -> None:
    """Tune the points on the cluster's workers, and put their designs in the ledger."""
    under_way: dict[Future[Any], str] = {}

    def collect() -> None:
        for task in wait(under_way, POLL_S, FIRST_COMPLETED).done:
            study.ledger.decide(under_way.pop(task), lambda: result_of(task))  # noqa: B023

    for place in places:
        options, key = study.settings.at(place), f"design, {_key(place)}"
        if key in study.ledger.decided or not is_tuned(options):
            continue
        while len(under_way) >= cluster.room():
            collect()
        with suppress(InputError):  # it is met again, and reported, when the point is planned
            alone = options.model_copy(update={"workers": 1})
            under_way[cluster.caller(decided_design, truth_from(options), None)(alone)] = key
    while under_way and cluster.room():
        collect()


def _grid_point(labels: dict[str, list[Any]], place: Place, found: Point | InputError) -> GridPoint:
    settings = {name: values[place[name]] if name in place else None for name, values in labels.items()}
    if isinstance(found, InputError):
        return GridPoint(settings, d=None, exact=None, measured=[], left_out=str(found), design=None)
    return GridPoint(settings, **vars(found), left_out=None)


def _labels(settings: Settings) -> dict[str, list[Any]]:
    """Each axis's values as tables show them: numbers, or words that differ."""
    labels: dict[str, list[Any]] = {}
    for name, axis in settings.axes.items():
        shown = [_label(name, value) for value in axis]
        if len(set(shown)) < len(shown):
            shown = [f"{label} ({index + 1})" for index, label in enumerate(shown)]
        labels[name] = shown
    return labels


def _label(name: str, value: Any) -> Any:
    if copy := copy_of(name, value):
        return copy.name + copy.rows
    if name == "echo":
        return " ".join(_label("", pair) for pair in value) or "none"
    if isinstance(value, tuple):
        return "weights" if name in WEIGHTS else "{:g}:{:g}".format(*value)
    return "none" if value is None else getattr(value, "__name__", value)
