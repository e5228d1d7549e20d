import numpy as np
import pytest

from pnacq.dsp.codes import code_from_name
from pnacq.dsp.pulse import root_raised_cosine
from pnacq.errors import InputError
from pnacq.hw.audio.link import PRESETS, waveform

links = pytest.mark.parametrize("link", PRESETS.values(), ids=PRESETS)
rates = pytest.mark.parametrize("rate", [44100, 48000])


@links
@rates
def test_waveform_is_shaped_chips_on_a_cosine(link, rate):
    code, t, chips = code_from_name(link.code), (1000.5 + np.arange(300)) / rate, np.arange(600)
    pulses = root_raised_cosine(t[:, None] * link.chip_rate_hz - chips, link.roll_off)
    expected = np.sqrt(2) * (pulses @ code[chips % len(code)]) * np.cos(2 * np.pi * link.carrier_hz * t)
    assert waveform(link, rate, 300, start=1000.5) == pytest.approx(expected, abs=0.04)


@links
@rates
def test_power_stays_in_the_band(link, rate):
    power = np.abs(np.fft.rfft(waveform(link, rate, rate) * np.hanning(rate))) ** 2
    low, high = map(int, link.band_hz)
    assert power[low:high].sum() / power.sum() > 0.9999


@links
@rates
def test_chips_come_back_after_a_delay_between_samples(link, rate):
    code, chips, delay = code_from_name(link.code), np.arange(-50, 2000), 1234.37
    heard = link.demodulate(
        lambda first, last: waveform(link, rate, last - first, first - delay),
        rate,
        chips,
        chips * rate / link.chip_rate_hz + delay,
    )
    assert heard == pytest.approx(code[chips % len(code)], abs=0.02)


def test_a_band_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="--sample-rate of 33000"):
        PRESETS["cable"].check(16000)
    with pytest.raises(InputError, match="carrier of 7500"):
        PRESETS["cable"]._replace(carrier_hz=3000).check(48000)
