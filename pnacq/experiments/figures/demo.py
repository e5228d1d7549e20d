"""A search through a sound card, for teaching: in a window as it runs, or saved at its end."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pnacq.errors import InputError
from pnacq.experiments.figures.style import COLOURS, label, series
from pnacq.experiments.results.moment import Lane, Moment

MOST_STEMS = 400  # With more dwells than this, the highest of each few is drawn.


class SearchPlot:
    """A row for each policy, and one for the sound. It is redrawn in place."""

    def __init__(self, figure: Figure, lanes: int):
        # A fixed layout: a constrained one would take most of the time of a redraw.
        self.figure, height = figure, 2.9 * (lanes + 1) + 0.4
        figure.set_size_inches(11, height)
        margins = {"left": 0.075, "right": 0.985, "top": 1 - 0.95 / height, "bottom": 0.5 / height}
        axes = figure.subplots(lanes + 1, 2, gridspec_kw=margins | {"hspace": 0.6, "wspace": 0.17})
        self.lanes = [_LanePlot(*row) for row in axes[:-1]]
        self.spectrum, self.peak = axes[-1]
        self.status = figure.suptitle("Calibrating", y=1 - 0.1 / height, parse_math=False)
        (self.heard,) = self.spectrum.plot([], [], color="0.35", label="all that is heard")
        (self.code,) = self.spectrum.plot([], [], **series(2), label="the code's part, by calibration")
        label(self.spectrum, "frequency (kHz)", "dBFS in a hertz").legend(
            loc="lower center", fontsize="small"
        )
        self.bars = self.peak.stairs([0.0], fill=True, color=COLOURS[3])
        label(self.peak, "cell", "energy over the noise's", "Correlation: no lock yet")
        self.peak.xaxis.set_major_locator(MaxNLocator(integer=True))

    def show(self, moment: Moment) -> None:
        spectrum, end = moment.spectrum, max(lane.times.max(initial=1e-3) for lane in moment.lanes)
        for plot, lane in zip(self.lanes, moment.lanes, strict=True):
            plot.show(lane, moment.true_cell, end)
        for line, power in ((self.heard, spectrum.heard), (self.code, spectrum.code)):
            line.set_data(spectrum.hertz / 1000, 10 * np.log10(power + 1e-30))
        self.spectrum.set(xlim=(0, spectrum.hertz[-1] / 1000), ylim=spectrum.range_db, title=spectrum.title())
        if peak := moment.peak:
            edges = np.append(peak.cells, peak.cells[-1] + 1) - 0.5
            self.bars.set_data(peak.energies, edges)
            title = f"Correlation over the search that locked on cell {peak.locked_cell}"
            self.peak.set(xlim=edges[[0, -1]], ylim=(0, 1.1 * peak.energies.max()), title=title)
        self.status.set_text(moment.status)
        self.figure.canvas.draw_idle()
        self.figure.canvas.flush_events()


class _LanePlot:
    def __init__(self, posterior: Axes, energy: Axes):
        self.posterior, self.energy = posterior, energy
        self.heading = posterior.text(
            0, 1.2, "", transform=posterior.transAxes, weight="bold", size=12, parse_math=False
        )
        self.bars = posterior.stairs([1.0], fill=True, color=COLOURS[6])
        (self.here,) = posterior.plot([], [], "v", color=COLOURS[0], markersize=9, label="this cell")
        self.truth = posterior.axvline(0, **series(2), label="true cell, hidden from the policy")
        posterior.set_yscale("log")
        posterior.minorticks_off()  # They, and formulas as labels, would take most of the time of a redraw.
        posterior.yaxis.set_major_formatter("{x:g}")
        posterior.xaxis.set_major_locator(MaxNLocator(integer=True))
        label(posterior, "cell", "probability", "Posterior")
        posterior.legend(loc="upper left", fontsize="small", ncols=2, borderaxespad=0.2)
        self.stems = energy.vlines([], [], [], color=COLOURS[1], linewidth=0.8)
        (self.passed,) = energy.plot([], [], "^", color=COLOURS[3], label="over the threshold")
        (self.probes,) = energy.plot([], [], ".", color=COLOURS[4], label="hand-over")
        (self.threshold,) = energy.plot([], [], **series(2), drawstyle="steps-pre", label="threshold")
        energy.set(xlabel="time (s)", ylabel="energy over the noise's")
        energy.grid(alpha=0.25)

    def show(self, lane: Lane, true_cell: int, end_s: float) -> None:
        cells, heights = len(lane.posterior), np.maximum(lane.posterior, lane.floor)
        self.heading.set_text(lane.heading)
        self.bars.set_data(heights, np.arange(cells + 1) - 0.5, lane.floor)
        self.here.set_data([lane.cell], [1.6 * heights[lane.cell]])
        self.truth.set_xdata([true_cell] * 2)
        self.posterior.set(
            xlim=(-0.5, cells - 0.5),
            ylim=(lane.floor, 20),
            yticks=10.0 ** np.arange(np.ceil(np.log10(lane.floor)), 1),
        )

        times, energies = lane.times, lane.energies
        starts = np.arange(0, len(times), len(times) // MOST_STEMS + 1)
        tops = np.maximum.reduceat(energies, starts) if len(times) else energies
        self.stems.set_segments([[(at, 0), (at, top)] for at, top in zip(times[starts], tops, strict=True)])
        for line, chosen in ((self.passed, energies > lane.thresholds), (self.probes, lane.probing)):
            line.set_data(times[chosen], energies[chosen])
        self.threshold.set_data(
            np.append(0 * times[:1], times), np.append(lane.thresholds[:1], lane.thresholds)
        )
        self.energy.set(xlim=(0, 1.03 * end_s), ylim=(0, 1.1 * lane.top), title=lane.energy_title)
        drawn = [
            line for line in (self.threshold, self.passed, self.probes) if np.isfinite(line.get_ydata()).any()
        ]
        self.energy.legend(
            handles=drawn, loc="upper left", fontsize="small", ncols=3, frameon=bool(drawn), borderaxespad=0.2
        )


def demo_figure(moment: Moment) -> Figure:
    plot = SearchPlot(Figure(), len(moment.lanes))
    plot.show(moment)
    return plot.figure


def open_window(lanes: int) -> SearchPlot:
    """The window of `--live`. It is refused where there is no display."""
    from matplotlib import pyplot

    figure = pyplot.figure("pnacq loopback", dpi=80, clear=True)  # A race then fits a projector of 768 lines.
    if figure.canvas.required_interactive_framework is None:
        pyplot.close(figure)
        raise InputError(
            "--live needs a display and a window toolkit, such as Tk (python3-tk) or PyQt6: "
            "without them, the terminal shows the same"
        )
    plot = SearchPlot(figure, lanes)
    pyplot.show(block=False)
    figure.canvas.flush_events()
    return plot
