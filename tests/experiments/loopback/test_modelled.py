"""The whole chain through the modelled card."""

import csv
import json
import math

import numpy as np
import pytest
import soundfile
from scipy import stats

import pnacq
from pnacq.experiments.card.experiment import Stopped
from pnacq.experiments.card.link import asked_designs, plan_link
from pnacq.experiments.families import POLICIES
from pnacq.experiments.options.loopback import LoopbackOptions
from pnacq.hw.audio.card import HEARD
from pnacq.hw.audio.model import ModelledCard

RARE = 1e-5
START_S = 3.9  # of the survey and the calibration


def assert_binomial(hits, tests, chance):
    low, high = stats.binom.interval(1 - RARE, tests, chance)
    assert low <= hits <= high


def rows_of(folder):
    with (folder / "trials.csv").open() as file:
        return list(csv.DictReader(file))


def sound_file(path, samples, rate=48000):
    soundfile.write(path, samples, rate, "FLOAT")
    return path


@pytest.mark.parametrize(("drift", "rate"), [(100, 48000), (-100, 44100)])
def test_measured_figures_are_the_exact_ones(drift, rate):
    result = pnacq.loopback(
        simulate=True, success=0.9, trials=250, drift=drift, sample_rate=rate, delay=0.1234
    )
    exact = pnacq.predict(code="mseq:5", chip_rate=12000, cn0=33, success=0.9)
    assert result.exact.mean_dwells == exact.mean_dwells
    assert exact.alpha < result.exact_alpha < 1.2 * exact.alpha
    assert_binomial(result.scores.false_alarms, result.scores.wrong_tests, result.exact_alpha)
    assert_binomial(result.scores.misses, result.scores.true_tests, exact.beta)
    assert_binomial(result.false_locks, 250, 0.1)
    assert result.mean_time_s == pytest.approx(exact.mean_time_s, abs=4.4 * exact.std_time_s / math.sqrt(250))
    assert result.audio_s == pytest.approx(250 * result.mean_time_s + START_S, abs=0.5)  # none is used twice
    assert result.latency_s == pytest.approx(0.1234 + 2.4e-6 * drift, abs=1 / rate)  # the survey's 2.4 s
    assert result.drift_ppm == pytest.approx(drift, abs=0.5)
    assert (result.theory_fits, result.glitches, result.echo_locks) == (True, 0, 0)


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_locks(policy):
    phase = "known" if policy in ("bayes-held", "bayes-known") else None
    result = pnacq.loopback(simulate=True, policy=policy, phase=phase, trials=8)
    assert result.counts["right"] >= 7


def test_a_group_dwell_sums_its_replicas():
    alone, grouped = (
        pnacq.loopback(simulate=True, policy=policy, d=12, trials=20)
        for policy in ("bayes-soft", "bayes-group")
    )
    assert grouped.counts["right"] >= 19
    assert grouped.mean_dwells < 8 < alone.mean_dwells


def test_bayes_visit_takes_a_third_of_first_yes_time():
    result = pnacq.loopback(simulate=True, policy="bayes-visit", trials=200)
    assert_binomial(result.false_locks, 200, 0.001)
    assert 3 * result.mean_time_s_ci[1] < pnacq.predict(code="mseq:5", chip_rate=12000, cn0=33).mean_time_s


@pytest.mark.parametrize(
    ("options", "chips"),
    [
        ({}, 4),
        ({"cn0": 39}, 1),
        ({"cn0": 20}, 15),
        ({"d": 0.5}, 1),
        ({"set": {"d": 0.5}}, 1),
        ({"policy": "bayes-known", "phase": "known"}, 1),
    ],
    ids=["lengthened", "d stays near 1", "long already", "--d", "--set", "known phase"],
)
def test_only_a_default_dwell_is_lengthened(options, chips):
    plan = plan_link(LoopbackOptions.check({"policy": "bayes-visit", **options}))
    (design,) = asked_designs(plan.options, plan.truth)
    assert design.stages[0].seconds * 12000 == pytest.approx(chips)


