"""The search surface of a recording."""

import math
from collections.abc import Collection, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from pnacq.arrays import Floats
from pnacq.dsp.acquisition import Surface
from pnacq.experiments.figures.style import COLOURS, axes_or_new, label, new_figure

TIMING, HEIGHT = "start of a code period (ms)", "energy over the floor (dB)"
MAX_BARS = 256


def search_figure(
    surface: Surface, code: str, heights: Mapping[str, float], found: Collection[str], title: str
) -> Figure:
    """`heights` is each code's highest energy over its floor."""
    # One row, as for a short code in a narrow span, makes no map.
    panels = ["map"] * (surface.doppler_hz.size > 1) + ["timing"] + ["codes"] * (len(heights) > 1)
    figure = new_figure(8, 1 + 2.5 * len(panels))
    axes = dict(zip(panels, figure.subplots(len(panels), squeeze=False)[:, 0], strict=True))
    figure.suptitle(f"{title}: {code}{'' if code in found else ' (not found)'}", parse_math=False)
    plot_timing(surface, axes["timing"])
    if "map" in axes:
        plot_surface(surface, axes["map"])
    if "codes" in axes:
        plot_codes(heights, found, axes["codes"])
    return figure


def plot_surface(surface: Surface, ax: Axes | None = None) -> Axes:
    """Energy against timing and Doppler, with the highest point ringed."""
    ax = axes_or_new(ax)
    doppler, period = surface.doppler_hz, 1e3 * surface.period_s
    half = np.ptp(doppler) / max(doppler.size - 1, 1) / 2 or 1
    levels = _decibels(surface.energies)
    extent = (0, period, doppler[0] - half, doppler[-1] + half)
    image = ax.imshow(
        levels, "cividis", aspect="auto", origin="lower", extent=extent, vmin=0, interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label=HEIGHT, pad=0.01)
    row, column = np.unravel_index(levels.argmax(), levels.shape)
    ax.plot(_timings(surface)[column], doppler[row], "o", color="white", fillstyle="none", markersize=16)
    ax.set(xlabel=TIMING, ylabel="Doppler (Hz)")
    return ax


def plot_timing(surface: Surface, ax: Axes | None = None) -> Axes:
    """The surface's row that holds its highest point."""
    ax = axes_or_new(ax)
    row = surface.energies.max(axis=1).argmax()
    words = f"at {surface.doppler_hz[row]:+.5g} Hz"
    ax.plot(_timings(surface), _decibels(surface.energies[row]), color=COLOURS[0], linewidth=0.8, label=words)
    ax.set_xlim(0, 1e3 * surface.period_s)
    return label(ax, TIMING, HEIGHT)


def plot_codes(heights: Mapping[str, float], found: Collection[str], ax: Axes | None = None) -> Axes:
    """A bar for each code's highest peak. Of very many codes, the highest are shown."""
    ax = axes_or_new(ax)
    kept = set(sorted(heights, key=lambda name: -heights[name])[:MAX_BARS])
    names = [name for name in heights if name in kept]
    for present, words, colour in ((True, "found", COLOURS[1]), (False, "not found", "0.8")):
        if places := [place for place, name in enumerate(names) if (name in found) == present]:
            ax.bar(places, _decibels([heights[names[place]] for place in places]), color=colour, label=words)
    step = math.ceil(len(names) / (32 if len(names) < 100 else 16))
    ax.set_xticks(
        range(0, len(names), step), [name.rpartition(":")[2] for name in names[::step]], fontsize="small"
    )
    ax.margins(x=0.01, y=0.25)
    ax.legend(fontsize="small", ncols=2, loc="upper right")
    stems = dict.fromkeys(name.rpartition(":")[0] for name in names)
    ax.xaxis.label.set_parse_math(False)
    return label(ax, f"code ({', '.join(stems)})", "highest peak (dB)")


def _timings(surface: Surface) -> Floats:
    count = surface.energies.shape[1]
    return np.asarray((np.arange(count) + 0.5) * 1e3 * surface.period_s / count)


def _decibels(ratios: ArrayLike) -> Floats:
    return np.asarray(10 * np.log10(np.maximum(ratios, 0.1)))
