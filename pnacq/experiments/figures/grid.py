"""Mean time over a grid: one axis runs along the page, and each combination of the others is a curve."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatterSciNotation, NullLocator

from pnacq.errors import InputError
from pnacq.experiments.figures.style import label, literal, new_figure, save, series
from pnacq.experiments.figures.times import plot_lock_chance
from pnacq.experiments.results.base import shown
from pnacq.experiments.results.grid import Grid, GridPoint, named

CURVES_A_FIGURE, MOST_FIGURES = 10, 20
NAMES = {
    "cn0": "C/N0 (dB-Hz)",
    "true_cn0": "true C/N0 (dB-Hz)",
    "d": "d, the index of one dwell",
    "snr_db": "SNR of one look (dB)",
    "doppler": "Doppler span each way (Hz)",
    "success": "wanted chance of the right cell",
}
UNITS = {
    "s": ("dwell", "switch_time", "min_dwell", "penalty", "deadline", "fading"),
    "Hz": ("frequency_offset", "linewidth", "jammer_hz", "rf", "pull_in_hz"),
    "Hz/s": ("doppler_rate",),
    "dB": ("jammer_db", "users_db"),
    "chips": ("timing_offset", "pull_in"),
    "chips/s": ("chip_rate", "code_drift"),
    "bit/s": ("bit_rate",),
}

Curves = dict[str, list[GridPoint]]


def plot_grid(grid: Grid, ax: Axes | None = None, against: str | None = None) -> Axes:
    """`against` names the axis along the page. By default it is the longest that holds numbers."""
    if against is not None and against not in grid.axes:
        raise InputError(f"the grid has no axis {against!r}: it has {', '.join(grid.axes)}")
    against = against or _longest(grid)
    return _plot(grid, _curves(grid, against), against, ax)


def save_figures(grid: Grid, out: Path) -> list[Path]:
    """Many curves are dealt over several figures, with the policies of one scenario together."""
    against = _longest(grid)
    curves = list(_curves(grid, against).items())
    policies = len(grid.axes["policy"]) if "policy" in grid.axes and against != "policy" else 1
    size = max(CURVES_A_FIGURE // policies, 1) * policies
    pages = [dict(curves[first : first + size]) for first in range(0, len(curves), size)]
    if len(pages) > MOST_FIGURES:
        grid.notes.append(f"The figures show the first {MOST_FIGURES * size} of {len(curves)} curves.")
    files = [
        save(_plot(grid, page, against, None), out / f"sweep{f'-{number}' * (number > 1)}.png")
        for number, page in enumerate(pages[:MOST_FIGURES], 1)
    ]
    points = [point for point in grid.points if point.measured]
    if 0 < len(points) <= size:
        names = [point.name or point.measured[0].policy for point in points]
        title = grid.title or "Chance of lock against time"
        ax = plot_lock_chance([point.measured[0] for point in points], title=title, names=names)
        files.append(save(ax, out / "lock-time.png"))
    return files


def _numeric(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _longest(grid: Grid) -> str:
    """The axis to draw along the page: the longest of numbers, of those that every policy is on."""

    def merit(name: str) -> tuple[bool, bool, int]:
        values = grid.axes[name]
        shared = all(point.settings[name] is not None for point in grid.points)
        return shared and len(values) > 1, _numeric(values), len(values)

    return max(grid.axes, key=merit, default="")


def _curves(grid: Grid, against: str) -> Curves:
    """The points that differ only along `against`, by the name of their other settings."""
    order = {name: {value: place for place, value in enumerate(axis)} for name, axis in grid.axes.items()}
    others = sorted((name for name in grid.axes if name != against), key=lambda name: name == "policy")
    curves: Curves = defaultdict(list)
    for point in sorted(grid.points, key=lambda p: [order[name].get(p.settings[name], 0) for name in others]):
        if not point.left_out and point.settings.get(against, "") is not None:
            curves[named({k: v for k, v in point.settings.items() if k != against})].append(point)
    return curves


def _plot(grid: Grid, curves: Curves, against: str, ax: Axes | None) -> Axes:
    crowded = len(curves) > 5  # the legend then stands beside the axes
    ax = ax or new_figure(8 + 0.07 * max(map(len, curves)) if crowded else 7.5).add_subplot()
    values = grid.axes.get(against, [""])
    numeric = _numeric(values)
    place = {value: value if numeric else index for index, value in enumerate(values)}
    for index, (name, points) in enumerate(curves.items()):
        points = sorted(points, key=lambda point: place[point.settings.get(against, "")])
        x = np.array([place[point.settings.get(against, "")] for point in points])
        _draw(ax, x, points, series(index, marker=True) | ({} if numeric else {"linestyle": "none"}), name)
    low, high = ax.dataLim.intervaly
    if high > 8 * max(low, 0):
        ax.set_yscale("log")
        if high < 100 * low:
            ax.yaxis.set_minor_formatter(LogFormatterSciNotation(minor_thresholds=(1.5, 0.5)))
    if not numeric:
        ax.set_xticks(range(len(values)), [literal(shown(each)) for each in values], rotation=30, ha="right")
        ax.set_xlim(-0.5, len(values) - 0.5)
    elif min(values) > 0 and np.median(values) < min(values) + (max(values) - min(values)) / 4:
        ax.set_xscale("log")
        if len(values) <= 12:
            ax.set_xticks(values, list(map(shown, values)))
            ax.xaxis.set_minor_locator(NullLocator())
    if crowded:
        ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    measured = any(point.measured for points in curves.values() for point in points)
    return label(ax, _axis_name(against), "mean time (s)" + ", with its 95 % interval" * measured, grid.title)


def _draw(ax: Axes, x: Any, points: list[GridPoint], style: dict[str, Any], name: str) -> None:
    """Marks are measured. The line is exact if that is known all along, and otherwise joins them."""
    exact = [point.exact for point in points if point.exact]
    measured = [each for point in points for each in point.measured]
    if not measured:
        ax.plot(x, [each.mean_time_s for each in exact], label=literal(name), **style)
        return
    mean = np.array([each.mean_time_s for each in measured])
    known = len(exact) == len(points) and not any(each.approximation for each in exact)
    line = [each.mean_time_s for each in exact] if known else mean
    ax.plot(x, line, **style)[0].set_marker("")
    bars = np.abs(np.array([each.mean_time_s_ci for each in measured]).T - mean)
    ax.errorbar(
        x, mean, bars, capsize=2, elinewidth=1, fmt=style["marker"], markersize=5, color=style["color"]
    )
    exactly = known and style["linestyle"] != "none"
    ax.plot([], [], label=literal(f"{name or 'measured'} (line exact)" if exactly else name), **style)


def _axis_name(name: str) -> str:
    unit = next((f" ({unit})" for unit, names in UNITS.items() if name in names), "")
    words = name.removeprefix("set.").removesuffix("_db").removesuffix("_hz").replace("_", " ")
    return NAMES.get(name, literal(words) + unit)
