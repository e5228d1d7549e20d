"""The grid of timings, frequencies and strengths over which a joint search keeps its weights."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.model.design import Design

FEWEST_STEPS = 4  # in a rectangular chip, and more as the peak is steeper
STEPS_A_PULL_IN, BINS_A_PULL_IN = 2, 2.5  # at least
FINENESS = 4  # distances told apart in a step, where Doppler moves the hypotheses off the grid
# Amplitudes over that designed for, and their odds. Without the stronger ones, the flank of a strong signal
# would pass for the peak of a usual one.
WEAKER, WEAKER_ODDS, STRONGER, STRONGER_ODDS = 0.7, 0.1, (1.4, 2.0, 2.9, 4.4), 0.02
# Beside a window lie as many places as the signal may drift over in a search of this energy for each chip.
LONGEST_ENERGY_A_CHIP, MOST_MARGIN = 2000, 2**18
LONGEST_CHECK = 800  # energy
MAX_WEIGHTS = 2**26


class Hypotheses(NamedTuple):
    steps_a_chip: int
    first_chips: float
    prior: Floats  # over the timings
    hertz: Floats
    pace: Floats  # of each frequency, in steps a second
    strengths: Floats
    odds: Floats
    margin: int  # places before the first timing
    places: int

    @property
    def fineness(self) -> int:
        return FINENESS if self.pace.any() else 1

    @property
    def weights(self) -> int:
        return len(self.prior) * len(self.hertz) * len(self.odds)


def hypotheses_of(design: Design) -> Hypotheses:
    """Ask with `design.once`."""
    scenario, per_chip = design.scenario, design.scenario.cells_per_chip
    pull_in, pull_in_hz = (
        (math.inf, math.inf) if design.hand_over else (scenario.pull_in, scenario.pull_in_hz)
    )
    wanted = max(FEWEST_STEPS * scenario.shape.slope, STEPS_A_PULL_IN / pull_in)
    moves = scenario.drift or (scenario.doppler and scenario.rf)
    split = math.ceil(wanted / per_chip - 1e-9) if scenario.off_cell or moves else 1
    steps = split * per_chip
    bins = max(design.stages[0].bins, math.ceil(BINS_A_PULL_IN * 2 * scenario.doppler / pull_in_hz))
    # Between two frequencies the code must not drift by over a step while a peak is checked.
    slip = 2 * scenario.doppler * abs(scenario.chips_a_cycle) * scenario.seconds(math.sqrt(LONGEST_CHECK))
    bins = max(bins, math.ceil(slip * steps))
    strengths, odds = _strengths(scenario.strengths.min(), scenario.strengths.max())
    if (count := scenario.timings * split * bins * len(odds)) > MAX_WEIGHTS:
        raise InputError(
            f"{design.policy} would keep {count:.3g} weights, and may keep {MAX_WEIGHTS}: "
            "give fewer --cells, a narrower --doppler or a shorter span"
        )
    # Each timing has the prior's share of its step. Those on a cell's edges have half from each side.
    edges = (np.arange(scenario.timings * split + 2 - split % 2) - split // 2 - 0.5) / split + 0.5
    prior = np.diff(
        np.interp(edges, np.arange(scenario.timings + 1), np.append(0, np.cumsum(scenario.prior)))
    )
    hertz = (np.arange(bins) - (bins - 1) / 2) * 2 * scenario.doppler / bins
    pace = (scenario.drift + scenario.chips_a_cycle * hertz) * steps
    longest_s = scenario.seconds(math.sqrt(LONGEST_ENERGY_A_CHIP * (len(prior) / steps + 10)))
    margin = (
        min(math.ceil(np.abs(pace).max() * longest_s), MOST_MARGIN) + 2 * steps if scenario.hands_over else 0
    )
    places = len(prior) + 2 * margin
    if scenario.code_name and places >= (period := scenario.period_chips * steps):
        prior = np.bincount(np.arange(len(prior)) % period, prior).astype(float)
        places, margin = period, (period - len(prior)) // 2
    return Hypotheses(steps, -(split // 2) / steps, prior, hertz, pace, strengths, odds, margin, places)


def _strengths(least: float, most: float) -> tuple[Floats, Floats]:
    usual = np.geomspace(least, most, math.ceil(math.log(most / least, STRONGER[0]) - 1e-9) + 1)
    share = (1 - WEAKER_ODDS - STRONGER_ODDS * len(STRONGER)) / len(usual)
    return (
        np.concatenate([[WEAKER * least], usual, most * np.array(STRONGER)]),
        np.array([WEAKER_ODDS, *[share] * len(usual), *[STRONGER_ODDS] * len(STRONGER)]),
    )
