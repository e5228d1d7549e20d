"""The sound card: its measured impulse response and band."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pnacq.experiments.figures.style import COLOURS, axes_or_new, label, new_figure, series
from pnacq.hw.audio.front_end import ECHO

if TYPE_CHECKING:
    from pnacq.experiments.card.result import Loopback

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


def plot_band(result: "Loopback", ax: Axes | None = None) -> Axes:
    """The path's gain against frequency, and the link's band."""
    ax, band = axes_or_new(ax), result.band
    db = 10 * np.log10(np.maximum(band.gain, 1e-30))
    ax.axvspan(*np.divide(result.link_band_hz, 1000), color="0.92", label="the link")
    ax.plot(band.hertz / 1000, np.maximum(db, db.max() + FLOOR_DB), color=COLOURS[1], label="measured")
    ax.set(xlim=(0, None), ylim=(db.max() + FLOOR_DB - 2, db.max() + 6))
    return label(ax, "frequency (kHz)", "gain (dB)", f"The path carries {band.in_words()}")


def path_figure(result: "Loopback") -> Figure:
    figure = new_figure(height=7.5)
    above, below = figure.subplots(2, height_ratios=(3, 2))
    plot_response(result, above)
    plot_band(result, below)
    return figure
