"""Grids, and precision in place of trials."""

import math
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pnacq
from pnacq import InputError
from pnacq.experiments.engine import step
from pnacq.experiments.engine.tally import Tally, tally_of
from pnacq.experiments.engine.trials import Job, Series, run
from pnacq.experiments.engine.trials.job import BlockSizes, block_records
from pnacq.experiments.figures.grid import plot_grid
from pnacq.experiments.options.grid import axes_of

CONFIGS = Path(__file__).parents[2] / "configs"
ONE_WAY = {"level": "statistic", "engine": "compiled"}


@pytest.mark.parametrize(
    ("values", "axes"),
    [
        ({"prior": [1, 2], "cell_beta": np.ones(2), "cn0_range": [30, 40], "echo": ["1:-3", [2, -6]]}, {}),
        ({"echo": [], "cn0": np.float64(3), "trials": [1, 2]}, {}),
        ({"prior": ["uniform", [1, 2]]}, {"prior": ["uniform", [1, 2]]}),
        ({"prior": np.eye(2)}, {"prior": [[1, 0], [0, 1]]}),
        ({"cn0_range": ["30:40", [35, 45]]}, {"cn0_range": ["30:40", [35, 45]]}),
        ({"echo": [[], ["1:-3"]]}, {"echo": [[], ["1:-3"]]}),
        ({"cn0": {"from": 0.3, "to": -0.1, "step": -0.1}}, {"cn0": [0.3, 0.2, 0.1, 0, -0.1]}),
        ({"alpha": {"from": 1e-6, "to": 1e-4, "factor": 10}}, {"alpha": [1e-6, 1e-5, 1e-4]}),
        ({"cells": {"from": 10, "to": 40, "factor": 2**0.5}}, {"cells": [10, 14, 20, 28, 40]}),
        ({"set": {"m": {"from": 2, "to": 5, "step": 2}, "n": 6}}, {"set.m": [2, 4]}),
    ],
)
def test_what_is_an_axis(values, axes):
    assert axes_of(values) == axes


def test_each_point_is_what_predict_gives_and_measures_the_same():
    grid = pnacq.sweep(policy=["first-yes", "m-of-n"], cells=[10, 30], cn0=40, set={"m": [5, 6]}, trials=2000)
    assert [tuple(point.settings.values()) for point in grid.points] == [
        ("first-yes", 10, None),
        ("first-yes", 30, None),
        *(("m-of-n", cells, m) for cells in (10, 30) for m in (5, 6)),
    ]
    for point in grid.points:
        policy, cells, m = point.settings.values()
        exact = pnacq.predict(policy=policy, cells=cells, cn0=40, set={"m": m} if m else {})
        assert point.exact.mean_time_s == exact.mean_time_s
        assert abs(point.measured[0].mean_time_s - exact.mean_time_s) < 5 * exact.std_time_s / math.sqrt(2000)
    assert len(plot_grid(grid).get_legend().get_texts()) == 3
    assert len(plot_grid(grid, against="set.m").get_legend().get_texts()) == 2


def test_a_points_trials_depend_on_its_own_settings_and_on_no_engine():
    def dwells(**axes):
        return [point.measured[0].mean_dwells for point in pnacq.sweep(cells=10, trials=50, **axes).points]

    first, second = dwells(cn0=[40, 45])
    assert first != second  # C/N0 changes no count of dwells, but each point has its own random numbers
    assert dwells(cn0=[45, 30], engine=["compiled", "simpy"])[:2] == [second, second]


