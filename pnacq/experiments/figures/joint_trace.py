"""One joint search: its posterior over delay as time passes, and over delay and frequency as it closes in."""

import math
from string import ascii_lowercase
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from pnacq.arrays import Floats
from pnacq.experiments.figures.style import COLOURS, axes_or_new, new_figure
from pnacq.experiments.results.dwells import JointDwell
from pnacq.experiments.results.joint_pictures import Picture
from pnacq.experiments.results.trace import JointTrace

# The lower half is for what has become less likely than the prior's peak, and shows black dots.
SHADES = LinearSegmentedColormap.from_list("posterior", ["white", "#d6e6f4", "#8fbfe0", "#2766ad", "#0a1445"])
FAINTEST = -2  # a power of ten
HALO = [withStroke(linewidth=3, foreground="white")]
SIGNAL = COLOURS[2]
LOCK: dict[str, Any] = {
    "marker": "o",
    "linestyle": "",
    "color": "black",
    "markersize": 13,
    "markerfacecolor": "none",
    "markeredgewidth": 1.5,
    "path_effects": HALO,
}
CROSS: dict[str, Any] = LOCK | {"marker": "+", "color": SIGNAL, "markersize": 9, "zorder": 3}
PANELS = 4
CLOSE_FREQUENCIES = 10  # to each side, in a close-up
# Each delay must have a pixel, or a narrow peak may go undrawn. So neighbours are added up, to this many.
MOST_ROWS, MOST_COLUMNS = 300, 150


def joint_figure(trace: JointTrace) -> Figure:
    """`plot_timing`, over a row of snapshots."""
    figure, pictures = new_figure(9.6, 6.5), _chosen(trace)
    grid = figure.add_gridspec(2, len(pictures), height_ratios=(3, 2))
    top, norm = figure.add_subplot(grid[0, :]), _norm(trace, pictures)
    mesh = _draw_timing(top, trace, norm)
    for index, (picture, close) in enumerate(pictures):
        ax, letter = figure.add_subplot(grid[1, index]), ascii_lowercase[index]
        _draw_snapshot(ax, trace, picture, norm, close=close)
        if not close:
            ax.set_xlim(top.get_ylim())
        elif trace.design.scenario.doppler:
            ax.set_ylim(_close_band(trace))
        ax.set_title(f"({letter}) {picture.time_s:.4g} s{', close up' if close else ''}", fontsize="medium")
        if index:
            ax.set_ylabel("")
    moments = top.secondary_xaxis("top")
    moments.set_xticks(*_moment_ticks(trace, [picture.time_s for picture, _ in pictures]))
    if trace.signal and trace.design.scenario.doppler:
        top.plot([], [], label="signal, in a snapshot", **CROSS)
    figure.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
    _colour_bar(mesh, figure.axes if trace.design.scenario.doppler else [top])
    return figure


def plot_timing(trace: JointTrace, ax: Axes | None = None) -> Axes:
    """The posterior of each delay against time, with the dwells, the lock and the signal."""
    ax = axes_or_new(ax)
    _colour_bar(_draw_timing(ax, trace, _norm(trace, [])), [ax])
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=6, fontsize="small", frameon=False)
    return ax


def _chosen(trace: JointTrace) -> list[tuple[Picture, bool]]:
    """The snapshots to show, and whether each is a close-up."""
    snapshots, close_ups = trace.history.snapshots, trace.history.close_ups
    if close_ups:
        snapshots = [each for each in snapshots if each.time_s < close_ups[0].time_s]
    # Sooner rather than later, so that one shows the first pass.
    spread = np.linspace(0, 1, PANELS - len(close_ups) + 1)[1:] ** 2 * (len(snapshots) - 1)
    wide = [(snapshots[index], False) for index in np.unique(np.ceil(spread).astype(int))]
    return wide + [(each, True) for each in close_ups]


def _close_band(trace: JointTrace) -> tuple[float, float]:
    """The frequencies of the close-ups: those around the last one's likeliest, and the lock's."""
    last = trace.history.close_ups[-1]
    lead = int(last.probability.sum(1).argmax())
    band = last.hertz[max(lead - CLOSE_FREQUENCIES, 0) : lead + CLOSE_FREQUENCIES + 2].tolist()
    band += [trace.lock.hertz] if trace.lock else []
    return min(band), max(band)


def _moment_ticks(trace: JointTrace, times: list[float]) -> tuple[list[float], list[str]]:
    """Each snapshot's letter at its time. Letters that would overlap are set side by side."""
    names: list[str] = []
    for index, time_s in enumerate(times):
        joined = names.pop() + " " if index and time_s - times[index - 1] < 0.03 * trace.time_s else ""
        names += [""] * bool(joined) + [joined + ascii_lowercase[index]]
    return times, names


def _pooled(probability: Floats, chips: Floats, most: int) -> tuple[Floats, Floats]:
    """The probabilities of fewer and wider columns, and their edges."""
    starts = np.arange(0, len(chips) - 1, math.ceil((len(chips) - 1) / most))
    return np.add.reduceat(probability, starts, 1), chips[[*starts, -1]]


def _shades(trace: JointTrace, probability: Floats, chips: Floats, hertz: Floats | None = None) -> Floats:
    """The power of ten by which each density exceeds the prior's highest. So all panels share a scale."""
    scenario, grid = trace.design.scenario, trace.history.plane.grid
    prior = np.diff(chips) * grid.steps_a_chip * grid.prior.max() * (scenario.p_present or 0.5)
    if hertz is not None and scenario.doppler:
        prior = np.outer(np.diff(hertz) / (2 * scenario.doppler), prior)
    return np.asarray(np.log10(np.maximum(probability / prior, 10.0**FAINTEST)))


