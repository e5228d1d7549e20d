"""Two streams on paper: hours of their callbacks, with the true delay known at every block."""

from heapq import merge
from itertools import count, islice, takewhile

import numpy as np
import pytest

from pnacq.hw.audio.link import PRESETS
from pnacq.hw.audio.pairing import BLOCK, Pairing
from pnacq.hw.audio.player import Player, converted
from pnacq.hw.audio.transmitter import AudioTransmitter, Mix


def paired(seconds, ppm=0, rates=(8000, 8000), bursts=(1, 1), held_s=0.0, lost_s=(0, 0), late_s=0.0):
    """For each block passed on: when it came, how long it waited, its true delay, and its flag.

    The output's frame n is played at n / rate, and taken up to a burst and `held_s` before. The input
    starts at `late_s`, and loses without a word what comes between the two times of `lost_s`.
    """
    block_s, out_s = BLOCK / rates[0] / (1 + ppm * 1e-6), BLOCK / rates[1]
    takes = ((n // bursts[1] * bursts[1] * out_s - held_s, -1.0) for n in count())
    hears = ((late_s + (n // bursts[0] + 1) * bursts[0] * block_s, late_s + n * block_s) for n in count())
    pairing, rows = Pairing(rates[0]), []
    for now, began in takewhile(lambda event: event[0] < seconds, merge(takes, hears)):
        if began < 0:
            pairing.take(out_s, False)
        elif not lost_s[0] <= began < lost_s[1]:
            for samples, flagged in pairing.hear([began], False):
                heard_s = samples[0] if len(samples) == 1 else np.nan
                delay_s = (pairing.first + len(rows)) * BLOCK / rates[0] - heard_s
                rows.append((now, now - heard_s, delay_s, flagged))
    return np.array(rows)


def glitches(rows):
    """Checks the promises, and counts the runs of flags."""
    _, waited_s, delay_s, _ = rows[~np.isnan(rows[:, 2])].T
    assert 0 <= delay_s.min() <= delay_s.max() < 1.6
    assert waited_s.max() < 2
    # The delay steps only at a flag, or after flagged silence.
    steps = np.abs(np.diff(rows[:, 2])) > 1e-3
    assert rows[1:, 3][steps].all()
    assert rows[np.isnan(rows[:, 2]), 3].all()
    return int(np.sum(np.diff(rows[:, 3], prepend=0) > 0))


@pytest.mark.parametrize("ppm", [-500, 500])
def test_hours_of_drift_cost_a_glitch_every_quarter_of_an_hour_or_so(ppm):
    rows = paired(3 * 3600, ppm)  # 5.4 s of drift, put right by 0.4 to 0.75 s at a time
    assert 7 <= glitches(rows) <= 14
    assert rows[-1, 0] > 3 * 3600 - 2
    slopes = np.diff(rows[:, 2]) / (BLOCK / 8000)
    assert np.nanmedian(slopes) * 1e6 == pytest.approx(ppm, abs=1)


@pytest.mark.parametrize("seed", range(12))
def test_any_two_devices_run_a_default_length_with_no_glitch(seed):
    rng = np.random.default_rng(seed)
    rates = rng.choice([8000, 16000, 44100, 48000, 96000], 2)
    bursts = [max(int(rng.uniform(0, 0.15) * rate / BLOCK), 1) for rate in rates]
    rows = paired(60, rng.choice([-500, 500]), rates, bursts, rng.uniform(0, 0.2), late_s=rng.uniform(0, 2))
    assert glitches(rows) == 0
    assert rows[-1, 0] > 58


def test_input_that_is_lost_unflagged_is_never_heard_before_it_is_played():
    rows = paired(20, rates=(48000, 48000), lost_s=(5, 6.5))
    assert glitches(rows) == 1
    assert rows[-1, 0] > 19


def test_an_output_that_hangs_stops_the_frames():
    pairing, passed = Pairing(8000), []
    for step in range(200):
        pairing.take(BLOCK / 8000 * (step < 50), False)
        passed.append(len(pairing.hear(np.zeros(BLOCK), False)))
    assert sum(passed[:50]) > 40
    assert not any(passed[60:])


def test_either_streams_flag_is_passed_on():
    pairing, flags = Pairing(48000), []
    for step in range(100):
        pairing.take(BLOCK / 48000, step in (3, 60))  # The first is before the streams have settled.
        flags += [step for block in pairing.hear(np.zeros(BLOCK), step == 80) if block.flagged]
    assert flags == [60, 80]


@pytest.mark.parametrize(
    ("from_hz", "to_hz"), [(48000, 44100), (16000, 48000), (96000, 8000), (8000, 192000)]
)
def test_conversion_keeps_the_band_and_folds_nothing_into_it(from_hz, to_hz):
    def tone(hz, rate, first, frames=BLOCK):
        return np.cos(2 * np.pi * hz / rate * (first + np.arange(frames)))

    def through(hz):
        blocks = converted((tone(hz, from_hz, first) for first in count(0, BLOCK)), from_hz, to_hz)
        return np.concatenate(list(islice(blocks, 2, 30)))

    lower = min(from_hz, to_hz)
    for hz in 0.01 * lower, 0.43 * lower:
        assert np.abs(through(hz) - tone(hz, to_hz, 2 * BLOCK, 28 * BLOCK)).max() < 3e-3
    if from_hz > to_hz:
        assert np.abs(through(0.505 * to_hz)).max() < 1e-3


def test_a_new_link_takes_over_at_its_mark_by_the_tapes_frame_numbers():
    player, mix = Player(48000, 48000, 7), Mix(0.1, 0.0)
    output = list(islice(player.for_output, 9))
    player.begin_at(5)
    player.order(mix, PRESETS["cable"])
    output += islice(player.for_output, 20)
    player.order(mix, PRESETS["room"])
    tape = list(islice(player.for_tape, 40))  # The tape is now ahead.
    output += islice(player.for_output, 16)
    assert np.array_equal([block.samples for block in tape], output[5:])
    assert [number for number, block in enumerate(tape) if block.new_mix] == [4, 24]
    for number, preset in (23, "cable"), (39, "room"):
        alone = AudioTransmitter(PRESETS[preset], 48000, 7)
        alone.mix = mix
        expected = [alone.render(each * BLOCK, BLOCK) for each in range(number + 1)]
        assert np.allclose(tape[number].samples, expected[-1], atol=1e-6)
