"""Calibration, tracking and the front end, against what the modelled card was told to do."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pnacq.errors import RunError
from pnacq.hw.audio.front_end import AudioFrontEnd
from pnacq.hw.audio.link import PRESETS
from pnacq.hw.audio.model import Dropout, Model, ModelledCard, random_dropouts, resampled
from pnacq.hw.audio.receiver import MIN_HOP, Receiver
from pnacq.hw.audio.tape import Tape
from pnacq.hw.audio.transmitter import AudioTransmitter, Mix
from pnacq.hw.front_end import NO_SIGNAL, TICKS_A_SAMPLE, CellGrid, Dwells, Glitch

CABLE, ROOM = PRESETS["cable"], PRESETS["room"]


def receiver_of(link=CABLE, add_noise=True, **model):
    card = ModelledCard(1, Model(**model))
    card.tune(link)
    return Receiver(Tape(card, link), 0.1, add_noise)


def front_of(receiver, table):
    return AudioFrontEnd(
        receiver, CellGrid(31, 1, len(receiver.code), 1, 0, 0, 0, 0.5, 0, np.zeros((2, 3))), table
    )


def listen(receiver, until_s, step=100):
    """Returns the time in seconds up to which chips were given out."""
    chip = receiver.switch(True)
    try:
        while chip < until_s * receiver.link.chip_rate_hz:
            receiver.chips(chip, step)
            chip += step
    except Glitch:
        receiver.recover()
    return chip / receiver.link.chip_rate_hz


def outputs(receiver, true_cell, cells, length, dwells, looks=1, summed=False):
    table = Dwells(np.array([length * TICKS_A_SAMPLE]), np.array([looks]), summed)
    front, now = front_of(receiver, table), 0
    front.hide(true_cell, None)
    z = np.zeros((dwells, looks * (1 if summed else len(cells))), complex)
    for row in z:
        now += front.dwell(np.array(cells), len(cells), 0, now, row, None)
    assert now == dwells * looks * length * TICKS_A_SAMPLE
    return z


def assert_standard(noise):
    """Each part is standard normal: by its mean, and by a chi-square test of its power."""
    parts = noise.ravel().view(float)
    assert abs(noise.mean()) < 5 / np.sqrt(noise.size)
    low, high = stats.chi2.interval(1 - 1e-6, parts.size)
    assert low < parts @ parts < high


@settings(max_examples=5)
@given(st.sampled_from([44100, 48000]), st.floats(0, 1.9), st.floats(-600, 600), st.floats(0.02, 1.5))
def test_calibration_finds_delay_drift_and_gain(rate, delay_s, drift_ppm, gain):
    receiver = receiver_of(sample_rate_hz=rate, delay_s=delay_s, drift_ppm=drift_ppm, gain=gain)
    found = receiver.calibration
    sent_s = found.timing.chip / CABLE.chip_rate_hz
    assert found.timing.frame == pytest.approx((delay_s + sent_s * (1 + drift_ppm / 1e6)) * rate, abs=0.05)
    assert found.latency_s == pytest.approx(delay_s, abs=1 / rate + abs(drift_ppm) * 1e-6 * sent_s)
    assert found.drift_ppm == pytest.approx(drift_ppm, abs=1)
    assert abs(found.paths.strongest) == pytest.approx(gain, rel=0.005)
    assert receiver.glitches == 0


@pytest.mark.parametrize(
    "model",
    [{"delay_s": 0.0501354}, {"sample_rate_hz": 44100, "drift_ppm": -100}, {"gain": 0.1, "hiss": 0.01}],
    ids=["between samples", "drifting", "half the noise is the card's"],
)
def test_outputs_have_the_law_of_the_design(model):
    # Over a whole period a wrong cell holds -1/31 of the signal.
    d = np.sqrt(2 * 10**3.3 * 31 / 12000)
    z = outputs(receiver_of(**model), 7, [7, 6, 8, 30], 31, 3000)
    assert_standard(z[:, 0] - d)
    assert_standard(z[:, 1:] + d / 31)


@pytest.mark.parametrize("drift_ppm", [-500, 500])
def test_clocks_500_ppm_apart_are_followed(drift_ppm):
    receiver = receiver_of(drift_ppm=drift_ppm)
    assert listen(receiver, 20, step=2000) >= 20
    assert_standard(outputs(receiver, 7, [7], 31, 1000) - np.sqrt(2 * 10**3.3 * 31 / 12000))
    assert (receiver.glitches, receiver.drift_ppm) == (0, pytest.approx(drift_ppm, abs=0.1))


def test_a_delay_that_drifts_to_nothing_slips_as_a_buffer_would():
    receiver = receiver_of(drift_ppm=-600, delay_s=0)
    assert listen(receiver, 10, step=2000) == pytest.approx(0.005 / 600e-6, abs=0.4)
    assert receiver.glitches == 1
    assert receiver.calibration.latency_s > 0.05


def test_played_signal_has_the_asked_cn0():
    """From the sound alone: the power of what repeats, over the density of what does not."""
    transmitter = AudioTransmitter(CABLE, 48000, 1)
    transmitter.mix = receiver_of().calibration.mix_for(10**3.3 / 12000, 0.1)
    periods = np.concatenate([transmitter.render(496 * index, 496) for index in range(1010)]).reshape(
        -1, 496
    )[10:]
    code = periods.mean(axis=0)
    density = 2 * np.mean(np.abs(np.fft.rfft(periods - code)) ** 2, axis=0) / (496 * 48000)
    flat = np.abs(np.fft.rfftfreq(496, 1 / 48000) - 9000) < 4000
    assert 10 * np.log10(np.mean(code**2) / density[flat].mean()) == pytest.approx(33, abs=0.3)
    assert np.sqrt(np.mean(periods**2)) == pytest.approx(0.1, rel=0.01)


def test_sound_fades_in():
    transmitter = AudioTransmitter(CABLE, 48000, 1)
    assert not transmitter.render(0, 4800).any()
    transmitter.mix = Mix(0, 0.1)
    sound = transmitter.render(4800, 9600)
    onset = np.flatnonzero(sound)[0]
    assert np.abs(sound[onset : onset + 120]).max() < 0.02 < 0.2 < np.abs(sound[-2400:]).max()


def test_looks_groups_long_dwells_and_single_cells_see_the_same_chips():
    apart = outputs(receiver_of(), 3, [3, 9], 1500, 2, looks=2)
    summed = outputs(receiver_of(), 3, [3, 9], 1500, 2, looks=2, summed=True)
    assert summed == pytest.approx((apart[:, :2] + apart[:, 2:]) / np.sqrt(2))
    assert outputs(receiver_of(), 3, [9], 1500, 4).ravel() == pytest.approx(apart[:, 2:].ravel())
    assert outputs(receiver_of(), 3, [3], 3000, 2).ravel() == pytest.approx(apart[:, :2].sum(1) / np.sqrt(2))


def test_with_no_signal_the_code_is_really_off():
    receiver = receiver_of(delay_s=0.7)
    for _ in range(2):
        assert outputs(receiver, 0, [0], 620, 1)[0, 0].real > 9
        assert_standard(outputs(receiver, NO_SIGNAL, range(31), 620, 5))


def test_echoes_are_measured_and_the_strongest_path_is_right():
    response = np.zeros(10000)
    response[[0, 60, 90, 9060]] = 0.5, 1, -0.7, 0.3  # six frames a chip
    receiver = receiver_of(ROOM, response=response)
    assert receiver.calibration.latency_s * 48000 == pytest.approx(2460, abs=0.3)
    gains = np.abs(receiver.calibration.cells / receiver.calibration.cells[0])
    assert gains[[-10, 5, 1500]] == pytest.approx([0.5, 0.7, 0.3], abs=0.02)
    front = front_of(receiver, Dwells(np.array([TICKS_A_SAMPLE]), np.array([1]), False))
    front.hide(12, None)
    assert [cell for cell in range(31) if front.is_right(cell)] == [12]
    assert [cell for cell in range(31) if front.is_echo(cell)] == [2, 17]
    z = outputs(receiver, 12, [12, 2, 17, 7], 8191, 4).mean(axis=0)
    assert np.abs(z) == pytest.approx(np.sqrt(2 * 10**2.4 * 8191 / 8000) * np.array([1, 0.5, 0.7, 0]), abs=2)


@pytest.mark.parametrize(
    ("frames", "flagged"),
    [(1024, False), (-1024, False), (-1024, True), (0, True), (1, False), (-496, False)],
    ids=["inserted", "dropped", "flagged", "only flagged", "one sample", "whole periods of code and carrier"],
)
def test_a_slip_is_noticed_before_any_chip_after_it_is_used(frames, flagged):
    receiver = receiver_of(dropouts=[Dropout(2.345, frames, flagged)])
    assert 2.1 < listen(receiver, 3) <= 2.345 - 0.05
    assert receiver.calibration.latency_s * 48000 == pytest.approx(2400 + frames, abs=0.05)
    assert listen(receiver, 6) >= 6
    assert receiver.glitches == 1


@pytest.mark.parametrize("early", [15, 200])
def test_a_slip_at_the_very_end_of_a_hop_spoils_no_chip(early):
    timing = receiver_of().calibration.timing
    at_s = timing.later(5 * MIN_HOP - early).frame / 48000
    assert listen(receiver_of(dropouts=[Dropout(at_s, 1024, False)]), 3, step=1) <= at_s - 0.05


def test_a_short_silence_that_keeps_the_delay_is_noticed():
    receiver = receiver_of(dropouts=[Dropout(2, 512, False), Dropout(2, -512, False)])
    assert listen(receiver, 3) < 2
    assert receiver.calibration.latency_s == pytest.approx(0.05, abs=1e-6)


def test_a_room_that_rings_at_one_pitch_is_no_slip():
    t = np.arange(400) / 48000
    ring = np.sin(2 * np.pi * 5000 * t) * np.exp(-t / 0.0005)
    noise = np.convolve(np.random.default_rng(1).normal(size=200_000), ring)
    receiver = receiver_of(ROOM, response=ring, interference=0.1 * noise / noise.std())
    assert listen(receiver, 8) >= 8
    assert receiver.glitches == 0


def test_a_slip_during_calibration_repeats_it():
    receiver = receiver_of(dropouts=[Dropout(0.9, 300, False)])
    assert receiver.glitches == 1
    assert receiver.calibration.latency_s * 48000 == pytest.approx(2700, abs=0.05)


def test_endless_slips_end_the_run(monkeypatch):
    monkeypatch.setattr("pnacq.hw.audio.receiver.MAX_CALIBRATIONS", 2)
    with pytest.raises(RunError, match="broke up in 2 calibrations"):
        receiver_of(dropouts=[Dropout(0.5 * index, 77, False) for index in range(100)])


@pytest.mark.parametrize(("hiss", "message"), [(0, "is silent: unmute"), (0.01, "does not hear the output")])
def test_an_input_without_the_signal_says_why(hiss, message):
    with pytest.raises(RunError, match=message):
        receiver_of(gain=0, hiss=hiss)


def test_without_added_noise_the_cards_own_sets_the_cn0():
    # White noise of variance v has a one-sided density of 2 v / rate.
    receiver = receiver_of(add_noise=False, gain=0.01, hiss=0.005)
    assert receiver.cn0_dbhz == pytest.approx(10 * np.log10(0.001**2 / (2 * 0.005**2 / 48000)), abs=0.7)


def test_dropouts_come_at_the_asked_rate_and_half_are_flagged():
    drawn = list(islice(random_dropouts(4, np.random.default_rng(1)), 10_000))
    assert drawn[-1].at_s == pytest.approx(2500, abs=5 * 25)
    assert sum(each.flagged for each in drawn) == pytest.approx(5000, abs=5 * 50)
    assert sum(each.frames for each in drawn) == 0


def test_resampling_keeps_a_tone():
    tone = resampled(np.sin(2 * np.pi * 1000 * np.arange(4410) / 44100), 44100, 48000)
    assert tone[200:-200] == pytest.approx(np.sin(2 * np.pi * 1000 * np.arange(200, 4600) / 48000), abs=1e-3)
