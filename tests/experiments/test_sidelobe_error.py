"""The sampled law of a code's sidelobes knows when it is not good enough."""

import numpy as np
import pytest
from scipy import stats

import pnacq
from pnacq.experiments.exact.visits import sidelobe_error, wrong_answer


def enumerated_false_alarm(design):
    """Over every pair of cells and every start."""
    code, stage = design.scenario.code.astype(int), design.stages[0]
    samples, lags = design.samples(stage.d), np.arange(1, design.cells)
    counts = np.zeros(stage.looks * samples**2 + 1)
    for lag in lags:
        product = code * np.roll(code, lag * design.scenario.samples_per_chip)
        running = np.cumsum(np.resize(product, len(code) + stage.looks * samples))
        squares = (running[samples:] - running[:-samples]) ** 2
        energy = sum(squares[look * samples :][: len(code)] for look in range(stage.looks))
        counts += (design.cells - lag) * np.bincount(energy, minlength=len(counts))
    met = np.flatnonzero(counts)
    yes = stats.ncx2.sf(2 * stage.threshold, 2 * stage.looks, met * (stage.d / samples) ** 2)
    return yes @ counts[met] / counts.sum()


@pytest.mark.parametrize(
    ("options", "good"),
    [
        ({"code": "mseq:7", "cn0": 54}, True),
        ({"code": "gps:1", "cn0": 47}, True),
        ({"code": "gps:1", "cn0": 55}, False),
        ({"code": "gps:1", "cn0": 66}, False),
        ({"code": "gps:1", "cn0": 57, "looks": 64}, False),
    ],
    ids=str,
)
def test_the_estimate_tells_a_good_sample_from_a_poor_one(options, good):
    design = pnacq.predict(**options).design
    error = abs(wrong_answer(design, 1.0)[0, 0] / enumerated_false_alarm(design) - 1)
    assert (error < 2e-3) == (sidelobe_error(design) < 2e-3) == good