def test_a_point_that_is_not_allowed_is_reported(cli):
    Path("g.toml").write_text(
        'policy = ["first-yes", "bayes-held"]\ncells = [10, 2000]\ncode = ["none", "gps:1"]\ntrials = 0'
    )
    result = cli("sweep", "g.toml", "--out", "g", "--json").json
    assert [point["left_out"] is None for point in result["points"]] == [True] * 3 + [False] * 5
    assert "2000 cells are more than" in result["notes"][0]
    rows = pd.read_csv("g/sweep.csv")
    assert list(rows.source) == ["exact"] * 3 + ["left out"] * 5
    assert set(rows.format_version) == {1}
    assert list(rows.cells[:3]) == list(rows.cells_in_force[:3]) == [10, 10, 2000]
    assert cli("sweep", "g/config.toml", "--json").json["points"] == result["points"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("cn0 = []", "cn0 is an empty list"),
        ('cn0 = [40, "x"]', "cn0 = 'x'"),
        ("cn0 = [40, nan]", "finite"),
        ("cn0 = {start = 1, stop = 2}", "a range is {from"),
        ("cn0 = {from = 40, to = 30, step = 1}", "does not lead"),
        ("cells = {from = 1, to = 30, factor = 1}", "does not lead"),
        ("cn0 = {from = 0, to = 1, step = 1e-200}", "100000 points"),
        ("cn0 = {from = 0, to = 99, step = 0.1}\ncells = {from = 1, to = 999, step = 1}", "990009 points"),
        ("cells = [10, 1e15]", "less than or equal to"),
        ("cnO = [1, 2]", "unknown key"),
        ('policy = ["tong", "sprtt"]', "did you mean 'sprt'"),
        ('policy = ["tong", "sprt"]\nset = {lowr = [-1]}', "did you mean 'lower'"),
        ('policy = "tong"\nset = {a = [3, 1000]}', "a = 1000"),
        ('prior = ["uniform", "gone.csv"]', "gone.csv"),
        ('policy = ["bayes-held", "bayes-known"]', "--phase search"),
        ('cn0 = [30, 40]\nlevel = "audio"', "a grid is simulated"),
        ("trials = [1, 2]", "trials"),
        ('scheduler = "127.0.0.1"', "like tcp://HOST:8786"),
        ("precision = 1", "like 1%"),
        ('precision = "1%"\ntrials = 0', "--precision needs trials"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(cli, config, cause):
    Path("g.toml").write_text(config)
    outcome = cli("sweep", "g.toml")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert cause in outcome.err
    assert not Path("results").exists()


def test_simulate_points_a_grid_to_sweep():
    for values in ({"cn0": [30, 40]}, {"d": [5, 6]}, {"set": {"looks": [1, 2]}}):
        with pytest.raises(InputError, match="pnacq sweep"):
            pnacq.simulate(**values)


def test_retuning_keeps_what_is_fixed_and_beats_the_default():
    fixed = {"policy": "double-dwell", "cells": [20], "switch_time": 1e-3, "d": 2.0, "trials": 0}
    default, tuned = (pnacq.sweep(**fixed, retune=retune).points[0].exact for retune in (False, True))
    assert tuned.d == 2
    assert tuned.p_correct >= 0.999 - 1e-9
    assert tuned.mean_time_s < 0.95 * default.mean_time_s


@pytest.mark.parametrize(
    "name", ["time-against-cn0", "lock-against-time", "time-against-cells", "time-against-correlators"]
)
def test_the_standard_plots_have_every_point(name):
    grid = pnacq.sweep(CONFIGS / f"{name}.toml", trials=5)
    assert {point.measured[0].trials for point in grid.points} == {5}
    assert not grid.notes


def test_precision_is_reached_with_the_trials_that_the_exact_spread_needs():
    exact = pnacq.predict(cells=1000)
    needed = (1.96 * exact.std_time_s / exact.mean_time_s / 0.01) ** 2
    one, two = (pnacq.simulate(cells=1000, precision="1%", workers=workers) for workers in (1, 2))
    assert one.to_json() == two.to_json()
    assert one.mean_time_s_ci[1] <= 1.01 * one.mean_time_s
    # With a kurtosis below 9, 19,000 trials give the variance within 2 %. The last block adds up to 1024.
    assert 0.9 * needed < one.trials < 1.1 * needed + 1024


def test_trials_limit_a_precision():
    swept = pnacq.sweep(d=6, cells=10, precision=0.001, trials=300, **ONE_WAY)
    assert swept.points[0].measured[0].trials == 300
    assert "short of the precision" in swept.notes[0]


@settings(max_examples=15)
@given(st.randoms(use_true_random=False))
def test_the_stopping_point_does_not_depend_on_the_order_in_which_blocks_end(random):
    design = pnacq.predict(cells=5).design
    job = Job(design, "statistic", "compiled", 1, kept_layout=BlockSizes(64, 10**6, 2, 2))
    series, under_way = Series(job, None, 0.03), []
    while not series.result:
        under_way += series.hand_out(random.choice([0, 1]))
        block = under_way.pop(random.randrange(len(under_way)))
        series.take(block, tally_of(block_records(job, block)))
    assert series.tally().to_json() == run(job, None, 1, precision=0.03).to_json()


@given(st.lists(st.tuples(st.integers(1, 2**24), st.sampled_from([3, -2, step.LATE])), min_size=2), st.data())
def test_tallies_add_and_survive_json(trials, data):
    records = np.zeros((len(trials), step.COLUMNS))
    records[:, [step.TICKS, step.VERDICT]] = trials
    records[:, step.RIGHT] = records[:, step.VERDICT] == 3
    cut = data.draw(st.integers(1, len(trials) - 1))
    added = Tally.from_json(tally_of(records[:cut]).to_json()) + tally_of(records[cut:])
    assert added.to_json() == tally_of(records).to_json()
    times = sorted(math.inf if verdict == step.LATE else ticks for ticks, verdict in trials)
    median = times[math.ceil(len(times) / 2) - 1]
    assert median <= added.quantile_ticks(0.5) <= 1.006 * median


def test_points_share_their_prior_and_keep_no_tables():
    def held(points):
        tracemalloc.start()
        grid = pnacq.sweep(cells=2**15, prior="gaussian:20", d=7, alpha=1e-9, cn0=range(points), trials=3)
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert len(grid.points) == points
        return size

    held(1)
    assert held(12) < 4 * 8 * 2**15  # the prior, and less than three more arrays of its size


def test_an_exact_grid_shows_that_a_quick_point_locks_falsely():
    grid = pnacq.sweep(alpha=[1e-2, 1e-6], d=4, trials=0)
    assert f"{grid.points[0].exact.p_correct:.3f}"[:4] in str(grid).partition("p_correct")[2]


@pytest.mark.parametrize("given", [{"retune": True}, {"deadline": 1}])
def test_a_p_lock_that_would_do_nothing_is_refused(given):
    with pytest.raises(InputError, match="--retune and a --deadline"):
        pnacq.sweep(cn0=[40, 45], p_lock=0.9, trials=0, **given)


def test_precision_waits_for_the_false_locks_that_a_penalty_makes_dear():
    # One search in 100,000 locks falsely, and these make up a quarter of the mean time.
    given = {"cells": 10, "d": 6, "success": 0.99999, "penalty": 100}
    measured = pnacq.simulate(**given, precision="20%")
    # If none came in so many trials, their share of the mean is under the precision, at 95 %.
    assert 3 / measured.trials * 100 <= 0.2 * measured.mean_time_s


def test_all_ticks_of_a_log_axis_are_written_alike():
    ax = plot_grid(pnacq.sweep(cells=10, d=5, cn0=[35, 45], trials=0))
    ax.figure.canvas.draw()
    labels = [each.get_text() for each in ax.get_yticklabels(which="both") if each.get_text()]
    assert len(labels) > 3
    assert all("10^" in each for each in labels)
