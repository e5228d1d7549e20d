"""The hand-over across the echoes that calibration, or listening's long correlation, has measured."""

import math
from dataclasses import replace

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.dsp.peak import echo_comparison, signed
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.hand_over import HandOverPlan, new_plan
from pnacq.hw.audio.calibration import LinkCalibration
from pnacq.hw.audio.front_end import ECHO
from pnacq.hw.audio.listening import PROFILE_STEPS, Overheard

# The strongest path is probed from each echo this strong. A fainter one seldom raises an alarm.
PROBED = 10 ** (-12 / 20)
# In a room the pattern of some paths tells where the others lie, and each probe takes time.
MOST_PROBES, MOST_PATHS = 12, 64
FLANKED = 2  # Paths that are probed early and late too, to place a peak between cells.


def echoes_in_reach(found: LinkCalibration, cells: int) -> tuple[Ints, Floats]:
    """The paths that may share a window with the strongest, which comes first: their delays and sizes."""
    period = len(found.cells)
    delays = signed(np.arange(period), period)
    delays = delays[np.abs(delays) < cells]
    sizes = np.abs(found.cells[delays] / found.cells[0])
    order = np.lexsort((-sizes, delays != 0))
    order = order[sizes[order] >= ECHO]
    return delays[order], sizes[order]


def across_echoes(design: Design, found: LinkCalibration) -> Design:
    """The same design, with a hand-over if there is an echo to lock on.

    It knows how the paths lie to one another, and nothing of where they lie among the cells.
    """
    delays, sizes = echoes_in_reach(found, design.cells)
    if len(delays) == 1:
        return design
    plan, heights = _plan(design), np.abs(found.cells / found.cells[0]) * design.truth.strengths[0]
    probed = delays[sizes >= PROBED][:MOST_PROBES]
    timing = echo_comparison(plan.d * heights, 1, probed, delays[:MOST_PATHS], design.scenario.pull_in)
    # The plan's further looks make up for a peak between two cells, and this one lies on a cell.
    return replace(design, across_echoes=plan._replace(timing=timing, looks=1))


def across_overheard_echoes(design: Design, heard: Overheard) -> Design:
    """The same in listening, where an alarm may lie anywhere on a path's peak."""
    peaks = heard.paths(PROBED)[:MOST_PROBES]
    if len(peaks) == 1:
        return design
    plan = _plan(design)
    heights = heard.profile * math.sqrt(plan.seconds * heard.link.chip_rate_hz)
    probed = np.union1d(peaks, peaks[:FLANKED, None] + np.array([-1, 1]) * PROFILE_STEPS // 2)
    alarming = np.argsort(-heights)[: MOST_PATHS * PROFILE_STEPS]
    alarming = signed(alarming[heights[alarming] >= ECHO * heights[0]], len(heights))
    timing = echo_comparison(heights, PROFILE_STEPS, probed, alarming, design.scenario.pull_in)
    return replace(design, across_echoes=plan._replace(timing=timing))


def _plan(design: Design) -> HandOverPlan:
    return new_plan(design.truth, design.hand_over_success, design.sampled)
