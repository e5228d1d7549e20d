"""Codes built from m-sequences, and Barker's. A product of chips is an exclusive or of bits."""

from functools import cache

import numpy as np

from pnacq.dsp.codes.register import MAX_DEGREE, Chips, m_sequence
from pnacq.errors import InputError

BARKER = {2: "+-", 3: "++-", 4: "++-+", 5: "+++-+", 7: "+++--+-", 11: "+++---+--+-", 13: "+++++--++-+-+"}

# IS-GPS-200 writes these as feedback taps, which is the reciprocal: 1 + x^3 + x^10 for G1.
GPS_G1, GPS_G2 = 0b100_1000_0001, 0b101_1001_0111
# By how many chips G2 is delayed, from PRN 1 on. Beyond 32 are spares, SBAS (120-158) and QZSS (193-202).
GPS_DELAYS = (
    5, 6, 7, 8, 17, 18, 139, 140, 141, 251, 252, 254, 255, 256, 257, 258, 469, 470, 471, 472, 473, 474, 509,
    512, 513, 514, 515, 516, 859, 860, 861, 862, 863, 950, 947, 948, 950, 67, 103, 91, 19, 679, 225, 625,
    946, 638, 161, 1001, 554, 280, 710, 709, 775, 864, 558, 220, 397, 55, 898, 759, 367, 299, 1018, 729,
    695, 780, 801, 788, 732, 34, 320, 327, 389, 407, 525, 405, 221, 761, 260, 326, 955, 653, 699, 422, 188,
    438, 959, 539, 879, 677, 586, 153, 792, 814, 446, 264, 1015, 278, 536, 819, 156, 957, 159, 712, 885,
    461, 248, 713, 126, 807, 279, 122, 197, 693, 632, 771, 467, 647, 203, 145, 175, 52, 21, 237, 235, 886,
    657, 634, 762, 355, 1012, 176, 603, 130, 359, 595, 68, 386, 797, 456, 499, 883, 307, 127, 211, 121, 118,
    163, 628, 853, 484, 289, 811, 202, 1021, 463, 568, 904, 670, 230, 911, 684, 309, 644, 932, 12, 314, 891,
    212, 185, 675, 503, 150, 395, 345, 846, 798, 992, 357, 995, 877, 112, 144, 476, 193, 109, 445, 291, 87,
    399, 292, 901, 339, 208, 711, 189, 263, 537, 663, 942, 173, 900, 30, 500, 935, 556, 373, 85, 652, 310,
)  # fmt: skip
GPS_SATELLITES = 32


def gold_size(degree: int) -> int:
    if degree % 4 == 0:
        raise InputError(
            f"there is no Gold family of degree {degree}: when 4 divides the degree, no two m-sequences "
            "have the three-valued cross-correlation that it needs; try a Kasami code"
        )
    if not 3 <= degree <= MAX_DEGREE:
        raise InputError(f"a Gold family's degree is 3 to {MAX_DEGREE - 1}, not {degree}")
    return (1 << degree) + 1


def gold(degree: int, index: int) -> Chips:
    """u[k] v[k + index], of N = 2^degree - 1 chips. Index N is u and index N + 1 is v.

    u is the built-in m-sequence. v takes its every third chip (every fifth for an even degree), which
    makes the two a preferred pair.
    """
    _check_index(f"Gold codes of degree {degree}", index, gold_size(degree))
    u = m_sequence(degree)
    step = 3 if degree % 2 else 5
    v = np.concatenate([u[-lap * u.size % step :: step] for lap in range(step)])
    if index >= u.size:
        return (u, v)[index - u.size]
    return u * _advance(v, index)


def kasami_size(degree: int) -> int:
    if degree % 2 or not 4 <= degree <= MAX_DEGREE:
        raise InputError(f"a Kasami family's degree is even, from 4 to {MAX_DEGREE}, not {degree}")
    return 1 << degree // 2


def kasami(degree: int, index: int) -> Chips:
    """The small set. Index 0 is the built-in m-sequence u, and the others are u[k] w[k + index - 1].

    w takes every (2^(degree/2) + 1)th chip of u. As u starts with a one bit, w is never constant.
    """
    size = kasami_size(degree)
    _check_index(f"Kasami codes of degree {degree}", index, size)
    u = m_sequence(degree)
    if index:
        rows = u.reshape(size + 1, size - 1)
        rows *= _advance(u[:: size + 1], index - 1)
    return u


def barker(length: int) -> Chips:
    """
    >>> barker(5).tolist()
    [1, 1, 1, -1, 1]
    """
    if length not in BARKER:
        raise InputError(f"Barker codes have length {', '.join(map(str, BARKER))}, not {length}")
    return np.array([1 if sign == "+" else -1 for sign in BARKER[length]], np.int8)


def gps_ca(prn: int) -> Chips:
    """The 1023 chips of a GPS C/A code."""
    if not 1 <= prn <= len(GPS_DELAYS):
        raise InputError(f"a GPS PRN is 1 to {len(GPS_DELAYS)}, not {prn}")
    g1, g2 = _gps_registers()
    return g1 * _advance(g2, -GPS_DELAYS[prn - 1])


@cache
def _gps_registers() -> tuple[Chips, Chips]:
    return m_sequence(10, GPS_G1), m_sequence(10, GPS_G2)


def glonass() -> Chips:
    """The 511 chips that all GLONASS satellites send: nine stages, read at the seventh, so two chips on."""
    return _advance(m_sequence(9, 0b10_0001_0001), 2)


def _advance(chips: Chips, count: int) -> Chips:
    return np.concatenate([chips[count:], chips[:count]])


def _check_index(family: str, index: int, size: int) -> None:
    if not 0 <= index < size:
        raise InputError(f"{family} have an index from 0 to {size - 1}, not {index}")