def _timing_shades(trace: JointTrace) -> tuple[Floats, Floats]:
    """[delay, time], and the edges between the delays."""
    probability, chips = _pooled(np.array(list(trace.posteriors.values())), trace.history.chips, MOST_ROWS)
    return _shades(trace, probability, chips).T, chips


def _norm(trace: JointTrace, pictures: list[tuple[Picture, bool]]) -> TwoSlopeNorm:
    shades = [_shades(trace, each.probability, each.chips, each.hertz) for each, _ in pictures]
    highest = max(each.max() for each in [_timing_shades(trace)[0], *shades])
    return TwoSlopeNorm(0, FAINTEST, max(math.ceil(highest), 1))


def _colour_bar(mesh: QuadMesh, axes: list[Axes]) -> None:
    powers = range(FAINTEST, round(cast(float, mesh.norm.vmax)) + 1)
    bar = axes[0].figure.colorbar(mesh, ax=axes, aspect=30, pad=0.02, label="posterior ÷ prior's peak")
    bar.set_ticks(powers, labels=[f"$10^{{{power}}}$" if power else "1" for power in powers])


def _draw_timing(ax: Axes, trace: JointTrace, norm: TwoSlopeNorm) -> QuadMesh:
    shades, chips = _timing_shades(trace)
    # The last column, the posterior at the end, gets a width of its own.
    edges = [*trace.posteriors, 1.04 * trace.time_s]
    mesh = ax.pcolormesh(edges, chips, shades, norm=norm, cmap=SHADES, rasterized=True)
    _draw_dwells(ax, trace)
    if trace.signal:
        _draw_paths(ax, trace)
    if trace.lock:
        ax.plot(trace.time_s, trace.lock.chips, label="lock", clip_on=False, **LOCK)
    title = trace.title or f"{trace.policy}: {trace.outcome} after {len(trace.dwells)} dwells"
    ax.set_title(title, parse_math=False)
    # A peaked prior leaves most delays out of the story.
    likely = shades[:, 0] > FAINTEST
    told = np.concatenate([chips[:-1][likely], chips[1:][likely], *(line.get_ydata() for line in ax.lines)])
    low, high = np.nanmin(told), np.nanmax(told)
    ax.set(xlabel="time (s)", ylabel="delay (chips)", xlim=(0, edges[-1]))
    ax.set_ylim(low - 0.02 * (high - low), high + 0.02 * (high - low))
    return mesh


def _draw_dwells(ax: Axes, trace: JointTrace) -> None:
    """Those of one visit run together into a dash."""
    marks, dwells = trace.history.marks, cast(list[JointDwell], trace.dwells)
    size = min(max(150 / math.sqrt(len(marks) + 1), 1.2), 6)
    ax.plot(*marks.T, "k.", markersize=size, markeredgewidth=0)
    ax.plot([], [], "k.", label="dwell")
    for name, marker, colour, chosen in (
        ("check of a peak", "o", COLOURS[5], [each for each in dwells if each.checking]),
        ("hand-over", "s", COLOURS[3], [each for each in dwells if each.probe_chips is not None]),
    ):
        if chosen:
            where = np.array([(each.time_s, each.chips) for each in chosen]).T
            ax.plot(*where, marker, color=colour, markersize=3.5, markeredgewidth=0, label=name)


def _draw_paths(ax: Axes, trace: JointTrace) -> None:
    history, times = trace.history, list(trace.posteriors)
    signal = np.interp(times, list(history.signal), [each.chips for each in history.signal.values()])
    for index, late in enumerate([0.0, *history.echoes]):
        chips = np.array([history.plane.on_ring(each + late) for each in signal])
        # The line breaks where it goes round the code's end.
        chips[1:][~np.isclose(np.diff(chips), np.diff(signal))] = np.nan
        name = ("signal", "other path", None)[min(index, 2)]
        ax.plot(times, chips, ":" if index else "--", color=SIGNAL, linewidth=1.2, zorder=1.5, label=name)


def _draw_snapshot(ax: Axes, trace: JointTrace, picture: Picture, norm: TwoSlopeNorm, *, close: bool) -> None:
    """Without a Doppler search there is one frequency, and so a curve."""
    probability, chips = _pooled(picture.probability, picture.chips, MOST_COLUMNS)
    middle, doppler = float(chips.mean()), trace.design.scenario.doppler
    signal = trace.history.signal_at(picture.time_s, middle if close else None)
    lock = trace.lock if picture.time_s == trace.time_s else None
    if doppler:
        shades = _shades(trace, probability, chips, picture.hertz)
        ax.pcolormesh(chips, picture.hertz, shades, norm=norm, cmap=SHADES, rasterized=True)
        if signal:
            ax.plot(signal.chips, signal.hertz, **CROSS)
        if lock:
            ax.plot(lock.chips, lock.hertz, **LOCK)
        ax.set(ylim=picture.hertz[[0, -1]], ylabel="frequency (Hz)")
    else:
        ax.stairs(probability[0] / np.diff(chips), chips, fill=True, color=SHADES(0.7))
        if signal:
            ax.axvline(signal.chips, linestyle="--", linewidth=1.2, color=SIGNAL)
        if lock:
            ax.plot(lock.chips, 0, clip_on=False, **LOCK)
        ax.set(ylim=(0, None), ylabel="posterior per chip")
    ax.set(xlim=chips[[0, -1]], xlabel="delay (chips)")
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    ax.ticklabel_format(useOffset=False)
    ax.tick_params(labelsize="small")
