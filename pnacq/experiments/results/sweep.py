"""What a sweep of d found."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Group, RenderableType

from pnacq.experiments.engine.intervals import Interval
from pnacq.experiments.model.design import Design
from pnacq.experiments.options.config import FORMAT_VERSION
from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, shown, table, text
from pnacq.experiments.results.describe import design_report, scenario_line, stage_summaries
from pnacq.experiments.results.measurement import Measurement
from pnacq.experiments.results.prediction import Prediction
from pnacq.experiments.results.promise import first_shortfall, warnings

FALSE_NOTE_CHANCE = 1e-3  # that a whole run reports a departure from theory where there is none


@dataclass(frozen=True)
class Point:
    """One d: its calculation if any, and a measurement for each level and engine."""

    d: float
    exact: Prediction | None
    measured: list[Measurement]
    design: Design = field(metadata=NOT_IN_JSON, repr=False)


@dataclass(frozen=True)
class Sweep(Result):
    """Time against d. `minimum` is the fastest design by calculation, and `curve` is for the plot."""

    points: list[Point]
    minimum: Prediction | None
    notes: list[str]
    files: list[Path]
    curve: list[Prediction] = field(metadata=NOT_IN_JSON, repr=False)
    title: str | None = field(metadata=NOT_IN_JSON)

    def report(self) -> RenderableType:
        design = self.points[0].design
        parts: list[RenderableType] = [text(self.title, "bold")] if self.title else []
        heading = f"{design.policy}: {scenario_line(design.truth)}"
        if exact := [point.exact for point in self.points if point.exact]:
            columns = ["d", "dwell, s", "alpha", "beta", "p_correct", "dwells", "T·L", "time, s"]
            rows = [
                (p.d, p.dwell_s, p.alpha, p.beta, p.p_correct, p.mean_dwells, p.mean_energy, p.mean_time_s)
                for p in exact
            ]
            parts.append(
                table(f"{'Calculated' if exact[0].approximation else 'Exact'}, {heading}", columns, rows)
            )
        if self.points[0].measured:
            parts.append(self._measured("" if exact else f", {heading}"))
        if self.minimum:
            parts.append(_fastest(self.minimum))
        missed = first_shortfall({f"d = {shown(p.d)}": shortfalls(p.exact, p.measured) for p in self.points})
        return Group(*warnings([missed]), *parts, footer(self.notes, self.files))

    def _measured(self, heading: str) -> RenderableType:
        """The table of measurements, with a column for each level and engine if there are several."""
        ways = list(zip(*(point.measured for point in self.points), strict=True))
        if len(ways) == 1:
            rows: list[tuple[object, ...]] = [
                (point.d, m.trials, m.tally.wrong, no_lock(m), with_margin(m.mean_energy, m.mean_energy_ci))
                for point, m in zip(self.points, ways[0], strict=True)
            ]
            title = f"Measured{heading}, {ways[0][0].level} level, {ways[0][0].engine} engine"
            return table(title, ["d", "trials", "wrong", "no lock", "T·L (95 %)"], rows)
        rows = [
            (point.d, *(with_margin(m.mean_energy, m.mean_energy_ci) for m in point.measured))
            for point in self.points
        ]
        rows.append(("trials", *(sum(m.trials for m in way) for way in ways)))
        rows.append(("wrong", *(sum(m.tally.wrong for m in way) for way in ways)))
        if any(unlocked := [sum(map(no_lock, way)) for way in ways]):
            rows.append(("no lock", *unlocked))
        columns = ["d", *(f"{way[0].level}\n{way[0].engine}" for way in ways)]
        return table(f"Measured T·L with its 95 % interval{heading}", columns, rows)

    def csv_rows(self) -> list[dict[str, object]]:
        return [
            row | {"d": point.d} for point in self.points for row in point_rows(point.exact, point.measured)
        ]


def _fastest(best: Prediction) -> RenderableType:
    line = f"Fastest at d = {best.d:.4f}: T·L = {shown(best.mean_energy)}, {shown(best.mean_time_s)} s."
    if best.visit or len(best.stages) > 1 or best.looks > 1 or best.losses_db or best.design.bins > 1:
        return Group(text(line, "bold"), design_report(best.design))
    dwell = f"Dwell {shown(best.dwell_s)} s ({best.dwell_samples} samples), SNR {best.snr_db:.2f} dB"
    threshold = f"threshold {shown(best.threshold)} times the mean noise energy"
    return Group(text(line, "bold"), text(f"{dwell}, alpha {shown(best.alpha)},\n{threshold}."))


def shortfalls(exact: Prediction | None, measured: list[Measurement]) -> list[str | None]:
    """An exact result settles it, as some of many counts would blame a sound design by chance."""
    if exact and not exact.approximation and all(each.level == "statistic" for each in measured):
        return [exact.shortfall]
    return [result.shortfall for result in (*measured, exact) if result]


def no_lock(measured: Measurement) -> int:
    """The trials that reached the deadline, or gave up on a signal."""
    return round(measured.p_no_lock * measured.trials)


def with_margin(mean: float, interval: Interval) -> str:
    """To the second digit of the margin.

    >>> with_margin(2831.52, (2795.0, 2868.1)), with_margin(0.033591, (0.0332, 0.03398))
    ('2832 ± 37', '0.03359 ± 0.00039')
    """
    margin = interval[1] - mean
    if not margin > 1e-9 * mean:
        return shown(mean)
    places = max(1 - math.floor(math.log10(margin)), 0)
    return f"{mean:.{places}f} ± {margin:.{places}f}"


def point_rows(exact: Prediction | None, measured: list[Measurement]) -> list[dict[str, object]]:
    """For a CSV: one row for the calculation, and one for each measurement."""
    rows: list[dict[str, object]] = []
    if exact:
        scalars = {k: v for k, v in exact.to_json().items() if not isinstance(v, dict | list | None)}
        rows.append({"d": exact.d, "source": "exact", **exact.parameters, **scalars})
    for each in measured:
        rows.append({"d": 0, "source": "measured", **vars(stage_summaries(each.design)[0]), **each.csv_row()})
    return [row | {"format_version": FORMAT_VERSION} for row in rows]
