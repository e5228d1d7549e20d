import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pnacq.dsp.acquisition import SearchGrid, find_codes
from pnacq.dsp.acquisition.chance import chance_along_a_line
from pnacq.dsp.acquisition.coarse import Peak
from pnacq.dsp.acquisition.correlation import blocks_of
from pnacq.dsp.acquisition.fine import refine
from pnacq.dsp.chips import Boc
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


@settings(max_examples=25)
@given(st.integers(1, 30), st.integers(-5, 5), st.integers(0, 2**32 - 1))
def test_looks_that_start_with_the_code_are_plain_sliding_sums(periods, row, seed):
    rng, grid = np.random.default_rng(seed), SearchGrid(16, 1e6, 0)
    size, replica = grid.size, grid.replica(rng.choice([-1, 1], 16))
    # Silence at both ends empties the looks that are weighted.
    samples = np.pad(np.exp(2j * np.pi * rng.random(periods * size)), 2 * size).astype(np.complex64)
    template = np.fft.ifft(replica) * np.exp(1j * np.pi * row * np.arange(size) / size)
    expected = (np.abs(np.correlate(samples, template)[:-1]) ** 2).reshape(-1, size).sum(axis=0)
    blocks = blocks_of(samples, grid, samples.size)
    assert blocks.energies(blocks.matched(replica), [row])[0, 0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("pattern", [0, 1])
def test_the_chance_along_a_line_holds_with_a_pattern_that_every_look_repeats(pattern):
    """The line's best angle is one of at most 8 that differ, at these odds."""
    rng, trials, rate = np.random.default_rng(1), 2000, 0.01
    alarms = 0
    for _ in range(trials):
        sums = noise(rng, 10 * 200).reshape(10, 200) + pattern * noise(rng, 200)
        alarms += 8 * chance_along_a_line(sums[:, 0], sums[:, 1:], 199) < rate
    assert alarms <= stats.binom.isf(1e-4, trials, rate)


@pytest.mark.parametrize("side", [-2, 2])
def test_refinement_leaves_a_side_peak_of_boc(side):
    """Noise can make the grid's peak one of those, half a chip from the true one."""
    code, grid = code_from_name("mseq:8"), SearchGrid(255, 1e6, 0, shape=Boc())
    chips = (np.arange(4 * grid.size) - 100) * 255 / grid.size
    samples = code[np.floor(chips).astype(int) % 255] * np.where(chips % 1 < 0.5, 1, -1)
    peak = Peak(energy=1, floor=0, chance=0, stretch=0, row=0, lag=100 + side)
    assert refine(samples.astype(np.complex64), grid, grid.replica(code), peak).lag == pytest.approx(
        100, abs=0.2
    )
