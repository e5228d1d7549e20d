import json

import numpy as np
import pytest
import soundfile

import pnacq
from pnacq.errors import InputError
from pnacq.hw.audio.tape import Recorder


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    pnacq.loopback(
        simulate=True, d=5, success=0.9, seed=7, trials=20, record=folder / "a.wav", out=folder / "a"
    )
    return folder


def test_a_replay_makes_the_same_decisions_through_glitches_and_absent_signals(
    tmp_path, unrendered, two_dropouts
):
    options = {"drift": 80, "p_present": 0.5, "policy": "tong", "trials": 15}
    live = pnacq.loopback(simulate=True, record=tmp_path / "a.wav", out=tmp_path / "a", **options)
    assert live.glitches and live.counts["rightly_absent"]
    again = pnacq.loopback(replay=tmp_path / "a.wav", out=tmp_path / "b")
    assert (tmp_path / "b/trials.csv").read_text() == (tmp_path / "a/trials.csv").read_text()
    assert (again.scores, again.latency_s) == (live.scores, live.latency_s)
    with pytest.raises(InputError, match="cannot change --policy"):
        pnacq.loopback(replay=tmp_path / "a.wav", policy="sprt")


def test_audio_is_kept_only_on_request_and_never_overwritten(recorded):
    assert not list((recorded / "a").glob("*.wav"))
    before = (recorded / "a.wav").read_bytes()
    with pytest.raises(InputError, match="never overwritten"):
        pnacq.loopback(simulate=True, record=recorded / "a.wav")
    assert (recorded / "a.wav").read_bytes() == before


def test_a_replay_may_try_another_design_until_the_sound_ends(recorded):
    same = pnacq.loopback(replay=recorded / "a.wav", policy="first-yes")
    assert (same.trials, round(same.exact.d), round(same.exact.p_correct, 3)) == (20, 5, 0.9)
    other = pnacq.loopback(replay=recorded / "a.wav", policy="bayes-soft", trials=1000)
    assert 20 < other.trials < 1000
    assert "has ended" in other.notes[-1]
    with pytest.raises(InputError, match="cannot change --cn0"):
        pnacq.loopback(replay=recorded / "a.wav", cn0=30)


def test_a_recording_cannot_make_a_replay_run_or_write_files(recorded, tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit")
    frames, rate = soundfile.read(recorded / "a.wav", dtype="float32")
    for name, notes in {
        "a": {"policy": f"{tmp_path}/mine.py:P"},
        "b": {"out": f"{tmp_path}/o", "trials": 1},
    }.items():
        recorder = Recorder(tmp_path / f"{name}.wav", rate, json.dumps(notes))
        recorder.write(frames)
        recorder.close()
    with pytest.raises(InputError, match="--policy of your own: give it again"):
        pnacq.loopback(replay=tmp_path / "a.wav")
    assert pnacq.loopback(replay=tmp_path / "b.wav").files == []


def test_other_sounds_are_refused(tmp_path):
    soundfile.write(tmp_path / "song.wav", np.zeros((100, 3)), 48000)
    with pytest.raises(InputError, match="was not made by --record"):
        pnacq.loopback(replay=tmp_path / "song.wav")
