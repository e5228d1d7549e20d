import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from pnacq.dsp import losses
from pnacq.dsp.bessel import log_i0
from pnacq.dsp.codes import code_from_name
from pnacq.dsp.combined_evidence import Shared, new_averaged
from pnacq.dsp.evidence import Soft, new_coherent
from pnacq.dsp.information import mutual_information
from pnacq.dsp.sidelobes import sidelobes
from pnacq.dsp.waveform import amplitude_for, bpsk_in_noise, correlate
from tests.agreement import Z


def weigh(detector, cell, z):
    cells, llr = np.full(8, cell), np.zeros(8)
    m = detector.weigh(cells, 1, 0, np.array([z], complex), llr)
    return dict(zip(cells[:m].tolist(), llr[:m], strict=True))


def rice_llr(d, envelope):
    return stats.rice.logpdf(envelope, d) - stats.rayleigh.logpdf(envelope)


@given(st.floats(0, 40) | st.floats(0, 1e6))
def test_log_i0(x):
    assert log_i0(x) == pytest.approx(x + np.log(special.i0e(x)), rel=1e-12, abs=3e-7)


def test_soft_evidence_is_rice_over_rayleigh():
    assert weigh(Soft(2.5), 0, 1 + 2j)[0] == pytest.approx(rice_llr(2.5, 5**0.5), abs=1e-6)


@pytest.mark.parametrize("held", [False, True])
def test_a_coherent_sum_lasts_for_a_visit_or_for_the_search(held):
    detector = new_coherent(0.5, np.inf, held, 2)
    detector.forget()
    first = weigh(detector, 0, 1 + 1j)[0] + weigh(detector, 0, 2 + 3j)[0]
    assert first == pytest.approx(rice_llr(0.5 * 2**0.5, 5 / 2**0.5), abs=1e-6)
    weigh(detector, 1, 0j)
    expected = rice_llr(0.5 * 3**0.5, 32**0.5 / 3**0.5) - first if held else rice_llr(0.5, 1)
    assert weigh(detector, 0, 1 + 0j)[0] == pytest.approx(expected, abs=1e-6)
    detector.forget()
    assert weigh(detector, 0, 1 + 0j)[0] == pytest.approx(rice_llr(0.5, 1), abs=1e-6)


def test_an_unknown_strength_averages_the_whole_ratio_not_each_dwells():
    detector = new_averaged([Soft(1.0), Soft(3.0)], 1, 8)
    detector.forget()
    total = weigh(detector, 0, 3)[0] + weigh(detector, 0, 0.5)[0]
    ratios = [np.exp(rice_llr(d, 3) + rice_llr(d, 0.5)) for d in (1, 3)]
    assert total == pytest.approx(np.log(np.mean(ratios)), abs=1e-6)


@pytest.mark.parametrize(("circular", "cells"), [(False, {10, 11}), (True, {10, 11, 19})])
def test_neighbours_share_evidence_within_their_doppler_bin(circular, cells):
    found = weigh(Shared((Soft(2.0), Soft(1.0)), 10, circular, np.zeros(1)), 10, 3)
    assert found.keys() == cells
    assert found[11] == pytest.approx(rice_llr(1, 3), abs=1e-6)


def test_information_against_integration():
    def density(r):
        return 0.2 * stats.rice.pdf(r, 3) + 0.8 * stats.rayleigh.pdf(r)

    entropy = integrate.quad(lambda r: special.entr(density(r)), 0, 15)[0]
    given_presence = 0.2 * stats.rice.entropy(3) + 0.8 * stats.rayleigh.entropy()
    assert mutual_information(3, np.log([0.25]))[0] == pytest.approx(entropy - given_presence, rel=1e-3)


def test_samples_at_a_stated_cn0_correlate_to_d_in_unit_noise():
    rng, code, samples = np.random.default_rng(1), code_from_name("mseq:5"), np.zeros(31, complex)
    z = []
    for _ in range(2000):
        bpsk_in_noise(samples, code, 1j * amplitude_for(2000, 8000), rng)
        z.append(correlate(samples, code) / 31**0.5)
    d = (2 * 2000 * 31 / 8000) ** 0.5
    assert abs(np.mean(z) - 1j * d) < 1.2 * Z / 2000**0.5
    assert abs(np.var(z) - 2) < Z * 2 / 2000**0.5


@pytest.mark.parametrize("samples", [7, 31, 50])
def test_sidelobe_power_is_that_of_every_wrong_timing_and_start(samples):
    code, lags = code_from_name("mseq:5"), np.arange(1, 31)
    sums = [
        np.resize(np.roll(code * np.roll(code, lag), s), samples).sum() for lag in lags for s in range(31)
    ]
    found = sidelobes(code, lags).power(samples)
    assert found == pytest.approx(np.mean(np.square(sums)) / samples**2)


def test_losses_of_a_wandering_gain_are_its_correlation_integrated():
    def kept(correlation):
        return 2 * integrate.quad(lambda t: (1 - t) * correlation(t), 0, 1, points=[0.4])[0]

    assert losses.phase_noise(0.7, 1) == pytest.approx(kept(lambda t: np.exp(-np.pi * 0.7 * t)))
    for rate in (0.6, 2.5):
        assert losses.random_steps(rate, 1) == pytest.approx(kept(lambda t, r=rate: max(1 - r * t, 0)))
    assert losses.timing(2, 1) == pytest.approx(integrate.quad(lambda x: 2 * (1 - x) ** 2, 0.25, 0.75)[0])


@pytest.mark.parametrize("x", [1e-3, 7e-3, 0.04])
def test_ln_i0_keeps_the_term_that_holds_a_short_dwells_evidence(x):
    assert x * x / 4 - log_i0(x) == pytest.approx(x**4 / 64, rel=1e-3, abs=0)
