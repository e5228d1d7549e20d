import csv
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from pnacq import InputError, predict
from pnacq.dsp import cfar
from pnacq.experiments.commands.roc import roc

RATE = 1.023e6
RAW = {"format": "cf32_le", "sample_rate": RATE}


def noise(dwells, seed, levels=1.0):
    """Complex white noise at one sample a chip, with a level for each period of 1023 chips."""
    samples = np.random.default_rng(seed).normal(size=(dwells, 2046)) * np.reshape(levels, (-1, 1))
    return samples.astype("<f4")


def saved(samples, folder):
    samples.tofile(folder / "noise.bin")
    return folder / "noise.bin"


@pytest.mark.parametrize(
    "given",
    [
        {"d": 5, "alpha": 1.7e-4},
        {"d": 5, "beta": 0.172623192963},
        {"alpha": 1.7e-4, "pd": 1 - 0.172623192963},
        {"snr_db": 10 * math.log10(12.5), "threshold": -math.log(1.7e-4)},
        {"dwell": 1.25e-3, "cn0": 40, "false_alarm": 1 - (1 - 1.7e-4) ** 10, "cells": 10},
    ],
)
def test_all_spellings_give_one_point(given):
    found = roc(**{"cn0": 40, "cells": 10} | given)
    expected = (5, 1.7e-4, 0.172623192963, -math.log(1.7e-4), 1.25e-3, 1 - (1 - 1.7e-4) ** 10)
    ours = (found.d, found.alpha, found.beta, found.threshold, found.dwell_s, found.false_alarm)
    assert ours == pytest.approx(expected, rel=1e-9)
    assert not found.notes


def test_the_command_saves_curves_and_a_config_that_repeats_it(cli):
    first = cli("roc", "--cfar", 16, "--looks", 3, "--title", "$a$ [b]", "--out", "one", "--json").json
    assert {"d", "alpha", "beta", "looks", "snr_db", "threshold"} <= first.keys()
    assert first["cfar_loss_db"] == pytest.approx(cfar.cfar_loss_db(1e-6, 0.1, 16, 3))
    assert Path("one/roc.png").stat().st_size > 10_000
    rows = list(csv.DictReader(Path("one/detection.csv").read_text().splitlines()))
    snr_db, pd = ([float(row[name]) for row in rows] for name in ("snr_db", "pd"))
    assert np.interp(first["snr_db"], snr_db, pd) == pytest.approx(0.9, abs=0.005)
    again = roc("one/config.toml")
    assert again.d == first["d"]
    assert all(words in str(again) for words in ("per cell", "per search", "$a$ [b]", "is a default"))


