"""A grid: one design and one measurement for each combination of the settings."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.measurement import measurement
from pnacq.experiments.options.grid import WEIGHTS
from pnacq.experiments.output.folder import write_csv
from pnacq.experiments.output.progress import progress
from pnacq.experiments.parameters import spelt_parameters
from pnacq.experiments.predict import Prediction, prediction_or_none
from pnacq.experiments.scenario import Scenario, new_scenario
from pnacq.experiments.simulate import trials_of
from pnacq.experiments.solve import draft, find_policy
from pnacq.experiments.sweep.grid_result import Grid, GridPoint, grid_notes
from pnacq.experiments.sweep.identity import digest, weights_file
from pnacq.experiments.sweep.point_design import decided_design, given_design, is_tuned
from pnacq.experiments.sweep.settings import Place, Settings
from pnacq.experiments.sweep.study import Study
from pnacq.experiments.trials import POLL_S, Job, Series, bare, result_of
from pnacq.experiments.trials.cluster import Cluster

SECONDS_A_POINT, MOST_TRIALS = 0.5, 20_000


class Planned(NamedTuple):
    design: Design
    exact: Prediction | None
    series: Series | None


def sweep_grid(study: Study) -> Grid:
    _refuse_if_no_point_is_allowed(study.settings)
    files, places = study.begin(), list(study.settings.places())
    options, labels = study.settings.options, _labels(study.settings)

    plans: list[Planned | InputError] = []
    weights: dict[object, Floats] = {}
    with progress("Tuning" if options.retune else "Designing", len(places)) as advance:
        if study.cluster and options.retune:
            _tune_on(study.cluster, study, places)
        for place in places:
            try:
                plans.append(_planned(study, place, weights))
            except InputError as reason:
                plans.append(InputError(str(reason)))  # without its traceback, which holds the cells
            advance(1)
    study.run([plan.series for plan in plans if isinstance(plan, Planned) and plan.series])

    points = [
        _point(
            {name: values[place[name]] if name in place else None for name, values in labels.items()}, plan
        )
        for place, plan in zip(places, plans, strict=True)
    ]
    if all(point.left_out for point in points):
        raise InputError(points[0].left_out)
    notes = study.notes + grid_notes(points)
    if options.retune and any(isinstance(policy, type) for policy in study.settings.values("policy")):
        notes.append("Your own policy is not tuned: it has the parameters given.")
    grid = Grid(labels, points, None, notes, files, options.title)
    if study.out:
        from pnacq.experiments.figures.grid import save_figures

        files.append(write_csv(study.out / "sweep.csv", grid.csv_rows()))
        files += save_figures(grid, study.out)
    return grid


def _refuse_if_no_point_is_allowed(settings: Settings) -> None:
    reason = None
    for place in settings.places():
        options = settings.at(place)
        try:
            scenario = new_scenario(options)
            if is_tuned(options):
                draft(
                    scenario,
                    options.policy,
                    spelt_parameters(options.policy, options.set),
                    options.success,
                    False,
                )
            else:
                given_design(options, scenario)
            return
        except InputError as error:
            reason = reason or str(error)
    raise InputError(reason)


def _key(place: Place) -> str:
    return " ".join(f"{name}[{index}]" for name, index in place.items())


def _planned(study: Study, place: Place, weights: dict[object, Floats]) -> Planned:
    options, key = study.settings.at(place), _key(place)
    scenario = _sharing(new_scenario(options), weights)
    name, kind, own = find_policy(options.policy)
    # A user's policy has just the parameters given, so there is no solver's answer to keep.
    decide = partial(decided_design, scenario)
    decided = decide() if own else study.ledger.decide(f"design, {key}", decide)
    if "refused" in decided:
        raise InputError(decided["refused"])
    design = Design(scenario, name, kind, decided["parameters"], decided["sampled"], own)
    exact = prediction_or_none(design)
    if options.trials == 0 and not exact:
        raise InputError(f"{name} has no exact figures here: ask for some trials")
    series = None
    if options.trials != 0:
        # A point's random numbers follow from its own settings, whatever else is in the grid.
        settings = {axis: study.identity[axis]["axis"][at] for axis, at in place.items() if axis != "engine"}
        level, engine = options.level or "statistic", options.engine or "compiled"
        job = Job(design, level, engine, options.seed, int(digest(settings), 16) >> 24)
        series = study.series(key, job, trials_of(options, job.work, engine, SECONDS_A_POINT, MOST_TRIALS))
    design = bare(design)
    return Planned(design, exact and replace(exact, design=design), series)


def _sharing(scenario: Scenario, known: dict[object, Floats]) -> Scenario:
    """Points with the same weights hold one copy of them."""
    options, shared = scenario.options, {}
    for name in WEIGHTS:
        source = "prior" if name == "true_prior" and options.true_prior is None else name
        if (values := getattr(scenario, name)) is not None:
            shared[name] = known.setdefault((source, getattr(options, source), len(values)), values)
    return replace(scenario, **shared)  # type: ignore[arg-type]


def _tune_on(cluster: Cluster, study: Study, places: list[Place]) -> None:
    """Put the designs in the ledger."""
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
            scenario = new_scenario(options.model_copy(update={"workers": 1}))
            under_way[cluster.caller(decided_design, scenario, None)()] = key
    while under_way and cluster.room():
        collect()


def _point(settings: dict[str, Any], plan: Planned | InputError) -> GridPoint:
    if isinstance(plan, InputError):
        return GridPoint(settings, None, None, [], str(plan), None)
    design, exact, series = plan
    if series and isinstance(series.result, InputError):
        return _point(settings, series.result)
    measured = []
    if series:
        found = measurement(bare(design), series.tally(), series.job.engine, series.job.level)
        measured.append(replace(found, design=design))
    return GridPoint(settings, design.stages[0].d, exact, measured, None, design)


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
    if name in WEIGHTS and (file := weights_file(value)):
        return file[0]
    if name == "echo":
        return " ".join(_label("", pair) for pair in value) or "none"
    if isinstance(value, tuple):
        return "weights" if name in WEIGHTS else "{:g}:{:g}".format(*value)
    return "none" if value is None else getattr(value, "__name__", value)
