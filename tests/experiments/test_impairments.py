"""Each impairment's closed-form loss, against what both front ends really put out."""

import numpy as np
import pytest

import pnacq
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.trials import Job
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.results.describe import losses_db
from pnacq.experiments.solve import design_from
from tests.agreement import Z, assert_alike, assert_count, assert_exact

LINK = {"cells": 8, "cn0": 40, "d": 5, "alpha": 0.01}


def energies(level, true_cell, cell, count=2500, **options):
    design = design_from(DesignOptions.load(None, LINK | options), sampled=True)
    rig, rng = for_python(Job(design, level, "simpy", 0).rig()), np.random.default_rng(4)
    found = np.empty(count)
    rig.cells[0] = cell
    for trial in range(count):
        rig.front.hide(true_cell, rng)
        rig.front.dwell(rig.cells, 1, 0, 0, rig.z, rng)
        found[trial] = abs(rig.z[0]) ** 2
    return design, found


def assert_energy(found, expected):
    assert abs(found.mean() - expected) < Z * found.std() / len(found) ** 0.5


@pytest.mark.parametrize("level", ["statistic", "waveform"])
@pytest.mark.parametrize(
    "options",
    [
        {"cells_per_chip": 1},
        {"cells_per_chip": 2},
        {"timing_offset": 0.3},
        {"frequency_offset": 300},
        {"doppler": 790},
        {"code_drift": 400, "timing_offset": -0.25, "cells": 7},  # a window widens about its middle cell
        {"doppler_rate": 1.6e6, "frequency_offset": -1000},
        {"linewidth": 300},
        {"bit_rate": 600},
        {"fading": 5e-4},
        {"jammer_db": 20},
        {"code": "gps:1", "users": 10, "users_db": 10},
        {"bits": 1},
        {"bits": 2},
    ],
    ids=str,
)
def test_the_true_cell_keeps_what_the_closed_form_says(options, level):
    design, found = energies(level, 3, 3, 800 if level == "statistic" else 2000, **options)
    lost = losses_db(design)
    if "code_drift" in options:
        del lost["timing"]  # the offset only aligns the dwell at its middle
    if "doppler_rate" in options:
        del lost["frequency"]  # likewise
    assert sum(lost.values()) > 0.25
    assert_energy(found, 2 + design.stages[0].d ** 2 * 10 ** (-sum(lost.values()) / 10))


@pytest.mark.parametrize(
    "options", [{"jammer_db": 20}, {"code": "gps:1", "users": 10, "users_db": 10}, {"bits": 2}]
)
def test_interference_and_quantisation_leave_unit_noise(options):
    assert_energy(energies("waveform", -1, 3, **options)[1], 2)


@pytest.mark.parametrize("level", ["statistic", "waveform"])
def test_an_echo_lies_in_a_later_cell(level):
    design, found = energies(level, 3, 5, 1000, echo="2:-3")
    assert_energy(found, 2 + design.stages[0].d ** 2 * 10**-0.3)


@pytest.mark.parametrize("options", [{"cells_per_chip": 2}, {"doppler": 1000, "linewidth": 100}], ids=str)
def test_whole_searches_agree_at_both_levels(options):
    on_samples = pnacq.simulate(**LINK | options, level="waveform", engine="simpy", trials=1500, workers=1)
    assert_alike(on_samples, pnacq.simulate(**LINK | options, trials=30_000, seed=2))


def test_a_frequency_offset_is_exactly_a_smaller_d():
    options = LINK | {"frequency_offset": 300}
    exact = pnacq.predict(**options)
    assert exact.beta == pytest.approx(pnacq.predict(d=5 * np.sinc(300 * exact.dwell_s), alpha=0.01).beta)
    assert_exact(pnacq.simulate(**options, trials=30_000), exact)


def test_rayleigh_fading_gives_swerlings_chance_of_detection():
    one_dwell = {"cells": 1, "fading": 1e3, "deadline": 1.3e-3}
    measured = pnacq.simulate(**LINK | one_dwell, trials=30_000)
    assert_count(measured.tally.right, measured.trials, 0.01 ** (1 / (1 + 25 / 2)))


def test_a_yes_on_the_flank_of_the_peak_ends_in_a_right_lock():
    options = {"cells": 40, "cells_per_chip": 4, "timing_offset": 0.0, "true_prior": np.eye(40)[20], "d": 60}
    # The sweep meets a quarter of the peak three cells early, and half of it two cells early.
    for share, first_yes in ((0.15, 17), (0.38, 18)):
        trace = pnacq.trace(**options, threshold=(share * 60) ** 2 / 2)
        assert (trace.dwells[-1].cell, trace.outcome) == (first_yes, "right lock")


def test_the_doppler_bins_follow_the_coherent_time():
    short, long = (pnacq.predict(cells=10, cn0=40, doppler=5000, dwell=t, alpha=1e-3) for t in (1e-3, 2e-3))
    assert (short.cells, long.cells) == (150, 300)


def test_a_fixed_offset_shares_evidence_too():
    measured = pnacq.simulate(policy="bayes-soft", cells=16, timing_offset=0.4, success=0.99, trials=5000)
    assert measured.p_wrong_ci[0] < 0.01


def test_a_shortlist_allows_for_the_neighbours():
    measured = pnacq.simulate(policy="shortlist", cells=32, cells_per_chip=2, success=0.99, trials=5000)
    assert measured.p_wrong_ci[0] < 0.01


def test_sharing_evidence_among_neighbours_keeps_the_level():
    measured = pnacq.simulate(policy="bayes-soft", cells=40, cells_per_chip=2, success=0.99, trials=20_000)
    assert measured.p_wrong_ci[1] < 0.01
