"""The hand-over across the echoes that calibration has measured."""

from dataclasses import replace

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.dsp.peak import echo_comparison
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.hand_over import new_plan
from pnacq.hw.audio.calibration import LinkCalibration
from pnacq.hw.audio.front_end import ECHO

# The strongest path is probed from each echo this strong. A fainter one seldom raises an alarm.
PROBED = 10 ** (-12 / 20)
# In a room the pattern of some paths tells where the others lie, and each probe takes time.
MOST_PROBES, MOST_PATHS = 12, 64


def echoes_in_reach(found: LinkCalibration, cells: int) -> tuple[Ints, Floats]:
    """The paths that may share a window with the strongest, which comes first: their delays and sizes."""
    period = len(found.cells)
    delays = np.arange(period) - period // 2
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
    plan = new_plan(design.truth, design.hand_over_success, design.sampled)
    timing = echo_comparison(
        np.abs(found.cells / found.cells[0]),
        delays[sizes >= PROBED][:MOST_PROBES],
        delays[:MOST_PATHS],
        plan.d * float(design.truth.strengths[0]),
    )
    # The plan's further looks make up for a peak between two cells, and this one lies on a cell.
    return replace(design, across_echoes=plan._replace(timing=timing, looks=1))
