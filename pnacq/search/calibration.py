"""A threshold for a wanted false-alarm rate, from a detector that only ever says yes or no."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy import special

from pnacq.errors import InputError, RunError
from pnacq.search.arguments import number, whole
from pnacq.search.general.roots import after_noisy_answer

MAX_BATCH = 2**20  # dwells in one call of the detector
MAX_PROBES = 200
PROBE_RISK = 0.02  # of each look that a probe takes at its count
ANSWER_ERROR = 0.05  # how often the bisection expects a probe to name the wrong side


class Calibration(NamedTuple):
    threshold: float  # in the detector's own unit
    measured_alpha: float  # at that threshold, on dwells that had no part in choosing it
    alpha_ci: tuple[float, float]  # holds the alpha asked for and, at the stated confidence, the true one
    dwells: int  # in all
    probes: int  # thresholds tried


def calibrate_threshold(
    detector: Callable[[float, int], int],
    alpha: float,
    tolerance: float = 0.1,
    confidence: float = 0.95,
    bracket: tuple[float, float] = (1e-30, 1e30),
    max_dwells: int = 10**10,
) -> Calibration:
    """The threshold whose false-alarm rate is within `tolerance` (relative) of `alpha`, by noisy bisection.

    `detector(threshold, dwells)` runs that many fresh dwells on noise alone and returns how many said yes.
    Nothing is assumed of the noise but that dwells are independent and alike, and that a higher threshold
    gives fewer yeses. `bracket` is halved on a log scale, or a linear one if it reaches down to 0 or below.

    A probe counts yeses until their rate is clearly above or below alpha, and that answer updates a belief
    over thresholds, whose median is probed next. A threshold that a long probe cannot fault is measured
    afresh, and returned if its Clopper-Pearson interval holds alpha. Such an interval can miss the true
    rate on one side only, and each further attempt halves its risk, so all add up to 1 - confidence at most.
    """
    alpha, tolerance = number("alpha", alpha, 1e-15, 1), number("tolerance", tolerance, 1e-6, 1)
    risk = 1 - number("confidence", confidence, 0.5, 1)
    if not callable(detector):
        raise InputError("the detector must be a function of a threshold and a number of dwells")
    if np.shape(bracket) != (2,):
        raise InputError(f"the bracket must be two thresholds, low and high, not {bracket!r:.40}")
    low, high = number("the bracket's low end", bracket[0]), number("its high end", bracket[1], bracket[0])
    long_run = _dwells_needed(alpha, tolerance, risk)
    # Most calibrations take three or four long runs; the slowest of thousands took 14.
    if 20 * long_run > whole("max_dwells", max_dwells, 1):
        raise InputError(
            f"alpha = {alpha:g} within {tolerance:g} may take {20 * long_run:.2g} dwells, "
            f"over max_dwells = {max_dwells:.2g}: raise that, or the tolerance"
        )
    spent = 0

    def count(threshold: float, dwells: int) -> int:
        nonlocal spent
        if spent + dwells > max_dwells:
            raise RunError(f"no threshold settled within max_dwells = {max_dwells:.2g}: is the noise steady?")
        spent += dwells
        batches = (min(MAX_BATCH, dwells - done) for done in range(0, dwells, MAX_BATCH))
        return sum(whole("the detector's count of yeses", detector(threshold, n), 0, n) for n in batches)

    def too_high(threshold: float) -> bool | None:
        yeses = dwells = 0
        while dwells < long_run:
            more = min(max(dwells, 16), long_run - dwells)
            yeses, dwells = yeses + count(threshold, more), dwells + more
            least, most = _interval(yeses, dwells, PROBE_RISK)
            if not least <= alpha <= most:
                return most < alpha
        return None

    # Asked twice, so that one unlucky count does not refuse a good bracket.
    for end, name, wrong in ((low, "rarer", True), (high, "more frequent", False)):
        if all(too_high(end) is wrong for _ in range(2)):
            raise InputError(
                f"false alarms are {name} than {alpha:g} even at {end:g}, the end of the bracket"
            )

    # The belief is flat between neighbouring edges, on a scale that runs from 0 at `low` to 1 at `high`.
    edges, belief = np.array([0.0, 1.0]), np.ones(1)
    for probes in range(1, MAX_PROBES + 1):
        below = np.append(0, belief.cumsum())
        median, cut = float(np.interp(0.5, below, edges)), int(below.searchsorted(0.5))
        edges, belief = np.insert(edges, cut, median), np.diff(np.insert(below, cut, 0.5))
        threshold = low ** (1 - median) * high**median if low > 0 else low * (1 - median) + high * median
        answer = too_high(threshold)
        if answer is None:
            dwells = _dwells_needed(alpha, tolerance, risk)
            yeses = count(threshold, dwells)
            least, most = _interval(yeses, dwells, risk)
            if alpha * (1 - tolerance) <= least <= alpha <= most <= alpha * (1 + tolerance):
                return Calibration(threshold, yeses / dwells, (least, most), spent, probes)
            answer, risk = yeses < alpha * dwells, max(risk / 2, 1e-300)
        belief = after_noisy_answer(belief, cut, answer, ANSWER_ERROR)
    raise RunError(f"the false-alarm rate jumps past {alpha:g} near the threshold {threshold:.6g}, or drifts")


def _dwells_needed(alpha: float, tolerance: float, risk: float) -> int:
    """Enough for an interval with alpha at one end to keep its other end within the tolerance."""
    # The square root of a count of rare events has a deviation of 1/2, whatever its mean.
    width = -NormalDist().inv_cdf(risk / 2) + 0.1
    return math.ceil((width / (math.sqrt(1 + tolerance) - 1)) ** 2 / alpha)


def _interval(yeses: int, dwells: int, risk: float) -> tuple[float, float]:
    least = special.betaincinv(yeses, dwells - yeses + 1, risk / 2) if yeses else 0.0
    most = special.betainccinv(yeses + 1, dwells - yeses, risk / 2) if yeses < dwells else 1.0
    return float(least), float(most)
