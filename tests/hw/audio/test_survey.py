"""What the survey finds, against what the modelled card was told to do."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pnacq.hw.audio.band import fitted
from pnacq.hw.audio.link import PRESETS
from pnacq.hw.audio.model import Dropout, Model, ModelledCard
from pnacq.hw.audio.receiver import Receiver
from pnacq.hw.audio.survey import probe_tape, survey
from pnacq.hw.audio.tape import Tape

CABLE = PRESETS["cable"]
BURSTS = 0.2 * np.random.default_rng(1).normal(size=20_000) * (np.arange(20_000) < 4000)


def surveyed(**model):
    tape = probe_tape(ModelledCard(1, Model(**model)), CABLE)
    return survey(tape, 0.1), tape


def chosen(found, usual=CABLE, rate=48000, keep_carrier=False, keep_rate=False):
    return fitted(usual, found.band, rate, keep_carrier=keep_carrier, keep_rate=keep_rate)


def test_the_gain_is_the_response_s_whatever_the_drift_and_the_noise():
    found, _ = surveyed(response=np.array([1.0, 0, 1]), drift_ppm=500, hiss=0.02)
    inner = (found.band.hertz > 2000) & (found.band.hertz < 15000)
    assert found.band.gain[inner] == pytest.approx(
        np.cos(2 * np.pi * found.band.hertz[inner] / 48000) ** 2, abs=0.08
    )
    assert not found.band.missing[inner].any()  # The notch at 12 kHz is no edge.


@settings(max_examples=4)
@example(3800, 500, 48000)
@given(st.floats(3800, 16000), st.floats(-500, 500), st.sampled_from([44100, 48000]))
def test_the_link_chosen_for_a_band_has_one_path(band_hz, drift_ppm, rate):
    found, tape = surveyed(band_hz=band_hz, drift_ppm=drift_ppm, sample_rate_hz=rate)
    link = chosen(found, rate=rate)
    assert found.band.edges_hz[1] == pytest.approx(0.92 * band_hz + 150, abs=300)
    assert (found.echoing, found.processing) == (False, None)
    assert 0.6 * band_hz < 1.25 * link.chip_rate_hz < link.band_hz[1] < band_hz
    tape.card.tune(link)
    paths = Receiver(Tape(tape.card, link, start=tape.frames), 0.1).calibration.paths
    assert abs(paths.strongest) ** 2 > 0.985 * paths.power


@pytest.mark.parametrize(
    "model",
    [{}, {"sample_rate_hz": 44100}, {"gain": 0.01, "hiss": 0.005}, {"interference": BURSTS}, {"clip": 0.1}],
    ids=["clean", "44.1 kHz", "faint", "bursts", "clipping"],
)
def test_a_wide_path_gets_the_cable_and_no_blame(model):
    found, tape = surveyed(**model)
    assert (chosen(found, rate=tape.rate), found.echoing, found.processing) == (CABLE, False, None)


@pytest.mark.parametrize(("band_hz", "gain"), [(4000, 0.1), (8000, 0.05)])
def test_hiss_does_not_hide_a_missing_band(band_hz, gain):
    found, _ = surveyed(band_hz=band_hz, gain=gain, hiss=0.01)
    assert 0.7 * band_hz < chosen(found).band_hz[1] < band_hz + 1


def test_a_link_too_wide_for_the_path_still_lies_on_it():
    found, _ = surveyed(band_hz=4000)
    assert chosen(found, CABLE._replace(chip_rate_hz=4000), keep_rate=True).carrier_hz == 2500


def test_loud_bass_is_not_the_whole_band():
    response = np.hanning(61) / 30 * 14
    response[30] += 1
    assert not surveyed(response=response)[0].band.lacks(CABLE)


def test_what_the_user_chose_is_kept():
    found, _ = surveyed(band_hz=8000)
    slow = chosen(found, CABLE._replace(chip_rate_hz=3000), keep_rate=True)
    low = chosen(found, CABLE._replace(carrier_hz=2500), keep_carrier=True)
    assert (slow.chip_rate_hz, low.carrier_hz) == (3000, 2500)
    assert not any(map(found.band.lacks, (slow, low)))
    assert found.band.lacks(CABLE)


@pytest.mark.parametrize(("late", "echoing"), [(48, False), (480, True)])
def test_only_an_echo_that_outlasts_the_short_code_makes_a_room(late, echoing):
    assert surveyed(response=np.r_[1, np.zeros(late), 0.5])[0].echoing is echoing


@pytest.mark.parametrize("beside", [{}, {"band_hz": 8000, "gain": 0.1, "delay_s": 0.6, "drift_ppm": -300}])
@pytest.mark.parametrize(
    ("option", "name"), [("auto_gain", "automatic gain"), ("noise_suppression", "noise suppression")]
)
def test_processing_is_recognised(option, name, beside):
    assert surveyed(**{option: True}, **beside)[0].processing == name


@pytest.mark.parametrize("frames", [1, -1024])
def test_a_slip_in_the_quiet_is_not_taken_for_processing(frames):
    assert surveyed(dropouts=[Dropout(2.0, frames, False)])[0].processing is None
