"""The trace of a joint search, and of the others in a parallel Doppler search."""

import csv
import math

import numpy as np
import pytest
from scipy import special

import pnacq
from pnacq.experiments.engine import step
from pnacq.experiments.engine.clock import simpy_trial
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.trials.job import Block, Job, block_records
from pnacq.experiments.figures.joint_trace import joint_figure
from pnacq.experiments.figures.trace import plot_trace
from pnacq.experiments.model.hypotheses import hypotheses_of
from pnacq.experiments.results.joint_pictures import plane_of

LINK = {"policy": "bayes-joint", "cells": 60, "cells_per_chip": 2, "cn0": 38, "doppler": 3000, "seed": 5}
TEXTBOOK = {"doppler": 0, "cells_per_chip": None}
SHORT_CODE = {"code": "mseq:5", "cells": None, "rf": 1e7, "cn0": 30, "doppler": 500}
COLUMNS = ["time_s", "cell", "cells", "stage", "energy", "llr", "posterior", "probe_chips", "probe_hz"]


def traced(**options):
    return pnacq.trace(**LINK | options)


def columns_of(folder):
    with (folder / "trace.csv").open() as file:
        return csv.DictReader(file).fieldnames


def watched_again(trace, watch):
    """Runs the same trial without the trace's own log."""
    job = Job(trace.design, "statistic", "simpy", LINK["seed"])
    cells, rng = job.draw(Block(0, 1))
    simpy_trial(for_python(job.rig()), int(cells[0]), rng, watch)


@pytest.mark.parametrize(
    "link",
    [
        {},
        {"doppler": 0},
        {"rf": 2e7},
        {"correlators": 3},
        {"prior": "gaussian:3"},
        {"true_cn0": 65},
        {"fading": 0.02, "rf": 1e8},
        {"echo": "1.5:3"},
        {"level": "waveform", "code": "gps:1"},
        TEXTBOOK,
        SHORT_CODE,
    ],
    ids=str,
)
def test_it_is_the_first_trial_and_its_lock_is_as_far_from_the_signal_as_the_engine_says(link):
    trace = traced(**link)
    job = Job(trace.design, link.get("level", "statistic"), "simpy", LINK["seed"])
    record = block_records(job, Block(0, 1))[0]
    assert (len(trace.dwells), trace.locked_cell) == (record[step.DWELLS], record[step.VERDICT])
    errors = [trace.lock.chips - trace.signal.chips, trace.lock.hertz - trace.signal.hertz]
    expected = np.nan_to_num(record[[step.TIMING_ERROR, step.FREQUENCY_ERROR]])
    np.testing.assert_allclose(errors, expected, atol=1e-6)
    for posterior in trace.posteriors.values():
        assert 0.998 < posterior.sum() < 1 + 1e-9
    top, *_, last, _ = joint_figure(trace).axes
    assert (top.get_ylabel(), last.get_xlabel()) == ("delay (chips)", "delay (chips)")
    assert last.get_xlim()[0] < trace.lock.chips < last.get_xlim()[1]
    assert f"lock at {trace.lock.chips:.2f} chips" in str(trace)


@pytest.mark.parametrize("link", [{"rf": 2e7, "frequency_offset": 2500}, {"doppler": 0}, SHORT_CODE], ids=str)
def test_the_pictures_close_in_on_the_signal_where_it_has_drifted_to(link):
    trace = traced(**link)
    history, scenario = trace.history, trace.design.scenario
    if "frequency_offset" in link:
        drifted = history.signal_at(trace.time_s).chips - history.signal_at(0).chips
        assert drifted == pytest.approx(-2500 / 2e7 * 1.023e6 * trace.time_s) and drifted < -1
    likeliest = history.chips[trace.posteriors[trace.time_s].argmax() :][:2].mean()
    assert abs(likeliest - history.signal_at(trace.time_s, likeliest).chips) < scenario.pull_in
    for picture in (history.snapshots[-1], history.close_ups[-1]):
        row, column = np.unravel_index(picture.probability.argmax(), picture.probability.shape)
        chips, hertz = picture.chips[column : column + 2].mean(), picture.hertz[row : row + 2].mean()
        assert abs(chips - history.signal_at(trace.time_s, chips).chips) < scenario.pull_in
        assert abs(hertz - trace.signal.hertz) < scenario.pull_in_hz


def test_a_picture_puts_a_hypothesis_at_its_own_delay_and_frequency():
    design = traced(rf=1e8, deadline=1e-9).design
    grid, plane = hypotheses_of(design), plane_of(design)
    weights = np.zeros((len(grid.hertz), len(grid.prior)))
    weights[3, 41] = 2.0
    delay = grid.first_chips + 41 / 4 - grid.hertz[3] / 1e8 * 1.023e6 * 0.3
    for picture in (
        plane.picture(weights, 4, 0.3, 99),
        plane.close_up(weights, 4, 0.3, plane.place_at(delay + 1)),
    ):
        row, column = np.searchsorted(picture.hertz, grid.hertz[3]), np.searchsorted(picture.chips, delay)
        assert picture.probability[row - 1, column - 1] == picture.probability.sum() == 0.5


