"""Acquisition time against d."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from pnacq.experiments.describe import scenario_line
from pnacq.experiments.output.figure import axes_or_new, label, series

if TYPE_CHECKING:
    from pnacq.experiments.sweep import Sweep


def plot_sweep(sweep: "Sweep", ax: Axes | None = None) -> Axes:
    """The exact curve, its minimum, and the measured points with their 95 % intervals."""
    ax, design = axes_or_new(ax), sweep.points[0].design
    if sweep.curve:
        name = "calculated" if sweep.curve[0].approximation else "exact"
        ax.plot([p.d for p in sweep.curve], [p.mean_energy for p in sweep.curve], **series(0), label=name)
    if best := sweep.minimum:
        name = f"fastest: d = {best.d:.3f}, T·L = {best.mean_energy:.5g}"
        ax.plot(best.d, best.mean_energy, "k*", markersize=15, markerfacecolor="gold", label=name, zorder=1.9)
    measured = [each for point in sweep.points for each in point.measured]
    ways = list(dict.fromkeys((each.level, each.engine) for each in measured))
    # The ways stand a little apart, so that their bars can be told from each other.
    apart = 0.008 * np.ptp([point.d for point in sweep.points])
    for index, way in enumerate(ways):
        own = [each for each in measured if (each.level, each.engine) == way]
        d = np.array([each.design.stages[0].d for each in own]) + apart * (index - (len(ways) - 1) / 2)
        mean = np.array([each.mean_energy for each in own])
        bars = np.abs(np.array([each.mean_energy_ci for each in own]).T - mean)
        style = series(index + 1, marker=True)
        style["linestyle"] = "none" if sweep.curve else style["linestyle"]
        style["markerfacecolor"] = "white" if way[1] == "simpy" else None
        ax.errorbar(d, mean, bars, capsize=2, elinewidth=1, label="{}, {}".format(*way), **style)
    energies = [each.mean_energy for each in measured] + [each.mean_energy for each in sweep.curve]
    if max(energies) > 5 * min(energies):
        ax.set_yscale("log")
        ax.set_ylim(bottom=min(energies) / 2)
        ax.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.5)))
    rate = 2 * design.scenario.true_cn0_hz
    seconds = ax.secondary_yaxis(
        "right", functions=(lambda e: np.divide(e, rate), lambda s: np.multiply(s, rate))
    )
    seconds.set_ylabel("mean time on the air (s)")
    title = sweep.title or f"{design.policy}: {scenario_line(design.scenario)}"
    return label(ax, "d, the index of one dwell", "T·L, the mean energy (sum of d²)", title)
