"""The distribution of acquisition time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from pnacq.experiments.figures.style import axes_or_new, label, literal, series
from pnacq.experiments.results.describe import scenario_line
from pnacq.experiments.results.measurement import Measurement


def plot_lock_chance(
    measured: Sequence[Measurement],
    ax: Axes | None = None,
    title: str | None = None,
    names: Sequence[str] | None = None,
) -> Axes:
    """The chance of a right lock by each time, among searches that have a signal to find."""
    ax = axes_or_new(ax)
    for index, (each, name) in enumerate(zip(measured, names or [m.policy for m in measured], strict=True)):
        tally, used = each.tally, each.tally.locked > 0
        times = np.append(0, tally.longest[used] * each.design.tick_s)
        chance = np.append(0, np.cumsum(tally.locked[used]) / max(tally.present, 1))
        ax.plot(times, chance, drawstyle="steps-post", label=literal(name), **series(index))
    # Show the times by which 99 % of the locks have come, and the deadline if it is near them.
    ticks = [each.tally.lock_ticks(0.99 * each.p_lock) if each.tally.right else 0 for each in measured]
    end = max(count * each.design.tick_s for count, each in zip(ticks, measured, strict=True))
    deadline = measured[0].design.scenario.deadline
    if deadline and (deadline < 2 * end or not end):
        ax.axvline(deadline, color="grey", linewidth=1, label="deadline")
        end = deadline
    ax.set_xlim(0, 1.05 * end or 1)
    ax.set_ylim(0, 1.02)
    return label(
        ax, "time (s)", "chance of a right lock by then", title or scenario_line(measured[0].design.truth)
    )
