"""How many tests a sequential search takes."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pnacq.experiments.figures.style import axes_or_new, label, literal, series


def plot_lengths(
    frequencies: Mapping[str, Mapping[int, int]],
    printed: Sequence[Sequence[int]] = (),
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each algorithm's `Tree.frequencies`, by name. `printed` counts, from length 1 up, become rings."""
    ax = axes_or_new(ax)
    for index, (name, counts) in enumerate(frequencies.items()):
        ax.plot(list(counts), list(counts.values()), label=literal(name), **series(index, marker=True))
    if printed:
        lengths, targets = zip(*(point for row in printed for point in enumerate(row, 1)), strict=True)
        ax.plot(lengths, targets, "o", markersize=10, fillstyle="none", color="0.45", label="printed")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(top=1.4 * ax.dataLim.ymax)  # room for the legend
    return label(ax, "tests until one target is left", "targets", title)
