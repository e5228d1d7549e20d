"""The ranking of tuned designs."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from pnacq.experiments.figures.style import COLOURS, axes_or_new, label, series
from pnacq.experiments.results.describe import scenario_line

if TYPE_CHECKING:
    from pnacq.experiments.tuning.ranking import Ranking


def _rows(ranking: "Ranking", ax: Axes | None, times: list[float], name: str) -> Axes:
    """A bar for each design's mean time, the fastest on top."""
    ax = axes_or_new(ax)
    ax.barh([each for each, _ in ranking.named], times, color=COLOURS[6], label=name, height=0.6)
    ax.invert_yaxis()
    return ax


def _beside(ax: Axes, words: list[str], heading: str) -> None:
    """Words to the right of the bars, one for each."""
    ax.secondary_yaxis("right").set(yticks=range(len(words)), yticklabels=words, ylabel=heading)


def _title(ranking: "Ranking") -> str:
    return ranking.title or scenario_line(ranking.designs[0].design.truth)


def plot_ranking(ranking: "Ranking", ax: Axes | None = None) -> Axes:
    """Each design's mean time and 99th percentile, with its speed-up."""
    designs = [each for _, each in ranking.named]
    ax = _rows(ranking, ax, [each.mean_time_s for each in designs], "mean")
    ax.plot(
        [each.time_99_s for each in designs], range(len(designs)), "kD", markersize=5, label="99th percentile"
    )
    speed_ups = [f"{each.speed_up:.2f}×" if np.isfinite(each.speed_up) else "" for each in designs]
    _beside(ax, speed_ups, "speed-up over first-yes")
    return label(ax, "acquisition time (s)", "policy", _title(ranking))


def plot_weaker(ranking: "Ranking", ax: Axes | None = None) -> Axes:
    """What a signal 3 dB below the design does to each, and one 10 dB above it."""
    designs = [each for _, each in ranking.named]
    ax = _rows(ranking, ax, [each.mean_time_s for each in designs], "as designed")
    weaker, stronger = [each.weaker for each in designs], [each.stronger for each in designs]
    for found, marker, name in ((weaker, "kv", "3 dB weaker"), (stronger, "k^", "10 dB stronger")):
        times = [each.mean_time_s if each else np.nan for each in found]
        ax.plot(times, range(len(times)), marker, label=name, clip_on=False)
    pairs = zip(weaker, stronger, strict=True)
    words = ["\n".join(each.correct if each else "-" for each in pair) for pair in pairs]
    _beside(ax, words, "p_correct: 3 dB weaker, over 10 dB stronger")
    return label(ax, "mean acquisition time (s)", "policy", _title(ranking))


def plot_correlators(ranking: "Ranking", ax: Axes | None = None) -> Axes:
    """The best policy's time against the number of correlators."""
    ax, best, curve = axes_or_new(ax), ranking.designs[0], ranking.time_against_correlators
    sizes, chance = [point.correlators for point in curve], ranking.p_lock or 0.9
    name = f"mean, of {min(point.trials for point in curve)} or more searches"
    ax.loglog(sizes, [point.mean_time_s for point in curve], label=name, **series(0, marker=True))
    name = f"{100 * chance:g} % have locked"
    ax.loglog(sizes, [point.lock_time_s for point in curve], label=name, **series(1, marker=True))
    if deadline := best.design.scenario.deadline:
        ax.axhline(deadline, color="grey", linewidth=1, label="deadline")
    if fewest := ranking.fewest_correlators:
        ax.axvline(fewest, label=f"fewest that meet it: {fewest}", **series(2))
    title = ranking.title or f"{best.policy}, {best.design.cells} cells"
    return label(ax, "correlators", "acquisition time (s)", title)
