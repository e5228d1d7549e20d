import numpy as np

import pnacq
from pnacq.experiments.card.view import Moment, terminal_picture
from pnacq.experiments.figures.loopback import SearchPlot

MOMENT = Moment(np.array([0.0, 0.05, 0.95, 0.0]), 1, 2, "heading", "status")


def test_the_picture_marks_the_cells():
    lines = terminal_picture(MOMENT, 80).plain.splitlines()
    assert lines[1][6:].rstrip() == "      ▇▇"  # log(0.95 / 0.0025) / log(1 / 0.0025) of 72 eighths
    assert lines[9][6:].rstrip() == "   ██ ██"
    assert (lines[10].index("^"), lines[11].index("*")) == (9, 12)


def test_many_cells_fit_a_narrow_plain_terminal():
    picture = terminal_picture(MOMENT._replace(posterior=np.full(1000, 1e-3), cell=999), 40, ascii_only=True)
    assert picture.plain.isascii()
    assert {len(line) for line in picture.plain.splitlines()[1:11]} == {40}


def test_the_plot_shows_the_same():
    plot = SearchPlot()
    plot.show(MOMENT)
    assert plot.bars.get_data().values.tolist() == [0.0025, 0.05, 0.95, 0.0025]
    assert (plot.here.get_xdata()[0], plot.truth.get_xdata()[0]) == (1, 2)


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
    monkeypatch.setattr("pnacq.experiments.card.experiment._window", lambda options: moments.append)
    pnacq.loopback(simulate=True, policy="bayes-joint", trials=1)
    first, last = moments[0], moments[-1]
    assert first.posterior.shape == (31,)
    assert first.posterior.max() < 0.5
    assert last.posterior[last.true_cell] >= 0.999


def test_the_joint_search_is_compiled_in_sight_before_the_card_opens(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    pnacq.loopback(simulate=True, policy="bayes-joint", trials=1)
    shown = capsys.readouterr().err
    assert shown.index("Compiling") < shown.index("Calibrating")


def test_the_joint_search_is_traced_on_the_card():
    trace = pnacq.trace(level="audio", simulate=True, policy="bayes-joint")
    assert (trace.outcome, trace.locked_cell) == ("right lock", trace.true_cell)
