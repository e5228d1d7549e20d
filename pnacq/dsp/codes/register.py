"""Maximal-length sequences.

A polynomial is an integer whose bit i is the coefficient of x^i. It is the characteristic polynomial:
x^n + x^i + 1 means b[k+n] = b[k+i] xor b[k]. Every sequence starts with n one bits.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pnacq.errors import InputError

Chips = NDArray[np.int8]

MIN_DEGREE, MAX_DEGREE = 2, 24


def m_sequence(degree: int, polynomial: int | None = None) -> Chips:
    """One period, 2^degree - 1 chips. The default polynomial is the smallest primitive one.

    >>> m_sequence(3).tolist()  # x^3 + x + 1: the bits 1110010
    [-1, -1, -1, 1, 1, -1, 1]
    """
    if not MIN_DEGREE <= degree <= MAX_DEGREE:
        raise InputError(f"a code's degree is {MIN_DEGREE} to {MAX_DEGREE}, not {degree}")
    if polynomial is None:
        polynomial = smallest_primitive(degree)
    elif polynomial < 0 or polynomial.bit_length() != degree + 1:
        raise InputError(f"the polynomial needs x^{degree} as its highest term, to have degree {degree}")
    elif not is_primitive(polynomial):
        raise InputError(f"{polynomial_text(polynomial)} is not primitive, so it gives no m-sequence")
    length = 2**degree - 1
    packed = np.frombuffer(_run(degree, polynomial, length).to_bytes(length // 8 + 1, "little"), np.uint8)
    chips = np.unpackbits(packed, count=length, bitorder="little").view(np.int8)
    np.negative(chips, out=chips)
    chips |= 1
    return chips


def _run(degree: int, polynomial: int, length: int) -> int:
    """The sequence, with b[k] as bit k.

    Over GF(2), p(x)^2 = p(x^2), so the recurrence also holds with every lag doubled. As the sequence
    grows the lags grow with it, and each step adds a fixed share of what is there.
    """
    lags = [degree - power for power in range(degree) if polynomial >> power & 1]
    bits, known, stride = (1 << degree) - 1, degree, 1
    while known < length:
        if known >= 2 * degree * stride:
            stride *= 2
        count = min(lags[-1] * stride, length - known)
        block = 0
        for lag in lags:
            block ^= bits >> (known - lag * stride)
        bits |= (block & ((1 << count) - 1)) << known
        known += count
    return bits


@cache
def smallest_primitive(degree: int) -> int:
    return next(filter(is_primitive, range(2**degree + 1, 2 ** (degree + 1), 2)))


@cache
def is_primitive(polynomial: int) -> bool:
    """Whether x has order 2^degree - 1 modulo `polynomial`."""
    period = 2 ** (polynomial.bit_length() - 1) - 1
    if polynomial.bit_count() % 2 == 0 or _power_of_x(period, polynomial) != 1:
        return False
    return all(_power_of_x(period // prime, polynomial) != 1 for prime in _prime_factors(period))


def _power_of_x(exponent: int, polynomial: int) -> int:
    result, size = 1, polynomial.bit_length()
    for digit in f"{exponent:b}":
        # Squaring moves bit i to bit 2i, which is to read the binary digits in base 4.
        result = int(f"{result:b}", 4) << int(digit)
        while result.bit_length() >= size:
            result ^= polynomial << (result.bit_length() - size)
    return result


def _prime_factors(odd: int) -> set[int]:
    for factor in range(3, math.isqrt(odd) + 1, 2):
        if odd % factor == 0:
            return {factor} | _prime_factors(odd // factor)
    return {odd}


def polynomial_text(polynomial: int) -> str:
    """
    >>> polynomial_text(0x43)
    'x^6+x+1'
    """
    powers = [power for power in reversed(range(polynomial.bit_length())) if polynomial >> power & 1]
    return "+".join({0: "1", 1: "x"}.get(power, f"x^{power}") for power in powers)
