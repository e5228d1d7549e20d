"""Where a peak of known shape and unknown height lies, from energies measured around it.

The sum S of |z|^2 over K looks has the root `level` = sqrt(S - K). Its mean is about sqrt(K + energy), and
its variance about 1 at any energy, so that least squares on levels is nearly maximum likelihood.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.dsp.chips import SimulatedShape
from pnacq.kernel import kernel, state

PLACES_A_STEP, PLACES_A_TOLERANCE = 8, 5  # at which the peak is tried, at least
LAGS = 64  # in a look, at which its autocorrelation is summed
CALIBRATED_WITHIN = 1.25  # the factor by which a measured amplitude may have changed since
# The cosines of the angle between an echo and the direct path that are tried where the two overlap.
ECHO_PHASES = (1.0, 0.5, -0.5, -1.0)
# Chips each way that the probes span if there are side peaks. By trial: with 0.5 or 1 it takes longer.
SIDE_PEAK_SPAN = 0.75


@kernel
def level(total: float, looks: float) -> float:
    return math.sqrt(max(total - looks, 0.0))


class PeakModel(NamedTuple):
    """Probes along one axis, and what a peak at each of many places would give in them."""

    probes: Floats  # from the centre
    places: Floats  # likewise
    gains: Floats  # [place, probe]: the share of the peak's amplitude
    step: float  # between neighbouring probes
    tolerance: float  # the error that is still right
    misfits: Floats  # a buffer, for each place
    lowest: float = 0.0  # the peak's d in one look, if calibration has measured it
    highest: float = math.inf

    def fit_peak(self, sums: Floats, looks: float) -> tuple[float, float, float, float]:
        """The likeliest place, and its misfit in nats; then those of no peak, and of the best wrong place."""
        best, nothing, root = 0, 0.0, math.sqrt(looks)
        for probe in range(len(self.probes)):
            nothing += (level(sums[probe], looks) - root) ** 2 / 2
        for place in range(len(self.places)):
            along = norm = misfit = 0.0
            for probe in range(len(self.probes)):
                along += self.gains[place, probe] * math.sqrt(max(sums[probe] - 2 * looks, 0.0))
                norm += self.gains[place, probe] ** 2
            along = min(max(along, self.lowest * root * norm), self.highest * root * norm)
            for probe in range(len(self.probes)):
                energy = (self.gains[place, probe] * along / norm) ** 2
                misfit += (level(sums[probe], looks) - math.sqrt(looks + energy)) ** 2 / 2
            self.misfits[place] = misfit
            best = place if misfit < self.misfits[best] - 1e-9 else best
        rival = nothing
        for place in range(len(self.places)):
            if abs(self.places[place] - self.places[best]) >= self.tolerance - 1e-9:
                rival = min(rival, self.misfits[place])
        return self.places[best], self.misfits[best], nothing, rival


def timing_comparison(
    shape: SimulatedShape, step: float, tolerance: float, delays: Floats, sizes: Floats
) -> PeakModel:
    """In chips. The peak is that of the strongest of these paths, and the centre may be on any of them."""
    delays = delays - delays[np.argmax(sizes)]
    apart = np.abs(delays[:, None] - delays)
    overlapping = bool(np.any((apart > 0) & (apart < 2 * shape.reach)))
    side = math.ceil(shape.reach / step) + 1 if overlapping else 1
    beyond = 1.0  # steps past the last probe, at which the peak is still tried
    if shape.has_side_peaks:
        side, beyond = max(side, math.floor(SIDE_PEAK_SPAN / step)), SIDE_PEAK_SPAN / step
    probes = step * np.unique(np.round(-delays / step)[:, None] + np.arange(-side, side + 1))
    places = _around(-delays, (side + beyond) * step, step, tolerance)
    paths = sizes * shape.correlation(probes[:, None] - places[:, None, None] - delays)
    alone, together = (paths**2).sum(-1), paths.sum(-1) ** 2
    powers = [alone + cosine * (together - alone) for cosine in (ECHO_PHASES if overlapping else [0.0])]
    gains = np.sqrt(np.maximum(np.concatenate(powers), 0))
    return _comparison(probes, np.tile(places, len(powers)), gains, step, tolerance)


def echo_comparison(
    heights: Floats, per_chip: int, probed: Ints, alarming: Ints, tolerance: float
) -> PeakModel:
    """In chips, for measured paths. `heights` are the d of a look, round the code from the strongest.

    The centre may be at any of the delays `alarming`, and the strongest is probed as if it were at one of
    `probed`. Since its height is known, a faint echo far from it cannot pass for it.
    The step is the whole code, since a move would only lose what the probes have measured.
    """
    d, chips = float(heights[0]), len(heights) / per_chip
    gains = heights[(alarming[:, None] - probed) % len(heights)] / d
    comparison = _comparison(-probed / per_chip, -alarming / per_chip, gains, chips, tolerance)
    return comparison._replace(lowest=d / CALIBRATED_WITHIN, highest=d * CALIBRATED_WITHIN)


def signed(delays: Ints, period: int) -> Ints:
    """The same delays, the short way round the code."""
    return (delays + period // 2) % period - period // 2


def frequency_comparison(
    look_s: float, tolerance: float, kept: Callable[[float], float] | None = None
) -> PeakModel:
    """In hertz. `kept` gives the share of the power that a coherent sum of some length keeps.

    What bits and phase noise take from the peak widens it. Their autocorrelation is half the second
    derivative of t^2 kept(t).
    """
    step = 1 / (2 * look_s)
    probes, places = step * np.arange(-1.0, 2), _around(np.zeros(1), 2 * step, step, tolerance)
    lags = np.arange(LAGS + 1) / LAGS
    sums = [0.0, *(lag**2 * (kept(lag * look_s) if kept else 1.0) for lag in lags[1:])]
    weights = np.append(sums[1], np.diff(sums, 2)) * (1 - lags[:-1])
    power = np.cos(2 * np.pi * (probes - places[:, None])[..., None] * look_s * lags[:-1]) @ weights
    return _comparison(probes, places, np.sqrt(np.maximum(power / weights.sum(), 0)), step, tolerance)


def _around(centres: Floats, reach: float, step: float, tolerance: float) -> Floats:
    """Places within reach of any centre, a whole number of them to the tolerance."""
    tolerance = min(tolerance, reach)
    gap = tolerance / max(math.ceil(PLACES_A_STEP * tolerance / step), PLACES_A_TOLERANCE)
    count = math.ceil(reach / gap)
    return gap * np.unique(np.round(centres / gap)[:, None] + np.arange(-count, count + 1))


def _comparison(probes: Floats, places: Floats, gains: Floats, step: float, tolerance: float) -> PeakModel:
    """Of places that fit alike, the nearest comes first and wins."""
    order = np.argsort(np.abs(places), kind="stable")
    order = order[gains[order].max(1) > 1e-6]
    return PeakModel(probes, places[order], gains[order], step, tolerance, state(float, len(order)))
