"""Acquisition time against d."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from pnacq.experiments.figures.style import axes_or_new, label, series
from pnacq.experiments.results.describe import scenario_line
from pnacq.experiments.results.sweep import Sweep


def plot_sweep(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """The exact curve, its minimum, and the measured points with their 95 % intervals."""
    ax, design = axes_or_new(ax), sweep.points[0].design
    # Switching and penalties take time too, so they are drawn as the energy that this time would carry.
    rate, scenario = 2 * design.truth.cn0_hz, design.scenario
    curve = [rate * each.mean_time_s for each in sweep.curve]
    if curve:
        name = "calculated" if sweep.curve[0].approximation else "exact"
        ax.plot([each.d for each in sweep.curve], curve, **series(0), label=name)
    if best := sweep.minimum:
        name, star = f"fastest: d = {best.d:.3f}, {best.mean_time_s:.4g} s", (best.d, rate * best.mean_time_s)
        ax.plot(*star, "k*", markersize=15, markerfacecolor="gold", label=name, zorder=1.9)
    measured = [each for point in sweep.points for each in point.measured]
    ways = list(dict.fromkeys((each.level, each.engine) for each in measured))
    # The ways stand a little apart, so that their bars can be told from each other.
    apart = 0.008 * np.ptp([point.d for point in sweep.points])
    for index, way in enumerate(ways):
        own = [each for each in measured if (each.level, each.engine) == way]
        d = np.array([each.design.stages[0].d for each in own]) + apart * (index - (len(ways) - 1) / 2)
        mean = rate * np.array([each.mean_time_s for each in own])
        bars = np.abs(rate * np.array([each.mean_time_s_ci for each in own]).T - mean)
        style = series(index + 1, marker=True)
        style["linestyle"] = "none" if curve else style["linestyle"]
        style["markerfacecolor"] = "white" if way[1] == "simpy" else None
        ax.errorbar(d, mean, bars, capsize=2, elinewidth=1, label="{}, {}".format(*way), **style)
    heights = [rate * each.mean_time_s for each in measured] + curve
    if max(heights) > 5 * min(heights):
        ax.set_yscale("log")
        ax.set_ylim(bottom=min(heights) / 2)
        ax.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.5)))
    seconds = ax.secondary_yaxis(
        "right", functions=(lambda e: np.divide(e, rate), lambda s: np.multiply(s, rate))
    )
    seconds.set_ylabel("mean acquisition time (s)")
    energy = (
        "T·L, with switching and penalties"
        if scenario.switch_time or scenario.penalty
        else "T·L, the mean energy"
    )
    title = sweep.title or f"{design.policy}: {scenario_line(design.truth)}"
    return label(ax, "d, the index of one dwell", f"{energy} (sum of d²)", title)
