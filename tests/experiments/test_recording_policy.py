import pytest

import pnacq


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("made") / "a.sigmf-meta"
    pnacq.generate(path, code="gps:7", cn0=43, doppler=-3100, bit_periods=20, sample_rate=2.5e6, duration=0.2)
    return path


def ratio_to_simulate(path, code, policy, trials=300, **options):
    result = pnacq.acquire(path, code=code, policy=policy, cells=32, trials=trials, **options)
    assert result.measured.counts["late"] == 0
    assert result.measured.p_correct > 0.97
    # SimPy gives the compiled engine's trials, without the wait for the compiler.
    link = {"cn0": result.detections[0].cn0_dbhz, "chip_rate": result.chip_rate_hz}
    simulated = pnacq.simulate(policy=policy, cells=32, trials=trials, engine="simpy", **link)
    return result.measured.mean_time_s / simulated.mean_time_s


def test_a_real_satellite_takes_as_long_as_simulated(data_folder):
    path = data_folder / "gnss" / "L1_20211125_004000_12MHz_I.bin"
    ratio = ratio_to_simulate(path, "gps:5", "bayes-soft", 500, format="ri8", sample_rate=12e6, carrier=3e6)
    assert 0.75 < ratio < 1.25


@pytest.mark.parametrize("policy", ["bayes-soft", "first-yes", "bayes-group"])
def test_a_generated_signal_takes_as_long_as_simulated(made, policy):
    # Times scatter by about 0.7 of their mean, so the ratio of two means of 300 does by 6 %.
    assert ratio_to_simulate(made, "gps:7", policy, doppler=3500) == pytest.approx(1, abs=0.25)


def test_shaped_chips_in_audio_with_a_bank_and_looks(tmp_path):
    pnacq.generate(tmp_path / "a.wav", preset="cable", doppler=2, duration=2)
    options = {"preset": "cable", "doppler": 3, "correlators": 4, "set": "looks=2", "trials": 50}
    measured = pnacq.acquire(tmp_path / "a.wav", policy="single-dwell", **options).measured
    assert (measured.cells, measured.p_correct > 0.9) == (31, True)


def test_searches_that_run_out_of_recording_are_counted(cli, made):
    words = ["--code", "gps:7", "--policy", "bayes-soft", "--duration", 0.01, "--trials", 20, "--json"]
    result = cli("acquire", made, *words).json
    assert result["counts"]["late"] >= 15
    assert result["mean_time_s"] <= 0.01
    assert any("ran out" in note for note in result["notes"])
    again = pnacq.acquire(config=result["files"][0])
    assert again.measured.counts == result["counts"]


def test_without_a_signal_the_policy_is_not_run(made):
    result = pnacq.acquire(made, code="gps:8", policy="sprt", cells=8, duration=0.005)
    assert result.measured is None
    assert "not run" in str(result)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--cells 32", "needs --policy"),
        ("--policy bayes-sof", "did you mean"),
        ("--policy sprt --cells 2000", "1023"),
    ],
)
def test_bad_input_is_refused_before_the_search(cli, made, tmp_path, words, cause):
    status, _, message = cli("acquire", made, *words.split())
    assert (status, cause in message) == (2, True)
    assert not (tmp_path / "results").exists()
