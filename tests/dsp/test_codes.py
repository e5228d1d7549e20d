import csv
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnacq import InputError
from pnacq.dsp.codes import code_from_name, expand_names, family_names, is_primitive, m_sequence


def correlation(a, b):
    return np.rint(np.fft.irfft(np.fft.rfft(a) * np.fft.rfft(b).conj(), a.size)).astype(int)


def off_peak_values(names):
    codes = [code_from_name(name).astype(float) for name in names]
    pairs = combinations_with_replacement(codes, 2)
    return {value for a, b in pairs for value in np.unique(correlation(a, b)[a is b :])}


def shift_register(stages, feedback, output, count):
    state, bits = [1] * stages, []
    for _ in range(count):
        bits.append(state[output - 1])
        state = [sum(state[tap - 1] for tap in feedback) % 2, *state[:-1]]
    return 1 - 2 * np.array(bits)


@pytest.mark.parametrize("degree", range(2, 17))
def test_an_m_sequence_has_flat_sidelobes(degree):
    assert off_peak_values([f"mseq:{degree}"]) == {-1}


@pytest.mark.parametrize("degree", range(17, 25))
def test_a_long_m_sequence_is_balanced_and_flat_at_some_lags(degree):
    chips = m_sequence(degree)
    assert (chips.dtype, chips.size, chips.sum()) == (np.int8, 2**degree - 1, -1)
    assert all((chips * np.roll(chips, lag)).sum() == -1 for lag in (1, chips.size // 3))


def test_primitive_polynomials_are_as_many_as_theory_says():
    counts = [sum(map(is_primitive, range(2**n, 2 ** (n + 1)))) for n in range(2, 13)]
    assert counts == [1, 2, 2, 6, 6, 18, 16, 48, 60, 176, 144]  # phi(2^n - 1) / n


@given(st.sampled_from([p for p in range(4, 2**11) if is_primitive(p)]))
def test_any_polynomial_gives_what_its_shift_register_does(polynomial):
    degree = polynomial.bit_length() - 1
    taps = [degree - power for power in range(degree) if polynomial >> power & 1]
    expected = shift_register(degree, taps, degree, 2**degree - 1)
    np.testing.assert_array_equal(code_from_name(f"mseq:{degree}:{polynomial:#x}"), expected)


@pytest.mark.parametrize("words", ["x^10+x^3+1", "1 + X3 + X10", "0x409", "0o2011", "0b10000001001"])
def test_a_polynomial_has_several_spellings(words):
    np.testing.assert_array_equal(code_from_name(f"MSEQ:10:{words}"), m_sequence(10))


@pytest.mark.parametrize("degree", [3, 5, 6, 7, 9, 10, 11, 13, 14])
def test_gold_correlations_take_three_values(degree):
    size, t = 2**degree + 1, 2 ** (degree // 2 + 1) + 1
    indices = range(size) if degree < 7 else [0, 1, 50, size - 3, size - 2, size - 1]
    assert off_peak_values(f"gold:{degree}:{index}" for index in indices) == {-t, -1, t - 2}


@pytest.mark.parametrize("degree", [4, 6, 8, 10])
def test_kasami_correlations_take_three_values(degree):
    size, first = 2 ** (degree // 2), f"kasami:{degree}:0"
    assert len(family_names(first)) == size - 1
    assert off_peak_values([first, *family_names(first)]) == {-size - 1, -1, size - 1}


@pytest.mark.parametrize("length", [2, 3, 4, 5, 7, 11, 13])
def test_barker_sidelobes_are_at_most_one(length):
    chips = code_from_name(f"barker:{length}")
    assert chips.size == length
    assert np.abs(np.correlate(chips, chips, "full")[length:]).max() == 1


def test_gps_codes_start_as_published():
    with (Path(__file__).parents[1] / "reference" / "gps-ca.csv").open() as file:
        published = {row["prn"]: int(row["first_10_chips_octal"], 8) for row in csv.DictReader(file)}
    assert len(published) >= 32
    for prn, first in published.items():
        assert (code_from_name(f"gps:{prn}")[:10] < 0) @ 2 ** np.arange(9, -1, -1) == first
    assert off_peak_values(expand_names("gps:1-32")) == {-65, -1, 63}


def test_glonass_is_read_at_the_seventh_stage():
    np.testing.assert_array_equal(code_from_name("GLONASS"), shift_register(9, (5, 9), 7, 511))


def test_lists_and_families():
    assert expand_names("GPS:3, 1-3,gold:5:0–1,7,") == [
        *("gps:3", "gps:1", "gps:2", "gold:5:0", "gold:5:1", "gold:5:7")
    ]
    assert family_names("gps:2") == expand_names("gps:1,3-32")
    assert family_names("gold:23:1", limit=2) == ["gold:23:0", "gold:23:2"]
    assert family_names("mseq:10") == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mseq:25", "2 to 24"),
        ("mseq:4:x^4+x^3+x^2+x+1", "not primitive"),
        ("mseq:5:x^4+x+1", "highest term"),
        ("mseq:10:2011", "with its base"),
        ("gold:8:0", "4 divides the degree"),
        ("gold:5:33", "0 to 32"),
        ("gold:5", "gold:DEGREE:INDEX"),
        ("kasami:5:0", "even"),
        ("barker:6", "2, 3, 4, 5, 7, 11, 13"),
        ("gps:0", "PRN is 1 to"),
        ("gps:1-32", "not one code"),
        ("glonas", "did you mean glonass"),
        ("", "unknown code"),
    ],
)
def test_a_bad_name_is_refused_with_its_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        code_from_name(name)


@pytest.mark.parametrize(
    ("names", "cause"),
    [("gps:9-1", "backwards"), ("gold:23:0-999999", "at most"), (",", "no code"), ("7", "unknown")],
)
def test_a_bad_list_is_refused_with_its_cause(names, cause):
    with pytest.raises(InputError, match=cause):
        expand_names(names)
