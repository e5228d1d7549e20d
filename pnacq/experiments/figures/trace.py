"""One acquisition: the posterior as it changes, with the dwells and the true cell."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.ticker import MaxNLocator

from pnacq.experiments.figures.joint_trace import HALO, plot_timing
from pnacq.experiments.figures.style import COLOURS, axes_or_new, label
from pnacq.experiments.results.trace import JointTrace, Trace

# Light enough throughout for black dots to show.
SHADES = ListedColormap(colormaps["Blues"](np.linspace(0, 0.75, 128)))


def plot_trace(trace: Trace, ax: Axes | None = None) -> Axes:
    """The posterior of each cell against time, with the dwells, the lock and the true cell."""
    if isinstance(trace, JointTrace):
        return plot_timing(trace, ax)
    ax, cells = axes_or_new(ax), trace.design.cells
    times, picture = list(trace.posteriors), np.array(list(trace.posteriors.values())).T
    # The last column, the belief at the end, gets a width of its own.
    edges = [*times, 1.04 * trace.time_s]
    floor = 0.01 / cells
    rows = np.linspace(-0.5, cells - 0.5, len(picture) + 1)
    mesh = ax.pcolormesh(
        edges, rows, np.maximum(picture, floor), norm=LogNorm(floor, 1), cmap=SHADES, rasterized=True
    )
    ax.figure.colorbar(mesh, ax=ax, label="posterior probability")

    hard, size = trace.design.family.evidence.thresholded, 4 if len(trace.dwells) < 300 else 1
    own = [(each.time_s, each.cell, each.llr) for each in trace.dwells if each.probe_chips is None]
    time, cell, llr = np.array(own).reshape(-1, 3).T
    if probes := [(each.time_s, each.cell) for each in trace.dwells if each.probe_chips is not None]:
        ax.plot(*zip(*probes, strict=True), "k|", markersize=size + 5, label="hand-over")
    plain = llr <= 0 if hard else np.ones(len(llr), bool)
    ax.plot(time[plain], cell[plain], "k.", markersize=size, label="dwell: no" if hard else "dwell")
    if hard:
        ax.plot(time[~plain], cell[~plain], "^", color=COLOURS[5], markersize=size + 2, label="dwell: yes")
    if trace.true_cell is not None:
        ax.axhline(
            trace.true_cell,
            color=COLOURS[2],
            zorder=1.5,
            linestyle="--",
            linewidth=1,
            path_effects=HALO,
            label="true cell",
        )
    if trace.locked_cell is not None:
        ring = {"markersize": 13, "markerfacecolor": "none", "markeredgewidth": 1.5, "clip_on": False}
        ax.plot(trace.time_s, trace.locked_cell, "o", color="black", path_effects=HALO, label="lock", **ring)  # type: ignore[arg-type]
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=5, fontsize="small", frameon=False)
    label(
        ax,
        "time (s)",
        "cell",
        trace.title or f"{trace.policy}: {trace.outcome} after {len(trace.dwells)} dwells",
    )
    ax.grid(False)
    # A peaked prior leaves most cells out of the story.
    told = [*cell, *rows[:-1][picture[:, 0] > floor], *([] if trace.true_cell is None else [trace.true_cell])]
    margin = 0.5 + 0.1 * np.ptp(told) + cells / len(picture)
    ax.set_ylim(max(min(told) - margin, -0.5), min(max(told) + margin, cells - 0.5))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
