"""The figures of Smith (1969). They follow the captions and text; most axis ranges are our choice."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from pnacq.dsp.detector import detection, threshold_for
from pnacq.experiments.exact.smith import best_design, design_at, figures_at
from pnacq.experiments.figures.style import axes_or_new, label, series
from pnacq.search.first_yes import false_lock, uniform_figures
from pnacq.search.posterior import count_tables, knee, update

ALPHA = "alpha: chance of a false alarm in one dwell"
P_CORRECT = "p_correct: chance of ending on the true cell"
SEARCH_ALPHAS = np.geomspace(1e-6, 1e-2, 81)


def plot_update(alpha: float, beta: float, ax: Axes | None = None) -> Axes:
    """Figure 2-1."""
    ax, before = axes_or_new(ax), np.linspace(0, 1, 201)
    for index, (yes, name) in enumerate([(True, "after a yes"), (False, "after a no")]):
        ax.plot(
            before, [update([p, 1 - p], 0, yes, alpha, beta)[0] for p in before], label=name, **series(index)
        )
    knees = np.array([knee(yes, alpha, beta) for yes in (True, False)])
    ax.plot([0, 1], [1, 0], ":", color="grey", linewidth=1)
    ax.plot(knees, 1 - knees, "ko", markerfacecolor="white", label="slope 1")
    ax.legend(loc="center")
    x, y = "probability of the observed cell before the dwell", "its probability after the dwell"
    return label(ax, x, y, f"alpha = {alpha:g}, beta = {beta:g}")


def plot_count_tables(ax: Axes | None = None) -> Axes:
    """Figure 2-2."""
    ax, dwells = axes_or_new(ax), range(1, 31)
    for index, cells in enumerate((20, 10, 5, 2)):
        tables = [float(count_tables(cells, count)) for count in dwells]
        ax.semilogy(dwells, tables, label=f"{cells} cells", **series(index))
    return label(ax, "dwells, J", "tables of yes and no counts, T(N, J)", "the size of an exhaustive search")


def plot_p_correct(cells: int, ax: Axes | None = None) -> Axes:
    """Figure 3-1."""
    ax, alphas = axes_or_new(ax), np.geomspace(1e-3, 0.1, 81)
    for index, (ratio, name) in enumerate([(0.5, "beta = alpha / 2"), (2, "beta = 2 alpha")]):
        chances = [uniform_figures(cells, alpha, ratio * alpha).p_correct for alpha in alphas]
        ax.semilogx(alphas, chances, label=name, **series(index))
    return label(ax, ALPHA, P_CORRECT, f"{cells} equally likely cells")


def plot_false_lock(ax: Axes | None = None) -> Axes:
    """Figure 3-2."""
    ax, alphas = axes_or_new(ax), np.geomspace(1e-4, 0.1, 81)
    for index, dwells in enumerate((100, 10, 1)):
        chances = [false_lock(alpha, dwells) for alpha in alphas]
        ax.loglog(alphas, chances, label=f"cut off after dwell {dwells}", **series(index))
    return label(ax, ALPHA, "chance of a false lock", "no signal in any cell")


def plot_detector(indices: Sequence[float], ax: Axes | None = None) -> Axes:
    """Figure 4-1."""
    ax, alphas = axes_or_new(ax), np.geomspace(1e-6, 1, 121)
    for index, d in enumerate(indices):
        ax.semilogx(alphas, detection(d, threshold_for(alphas)), label=f"d = {d:g}", **series(index))
    return label(ax, ALPHA, "1 - beta: chance of detection in one dwell", "the noncoherent detector")


def plot_dwells_against_alpha(
    cells: int, success: float, indices: Sequence[float], ax: Axes | None = None
) -> Axes:
    """Figure 4-2."""
    ax = axes_or_new(ax)
    for index, d in enumerate(indices):
        dwells = [figures_at(cells, d, alpha).mean_dwells for alpha in SEARCH_ALPHAS]
        ax.loglog(SEARCH_ALPHAS, dwells, label=f"d = {d:g}", **series(index))
    contour = [design_at(cells, d, success) for d in np.linspace(min(indices) - 0.4, max(indices), 69)]
    points = [design.alpha for design in contour], [design.mean_dwells for design in contour]
    ax.loglog(*points, color="grey", linewidth=3, alpha=0.6, label=f"p_correct = {success:g}")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("{x:g}")
    return label(ax, ALPHA, "mean dwells, L", f"{cells} cells (inferred)")


def plot_p_correct_against_alpha(
    cells: int, success: float, indices: Sequence[float], ax: Axes | None = None
) -> Axes:
    """Figure 4-3."""
    ax = axes_or_new(ax)
    for index, d in enumerate(indices):
        chances = [figures_at(cells, d, alpha).p_correct for alpha in SEARCH_ALPHAS]
        ax.semilogx(SEARCH_ALPHAS, chances, label=f"d = {d:g}", **series(index))
    ax.axhline(success, color="grey", linewidth=3, alpha=0.6, label=f"p_correct = {success:g}")
    ax.set_yscale("logit")
    ax.yaxis.set_major_formatter("{x:.8g}")
    return label(ax, ALPHA, P_CORRECT, f"{cells} cells (inferred)")


def plot_time_against_d(cells: int, success: float, indices: Sequence[float], ax: Axes | None = None) -> Axes:
    """Figure 4-4."""
    ax, unit = axes_or_new(ax), min(indices) ** 2
    curve = np.linspace(min(indices), max(indices), 61)
    for ds, style in (
        (curve, series(0)),
        (indices, {"marker": "s", "linestyle": "", "label": "Smith's values of d"}),
    ):
        ax.plot(ds, [design_at(cells, d, success).mean_energy / unit for d in ds], **style)
    best = best_design(cells, success)
    ax.plot(
        best.d, best.mean_energy / unit, "ko", markerfacecolor="white", label=f"minimum, d = {best.d:.4f}"
    )
    y = f"mean time T·L (in dwells of d = {min(indices):g})"
    return label(ax, "performance index d", y, f"{cells} cells (inferred), p_correct = {success:g}")
