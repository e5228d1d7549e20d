"""The mean length of a candidate list against its capacity."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from pnacq.experiments.figures.style import axes_or_new, label, series
from pnacq.search.candidate_list import mean_length


def plot_list_length(
    objects: int,
    alpha: float,
    largest: int,
    printed: Mapping[int, float] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """F2 for capacities up to `largest`, under its two limits: a full list, and one without bound."""
    plateau, top = mean_length(objects, objects, alpha), mean_length(objects, largest, alpha)
    capacities = np.unique(np.linspace(1, largest, 300).round().astype(int))
    ax = axes_or_new(ax)
    ax.plot(capacities, [mean_length(objects, size, alpha) for size in capacities], label="ours", **series(0))
    ax.axline((0, 0), slope=1, label="always full: $L_x = L$", linewidth=1, **series(1))
    ax.axhline(plateau, label=f"never full: $N (1 - P_2)$ = {plateau:g}", linewidth=1, **series(2))
    if printed:
        ax.plot(list(printed), list(printed.values()), "o", fillstyle="none", color="0.3", label="printed")
    ax.set(xlim=(0, largest), ylim=(0, 1.15 * top or 1))
    return label(ax, "capacity $L$ (entries)", "mean length $L_x$ with no match (entries)", title)
