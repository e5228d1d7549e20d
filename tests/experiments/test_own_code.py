"""A user's code in every command. One that equals a built-in code must give that one's results."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import pnacq
from pnacq.dsp.codes import code_from_name, family_names

NAME = "gold:7:2"
FAMILY = [*family_names(NAME)[:2], NAME]
LOUD = {"cn0": 56, "cells": 20}  # so that the sidelobes count
FEW = {"trials": 6, "engine": "simpy", "workers": 1}


@pytest.fixture(autouse=True)
def codes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my codes").mkdir()
    np.savetxt("my codes/all.csv", [code_from_name(name) for name in FAMILY], delimiter=",")


OWN = "my codes/all.csv:3"
WAYS = [OWN, code_from_name(NAME), (code_from_name(NAME) < 0), code_from_name(NAME).tolist()]


def rerun(command, folder="out"):
    """From the folder alone, somewhere else."""
    shutil.rmtree("my codes")
    Path("else, where").mkdir()
    return command(config=Path(shutil.move(folder, "else, where")) / "config.toml")


@pytest.mark.parametrize("own", WAYS, ids=["file", "chips", "bits", "list"])
def test_a_file_or_an_array_runs_as_the_same_code_by_name(own):
    assert pnacq.predict(code=own, **LOUD).mean_time_s == pnacq.predict(code=NAME, **LOUD).mean_time_s
    named = pnacq.simulate(code=NAME, **LOUD, **FEW)
    assert pnacq.simulate(code=own, out="out", **LOUD, **FEW).mean_time_s == named.mean_time_s
    assert rerun(pnacq.simulate).mean_time_s == named.mean_time_s


def test_a_design_allows_for_a_poor_codes_sidelobes():
    chips = np.random.default_rng(0).choice([-1, 1], 60)
    chips[30:42] = chips[:12]  # which makes one large sidelobe
    link = {"cn0": 55, "dwell": 60 / 1.023e6, "success": 0.9}
    design = pnacq.predict(code=chips, **link).design
    lobes = np.array([chips @ np.roll(chips, lag) for lag in range(1, 60)]) / 60
    stage = design.stages[0]
    yes = stats.ncx2.sf(2 * stage.threshold, 2, (stage.d * np.append(1, lobes)) ** 2)
    # Round the cells from the first, with the signal in each in turn.
    rounds = np.array([np.roll(yes, cell) for cell in range(60)])
    reached = np.cumprod(1 - rounds, axis=1) / (1 - rounds)
    right = np.mean(np.diag(reached) * yes[0] / (1 - np.prod(1 - yes)))
    assert right == pytest.approx(0.9, abs=0.005)
    assert stage.threshold > 1.2 * pnacq.predict(cells=60, **link).design.stages[0].threshold


def echoing(chips, share):
    """A code whose second half is so like its first that one sidelobe has this share of the peak."""
    rng = np.random.default_rng(0)
    half = rng.choice([-1, 1], chips // 2)
    return np.append(half, half * np.where(rng.permutation(chips // 2) < (1 - share) * chips / 4, -1, 1))


def test_a_long_codes_one_tall_sidelobe_is_not_lost_among_those_sampled():
    lobes = pnacq.predict(code=echoing(6002, 0.6), d=9).design.scenario.sidelobes
    size, chance = lobes.law(6002)
    assert len(lobes.kept) < 1000
    assert (size[-1], chance[-1]) == pytest.approx((0.6, 1 / 6002), rel=0.01)


def test_soft_evidence_allows_for_a_tall_sidelobe_or_is_refused():
    link = {"policy": "bayes-visit", "success": 0.99}
    measured = pnacq.simulate(code=echoing(200, 0.42), trials=1500, workers=1, **link)
    assert measured.trials - measured.tally.right <= stats.binom.isf(1e-4, 1500, 0.01)
    with pytest.raises(pnacq.InputError, match="tallest sidelobe for the signal"):
        pnacq.simulate(code=echoing(200, 0.6), **link)
    with pytest.raises(pnacq.InputError, match="a tall sidelobe"):
        pnacq.predict(code=echoing(200, 0.42), policy="sprt")


def test_other_users_send_the_files_other_codes():
    link = {"users": 2, "users_db": 10, "level": "waveform", "cn0": 56, "cells": 4} | FEW | {"trials": 2}
    assert pnacq.simulate(code=OWN, **link).mean_time_s == pnacq.simulate(code=NAME, **link).mean_time_s
    with pytest.raises(pnacq.InputError, match="a file with that many more codes"):
        pnacq.predict(code=OWN, users=3)


def test_a_config_names_its_code_from_where_it_lies():
    Path("my codes/link.toml").write_text('code = "all.csv:3"\ncn0 = 56\ncells = 20\n')
    found = pnacq.trace("my codes/link.toml", out="out")
    assert found.dwells == pnacq.trace(code=NAME, **LOUD).dwells == rerun(pnacq.trace).dwells


def test_tuned_designs_run_from_their_folder():
    best = pnacq.tune(code=OWN, policy="first-yes", trials=5, workers=1, out="out", **LOUD).designs[0]
    shutil.rmtree("my codes")
    assert pnacq.predict(best.config).design.scenario.code_name == "all.csv:3"


def test_a_study_of_several_codes_resumes_from_its_copies():
    link = LOUD | FEW | {"d": 5, "workers": 2}
    grid = pnacq.sweep(
        code=[OWN, code_from_name(NAME), NAME, "my codes/all.csv:1", "none"], out="out", **link
    )
    assert grid.axes["code"][:1] + grid.axes["code"][2:] == ["all.csv:3", NAME, "all.csv:1", "none"]
    times = [point.exact.mean_time_s for point in grid.points]
    assert times[0] == times[1] == times[2] != times[3]
    ledger = Path("out/blocks.jsonl").read_text()
    with pytest.raises(pnacq.InputError, match="other settings: code"):
        pnacq.sweep(resume="out", code=[OWN, code_from_name(NAME), NAME, "my codes/all.csv:2", "none"])
    shutil.rmtree("my codes")
    assert pnacq.sweep(resume="out").csv_rows() == grid.csv_rows()
    assert Path("out/blocks.jsonl").read_text() == ledger


@pytest.mark.parametrize("as_array", [False, True])
def test_rows_name_the_detections(as_array):
    codes = np.loadtxt("my codes/all.csv", delimiter=",") if as_array else Path("my codes/all.csv")
    link = {"chip_rate": 127e3, "duration": 0.02}
    sent = pnacq.generate(
        "x.sigmf-meta", code=codes[1] if as_array else f"{codes}:2", sample_rate=5e5, **link
    )
    (found,) = pnacq.acquire("x.sigmf-meta", code=codes, out="out", **link).detections
    assert found.code == ("array:2" if as_array else "all.csv:2")
    assert abs(found.start_sample - sent.signals[0].start_sample) <= 1
    again = pnacq.acquire("x.sigmf-meta", code=shlex.split(sent.acquire)[4], **link).detections
    assert [each.start_sample for each in again] == [found.start_sample]
    assert [each.start_s for each in rerun(pnacq.acquire).detections] == [found.start_s]


def test_a_recording_is_searched_dwell_by_dwell_and_measured_with_it():
    link = {"chip_rate": 127e3, "duration": 0.3}
    pnacq.generate("x.sigmf-meta", code=OWN, sample_rate=5e5, cn0=42, **link)
    searches = {"policy": "first-yes", "trials": 3, "doppler": 0} | link
    own, named = (pnacq.acquire("x.sigmf-meta", code=code, **searches) for code in ("my codes/all.csv", NAME))
    assert own.measured.mean_time_s == named.measured.mean_time_s
    other = "my codes/all.csv:1"
    noise = pnacq.roc(noise="x.sigmf-meta", code=other, out="out", **link).noise
    assert noise.false_alarms == pnacq.roc(noise="x.sigmf-meta", code=FAMILY[0], **link).noise.false_alarms
    assert (rerun(pnacq.roc).noise.code, noise.code) == ("all.csv:1", "all.csv:1")


def test_it_goes_through_a_card_and_a_recording_does_not_name_its_file():
    link = {"simulate": True, "trials": 2, "cells": 10, "d": 6}
    own = pnacq.loopback(code=OWN, record="x.wav", out="out", **link)
    times = [
        json.dumps(each.to_json()["points"][0]["measured"])
        for each in (own, pnacq.loopback(code=NAME, **link))
    ]
    assert times[0] == times[1]
    assert b"all.csv" not in Path("x.wav").read_bytes()
    with pytest.raises(pnacq.InputError, match="--code of your own: give it again"):
        pnacq.loopback(replay="x.wav")
    assert json.dumps(pnacq.loopback(replay="x.wav", code=OWN).to_json()["points"][0]["measured"]) == times[0]


@pytest.mark.parametrize(
    ("code", "cause"),
    [([0, 1, 2], "2 is no chip"), ([1.0, np.nan], "nan is no chip"), (np.eye(3), "a list"), ([], "a list")],
)
def test_a_bad_array_is_refused(code, cause):
    with pytest.raises(pnacq.InputError, match=cause):
        pnacq.predict(code=code)