def test_each_row_is_its_visit_so_far():
    """Worked out here from the partial sums, at each frequency."""
    trace, rows, visit = traced(), [], []
    grid, stage = hypotheses_of(trace.design), trace.design.stages[0]
    delays = grid.first_chips + np.arange(len(grid.prior)) / grid.steps_a_chip

    def watch(rig, now, verdict):
        visit[:] = [*visit, rig.z[: stage.parts].copy()][-rig.detector.dwells[0] :]
        z, usual = np.concatenate(visit), rig.detector.usual * math.sqrt(len(visit))
        turns = np.outer(grid.hertz, np.arange(len(z)) * stage.seconds / stage.parts)
        sizes = abs(np.exp(-2j * np.pi * turns) @ z) / math.sqrt(len(z))
        llr = math.log(rig.policy.heard[0] @ special.i0(usual * sizes)) - usual**2 / 2
        chips, weights = rig.front.grid.chips(rig.cells[0], 0.0), rig.policy.posterior_of.weights
        near = weights[:, abs(delays - chips) < 1].sum() / weights.sum()
        rows.append((chips, sizes.max() ** 2 / 2, llr, near, grid.hertz[sizes.argmax()]))

    watched_again(trace, watch)
    assert {each.checking for each in trace.dwells} == {False, True}
    logged = [(each.chips, each.energy, each.llr, each.posterior, each.hertz) for each in trace.dwells]
    np.testing.assert_allclose(logged, rows, rtol=1e-6, atol=1e-3)


def test_the_energy_of_a_strong_signal_is_not_that_after_the_gain_was_turned_down():
    trace = traced(true_cn0=68)
    assert trace.dwells[-1].energy > 100 * trace.design.stages[0].d ** 2


def test_both_engines_give_the_same_rows():
    compiled, interpreted = (traced(engine=each, rf=1e8, correlators=2) for each in ("compiled", "simpy"))
    for ours, theirs in zip(*(each.to_json()["dwells"] for each in (compiled, interpreted)), strict=True):
        assert ours == pytest.approx(theirs)
    assert len(compiled.history.marks) == sum(each.cells for each in compiled.dwells) > len(compiled.dwells)


def test_without_a_signal_the_posterior_drains_away(tmp_path):
    trace = traced(p_present=0.001, cells=12, out=tmp_path)
    assert (trace.outcome, trace.signal, trace.lock) == ("gave up", None, None)
    first, *_, last = (each.sum() for each in trace.posteriors.values())
    assert first == pytest.approx(0.001) and last <= 1 - trace.parameters["absent_level"]
    assert columns_of(tmp_path) == [*COLUMNS, "hertz", "chips", "checking"]
    assert "There was no signal." in str(trace)


@pytest.mark.parametrize("deadline", [1e-7, 0.002])
def test_a_deadline_ends_the_pictures(deadline, tmp_path):
    trace = traced(deadline=deadline, out=tmp_path)
    assert trace.outcome == "reached the deadline" and trace.lock is None
    assert len(trace.dwells) == deadline // trace.design.stages[0].seconds
    assert max(trace.posteriors) == trace.history.snapshots[-1].time_s == trace.time_s


def test_a_hand_over_is_marked():
    trace = traced(fading=0.02)
    probes = [each for each in trace.dwells if each.probe_chips is not None]
    assert probes[-1] is trace.dwells[-1] and probes[-1].posterior > 0.99
    assert [each.chips for each in probes] == pytest.approx([each.probe_chips for each in probes], abs=0.25)
    lines = {line.get_label(): line for line in plot_trace(trace).lines}
    assert len(lines["hand-over"].get_xdata()) == len(probes)


def test_what_is_kept_of_a_whole_gps_code_is_small():
    trace = traced(code="gps:1", cells=None, doppler=5000, rf=1575.42e6, deadline=0.2)
    history = trace.history
    kept = [*trace.posteriors.values(), history.marks, *(each.probability for each in history.snapshots)]
    assert len(trace.dwells) > 1000 and sum(each.nbytes for each in kept) < 10e6
    assert np.ptp(history.chips) == pytest.approx(1023)


def test_a_parallel_search_lists_the_energy_and_frequency_of_its_strongest_bin(tmp_path):
    link = {"policy": "triple-dwell", "doppler_search": "parallel", "cells": 200}
    trace = traced(**link, frequency_offset=1800, out=tmp_path)
    own = [each for each in trace.dwells if each.probe_chips is None]
    for each in own:
        assert (each.llr > 0) == (each.energy > trace.design.stages[each.stage].threshold)
    assert abs(own[-1].hertz - 1800) < 1 / trace.design.stages[-1].seconds
    assert columns_of(tmp_path) == [*COLUMNS, "hertz"]


def test_a_serial_search_has_no_more_keys(tmp_path):
    trace = traced(policy="triple-dwell", cells=8, out=tmp_path)
    assert columns_of(tmp_path) == COLUMNS and not {"lock", "signal"} & trace.to_json().keys()
