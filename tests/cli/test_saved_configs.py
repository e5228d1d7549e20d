"""A saved config.toml runs again from any folder, and a card's runs in the simulator."""

import os
import shutil
from pathlib import Path

import pytest

import pnacq

OWN = Path(__file__).parents[2] / "configs/two_in_a_row.py"
FIRST_RELEASE = Path(__file__).parents[1] / "reference/configs-v1"
CARD = "loopback --simulate --trials 3"
LISTEN = "loopback --replay overheard.wav --duration 1 --trials 2"
MINE = "--prior weights.txt --policy mine.py:TwoInARow --set needed=3"


@pytest.fixture(autouse=True)
def inputs(cli, overheard, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **options: None)
    Path("weights.txt").write_text("1\n2\n5\n")
    shutil.copy(OWN, "mine.py")
    pnacq.generate("code.wav", code="mseq:7", duration=0.3, cn0=38)
    overheard(Path("overheard.wav"))


def figures(result):
    """Without the names of files, which depend on the working folder."""
    if isinstance(result, list):
        return list(map(figures, result))
    if isinstance(result, dict):
        named = "files", "file", "card", "config"
        return {key: figures(value) for key, value in result.items() if key not in named}
    return result


def saved(cli, words):
    """Runs the command, then goes to another folder and spoils the prior's file."""
    result = cli(*words.split(), "--out", "saved", "--json").json
    Path("weights.txt").write_text("9\n1\n1\n")
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    return result


CONFIG = "../saved/config.toml"


@pytest.mark.parametrize(
    "words",
    [
        "acquire code.wav --code mseq:7",
        "acquire code.wav --code mseq:7 --preset cable --carrier 8000 --chip-rate 8000 --start 0.1",
        f"acquire code.wav --code mseq:7 --trials 5 --seed 3 {MINE}",
        "roc --false-alarm 0.01 --dwell 1e-3 --cfar 8",
        "roc --noise code.wav --code mseq:5 --alpha 0.01",
        "reproduce kulik",
        f"simulate --engine simpy --trials 9 {MINE}",
        f"trace {MINE}",
        f"sweep --engine simpy --level statistic --trials 9 --d 5 {MINE}",
        "tune --prior weights.txt --policy first-yes --trials 9",
        f"sweep --level audio --simulate --trials 2 --d 5 --d 6 {MINE}",
        "trace --level audio --simulate --preset room --cells 4",
        f"{CARD} {MINE}",
        f"{CARD} --no-noise --true-prior weights.txt --interference code.wav --interference-db -30",
        f"{CARD} --preset room --cells 4 --d 5 --d 6",
        "loopback --simulate --demo --cn0 33",
        LISTEN,
        f"{LISTEN} --prior weights.txt --cells 3 --doppler 50",
    ],
)
def test_a_saved_config_gives_the_same_result(cli, words):
    first = saved(cli, words)
    assert figures(cli(words.split()[0], CONFIG, "--out", "saved", "--json").json) == figures(first)


@pytest.mark.parametrize(
    ("recorded", "replayed"),
    [
        ("--d 5 --set passes=9", "--policy bayes-visit"),
        ("--dwell 0.005", "--d 6"),
        ("--p-present 0.5 --policy tong --code mseq:4", ""),
        ("--p-present 0.5 --policy tong --prior weights.txt", "--prior weights.txt"),
        ("--demo --cn0 33", ""),
    ],
)
def test_a_replays_config_gives_the_same_result(cli, recorded, replayed):
    assert cli(*f"loopback --simulate --trials 2 --record a.wav {recorded}".split()).status == 0
    first = saved(cli, f"loopback --replay a.wav {replayed}")
    assert figures(cli("loopback", CONFIG, "--json").json) == figures(first)


def test_a_recorded_runs_config_takes_its_replay(cli):
    first = saved(cli, f"{CARD} --drift 50 --record a.wav")
    again = cli("loopback", CONFIG, "--replay", "../a.wav", "--json").json
    assert (again["scores"], again["drift_ppm"]) == (first["scores"], first["drift_ppm"])


def test_a_config_alone_names_the_file_to_generate(cli):
    Path("job").mkdir()
    Path("job/a.toml").write_text('file = "same.wav"\ncode = "mseq:7"\nduration = 0.3\ncn0 = 38')
    assert cli("generate", "job/a.toml").status == 0
    assert Path("job/same.wav").read_bytes() == Path("code.wav").read_bytes()
    Path("job/b.toml").write_text("cn0 = 38")
    assert "file is required" in cli("generate", "job/b.toml").err
    assert cli("generate", "named.wav", "job/b.toml").status == 0


