import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnacq.dsp.pulse import interpolator, root_raised_cosine


@pytest.mark.parametrize("roll_off", [0.1, 0.25, 0.35, 1.0])
def test_pulse_is_the_transform_of_the_root_of_a_raised_cosine(roll_off):
    f = np.linspace(0, (1 + roll_off) / 2, 20001)
    spectrum = np.cos(np.pi / 2 * np.clip((f - (1 - roll_off) / 2) / roll_off, 0, 1))
    t = np.array([0, 0.3, 1, 1 / (4 * roll_off), -1 / (4 * roll_off), 5.7])
    expected = 2 * np.trapezoid(spectrum * np.cos(2 * np.pi * np.outer(t, f)), f)
    assert root_raised_cosine(t, roll_off) == pytest.approx(expected, abs=1e-6)


@given(st.floats(0, 0.4), st.floats(-1e4, 1e4), st.floats(0.5, 2))
def test_interpolator_reads_a_tone_between_its_samples(frequency, start, step):
    instants = start + step * np.arange(1500)
    samples = np.cos(2 * np.pi * frequency * np.arange(*interpolator().span(instants)))
    expected = np.cos(2 * np.pi * frequency * instants)
    assert interpolator().read(samples, instants) == pytest.approx(expected, abs=2.5e-3)
