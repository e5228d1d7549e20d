import csv
import subprocess
import sys
from pathlib import Path

import pytest

import pnacq
from pnacq.cli.commands import COMMANDS

CONFIGS = Path(__file__).parents[2] / "configs"
PREDICT = "policy parameters cells d alpha beta dwell_s snr_db threshold p_correct p_wrong mean_dwells"
PREDICT += " mean_energy mean_time_s std_time_s"
SIMULATE = "policy parameters engine level trials p_correct p_correct_ci p_wrong p_no_lock mean_dwells"
SIMULATE += " mean_dwells_ci mean_energy mean_energy_ci mean_time_s time_quantiles_s"


def test_json_keys(cli):
    swept = cli("sweep", "--cells", 10, "--d", 5, "--d", 6, "--trials", 20, "--json").json
    assert set(PREDICT.split()) <= swept["minimum"].keys() == cli("predict", "--json").json.keys()
    assert round(swept["minimum"]["d"], 4) == 5.2835
    ways = {(each["engine"], each["level"]) for each in swept["points"][0]["measured"]}
    assert len(ways) == 4 and set(SIMULATE.split()) <= swept["points"][0]["measured"][0].keys()
    assert all(Path(file).is_file() for file in swept["files"])


def test_a_result_folder_runs_again_and_is_never_overwritten(cli):
    Path("prior.txt").write_text("3\n2\n1\n")
    first = cli("simulate", "--prior", "prior.txt", "--seed", 9, "--out", "one", "--json").json
    Path("prior.txt").write_text("1\n2\n9\n")
    again = cli("simulate", "one/config.toml", "--json").json
    assert first | {"files": None} == again | {"files": None}
    before = Path("one/simulate.csv").read_text()
    assert cli("simulate", "--out", "one").status == 2
    assert Path("one/simulate.csv").read_text() == before


def test_sweep_says_when_sidelobes_spoil_the_theory(cli):
    words = "sweep", "--cells", 30, "--d", 4.5, "--success", 0.9, "--engine", "compiled", "--trials", 5000
    assert "sidelobes" in cli(*words, "--cn0", 55).out
    assert "chance" not in cli(*words, "--cn0", 55, "--code", "mseq:10").out


def test_the_fastest_point_of_a_sweep_meets_success():
    assert pnacq.sweep(alpha=0.01, trials=0).minimum is None
    assert pnacq.sweep(beta=0.1, trials=0).minimum.p_correct >= 0.999


def test_trace_is_the_first_trial_of_simulate(cli):
    traced = cli("trace", "--policy", "bayes-soft", "--seed", 4, "--json").json
    measured = pnacq.simulate(policy="bayes-soft", seed=4, trials=1)
    assert (len(traced["dwells"]), traced["time_s"]) == (measured.mean_dwells, measured.mean_time_s)
    assert traced["dwells"][-1]["posterior"] >= 0.999
    with Path(traced["files"][1]).open() as file:
        assert len(list(csv.DictReader(file))) == len(traced["dwells"])


def test_options_win_over_a_config_under_any_of_their_names(cli):
    Path("a.toml").write_bytes(
        b"\xef\xbb\xbfCells = 10\r\nchip-rate = 1e6\r\ntrials = 5\r\n[set]\r\nd = 4\r\n"
    )
    assert cli("predict", "a.toml", "--json").json["d"] == 4
    assert cli("predict", "a.toml", "--dwell", 1e-3, "--json").json["dwell_s"] == pytest.approx(1e-3)


def test_paths_in_a_config_are_relative_to_it(cli):
    Path("study").mkdir()
    Path("study/prior.csv").write_text("1\n2\n3\n")
    Path("study/a.toml").write_text('prior = "prior.csv"')
    assert cli("predict", "study/a.toml", "--json").json["cells"] == 3


def test_a_title_stays_text(cli):
    title = r"=1+1 [bold]$\nosuch{$[/x]"
    assert title in cli("trace", "--cells", 5, "--title", title).out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("predict --alpha 1.5 --d 5", "alpha"),
        ("predict --alpha 0.6 --beta 0.5", "alpha + beta"),
        ("predict --success 1", "success"),
        ("predict --d 0.01 --cells 1000", "cannot be met"),
        ("predict --d 5 --alpha 0.1 --beta 0.1", "two of"),
        ("predict --d 5 --dwell 0.1", "same thing"),
        ("predict --d 5 --alpha 0.01 --success 0.9", "cannot be met"),
        ("predict --d 5 --threshold 800", "threshold"),
        ("predict --code barker:13 --cn0 80 --dwell 5e-6", "cannot be met"),
        ("predict --d nan", "d = "),
        ("predict --prior negative.txt", "negative"),
        ("predict --prior gaussian", "gaussian:SIGMA"),
        ("predict --prior missing.csv", "missing.csv"),
        ("predict typo.toml", "did you mean 'cells'"),
        ("predict missing.toml", "missing.toml"),
        ("predict --code mseq:5 --cells 32", "31"),
        ("simulate --cells 1e9", "cells"),
        ("predict --cells 1e9 --prior triangular", "cells"),
        ("simulate --alpha 0 --beta 0.1", "endless"),
        ("predict --policy bayes-sfot", "did you mean 'bayes-soft'"),
        ("predict --policy bayes-soft", "use simulate"),
        ("predict --policy tong --set c=3", "a, b"),
        ("predict --policy m-of-n --set m=9 --set n=8", "at most n"),
        ("simulate --policy bayes-held", "--phase search"),
        ("simulate --d 1 --cells 1023", "years"),
        ("simulate --trials 0", "trial"),
        ("simulate --users 3", "gold"),
        ("tune --p-lock 0.9", "deadline"),
        ("tune --set lowr=-1", "did you mean 'lower'"),
        ("predict grid.toml", "pnacq sweep"),
        ("sweep --celss 3", "--cells"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, words, cause):
    Path("negative.txt").write_text("1\n-2\n3\n")
    Path("grid.toml").write_text("cn0 = [40, 45]")
    Path("typo.toml").write_text("cels = 3")
    status, out, err = cli(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not Path("results").exists()


def test_help_and_predict_load_neither_numba_nor_matplotlib():
    script = f"""
import sys
from pnacq.cli import main
assert not any(main([name, "--help"]) for name in {list(COMMANDS)})
assert not main(["predict", {str(CONFIGS / "gps.toml")!r}])
assert not {{"numba", "matplotlib", "sounddevice", "distributed"}} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_smiths_config_is_his_worked_example():
    assert pnacq.predict(CONFIGS / "smith.toml").p_correct == pytest.approx(0.84045343934, rel=1e-9)
