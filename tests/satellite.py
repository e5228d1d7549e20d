"""A GPS signal for tests of files and pipes, made without pnacq's own synthesis."""

import numpy as np

from pnacq.dsp.codes import code_from_name

RATE, START, HERTZ, CN0 = 2_500_000, 700, 1500, 50


def satellite(seconds=0.01, seed=0, heard=lambda time: True):
    """Columns of I and Q, each with noise of RMS 1. The code does not drift."""
    n = np.arange(round(RATE * seconds))
    chips = code_from_name("gps:7")[(n - START) * 1_023_000 // RATE % 1023] * heard(n / RATE)
    clean = np.sqrt(2 * 10 ** (CN0 / 10) / RATE) * chips * np.exp(2j * np.pi * HERTZ * n / RATE)
    return clean.view(float).reshape(-1, 2) + np.random.default_rng(seed).normal(size=(n.size, 2))


def assert_found(result, loss_db=0.0):
    """In 10 ms the measured C/N0 has a standard error of 0.2 dB, and is up to 0.45 dB low."""
    (found,) = result.detections
    assert found.code == "gps:7"
    assert abs(found.start_sample - START) <= 1
    assert abs(found.doppler_hz - HERTZ) < 50
    assert -1.3 < found.cn0_dbhz - (CN0 - loss_db) < 0.8
