import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pnacq.dsp.acquisition import SearchGrid, find_codes
from pnacq.dsp.codes import code_from_name


def noise(rng, size):
    return rng.standard_normal(2 * size, dtype=np.float32).view(np.complex64)


@pytest.mark.parametrize(
    ("name", "span", "looks"), [("mseq:5", 0, 1), ("mseq:7", 2e4, 1), ("barker:13", 0, 20), ("gps:1", 0, 4)]
)
def test_noise_passes_no_more_often_than_asked(name, span, looks):
    rng, codes, trials, rate = np.random.default_rng(1), {name: code_from_name(name)}, 300, 0.1
    grid = SearchGrid(codes[name].size, 1e6, span)
    alarms = sum(
        bool(find_codes(noise(rng, looks * grid.size), grid, codes, rate).signals) for _ in range(trials)
    )
    assert alarms <= stats.binom.isf(1e-4, trials, rate)


@settings(max_examples=20)
@given(st.integers(0, 126), st.floats(-20e3, 20e3), st.integers(1, 3))
def test_any_timing_and_doppler_is_found(delay, doppler, periods):
    code = code_from_name("mseq:7")
    grid = SearchGrid(127, 1e6, 20e3, periods)
    time = (np.arange(6 * grid.size)) / grid.rate_hz
    samples = code[(np.floor(time * 1e6).astype(int) - delay) % 127] * np.exp(2j * np.pi * doppler * time)
    (found,) = find_codes(samples.astype(np.complex64), grid, {"a": code}, 1e-3).signals
    assert (found.start_s * 1e6 - delay + 0.2) % 127 < 0.4
    assert found.doppler_hz == pytest.approx(doppler, abs=0.01 / grid.period_s)
