"""Searches that estimate the noise power in each dwell."""

import numpy as np
import pytest

import pnacq
from tests.agreement import assert_alike, assert_exact, assert_mean

SMALL = {"cells": 12, "cfar": 4, "success": 0.9}


def test_one_look_has_the_closed_forms_of_the_textbooks():
    found = pnacq.predict(cells=10, d=6, alpha=1e-3, cfar=16)
    assert found.threshold == pytest.approx(16 * (1e-3 ** (-1 / 16) - 1))
    assert found.beta == pytest.approx(pnacq.roc(d=6, alpha=1e-3, cfar=16).beta)
    assert pnacq.predict(cells=10, d=6, threshold=found.threshold, cfar=16).alpha == pytest.approx(1e-3)
    assert pnacq.predict(cells=10, beta=found.beta, alpha=1e-3, cfar=16).d == pytest.approx(6)


@pytest.mark.parametrize(
    "options",
    [{"policy": "first-yes"}, {"policy": "tong", "looks": 2}, {"policy": "shortlist"}, {"policy": "maximum"}],
    ids=str,
)
def test_the_calculation_is_exact(options):
    exact = pnacq.predict(**SMALL, **options)
    assert exact.approximation is None and exact.p_wrong <= 0.1001
    assert_exact(pnacq.simulate(**SMALL, **options, trials=1500, engine="simpy", workers=1), exact)


def test_reference_correlators_on_samples_give_the_calculated_results():
    options = SMALL | {"policy": "double-dwell", "cn0": 33}
    measured = pnacq.simulate(**options, level="waveform", engine="simpy", trials=1000, workers=1)
    assert_exact(measured, pnacq.predict(**options, set=measured.parameters))


def test_the_references_hear_a_strong_signal_and_so_mask_its_sidelobes():
    link = {"code": "gold:10:3", "cells": 40, "cells_per_chip": 2, "policy": "single-dwell", "success": 0.99}
    known, estimated = (pnacq.predict(**link, cfar=each).holds_up_to_dbhz for each in (None, 16))
    assert estimated > known + 3
    strong = link | {"cfar": 16, "true_cn0": estimated, "engine": "simpy", "workers": 1}
    on_samples = pnacq.simulate(**strong, level="waveform", trials=300)
    assert_alike(on_samples, pnacq.simulate(**strong, trials=300))
    assert not on_samples.misses_success


def test_fewer_references_cost_time_and_tune_allows_for_it():
    times = [pnacq.predict(cfar=each).mean_time_s for each in (2, 8, 64, 4096, None)]
    assert np.all(np.diff(times) < 0) and times[-2] == pytest.approx(times[-1], rel=0.01)
    default = pnacq.predict(cfar=8, policy="double-dwell")
    tuned = pnacq.tune(cfar=8, policy="double-dwell", trials=2000).designs[0]
    assert default.mean_time_s / 2 < tuned.mean_time_s < default.mean_time_s
    assert_mean(tuned.measured, "mean_time_s", tuned.mean_time_s)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"policy": "bayes-soft"}, "no threshold"),
        ({"cell_alpha": [0.1, 0.2], "cells": 2}, "leave out cfar"),
        ({"code": "mseq:3", "level": "waveform", "cn0": 20}, "7 chips"),
    ],
)
def test_what_cannot_take_it_is_refused(options, words):
    with pytest.raises(pnacq.InputError, match=words):
        pnacq.simulate(cfar=8, **options)
