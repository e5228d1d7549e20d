"""The SimPy clock: time passes before a dwell is judged, and a user's process shares it."""

import math

import pytest
from scipy import stats

import pnacq
from tests.agreement import assert_count, assert_mean

DWELL = 1e-3
# False alarms are out of the question, so each search ends on the signal.
SEARCH = {"policy": "single-dwell", "cn0": 42, "dwell": DWELL, "alpha": 1e-9, "workers": 1}


def detection(share=1.0):
    """Of a look that has the signal for this share of its time."""
    return stats.ncx2.sf(-2 * math.log(1e-9), 2, share**2 * 2 * 10**4.2 * DWELL)


def comes_on_at(seconds):
    def process(trial):
        trial.transmitter.off()
        yield trial.wait(seconds)
        trial.transmitter.on()

    return process


def test_a_late_signal_takes_the_calculated_time():
    measured = pnacq.simulate(**SEARCH, cells=6, process=comes_on_at(20 * DWELL), trials=1500)
    # The sweep is anywhere when the signal comes, and each miss costs a whole pass.
    assert_mean(measured, "mean_time_s", DWELL * (20 + 7 / 2 + 6 * (1 / detection() - 1)))
    assert (measured.engine, measured.p_wrong_estimate) == ("simpy", None)


@pytest.mark.parametrize(
    "options", [{}, {"level": "waveform"}, {"code": "mseq:5"}, {"frequency_offset": 1e-3}], ids=str
)
def test_a_dwell_hears_the_share_of_the_signal_that_falls_in_it(options):
    one_dwell = SEARCH | {"cells": 1, "deadline": DWELL, "trials": 2000}
    measured = pnacq.simulate(**one_dwell, **options, process=comes_on_at(0.15 * DWELL))
    assert_count(measured.tally.right, measured.trials, detection(0.85))


def test_each_look_hears_its_own_share():
    two_looks = SEARCH | {"cells": 1, "looks": 2, "deadline": 2 * DWELL, "trials": 2000}
    measured = pnacq.simulate(**two_looks, process=comes_on_at(DWELL))
    threshold = stats.chi2.isf(1e-9, 4)
    assert_count(measured.tally.right, measured.trials, stats.ncx2.sf(threshold, 4, 2 * 10**4.2 * DWELL))


def test_a_lock_while_the_transmitter_is_off_is_false():
    measured = pnacq.simulate(cells=1, d=5, alpha=0.5, process=comes_on_at(math.inf), trials=20)
    assert measured.tally.wrong == 20


def test_the_deadline_ends_the_search_in_mid_dwell_and_the_process_with_it():
    seen = []

    def ticker(trial):
        while True:
            seen.append(trial.now_s)
            yield trial.wait(0.4 * DWELL)

    traced = pnacq.trace(
        policy="single-dwell", dwell=DWELL, alpha=1e-300, deadline=2.5 * DWELL, process=ticker
    )
    assert (traced.outcome, len(traced.dwells)) == ("reached the deadline", 2)
    assert traced.time_s == pytest.approx(2.5 * DWELL)
    assert seen == pytest.approx([0.4 * DWELL * step for step in range(7)], rel=1e-5)


def test_a_process_that_only_watches_changes_no_trial():
    def idle(trial):
        yield trial.wait(DWELL)

    options = {"policy": "bayes-visit", "cells": 5, "trials": 50, "switch_time": 1e-5}
    assert pnacq.simulate(**options, process=idle).mean_time_s == pnacq.simulate(**options).mean_time_s


def test_a_saved_run_asks_for_its_process_again(tmp_path):
    first = pnacq.simulate(**SEARCH, cells=3, trials=5, process=comes_on_at(0.01), out=tmp_path)
    with pytest.raises(pnacq.InputError, match="give process="):
        pnacq.simulate(tmp_path / "config.toml")
    assert (
        pnacq.simulate(tmp_path / "config.toml", process=comes_on_at(0.01)).mean_time_s == first.mean_time_s
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"process": comes_on_at(1), "engine": "compiled"}, "under SimPy"),
        ({"process": comes_on_at(-1)}, "cannot wait"),
        ({"process": lambda trial: None}, "generator function"),
        ({"process": "late"}, "generator function"),
    ],
)
def test_a_process_that_cannot_run_gets_a_message(given, cause):
    with pytest.raises(pnacq.InputError, match=cause):
        pnacq.simulate(cells=3, trials=1, **given)