def test_a_saved_search_takes_another_recording(cli):
    saved(cli, "acquire code.wav --code mseq:7")
    pnacq.generate("other.wav", code="mseq:7", duration=0.3, start_sample=77)
    assert cli("acquire", CONFIG, "--json").json["detections"][0]["start_sample"] == 390
    assert cli("acquire", "other.wav", CONFIG, "--json").json["detections"][0]["start_sample"] == 77


@pytest.mark.parametrize(
    "words",
    [
        CARD,
        f"{CARD} --d 5 --drift 50 --prior weights.txt",
        f"{CARD} --preset room --dwell 0.05 --cells 4",
        f"{CARD} --policy sprt-visit --cells 4",
        "loopback --simulate --demo --cn0 33",
    ],
)
def test_the_simulator_runs_a_loopbacks_scenario_and_design(cli, words):
    on_card = saved(cli, words)
    assert (
        cli("predict", CONFIG, "--json").json | {"time_quantiles_s": None, "holds_up_to_dbhz": None}
        == on_card["exact"]
    )
    for command in ("simulate", "trace"):
        assert cli(command, CONFIG, "--engine", "simpy", "--json").json["parameters"] == on_card["parameters"]


def test_the_simulator_takes_a_cards_several_d_as_a_sweep(cli):
    on_card = saved(cli, f"{CARD} --d 5 --d 6")
    assert "d is a list or a range: `pnacq sweep`" in cli("predict", CONFIG).err
    assert cli("predict", CONFIG, "--d", 5, "--json").json["d"] == on_card["points"][0]["d"]
    swept = cli("sweep", CONFIG, "--trials", 0, "--json").json
    assert [point["exact"] for point in swept["points"]] == [point["exact"] for point in on_card["points"]]


def test_the_simulator_takes_an_audio_sweeps_config(cli):
    (point,) = saved(cli, "sweep --level audio --simulate --trials 2 --d 5")["points"]
    measured = cli("simulate", CONFIG, "--engine", "simpy", "--json").json
    assert (measured["level"], measured["parameters"]) == ("statistic", point["exact"]["parameters"])


def test_the_simulator_asks_for_a_cn0_that_was_only_measured():
    heard = pnacq.loopback(replay="overheard.wav", duration=1, trials=2, out="heard")
    quiet = pnacq.loopback(simulate=True, no_noise=True, trials=2, out="quiet")
    for folder, on_card in {"heard": heard.design, "quiet": quiet.design}.items():
        with pytest.raises(pnacq.InputError, match="give --cn0"):
            pnacq.simulate(f"{folder}/config.toml")
        design = pnacq.simulate(f"{folder}/config.toml", cn0=on_card.scenario.cn0_dbhz, engine="simpy").design
        assert (design.cells, design.bins) == (on_card.cells, on_card.bins)
        assert design.parameters == pytest.approx(on_card.parameters)


def test_a_design_tuned_for_a_steady_phase_runs_on_the_card():
    Path("tuned.toml").write_text('policy = "tong"\nphase = "search"')
    assert pnacq.loopback("tuned.toml", simulate=True, trials=1).policy == "tong"


def test_the_first_releases_configs_give_its_results():
    """It saved a seed, a code, a phase and workers that did nothing. The figures are those that it gave."""
    shutil.copytree(FIRST_RELEASE, ".", dirs_exist_ok=True)
    (found,) = pnacq.acquire("acquire.toml").detections
    assert (found.start_sample, found.cn0_dbhz) == (
        390,
        pytest.approx(38.149, abs=0.01),
    )  # another refinement
    assert pnacq.roc("roc.toml").beta == pytest.approx(0.8743022993571716)
    assert pnacq.reproduce("reproduce.toml").paper == "kulik"
    # These two are of the modelled card, where the survey of the path has moved the seeded noise.
    assert pnacq.sweep("sweep.toml").points[0].exact.mean_time_s == pytest.approx(0.039111538226921844)
    on_card = pnacq.loopback("loopback.toml")
    assert on_card.counts["right"] == on_card.trials
    assert pnacq.simulate("loopback.toml", engine="simpy").parameters == on_card.parameters
    assert on_card.parameters["d"] == pytest.approx(1.153332075616524)