@pytest.mark.parametrize(("command", "level"), [("loopback", None), ("sweep", "audio")])
def test_a_preset_replaces_that_of_a_saved_config(tmp_path, unrendered, command, level):
    run = getattr(pnacq, command)
    run(level=level, simulate=True, trials=1, cn0=30, policy="bayes-soft", d=2.5, out=tmp_path)
    room = run(tmp_path / "config.toml", preset="room").points[0].design.scenario
    assert (room.code_name, room.chip_rate, room.cn0_dbhz) == ("mseq:13", 8000, 30)


def test_the_options_of_studies_are_not_offered(cli):
    offered = cli("loopback", "--help").out
    assert "--trials" in offered
    assert not any(flag in offered for flag in ("--precision", "--resume", "--scheduler", "--retune"))
    with pytest.raises(pnacq.InputError, match="--p-lock is for simulations"):
        pnacq.loopback(simulate=True, p_lock=0.9)


def test_with_no_signal_at_all_no_cn0_is_claimed():
    assert "33.00 dB-Hz by calibration. " in pnacq.loopback(simulate=True, p_present=0, trials=1).link_line()


def test_trials_without_a_signal_end_without_a_lock():
    result = pnacq.loopback(simulate=True, p_present=0.5, trials=20)
    assert min(result.counts["right"], result.counts["rightly_absent"]) >= 2
    assert result.p_correct >= 0.95


def test_switches_and_penalties_pass_in_sound():
    result = pnacq.loopback(simulate=True, switch_time=0.01, penalty=0.5, d=4.3, alpha=0.1, trials=8)
    assert result.counts["false_locks"] > 0
    assert result.audio_s == pytest.approx(8 * result.mean_time_s + START_S, abs=0.5)


def test_real_speech(data_folder):
    result = pnacq.loopback(simulate=True, interference=data_folder / "room" / "xmas.wav", trials=60)
    assert result.counts["right"] >= 54
    assert result.glitches == 0
    assert "Likely cause: the noise is not steady" in str(result)


def test_bursts_of_noise_are_named_as_the_cause(tmp_path):
    bursts = np.random.default_rng(1).normal(size=48000) * (np.arange(48000) < 6000)
    result = pnacq.loopback(simulate=True, interference=sound_file(tmp_path / "b.wav", bursts), trials=40)
    assert result.measured_alpha > 10 * result.exact_alpha
    assert "Likely cause: the noise is not steady" in str(result)


def test_dropouts_discard_their_trials(tmp_path, unrendered, two_dropouts):
    result = pnacq.loopback(simulate=True, trials=20, out=tmp_path)
    assert result.glitches == result.discarded_trials == 2
    assert sum(row["outcome"] == "discarded" for row in rows_of(tmp_path)) == result.discarded_trials
    assert result.counts["right"] >= 19


def test_trials_that_never_outlast_the_dropouts_end_the_run(monkeypatch):
    monkeypatch.setattr("pnacq.experiments.card.bench.MAX_DISCARDS", 2)
    with pytest.raises(pnacq.RunError, match="the sound broke up in 2 trials in a row"):
        pnacq.loopback(simulate=True, dropouts=0.25, cn0=10, d=20)


def test_a_microphone_muted_in_mid_run_leaves_the_finished_trials(monkeypatch):
    def read(card, working=ModelledCard.read):
        block = working(card)
        block[:, HEARD] *= card._frame < 6 * 48000
        return block

    monkeypatch.setattr(ModelledCard, "read", read)
    with pytest.raises(Stopped, match="is silent") as stop:
        pnacq.loopback(simulate=True)
    assert stop.value.result.counts["right"] == stop.value.result.trials > 3
    assert stop.value.result.discarded_trials == 1


def test_clipping_is_reported():
    result = pnacq.loopback(simulate=True, clip=0.2, trials=3)
    # The output is nearly Gaussian, and clips at two standard deviations, but for the survey's quiet.
    assert result.clipped_samples / (result.audio_s * 48000) == pytest.approx(0.045 * 5 / 6, abs=0.008)
    assert "the input clipped" in str(result)


