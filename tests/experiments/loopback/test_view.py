import csv
import json

import numpy as np
import pytest

import pnacq
from pnacq.experiments.card.view import terminal_picture
from pnacq.experiments.figures.demo import demo_figure
from pnacq.experiments.results.moment import Correlation, Lane, Moment, Spectrum

DWELLS = np.arange(1.0, 4), np.array([1.0, 4, 20]), np.full(3, 10.0), np.zeros(3, bool)
LANE = Lane("heading", np.array([0.0, 0.05, 0.95, 0.0]), 1, *DWELLS, False)
SPECTRUM = Spectrum(np.array([0.0, 1000]), np.full(2, 101e-8), np.full(2, 1e-8))
MOMENT = Moment([LANE], 2, SPECTRUM, Correlation(np.arange(4), np.array([1.0, 0, 50, 1]), 2), "status")


@pytest.fixture
def hurried(monkeypatch):
    """A demo keeps to real time."""
    monkeypatch.setattr("pnacq.hw.audio.model.time.sleep", lambda seconds: None)


def test_the_picture_marks_the_cells_and_the_threshold():
    lines = terminal_picture(MOMENT, 80).plain.splitlines()
    assert lines[2][:38].rstrip() == "      ▇"  # log(0.95 / 0.0025) / log(1 / 0.0025) of 80 eighths
    assert lines[11][:38].rstrip() == "   █  █"
    assert (lines[12].index("^"), lines[12].index("*")) == (3, 6)
    assert lines[7][41:] == "--█"  # the threshold is at 10 of 23, in the fifth row of ten
    assert "20 dB under noise" in lines[13]
    assert lines[14][41:].rstrip() == "      █"


def test_a_race_of_many_cells_fits_a_small_plain_terminal():
    lane = LANE._replace(posterior=np.full(1000, 1e-3), cell=999)
    lines = terminal_picture(MOMENT._replace(lanes=[lane, lane]), 40, ascii_only=True).plain.splitlines()
    assert all(line.isascii() and len(line) <= 40 for line in lines)
    assert len(lines) < 24


def test_the_plot_shows_the_same():
    posterior, energy, spectrum, peak = demo_figure(MOMENT).axes
    assert posterior.patches[0].get_data().values.tolist() == [0.0025, 0.05, 0.95, 0.0025]
    assert [line.get_xdata()[0] for line in posterior.lines] == [1, 2]
    assert energy.lines[0].get_xydata().tolist() == [[3, 20]]
    assert spectrum.lines[1].get_ydata() == pytest.approx([-80, -80])
    assert peak.patches[0].get_data().values.tolist() == [1, 0, 50, 1]


def test_the_demo_shows_what_the_link_budget_says(hurried, tmp_path, unrendered):
    result = pnacq.loopback(simulate=True, demo=True, out=tmp_path)
    (lane,), spectrum, peak = result.moment.lanes, result.moment.spectrum, result.moment.peak
    cn0_hz = 10 ** (result.cn0_dbhz / 10)
    assert "demo.png" in [file.name for file in result.files]
    assert (lane.energies > lane.thresholds).tolist() == [False] * (len(lane.times) - 1) + [True]
    # Some 10,000 independent values lie in the band.
    assert spectrum.heard.sum() * spectrum.hertz[1] == pytest.approx(0.1**2, rel=0.05)
    assert spectrum.code.sum() / spectrum.heard.sum() == pytest.approx(cn0_hz / 12000, rel=0.05)
    assert peak.cells[peak.energies.argmax()] == result.moment.true_cell
    assert np.sqrt(2 * peak.energies.max()) == pytest.approx(
        np.sqrt(2 * cn0_hz * result.mean_time_s), abs=4.4
    )


def test_racers_hear_the_sound_that_each_would_hear_alone(hurried, cli, tmp_path, unrendered):
    words = "loopback", "--simulate", "--demo", "--cn0", 28, "--json"
    race = cli(*words, "--policy", "first-yes", "--policy", "bayes-soft", "--out", "race").json
    alone = {name: cli(*words, "--policy", name).json["mean_time_s"] for name in ("first-yes", "bayes-soft")}
    assert {each["policy"]: each["mean_time_s"] for each in race["race"]} == alone
    assert race["policy"] == race["race"][0]["policy"] == min(alone, key=alone.get)
    with (tmp_path / "race/trials.csv").open() as file:
        assert [row["policy"] for row in csv.DictReader(file)] == list(alone)
    assert (
        json.loads(json.dumps(pnacq.loopback(tmp_path / "race/config.toml").to_json()))["race"]
        == race["race"]
    )


def test_a_race_is_not_won_by_a_false_lock_that_the_design_allows(hurried):
    options = {"policy": ["first-yes", "bayes-soft"], "success": 0.8, "cn0": 33, "trials": 20}
    first, second = pnacq.loopback(simulate=True, demo=True, **options).race
    assert first.mean_time_s < second.mean_time_s
    assert min(first.right, second.right) < 20


def test_a_terminal_gets_the_live_view_and_the_same_result(cli, monkeypatch, unrendered):
    words = "loopback", "--simulate", "--trials", 3, "--json"
    piped = cli(*words)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    watched = cli(*words)
    assert piped.err == ""
    assert f"Mean time {piped.json['mean_time_s']:.3f} s (exact 0.156 s); 3 of 3 right" in watched.err
    assert watched.json | {"files": []} == piped.json | {"files": []}


def test_the_live_view_calls_no_approximation_exact(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    result = pnacq.loopback(simulate=True, policy="double-dwell", trials=1)
    assert result.exact.approximation
    assert f"(calculated {result.exact.mean_time_s:.3f} s)" in capsys.readouterr().err


def test_the_joint_search_shows_its_own_posterior(monkeypatch):
    moments = []
    monkeypatch.setattr("pnacq.experiments.card.experiment._windows", lambda options: [moments.append])
    pnacq.loopback(simulate=True, policy="bayes-joint", trials=1)
    (first,), (last,) = moments[0].lanes, moments[-1].lanes
    assert first.posterior.shape == (31,)
    assert first.posterior.max() < 0.5
    assert last.posterior[moments[-1].true_cell] >= 0.999


def test_the_joint_search_is_compiled_in_sight_before_the_card_opens(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    pnacq.loopback(simulate=True, policy="bayes-joint", trials=1)
    shown = capsys.readouterr().err
    assert shown.index("Compiling") < shown.index("Calibrating")


def test_the_joint_search_is_traced_on_the_card():
    trace = pnacq.trace(level="audio", simulate=True, policy="bayes-joint")
    assert (trace.outcome, trace.locked_cell) == ("right lock", trace.true_cell)
