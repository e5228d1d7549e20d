"""Every option of the simulator's commands changes the result, or is refused with what it needs."""

from importlib import import_module
from pathlib import Path

import pytest

import pnacq
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.options.impairments import ImpairmentOptions
from pnacq.experiments.options.scenario import ScenarioOptions

OWN = f"{Path(__file__).parents[2] / 'configs/two_in_a_row.py'}:TwoInARow"
SMALL = {"cells": 4, "success": 0.9, "policy": "single-dwell"}
BASE = {
    "predict": SMALL,
    "simulate": SMALL | {"trials": 20, "engine": "simpy"},
    "trace": SMALL,
    "sweep": SMALL | {"trials": 5, "engine": "simpy", "level": "statistic", "d": 5},
    "tune": SMALL | {"trials": 20, "set": {"d": 5, "looks": 1, "alpha": 0.01}},
}
# For each option, a value that is neither its default nor the base's.
OTHER = {
    **{"cells": 5, "prior": [5, 1, 1, 1], "code": "mseq:5", "cn0": 40, "chip_rate": 2e6},
    **{"samples_per_chip": 2, "phase": "dwell", "correlators": 2, "switch_time": 1e-3, "min_dwell": 1e-3},
    **{"penalty": 1.0, "deadline": 5e-4, "p_present": 0.01, "cn0_range": "43:47", "true_cn0": 47},
    **{"true_prior": [0, 1, 0, 0], "cell_alpha": [0.01, 0.02, 0.03, 0.04], "cell_beta": [0.1, 0.2, 0.3, 0.4]},
    **{"cells_per_chip": 2, "timing_offset": 0.1, "doppler": 1000, "frequency_offset": 100},
    **{"code_drift": 20, "linewidth": 20, "bit_rate": 50, "fading": 0.1, "echo": "1:-9", "bits": 2},
    **{"jammer_db": 10, "jammer_hz": 1000, "users": 2, "users_db": 3},
    **{"rf": 1e9, "pull_in": 0.2, "pull_in_hz": 100, "doppler_rate": 50, "cfar": 8},
    **{"doppler_search": "parallel", "pulse": "boc"},
    **{"success": 0.95, "set": {"passes": 1}, "policy": "tong", "alpha": 0.01, "threshold": 4, "beta": 0.2},
    **{"pd": 0.8, "looks": 2, "d": 5.5, "dwell": 5e-4, "snr_db": 12, "seed": 2, "trials": 7},
    **{"precision": 0.3, "engine": "compiled", "level": "waveform", "title": "Mine", "p_lock": 0.5},
    **{"retune": True, "resume": "nowhere"},
}
# Where the files go and who does the work change no figure, and tests of their own hold them to that.
SAME_BY_DESIGN = {"out", "workers", "scheduler", "trace engine"}
ON_THE_CARD = CardOptions.model_fields.keys() - ScenarioOptions.model_fields.keys()


def options_of(command):
    model = getattr(import_module(f"pnacq.experiments.options.{command}"), f"{command.title()}Options")
    return [name for name in model.model_fields if not {name, f"{command} {name}"} & SAME_BY_DESIGN]


def outcome(command, **changes):
    result = getattr(pnacq, command)(**BASE[command] | changes)
    return result.to_json(), str(result)


@pytest.mark.parametrize("command", BASE)
def test_each_option_changes_the_result_or_is_refused(command):
    before, ignored, refused = outcome(command), [], set()
    for name in options_of(command):
        value = {"preset": "room", "sample_rate": 44100, "carrier": 5000, "volume": 0.2}.get(name, 1)
        change = {name: value if name in ON_THE_CARD else OTHER[name]}
        if name == "precision":
            change["trials"] = None
        try:
            ignored += [name] * (outcome(command, **change) == before)
        except pnacq.InputError:
            refused.add(name)
    assert not ignored
    assert refused & ImpairmentOptions.model_fields.keys() == {
        "jammer_hz",
        "users",
        "users_db",
        "rf",
        "pull_in",
        "doppler_search",
        "pull_in_hz",
    }


