"""Both engines and both levels, against exact figures and against each other."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import pnacq
from pnacq.experiments.engine import step
from pnacq.experiments.engine.clock import simpy_trial
from pnacq.experiments.engine.trials.job import Block, Job, block_records
from pnacq.experiments.families import POLICIES
from pnacq.experiments.families.serial import SerialFamily
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.solve import design_from
from tests.agreement import Z, assert_alike, assert_count, assert_exact, assert_mean

OWN = f"{Path(__file__).parents[2] / 'configs/two_in_a_row.py'}:TwoInARow"
# False locks are frequent here, so that they can be counted.
SMALL = {"cells": 12, "success": 0.9}
BAYESIAN = [name for name, kind in POLICIES.items() if kind.keeps_posterior]


def policy(name):
    """`bayes-group` needs a strong signal to form groups."""
    phase = POLICIES[name].evidence.phase if name in POLICIES else "dwell"
    return {"policy": name, "phase": phase} | ({"d": 7} if name == "bayes-group" else {})


def records(engine, level="statistic", **options):
    design = design_from(DesignOptions.load(None, SMALL | options), sampled=level == "waveform")
    return block_records(Job(design, level, engine, seed=5, follow=True), Block(0, 30))


REAL = {"prior": "triangular", "switch_time": 1e-4, "penalty": 1e-3, "deadline": 0.01, "p_present": 0.8}


@pytest.mark.parametrize(
    "options",
    [
        *(policy(name) | REAL for name in [*POLICIES, OWN]),
        *(
            policy(name) | {"correlators": 5}
            for name in ("first-yes", "double-dwell", "sprt-visit", "bayes-visit")
        ),
        policy("shortlist") | {"correlators": 5},
        {"level": "waveform"},
        {"code": "mseq:5"},
        {"policy": "bayes-soft", "cn0_range": "42:48"},
        {"policy": "bayes-soft", "cells_per_chip": 2, "doppler": 8000, "bit_rate": 500, "fading": 1e-3},
    ],
    ids=lambda options: "-".join(str(value).rpartition(":")[2] for value in options.values())[:40],
)
def test_one_seed_gives_both_engines_the_same_trials(options):
    np.testing.assert_allclose(records("simpy", **options), records("compiled", **options), rtol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cells": 1},
        {"looks": 4},
        {"prior": "gaussian:2", "d": 4, "switch_time": 3e-4},
        {"prior": "gaussian:2", "d": 4, "alpha": 0.02, "penalty": 5e-3},
        {"prior": "gaussian:2", "d": 4, "true_prior": "uniform"},
        {"prior": "gaussian:2", "d": 5, "true_cn0": 42},
        {"prior": "gaussian:2", "p_present": 0.6, "switch_time": 1e-4},
        {"cn0_range": "42:48"},
        {"d": 5, "deadline": 0.003, "p_present": 0.7},
        {"cells": 4, "cell_alpha": [0.1, 0.01, 0.05, 0.2], "cell_beta": [0.1, 0.3, 0.2, 0.5]},
        {"code": "gps:1", "cn0": 48, "d": 4.5},
        *(
            {"policy": name, "prior": "triangular", "set": {"order": order}, "switch_time": 1e-4}
            for name, kind in POLICIES.items()
            if isinstance(kind, SerialFamily)
            for order in ("straight", "z", "expanding")
        ),
        *(
            {"policy": name} | scenario
            for name in ("double-dwell", "sprt", "sprt-visit", "shortlist")
            for scenario in ({"penalty": 0.01}, {"true_cn0": 43})
        ),
        {"policy": "tong", "p_present": 0.5},
        {
            "policy": "sprt-visit",
            "prior": "gaussian:0.4",
            "cells": 21,
            "set": {"order": "expanding", "tail": 0.8},
        },
        {"policy": "shortlist", "prior": "gaussian:3", "set": {"capacity": 1}, "switch_time": 1e-4},
    ],
    ids=str,
)
def test_measured_figures_are_the_exact_ones(options):
    exact, measured = pnacq.predict(**SMALL | options), pnacq.simulate(**SMALL | options, trials=40_000)
    assert exact.approximation is None
    assert_exact(measured, exact)
    if exact.policy != "shortlist":
        ticks = measured.tally.ticks
        spread = (ticks.of_squares * measured.trials / ticks.total**2 - 1) ** 0.5
        # A standard deviation's own relative error is sqrt((kurtosis - 1) / 4n): under 1 % here.
        assert spread * measured.mean_time_s == pytest.approx(exact.std_time_s, rel=0.045)


@pytest.mark.parametrize(
    "options", [{"cn0": 55, "d": 4.5}, {"cn0": 57, "d": 3, "looks": 8, "cells": 200}], ids=str
)
def test_loud_sidelobes_are_calculated_from_a_sample_and_marked_so(options):
    options = SMALL | options | {"code": "gps:1"}
    calculated = pnacq.predict(**options)
    assert "sidelobes" in calculated.approximation
    assert_exact(pnacq.simulate(**options, trials=40_000), calculated)


def test_measured_quantiles_hold_the_exact_ones():
    exact, measured = pnacq.predict(cells=30), pnacq.simulate(cells=30, trials=200_000)
    for level, time in exact.time_quantiles_s.items():
        assert abs(measured.time_quantiles_s[level] - time) <= 2.001 * exact.dwell_s


@pytest.mark.parametrize("prior", ["uniform", "gaussian:2"])
def test_waveforms_give_the_exact_figures_where_sidelobes_are_small(prior):
    options = SMALL | {"prior": prior, "cn0": 34, "d": 4}
    assert_exact(pnacq.simulate(**options, level="waveform", trials=3000), pnacq.predict(**options))


@pytest.mark.parametrize("name", POLICIES)
def test_every_policy_is_the_same_on_samples(name):
    options = SMALL | policy(name) | {"cells": 5, "cn0": 35}
    on_samples = pnacq.simulate(**options, level="waveform", engine="simpy", trials=400, workers=1)
    same_dwells = options | {"d": None, "set": on_samples.parameters}
    assert_alike(on_samples, pnacq.simulate(**same_dwells, trials=20_000, seed=2))


def test_a_peaked_prior_meets_the_sidelobes_of_nearby_timings():
    options = {"code": "gps:8", "dwell": 1e-3, "prior": "gaussian:1", "cn0": 50}
    assert pnacq.predict(**options).approximation
    # Taking all timings alike would give 0.0022.
    assert pnacq.simulate(**options, trials=200_000).p_wrong_ci[1] < 0.0016


@pytest.mark.parametrize("name", ["bayes-soft", "sprt", "double-dwell", "bayes-visit"])
def test_default_dwells_still_find_a_very_strong_signal(name):
    measured = pnacq.simulate(
        policy=name, code="gps:3", cells=32, cn0=65, engine="simpy", trials=30, deadline=0.01
    )
    assert measured.tally.right >= 29


def test_sidelobes_add_false_locks_unless_the_code_is_named():
    options = {"cells": 30, "cn0": 55, "d": 4.5, "success": 0.9, "level": "waveform", "trials": 20_000}
    assert pnacq.simulate(**options).p_wrong_ci[0] > 0.15
    named = pnacq.simulate(**options, code="mseq:10")
    assert_count(named.tally.wrong, named.trials, 0.1)


@pytest.mark.parametrize(
    "options",
    [
        *(policy(name) for name in BAYESIAN),
        policy("bayes-soft") | {"prior": "gaussian:2", "success": 0.6},
        policy("bayes-soft") | {"p_present": 0.5, "success": 0.7},
        policy("bayes-soft") | {"cn0_range": "40:48"},
        policy("bayes-visit") | {"correlators": 3},
        policy("bayes-hard") | {"cells": 3, "cell_alpha": [0.1, 0.01, 0.3], "cell_beta": [0.1, 0.5, 0.2]},
        {"policy": OWN, "d": 3, "alpha": 0.1},
        {"d": 4, "deadline": 0.003, "p_present": 0.7},
        {"policy": "tong", "p_present": 0.7},
    ],
    ids=lambda options: str(options)[-60:],
)
def test_the_estimate_of_p_wrong_agrees_with_the_count(options):
    measured = pnacq.simulate(**SMALL | options, trials=40_000)
    assert_count(measured.tally.wrong, measured.trials, measured.p_wrong_estimate)
    assert measured.tally.wrong > 100, "too few to tell"


@pytest.mark.parametrize("name", ["first-yes", "double-dwell", "sprt", "shortlist"])
def test_false_locks_of_one_in_a_billion_are_estimated_from_a_few_trials(name):
    measured = pnacq.simulate(policy=name, cells=50, success=1 - 1e-9, trials=5000)
    low, high = measured.p_wrong_estimate_ci
    assert abs(measured.p_wrong_estimate - 1e-9) < Z / 1.96 * (high - low) / 2 < 1e-10


def test_a_posterior_estimates_one_in_a_billion_too():
    measured = pnacq.simulate(policy="bayes-soft", cells=50, success=1 - 1e-9, trials=5000)
    low, high = measured.p_wrong_estimate_ci
    # The posterior overshoots its level by about as much at any level, and at 0.99 one can count.
    countable = pnacq.simulate(policy="bayes-soft", cells=50, success=0.99, trials=100_000)
    assert_count(countable.tally.wrong, countable.trials, 1e7 * measured.p_wrong_estimate)
    assert high < 1.1 * low


def test_a_users_policy_is_the_built_in_one_that_it_imitates():
    design = {"cells": 12, "d": 3, "alpha": 0.1}
    exact = pnacq.predict(**design, policy="m-of-n", set={"m": 3, "n": 3})
    assert_exact(pnacq.simulate(**design, policy=OWN, set={"needed": 3}, engine="simpy", trials=1000), exact)


@pytest.mark.parametrize(
    ("right", "wrong", "engine", "cause"),
    [
        ("self.order[self.state[0]]", "10**9", "simpy", "does not exist"),
        ("return verdict", "pass", "compiled", "observe should return"),
        ("return 1, 0", "return 1", "compiled", "choose should return"),
        ("needed", "total", "compiled", "'total'"),
    ],
)
def test_a_broken_policy_gets_a_message(tmp_path, right, wrong, engine, cause):
    (tmp_path / "broken.py").write_text(Path(OWN.rpartition(":")[0]).read_text().replace(right, wrong))
    with pytest.raises(pnacq.InputError, match=cause):
        pnacq.simulate(policy=f"{tmp_path / 'broken.py'}:TwoInARow", trials=5, engine=engine)


def test_the_number_of_workers_changes_nothing():
    one, three = (pnacq.simulate(trials=30_000, workers=workers).to_json() for workers in (1, 3))
    assert one == three


def test_the_interval_allows_for_a_penalty_that_was_never_drawn():
    options = {"d": 6.5, "penalty": 1000}
    measured = pnacq.simulate(**options, success=0.99999, trials=200)
    assert measured.tally.false_locks == 0
    assert (
        measured.mean_time_s_ci[1]
        > pnacq.predict(**options, success=0.99999).mean_time_s
        > measured.mean_time_s
    )


def test_a_matched_filter_takes_one_dwell_for_each_try():
    measured = pnacq.simulate(cells=12, correlators=12, d=4, alpha=1e-9, trials=20_000)
    assert_mean(measured, "mean_dwells", 1 / (1 - pnacq.predict(d=4, alpha=1e-9).beta))


def test_groups_find_a_strong_signal_in_few_dwells():
    measured = pnacq.simulate(policy="bayes-group", cells=1023, min_dwell=450 / 10**4.5, trials=2000)
    assert measured.parameters["d"] == pytest.approx(30)
    assert measured.mean_dwells_ci[1] < 17 and measured.p_wrong_estimate_ci[1] < 1e-3


def test_groups_cost_nothing_on_a_weak_signal():
    options = {"cells": 60, "d": 2.5, "trials": 10_000}
    assert_alike(
        pnacq.simulate(policy="bayes-group", **options),
        pnacq.simulate(policy="bayes-soft", seed=2, **options),
    )


@pytest.mark.parametrize(
    "options",
    [policy(name) | {"correlators": 2} for name in ("first-yes", "double-dwell", "shortlist", "bayes-visit")]
    + [policy("bayes-group"), policy("tong")],
    ids=str,
)
def test_a_dwell_pays_for_a_move_if_any_of_its_cells_is_new(options):
    """The two sides of a symmetric prior make many banks whose cell numbers have one sum."""
    design = design_from(DesignOptions.load(None, options | {"prior": "gaussian:8", "switch_time": 0.01}))
    job, banks = Job(design, "statistic", "simpy", seed=3), []
    rig, (true_cells, rng) = job.rig(), job.draw(Block(0, 20))
    for cell in true_cells:
        banks.clear()
        record = simpy_trial(rig, cell, rng, lambda rig, *_: banks.append(set(rig.cells[: rig.chosen[0]])))
        moves = sum(not after <= before for before, after in pairwise(banks))
        assert record[step.TICKS] - record[step.AIR_TICKS] == moves * rig.costs.switch


def test_a_banks_switching_time_is_near_the_calculated_one():
    options = {"cells": 50, "prior": "gaussian:8", "correlators": 2, "d": 6, "switch_time": 0.01}
    measured, calculated = pnacq.simulate(**options), pnacq.predict(**options)
    # Every dwell but the first is a move: two cells that say no are never the likeliest again at once.
    assert measured.mean_time_s == pytest.approx(measured.mean_dwells * (0.01 + calculated.dwell_s) - 0.01)
    assert measured.mean_time_s == pytest.approx(calculated.mean_time_s, rel=0.1)
