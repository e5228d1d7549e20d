"""The detector's curves, and a recording's false alarms."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pnacq.experiments.figures.style import axes_or_new, label, new_figure, series

if TYPE_CHECKING:
    from pnacq.experiments.commands.roc import Roc

ALPHA, PD = "alpha: chance of a false alarm, per cell", "pd: chance of detection"


def plot_roc(result: "Roc", ax: Axes | None = None) -> Axes:
    """pd against alpha, at the result's SNR and 3 dB either side."""
    ax = axes_or_new(ax)
    for style, gain_db in ((1, 3), (0, 0), (2, -3)) if result.d else ((0, 0),):
        name = f"SNR {result.snr_db + gain_db:.1f} dB a look" if result.d else "no signal"
        ax.semilogx(*result.pd_against_alpha(gain_db), label=name, **series(style))
    ax.plot(result.alpha, result.pd, "ko", markerfacecolor="white", label="operating point")
    ax.set(ylim=(-0.02, 1.02), xlim=(ax.lines[0].get_xydata()[0][0], 1))  # type: ignore[index]
    return label(ax, ALPHA, PD)


def plot_detection(result: "Roc", ax: Axes | None = None) -> Axes:
    """pd against SNR, at the result's alpha."""
    ax = axes_or_new(ax)
    name = f"CFAR, {result.cfar} reference cells" if result.cfar else "noise power known"
    ax.plot(*result.pd_against_snr(), label=f"{name}, alpha = {result.alpha:.3g}", **series(0))
    if result.cfar:
        ax.plot(*result.pd_against_snr(known_noise=True), label="noise power known", **series(1))
    ax.plot(result.snr_db, result.pd, "ko", markerfacecolor="white", label="operating point")
    ax.set_ylim(-0.02, 1.02)
    return label(ax, "SNR of one look (dB)", PD)


def figure_of_curves(result: "Roc") -> Figure:
    """`plot_roc` and `plot_detection`, side by side."""
    figure = new_figure(10.5, 4.4)
    plot_roc(result, figure.add_subplot(1, 2, 1))
    plot_detection(result, figure.add_subplot(1, 2, 2))
    looks = f"{result.looks} looks" if result.looks > 1 else "one look"
    figure.suptitle(result.title or f"Energy detector, {looks}", parse_math=False)
    return figure


def plot_noise(result: "Roc", ax: Axes | None = None) -> Axes:
    """False alarms against the threshold: in the recording, and in white Gaussian noise."""
    if result.noise is None:
        raise ValueError("this result has no recording: pass noise= to roc")
    ax, noise = axes_or_new(ax), result.noise
    thresholds, white = result.alpha_against_threshold()
    measured = noise.rate_above(thresholds)
    ax.semilogy(thresholds[measured > 0], measured[measured > 0], label="recording", **series(0))
    ax.semilogy(thresholds, white, label="white Gaussian noise", **series(1))
    ax.axhline(result.alpha, label="target", **series(3))
    if noise.threshold and noise.threshold_ci:
        spread = [[noise.threshold - noise.threshold_ci[0]], [noise.threshold_ci[1] - noise.threshold]]
        name = "threshold that meets it, 95 % interval"
        ax.errorbar(noise.threshold, result.alpha, xerr=spread, fmt="ko", mfc="white", capsize=4, label=name)
    ax.set_ylim(max(min(1 / noise.tests, result.alpha) / 3, 1e-300), 1.5)
    return label(ax, "threshold (times the noise energy of one look)", ALPHA, result.title)
