"""The sound card: its measured impulse response, and the search as it runs."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from pnacq.errors import InputError
from pnacq.experiments.figures.style import COLOURS, axes_or_new, label, series
from pnacq.hw.audio.front_end import ECHO

if TYPE_CHECKING:
    from pnacq.experiments.card.result import Loopback
    from pnacq.experiments.card.view import Moment

FLOOR_DB = -60


def plot_response(result: "Loopback", ax: Axes | None = None) -> Axes:
    """Power by delay, one point a chip. Time is linear as far as the cells reach, and logarithmic beyond."""
    ax, (seconds, power) = axes_or_new(ax), result.response
    ms, db = 1e3 * seconds, 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10)))
    reach = min(max(result.cells - 1, 1) * (ms[1] - ms[0]), ms[-1])
    near, echo_db = np.abs(ms) <= reach * 1.001, 20 * np.log10(ECHO)
    ax.axvspan(-reach, reach, color="0.92", label="in reach of the search")
    ax.plot(ms, db, color=COLOURS[1], linewidth=0.6, label="measured")
    ax.axhline(echo_db, **series(2), linewidth=1, label="a lock above this is on an echo")
    if (echoes := near & (db >= echo_db) & (ms != 0)).any():
        ax.plot(ms[echoes], db[echoes], "^", color=COLOURS[2], markersize=4, label="echoes")
    ax.plot(0, 0, "k*", markersize=13, markerfacecolor="gold", label="strongest path: the right lock")
    ax.set_xscale("symlog", linthresh=reach, linscale=1)
    ticks = [tick for tick in (-10, -2, 0, 2, 10, 30, 100, 300) if tick == 0 or abs(tick) >= reach / 2]
    ax.set_xticks(ticks, [str(tick) for tick in ticks])
    ax.set(xlim=(ms[0], ms[-1]), ylim=(FLOOR_DB - 2, 4))
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, fontsize="small", frameon=False)
    title = (
        result.title or f"Impulse response: the strongest path arrives after {result.latency_s * 1e3:.2f} ms"
    )
    return label(ax, "delay after the strongest path (ms)", "power over the strongest path's (dB)", title)


class SearchPlot:
    """The posterior, redrawn in place."""

    def __init__(self, ax: Axes | None = None):
        self.ax = ax = axes_or_new(ax)
        self.bars = ax.stairs([1.0], fill=True, color=COLOURS[6], label="posterior")
        (self.here,) = ax.plot([], [], "v", color=COLOURS[0], markersize=12, clip_on=False, label="this cell")
        self.truth = ax.axvline(0, **series(2), label="true cell, hidden from the policy")
        ax.set_yscale("log")
        ax.minorticks_off()  # They, and formulas as labels, would take most of the time of a redraw.
        ax.yaxis.set_major_formatter("{x:g}")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)
        label(ax, "cell", "probability", "Calibrating\n")

    def show(self, moment: "Moment") -> None:
        cells, heights = len(moment.posterior), np.maximum(moment.posterior, moment.floor)
        self.bars.set_data(heights, np.arange(cells + 1) - 0.5, moment.floor)
        self.here.set_data([moment.cell], [1.3 * heights[moment.cell]])
        self.truth.set_xdata([moment.true_cell] * 2)
        self.ax.set(xlim=(-0.5, cells - 0.5), ylim=(moment.floor, 2))
        self.ax.set_title(f"{moment.heading}\n{moment.status}", parse_math=False)
        self.ax.figure.canvas.draw_idle()
        self.ax.figure.canvas.flush_events()


def open_window() -> SearchPlot:
    """The window of `--live`. It is refused where there is no display."""
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(num="pnacq loopback", clear=True, figsize=(9, 5))
    figure.subplots_adjust(top=0.87, bottom=0.19)
    if figure.canvas.required_interactive_framework is None:
        pyplot.close(figure)
        raise InputError(
            "--live needs a display and a window toolkit, such as Tk (python3-tk) or PyQt6: "
            "without them, the terminal shows the same"
        )
    plot = SearchPlot(ax)
    pyplot.show(block=False)
    figure.canvas.flush_events()
    return plot
