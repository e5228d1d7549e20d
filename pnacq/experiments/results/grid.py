"""What a grid found."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType

from pnacq.experiments.model.design import Design
from pnacq.experiments.options.config import FORMAT_VERSION
from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, shown, table
from pnacq.experiments.results.measurement import Measurement, departures
from pnacq.experiments.results.prediction import Prediction
from pnacq.experiments.results.promise import first_shortfall, warnings
from pnacq.experiments.results.sweep import FALSE_NOTE_CHANCE, no_lock, point_rows, shortfalls, with_margin

MOST_ROWS, MOST_NOTES = 60, 8


@dataclass(frozen=True)
class GridPoint:
    """One combination of the settings, and what was found there."""

    settings: dict[str, Any]  # its value on each axis; None on that of another policy's parameter
    d: float | None
    exact: Prediction | None
    measured: list[Measurement]
    left_out: str | None  # why
    design: Design | None = field(metadata=NOT_IN_JSON, repr=False)

    @property
    def name(self) -> str:
        return named(self.settings)


def named(settings: dict[str, Any]) -> str:
    """A point's settings, in words.

    >>> named({"policy": "tong", "cn0": 40.0, "set.m": None})
    'tong, cn0 = 40'
    """
    return ", ".join(
        value if name == "policy" else f"{name.removeprefix('set.')} = {shown(value)}"
        for name, value in settings.items()
        if value is not None
    )


@dataclass(frozen=True)
class Grid(Result):
    """What `sweep` found over lists or ranges of settings."""

    axes: dict[str, list[Any]]
    points: list[GridPoint]
    minimum: None  # points of different scenarios do not compete
    notes: list[str]
    files: list[Path]
    title: str | None = field(metadata=NOT_IN_JSON)

    def report(self) -> RenderableType:
        points = [point for point in self.points if not point.left_out]
        rows = [self._row(point) for point in points[:MOST_ROWS]]
        columns = [name for name in self._row(points[0]) if any(row[name] is not None for row in rows)]
        times = table(self.title or "Mean time", columns, [[row[name] for name in columns] for row in rows])
        hidden = len(points) - len(rows)
        more = [f"{hidden} more points are in the CSV and the JSON."] if hidden else []
        if any(point.exact and point.exact.approximation for point in points[:MOST_ROWS]):
            more.append("~ marks a calculation that is only approximate.")
        missed = first_shortfall({point.name: shortfalls(point.exact, point.measured) for point in points})
        return Group(*warnings([missed]), times, footer([*more, *self.notes], self.files))

    @staticmethod
    def _row(point: GridPoint) -> dict[str, object]:
        exact, found = point.exact, next(iter(point.measured), None)
        return point.settings | {
            "d": point.d,
            "exact, s": exact and "~" * bool(exact.approximation) + shown(exact.mean_time_s),
            "p_correct": exact.p_correct if exact and not found else None,
            "measured, s": found and with_margin(found.mean_time_s, found.mean_time_s_ci),
            "trials": found and found.trials,
            "wrong": found and found.tally.wrong,
            "no lock": found and no_lock(found),
        }

    def csv_rows(self) -> list[dict[str, object]]:
        """An axis's column holds what was asked for. What came of it is in NAME_in_force."""
        rows = []
        for point in self.points:
            left_out: dict[str, object] = {
                "source": "left out",
                "reason": point.left_out,
                "format_version": FORMAT_VERSION,
            }
            for row in point_rows(point.exact, point.measured) or [left_out]:
                asked = point.settings.keys() - {"policy", "engine", "level"}
                found = {f"{name}_in_force" if name in asked else name: value for name, value in row.items()}
                rows.append(point.settings | found | point.settings)
        return rows


def grid_notes(points: list[GridPoint]) -> list[str]:
    """The points left out, and those where measured and exact differ by more than chance."""
    by_reason = defaultdict(list)
    for point in points:
        if point.left_out:
            by_reason[point.left_out].append(point.name)
    left_out = [
        f"Left out, {names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: {reason}."
        for reason, names in by_reason.items()
    ]
    apart = [
        f"At {point.name}, {' and '.join(found)}: more than chance."
        for point in points
        if point.exact and point.measured and not point.exact.approximation
        if (found := departures(point.measured[0], point.exact, FALSE_NOTE_CHANCE / (2 * len(points))))
    ]
    return _first(left_out) + _first(apart)


def _first(notes: list[str]) -> list[str]:
    more = len(notes) - MOST_NOTES
    return [*notes[:MOST_NOTES], f"And {more} more like these."] if more > 0 else notes