def test_a_cn0_out_of_reach_is_designed_around():
    result = pnacq.loopback(simulate=True, gain_db=-40, hiss=0.005, trials=5)
    assert result.cn0_dbhz == pytest.approx(29.8, abs=0.7)
    assert result.exact.dwell_s == pytest.approx(result.exact.d**2 / (2 * 10 ** (result.cn0_dbhz / 10)))
    assert "allow only" in str(result)


def test_the_demo_is_one_lock_of_about_five_seconds(monkeypatch):
    slept = []
    monkeypatch.setattr("pnacq.hw.audio.model.time.sleep", slept.append)
    result = pnacq.loopback(simulate=True, demo=True)
    assert (result.trials, result.p_correct) == (1, 1)
    assert 4 < result.mean_time_s < 6
    assert max(slept) > 3  # it keeps to real time


def test_repeated_d_is_a_sweep_and_its_config_repeats_it(cli, tmp_path):
    first = cli("loopback", "--simulate", "--d", 5, "--d", 7, "--trials", 5, "--out", "a", "--json").json
    assert [round(point["d"]) for point in first["points"]] == [5, 7]
    assert {"exact", "measured_alpha", "measured_beta", "latency_s", "drift_ppm", "glitches"} < first.keys()
    assert {"sweep.png", "sweep.csv", "response.png"} < {file.name for file in (tmp_path / "a").iterdir()}
    assert json.loads((tmp_path / "a/loopback.json").read_text()) == first
    assert pnacq.loopback(tmp_path / "a/config.toml").to_json()["points"] == first["points"]


def test_sweep_and_trace_take_the_card(tmp_path, unrendered):
    swept = pnacq.sweep(level="audio", simulate=True, trials=3, out=tmp_path)
    assert {each.level for point in swept.points for each in point.measured} == {"audio"}
    assert swept.points[0].d < swept.minimum.d < swept.points[-1].d
    assert pnacq.sweep(tmp_path / "config.toml").to_json()["points"] == swept.to_json()["points"]
    traced = pnacq.trace(level="audio", simulate=True, seed=4)
    assert traced.outcome == "right lock"
    assert [dwell.cell for dwell in traced.dwells] == [index % 31 for index in range(len(traced.dwells))]
    assert traced.time_s == pnacq.loopback(simulate=True, seed=4, trials=1).mean_time_s


def test_more_cells_get_a_longer_code(tmp_path):
    assert pnacq.loopback(simulate=True, cells=100, trials=1).design.scenario.code_name == "mseq:7"
    assert pnacq.loopback(simulate=True, prior=[1, 2, 3], trials=1).cells == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("loopback --drift 50", "--drift does nothing here: it needs --simulate"),
        ("loopback --simulate --input 2", "--input does nothing here"),
        ("loopback --simulate --preset cable --sample-rate 16000", "--sample-rate of 33000 or more"),
        ("loopback --simulate --chip-rate 1.023e6", "sound carries 2000 to 24000"),
        ("loopback --simulate --cells 1e5 --cn0 20", "one search would take"),
        ("loopback --simulate --trials 1e9", "fewer --trials"),
        ("loopback --simulate --volume 1", "volume"),
        ("loopback --simulate --response none.wav", "cannot read none.wav"),
        ("loopback --simulate --record a.flac", "writes a WAV file"),
        ("loopback --simulate --live", "--live needs a display"),
        ("loopback --simulate --policy tong --policy sprt", "race only with --demo"),
        ("loopback --simulate --demo --policy tong --policy sprt --policy maximum", "or two to race"),
        ("loopback --simulate --demo --policy tong --policy sprt --d 3", "each has its own design"),
        ("loopback --simulate --demo --policy tong --policy spurt", "spurt"),
        ("loopback --replay none.wav", "there is no recording"),
        ("sweep --simulate", "needs --level audio"),
        ("sweep --level audio --simulate --fading 1", "--fading is for the simulator"),
        ("trace --level audio --simulate --engine compiled", "under SimPy only"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(cli, tmp_path, words, message):
    if "--live" in words:
        pytest.importorskip("matplotlib").use("agg")
    status, out, err = cli(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())
