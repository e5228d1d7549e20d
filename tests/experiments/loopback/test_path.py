"""A link that fits the path, the lock on its strongest echo, and the account of a run."""

import json

import numpy as np
import pytest
import soundfile
from scipy import signal, stats

import pnacq
from pnacq.dsp.codes import code_from_name
from pnacq.hw.audio.tape import Recorder

RARE = 1e-5


def assert_right(result, chance=0.999):
    assert result.trials - result.counts["right"] <= stats.binom.isf(RARE, result.trials, 1 - chance)


@pytest.fixture
def room(tmp_path):
    """Writes a response with these sizes at these chips of the `room` preset."""

    def write(paths):
        response = np.zeros(6 * max(paths) + 1)
        response[6 * np.array(list(paths))] = list(paths.values())
        soundfile.write(tmp_path / "room.wav", response, 48000, "FLOAT")
        return {"simulate": True, "response": tmp_path / "room.wav", "preset": "room", "cn0": 28}

    return write


def test_a_headset_gets_a_link_that_its_config_repeats(tmp_path, unrendered):
    result = pnacq.loopback(
        simulate=True, band=8000, trials=60, out=tmp_path / "a", record=tmp_path / "a.wav"
    )
    assert_right(result)
    assert result.theory_fits
    assert result.link_band_hz[1] <= result.band_hz[1] < 8000
    assert f"at {result.design.scenario.chip_rate:g} chips/s on {result.carrier_hz:g} Hz" in result.notes[0]
    assert pnacq.predict(tmp_path / "a/config.toml").mean_time_s == result.exact.mean_time_s
    for again in (pnacq.loopback(tmp_path / "a/config.toml"), pnacq.loopback(replay=tmp_path / "a.wav")):
        assert again.scores == result.scores


def test_the_users_own_code_is_kept_beside_the_link_chosen(tmp_path, unrendered):
    first = pnacq.loopback(simulate=True, band=8000, code=code_from_name("gold:5:2"), trials=3, out=tmp_path)
    again = pnacq.loopback(tmp_path / "config.toml")
    assert (again.scores, again.carrier_hz) == (first.scores, first.carrier_hz)


def test_a_missing_band_is_not_called_an_echo(tmp_path):
    live = pnacq.loopback(simulate=True, band=8000, preset="cable", trials=30, record=tmp_path / "a.wav")
    assert_right(live)
    for result in (live, pnacq.loopback(replay=tmp_path / "a.wav")):
        notes = " ".join(result.notes)
        assert "Likely cause: a missing band" in notes
        assert "echo" not in notes
        assert "closer" not in notes


@pytest.mark.parametrize(
    ("option", "name"), [("auto_gain", "automatic gain"), ("noise_suppression", "noise suppression")]
)
def test_processing_is_named(option, name):
    result = pnacq.loopback(simulate=True, trials=5, **{option: True})
    assert f"the input has {name}. Turn it off" in " ".join(result.notes)


@pytest.mark.parametrize("policy", ["first-yes", "bayes-soft", "bayes-joint"])
def test_the_hand_over_leaves_an_echo(room, policy):
    """Without it, over a third of these locks are on one."""
    result = pnacq.loopback(**room({0: 0.8, 5: 1, 12: -0.7, 14: 0.3}), policy=policy, trials=40)
    assert_right(result)
    assert "echoes. Other timings in reach hold the code (3, the strongest at -1.9 dB)" in " ".join(
        result.notes
    )


def test_an_all_pass_filter_is_not_called_an_echo(tmp_path):
    response = signal.lfilter([0.8, -0.9, 1], [1, -0.9, 0.8], np.arange(200) == 0)
    soundfile.write(tmp_path / "filter.wav", response, 48000, "FLOAT")
    result = pnacq.loopback(simulate=True, response=tmp_path / "filter.wav", trials=20)
    assert_right(result)
    assert "a filter in the sound system" in " ".join(result.notes)


def test_an_echo_whose_ripple_is_too_fine_for_the_band_is_still_an_echo(tmp_path):
    soundfile.write(tmp_path / "desk.wav", np.r_[1, np.zeros(119), 0.6], 48000, "FLOAT")
    notes = pnacq.loopback(simulate=True, response=tmp_path / "desk.wav", trials=3).notes
    assert "echoes. Other timings" in " ".join(notes)


def test_a_path_within_a_decibel_is_as_good(room, monkeypatch):
    monkeypatch.setattr("pnacq.experiments.card.bench.hands_over", lambda card: False)
    assert_right(pnacq.loopback(**room({0: 0.95, 3: 1}), trials=30))


def test_a_recording_from_before_the_hand_over_makes_its_own_decisions(room, tmp_path, monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr("pnacq.experiments.card.bench.hands_over", lambda card: False)
        live = pnacq.loopback(**room({0: 0.85, 5: 1}), p_present=0.8, trials=20, record=tmp_path / "a.wav")
    with soundfile.SoundFile(tmp_path / "a.wav") as file:
        notes = {name: value for name, value in json.loads(file.comment).items() if name != "hands_over"}
        recorder = Recorder(tmp_path / "b.wav", file.samplerate, json.dumps(notes))
        recorder.write(file.read(dtype="float32"))
        recorder.close()
    again = pnacq.loopback(replay=tmp_path / "b.wav")
    assert again.counts == live.counts
    assert again.echo_locks == live.echo_locks == live.counts["wrong"] > 2


@pytest.mark.parametrize(("name", "drift"), [("rir_clap.wav", 0), ("brir_clap.wav", 500)])
def test_a_real_room(data_folder, name, drift):
    result = pnacq.loopback(simulate=True, response=data_folder / "room" / name, drift=drift, trials=30)
    assert_right(result, 0.99)
    assert result.preset == "room"
    assert result.measured_cn0_dbhz == pytest.approx(result.cn0_dbhz, abs=0.5)
    assert "Likely cause: echoes" in str(result)


def test_the_folder_tells_of_the_card_and_holds_no_sound(tmp_path, unrendered, two_dropouts):
    pnacq.loopback(simulate=True, band=12000, trials=20, out=tmp_path)
    account = json.loads((tmp_path / "card.json").read_text())
    assert (account["error"], account["sample_rate_hz"], account["flagged_at_s"]) == (None, 48000, [7.0])
    assert account["gain_db_by_hz"]["5125"] == pytest.approx(0, abs=0.2)
    assert account["gain_db_by_hz"]["14125"] < -40
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".csv", ".toml"}  # and figures
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 50_000


def test_so_does_that_of_a_run_that_never_began(cli, tmp_path):
    status, _, err = cli("loopback", "--simulate", "--gain-db=-200", "--hiss", 0.01, "--out", "a")
    account = json.loads((tmp_path / "a/card.json").read_text())
    assert (status, "does not hear the output" in err, account["error"] in err) == (1, True, True)
    assert account["peak_input_dbfs"] == pytest.approx(-27, abs=2)  # 4.4 standard deviations
    assert "preset" not in (tmp_path / "a/config.toml").read_text()


def test_so_does_that_of_a_device_that_will_not_open(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise pnacq.RunError("the input will not open")

    monkeypatch.setattr("pnacq.experiments.card.cards.SoundCard", refuse)
    monkeypatch.setattr("pnacq.experiments.card.connection.list_devices", lambda: [{"name": "USB"}])
    with pytest.raises(pnacq.RunError):
        pnacq.loopback(out=tmp_path)
    account = json.loads((tmp_path / "card.json").read_text())
    assert (account["error"], account["devices_on_offer"]) == ("the input will not open", [{"name": "USB"}])
