"""One look for all figures: readable in grey and by the colour-blind, and drawn without a display."""

import warnings
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours. Each series also has its own dashes and marker.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
MARKERS = "os^Dv<>PXph*d"


def series(index: int, *, marker: bool = False) -> dict[str, Any]:
    """Keywords for `plot` that set the index-th curve apart."""
    style = {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}
    return style | ({"marker": MARKERS[index % len(MARKERS)], "markersize": 5} if marker else {})


def new_figure(width: float = 7.5, height: float = 4.8) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    return new_figure().add_subplot() if ax is None else ax


def literal(words: str) -> str:
    """Users' words for a legend or label: between two dollar signs matplotlib would read formulas."""
    return words.replace("$", r"\$")


def label(ax: Axes, x: str, y: str, title: str | None = None) -> Axes:
    """Name the axes, and add the grid and, if any curve has a label, the legend."""
    ax.set(xlabel=x, ylabel=y)
    if title:
        ax.set_title(title, parse_math=False, wrap=False)
    ax.grid(alpha=0.25)
    if ax.get_legend_handles_labels()[0] and ax.get_legend() is None:
        ax.legend(fontsize="small")
    return ax


def save(drawn: Axes | Figure, path: Path) -> Path:
    figure = drawn.get_figure(root=True)
    assert figure is not None
    with warnings.catch_warnings():
        # A character that the font lacks is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(path, dpi=130)
    return path