def test_an_option_replaces_its_synonym_in_the_config(tmp_path):
    (tmp_path / "roc.toml").write_text("alpha = 1e-3\npd = 0.5\n")
    assert roc(tmp_path / "roc.toml", threshold=10).alpha == pytest.approx(math.exp(-10))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "given", [{"d": 0}, {"d": 60, "beta": 0.5}, {"d": 1e5}, {"alpha": 1e-300, "looks": 999}]
)
@pytest.mark.parametrize("reference", [None, 8])
def test_extreme_points_still_have_curves(given, reference):
    found = roc(**given, cfar=reference)
    for _, pd in (found.pd_against_alpha(), found.pd_against_snr()):
        assert np.all(np.diff(pd) >= -1e-9)
        assert 0 <= pd[0] <= pd[-1] <= 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--d 5 --alpha 0.1 --pd 0.9", "only two"),
        ("--d 5 --snr-db 3", "same thing"),
        ("--alpha 0.6 --beta 0.5", "alpha + beta"),
        ("--alpha 2", "alpha"),
        ("--threshold 1e4", "never"),
        ("--sample-rate 4e6", "--noise"),
        ("--noise absent.wav", "cannot read"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(cli, words, cause):
    status, out, err = cli("roc", *words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("options", [{}, {"looks": 3}, {"cfar": 8}, {"dwell": 2e-4}])
def test_white_noise_gives_the_design_rate(tmp_path, options):
    found = roc(noise=saved(noise(300, 1) * 1e-6, tmp_path), alpha=0.01, **RAW, **options)
    low, high = stats.binom.interval(1 - 1e-6, found.noise.tests, 0.01)
    assert low <= found.noise.false_alarms <= high
    assert found.noise.threshold == pytest.approx(found.threshold, rel=0.03)


@pytest.mark.parametrize("dead", [0.0, np.nan])
def test_silence_and_nan_do_not_pass_for_quiet_noise(tmp_path, dead):
    samples = noise(200, 1)
    samples[100:] = dead
    found = roc(noise=saved(samples, tmp_path), alpha=0.01, **RAW)
    assert (found.noise.dwells_left_out, found.noise.tests) == (100, 102_300)
    assert found.noise.threshold == pytest.approx(found.threshold, rel=0.03)
    assert "100 dwells are silent" in str(found)


def test_a_short_dwell_of_one_bit_samples_is_not_silence(tmp_path):
    found = roc(noise=saved(np.sign(noise(20, 1)), tmp_path), alpha=0.01, dwell=2 / RATE, **RAW)
    assert found.noise.dwells_left_out == 0


def test_a_changing_level_breaks_the_fixed_threshold_and_not_cfar(tmp_path):
    path = saved(noise(400, 2, np.tile([1, 1, 1, 3], 100)), tmp_path)
    fixed = roc(noise=path, alpha=1e-3, out=tmp_path / "out", **RAW)
    # A quarter of the dwells hold three times the mean power.
    assert fixed.noise.measured_alpha == pytest.approx(0.25 * 1e-3 ** (1 / 3), rel=0.05)
    assert fixed.noise.threshold == pytest.approx(3 * math.log(250), rel=0.05)
    assert "more false alarms" in str(fixed)
    assert {"noise.csv", "noise.png"} <= {file.name for file in fixed.files}
    held = roc(noise=path, alpha=1e-3, cfar=16, **RAW).noise
    low, high = stats.binom.interval(1 - 1e-6, held.tests, 1e-3)
    assert low <= held.false_alarms <= high


def test_the_interval_covers_when_false_alarms_come_in_bursts(tmp_path):
    runs, covered = 40, 0
    for seed in range(runs):
        levels = np.where(np.random.default_rng([seed, 1]).random(60) < 0.25, 3, 1)
        found = roc(noise=saved(noise(60, seed, levels), tmp_path), threshold=2, **RAW).noise
        truth = 0.25 * math.exp(-2 / 3) + 0.75 * math.exp(-6)
        covered += found.measured_alpha_ci[0] <= truth <= found.measured_alpha_ci[1]
    assert covered >= stats.binom.ppf(1e-6, runs, 0.95)


def test_a_short_recording_says_that_it_cannot_tell(tmp_path):
    found = roc(noise=saved(noise(10, 3), tmp_path), alpha=1e-7, **RAW)
    assert found.noise.threshold is None
    assert found.noise.measured_alpha_ci == pytest.approx((0, -math.log(0.025) / 10230), rel=1e-3)
    assert found.noise.duration_needed_s == pytest.approx(10 / 1e-7 / RATE)
    assert "too short" in str(found)


@pytest.mark.parametrize(("samples", "cause"), [(noise(2, 0), "too short"), (0 * noise(9, 0), "silent")])
def test_unusable_recordings(tmp_path, samples, cause):
    with pytest.raises(InputError, match=cause):
        roc(noise=saved(samples, tmp_path), **RAW)


def test_an_absent_code_in_a_real_recording(data_folder):
    path = data_folder / "gnss/L1_20211125_004000_12MHz_I.bin"
    found = roc(noise=path, format="ri8", sample_rate=12e6, carrier=3e6, alpha=0.01)
    assert found.noise.tests == 40 * 1023
    assert found.noise.threshold == pytest.approx(found.threshold, rel=0.1)


IMPAIRED = [
    {"cells_per_chip": 2},
    {"timing_offset": 0.3, "frequency_offset": 400},
    {"doppler": 5000, "bit_rate": 500},
    {"linewidth": 100, "fading": 0.01, "code_drift": 300},
    {"jammer_db": 20, "bits": 1, "chip_rate": 2e6, "samples_per_chip": 2},
    {"users": 5, "users_db": 10, "code": "gps:1"},
]


@pytest.mark.parametrize("link", IMPAIRED, ids=str)
def test_impairments_give_the_beta_of_predict(link):
    # Among ideal cells such a drift leaves the window, and predict declines.
    code = {"code": "mseq:3", "cells": 7} if "code_drift" in link else {"cells": 4}
    search = predict(d=4, looks=3, threshold=15, **code, **link)
    point = roc(d=search.d, looks=3, threshold=15, **link)
    assert point.beta == pytest.approx(search.beta, rel=1e-9)
    assert point.beta > 1.1 * roc(d=search.d, looks=3, threshold=15).beta
    assert point.losses_db == pytest.approx(search.losses_db)
    assert np.interp(point.snr_db, *point.pd_against_snr()) == pytest.approx(point.pd, abs=2e-3)


def test_the_dwell_makes_up_for_its_own_loss():
    point = roc(alpha=1e-6, pd=0.9, frequency_offset=300)
    left = point.d * np.sinc(300 * point.dwell_s)
    assert stats.ncx2.sf(2 * point.threshold, 2, left**2) == pytest.approx(0.9)
    assert point.dwell_s < 0.5 / 300  # the shorter of the two that do


def test_a_pd_that_no_look_keeps_is_refused_with_what_would_help():
    with pytest.raises(InputError, match="add --looks"):
        roc(alpha=1e-6, pd=0.9, frequency_offset=2000)
    assert roc(alpha=1e-6, pd=0.9, frequency_offset=2000, looks=20).pd == pytest.approx(0.9)
