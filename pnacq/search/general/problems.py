"""The paper's problems, and one from acquisition, as search matrices."""

import math
from dataclasses import replace
from itertools import permutations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from pnacq.arrays import Bools, Floats
from pnacq.errors import InputError
from pnacq.search.arguments import number, whole
from pnacq.search.general.matrix import Search, check_size, from_matrix

MAX_UNITS = 12


def weighings(coins: int) -> list[tuple[range, range]]:
    """The tests of `bad_penny`: the coins on the left pan, and as many that follow them on the right."""
    coins = whole("coins", coins, 2, 512)
    return [
        (range(start, start + size), range(start + size, start + 2 * size))
        for start in range(coins)
        for size in range(1, (coins - start) // 2 + 1)
    ]


def bad_penny(coins: int) -> Search:
    """One coin is heavy. The answer is 0 if the pans balance, 1 if the left sinks and 2 if the right."""
    tests = weighings(coins)
    matrix = np.zeros((len(tests), int(coins)), np.uint8)
    for row, (left, right) in zip(matrix, tests, strict=True):
        row[left.start : left.stop], row[right.start : right.stop] = 1, 2
    return from_matrix(matrix)


def secret_codes(places: int, digits: int) -> list[str]:
    """The targets and tests of `bulls_and_cows`: all strings of distinct digits, in ascending order."""
    digits = whole("digits", digits, 2, 10)
    places = whole("places", places, 2, digits)
    count = math.perm(digits, places)
    check_size(count, count)
    return ["".join(code) for code in permutations("0123456789"[:digits], places)]


def bulls_and_cows(places: int, digits: int) -> Search:
    """Section 11. An answer is 10 bulls + cows, so 21 is two digits in place and one out of place."""
    codes = np.array([[int(digit) for digit in code] for code in secret_codes(places, digits)])
    matrix = np.zeros((len(codes), len(codes)), np.uint8)
    for place in range(codes.shape[1]):
        # What each digit, guessed at this place, scores against each code.
        scores = [9 * (codes[:, place] == digit) + (codes == digit).sum(axis=1) for digit in range(10)]
        matrix += np.array(scores, np.uint8)[codes[:, place]]
    return replace(from_matrix(matrix.T), symmetric=True)


def chip_reading(chips: ArrayLike) -> Search:
    """Target j is a periodic code advanced by j chips, and test i reads its chip i without error."""
    period = np.asarray(chips)
    if period.ndim != 1 or not period.size:
        raise InputError(f"the chips must be one period of a code in one row, not of shape {period.shape}")
    check_size(period.size, period.size)
    return replace(from_matrix(sliding_window_view(np.tile(period, 2)[:-1], period.size)), symmetric=True)


def defective_units(units: int, p: float, inclusion: bool = False) -> Search:
    """Each unit is defective with chance p. Target t and test t are the set whose unit i is bit i of t.

    A test says whether it holds any defective or, with `inclusion`, whether it holds them all.
    """
    sets, p = np.arange(2 ** whole("units", units, 1, MAX_UNITS), dtype=np.uint16), number("p", p, 0, 1)
    shared, sizes = sets[:, None] & sets, np.bitwise_count(sets).astype(int)
    answers = shared == sets if inclusion else shared != 0
    return from_matrix(answers.view(np.uint8), p**sizes * (1 - p) ** (units - sizes))


def unit_beliefs(search: Search) -> Floats:
    """In `defective_units`, the chance that each unit is defective. Declaring those above 1/2 errs least."""
    return search.belief @ _members(search)


def known_defectives(search: Search) -> list[int]:
    """In `defective_units`, the units that every consistent target holds (Section 12's rule (ii))."""
    return [int(unit) for unit in np.flatnonzero(_members(search).all(axis=0))]


def _members(search: Search) -> Bools:
    return np.asarray(search.consistent[:, None] >> np.arange((search.targets - 1).bit_length()) & 1, bool)