@pytest.mark.parametrize(
    ("words", "need"),
    [
        ("predict --jammer-hz 1000", "--jammer-db"),
        ("tune --users-db 3", "--users"),
        ("predict --rf 1e9", "--doppler"),
        ("predict --cells-per-chip 2 --pull-in-hz 100", "--doppler"),
        ("simulate --bit-rate 50 --pull-in 0.2", "--cells-per-chip"),
        ("simulate --frequency-offset 50 --pull-in 0.2", "--cells-per-chip"),
        ("simulate --policy tong --set tail=0.1", "order=expanding"),
        ("predict --policy tong --set Order=z --set TAIL=0.1", "order=expanding"),
        ("tune --policy tong --set tail=0.1", "order=expanding"),
        ("simulate --policy bayes-soft --set absent_level=0.9", "--p-present"),
        (f"simulate --policy {OWN} --correlators 4", "several cells"),
        (f"trace --policy {OWN} --correlators 4", "several cells"),
        (f"sweep --policy {OWN} --retune", "built-in policy"),
        ("predict --cell-alpha alphas.txt --d 5 --alpha 0.2", "--cell-alpha"),
        ("predict --cell-alpha alphas.txt --d 5 --set alpha=0.2", "--cell-alpha"),
        ("sweep --trials 0 --seed 3", "--trials"),
        ("sweep --trials 0 --level waveform", "--trials"),
        ("sweep --d 5 --set d=6", "--d"),
        ("predict typed.toml", "--users"),
        ("predict edited.toml", "--users"),
        ("sweep grid.toml", "--jammer-db"),
    ],
)
def test_an_option_that_does_nothing_is_refused_with_its_need(cli, words, need):
    Path("alphas.txt").write_text("0.01\n0.02\n")
    Path("typed.toml").write_text("users_db = 3")
    Path("edited.toml").write_text(f'pnacq_version = "{pnacq.__version__}"\nusers = 0\nusers_db = 3')
    Path("grid.toml").write_text("jammer_hz = [1000, 2000]\ncn0 = [40, 45]")
    status, out, err = cli(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "does nothing here" in err and need in err
    assert not Path("results").exists()


def test_in_a_grid_it_is_enough_that_some_point_uses_an_option():
    grid = pnacq.sweep(jammer_db=["none", 20], jammer_hz=1000, cells=5, d=6, trials=0)
    assert (
        grid.points[1].exact.mean_time_s
        == pnacq.predict(jammer_db=20, jammer_hz=1000, cells=5, d=6).mean_time_s
    )
    orders = {"order": ["straight", "expanding"], "tail": 0.1}
    assert not pnacq.sweep(policy=["first-yes", "tong"], prior="triangular", set=orders, trials=0).notes
    both = pnacq.sweep(policy=[OWN, "first-yes"], correlators=2, cells=5, trials=2, engine="simpy")
    assert all(point.measured for point in both.points)


def test_a_users_policy_may_fill_a_bank(tmp_path):
    source = Path(OWN.rpartition(":")[0]).read_text()
    (tmp_path / "two.py").write_text(source.replace("return 1, 0", "cells[1] = 0\n        return 2, 0"))
    policy = f"{tmp_path / 'two.py'}:TwoInARow"
    assert "2 correlators" in str(pnacq.simulate(policy=policy, correlators=2, trials=2, engine="simpy"))


def test_what_the_first_release_saved_still_runs(cli):
    Path("old.toml").write_text(
        'format_version = 1\npnacq_version = "0.1.0"\npolicy = "tong"\njammer_hz = 1000.0\nusers_db = 3.0\n'
        "[set]\ntail = 0.1"
    )
    assert cli("predict", "old.toml", "--json").json == cli("predict", "--policy", "tong", "--json").json
    assert cli("simulate", "old.toml", "--trials", 5, "--engine", "simpy", "--out", "new").status == 0
    assert cli("predict", "new/config.toml").status == 0
    assert cli("predict", "old.toml", "--users-db", 4).status == 2


def test_an_option_may_leave_a_configs_setting_idle(cli):
    Path("a.toml").write_text('policy = "tong"\nprior = "triangular"\n[set]\norder = "expanding"\ntail = 0.1')
    assert "tail" not in cli("predict", "a.toml", "--set", "order=z", "--json").json["parameters"]


def test_success_judges_a_design_whose_strictness_is_given():
    loose = {"policy": "double-dwell", "cells": 10, "set": {"alpha2": 0.5}}
    assert "misses success = 0.99" in str(pnacq.predict(**loose, success=0.99))
    assert "misses" not in str(pnacq.predict(**loose, success=0.5))
    own = {"policy": OWN, "cells": 10, "alpha": 0.3, "trials": 100, "engine": "simpy"}
    assert "misses success = 0.99: its parameters" in str(pnacq.simulate(**own, success=0.99))
