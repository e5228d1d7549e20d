"""Read spreading codes: one chip a row, or one code a row, as 0 and 1, as ±1, or in hexadecimal.

A chip that is skipped or misread gives a code that matches nothing, so whatever has two readings is refused.
"""

import re
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pnacq.dsp.codes import Chips
from pnacq.dsp.codes.register import MAX_DEGREE
from pnacq.dsp.sidelobes import whole_period_sizes
from pnacq.errors import InputError
from pnacq.experiments.text_file import COMMENT, HEAD_ROWS, Column, filled_rows, opened

MAX_CHIPS = 2**MAX_DEGREE
FORMS = "write 0 and 1, or 1 and -1, or hexadecimal after 0x"
SHORTEST_BLOCK = 7  # chips between gaps, which may be a code of their own
LONGEST_GROUP = 128  # chips in one of a row's fields, beyond which each may be a code
_PLAIN = str.maketrans("\u2212\u2013\xa0\u202f[]{}()\"'", "--" + " " * 10)
_NUMBER = re.compile(r"[-+]?\d{1,9}(\.0*)?(e[-+]?0+)?")
_DECIMAL_COMMAS = re.compile(r"([-+]?[01](,0+(e[-+]?0+)?)?([ \t;|]+|$)){2,}+|[-+]?[01],00+(e[-+]?0+)?")
_RULE = re.compile(r"\s*[-=_*]{3,}\s*")
# A chip with a slip in it, or with a word before it that does not number a code.
_SPOILT = re.compile(
    r"[^a-z]*[oli]?[^a-z]*|[-+]?inf|n/?a|nan|null|none|#\S+|(?!prn|sv|code|sat)\S+ [-+]?[01]"
)
# What parts the rows of a matrix that is written on one line.
_ROW_ENDS = re.compile(r"[\])}]\W*[\[({]"), re.compile(";"), re.compile(r"\|"), re.compile("\t")
_NUMBERING = re.compile(r"prn|sv|id|index|row|no\.?|number")
_REMARKS = re.compile(r"(remark|note|comment)s?")
# A chip as one character, where "-" is -1.
_CHIP = {0: "0", 1: "1", -1: "-"}


def read_codes(path: str | Path) -> Chips:
    """The file's codes as ±1, one a row."""
    with opened(Path(path), "code") as text:
        texts = text.split("\n")
        if "#" in text:
            texts = [COMMENT.split(line)[0] for line in texts]
        filled = filled_rows(["" if _RULE.fullmatch(line) else line.lower() for line in texts])
        start = _first_data_row(filled)
        lines = Column(filled.texts[start:], filled.rows[start:])
        table = list(map(cache(_fields), lines.texts))
        header = _fields(filled.texts[start - 1]) if start else [""]
        table = _without_row_numbers(_without_remarks(table, header), header, lines)
        _refuse_codes_side_by_side(table[0], lines)
        codes = _codes(table, lines)
        # pandas heads an unnamed column with a 0.
        if not start and table[0] == ["0"] and _unpadded_length(codes[0]) == codes.size - 1:
            raise lines.error(0, "may be a header: remove it, or if it is a chip, put a title above it")
        return codes


def as_chips(values: ArrayLike) -> Chips:
    """Bits, or chips, as ±1. The last axis runs along a code.

    >>> as_chips([0, 1, 1]).tolist(), as_chips([1.0, -1.0, -1.0]).tolist()
    ([1, -1, -1], [1, -1, -1])
    """
    array = np.asarray(values)
    if not 2 <= array.shape[-1] <= MAX_CHIPS:
        raise InputError(f"a code has 2 to {MAX_CHIPS} chips, not {array.shape[-1]}")
    ones, zeros, negatives = array == 1, array == 0, array == -1
    if not (known := ones | zeros | negatives).all():
        raise InputError(f"{array[~known][0]} is no chip: write 0 and 1, or 1 and -1")
    if zeros.any() and negatives.any():
        raise InputError("it has both 0 and -1: write 0 and 1, or 1 and -1")
    if (ones.all(axis=-1) | ~ones.any(axis=-1)).any():
        raise InputError("a code's chips are all alike, so that it has no timing to find")
    chips = np.where(ones if zeros.any() else negatives, np.int8(-1), np.int8(1))
    for code in np.atleast_2d(chips):
        text = code.tobytes()
        if (period := (2 * text).find(text, 1)) < len(text):
            raise InputError(f"a code repeats after {period} of its {len(text)} chips: give one period")
    return chips


def code_text(chips: Chips) -> str:
    """One code as a row of a file.

    >>> code_text(as_chips([0, 1, 1]))
    '011'
    """
    return ((chips < 0).view(np.uint8) + ord("0")).tobytes().decode()


def _fields(line: str) -> list[str]:
    """An empty one is a gap between two separators."""
    line = line.translate(_PLAIN).strip(" \t,;|")
    if _DECIMAL_COMMAS.fullmatch(line):
        line = line.replace(",", ".")
    return re.split(r"[ \t]*[,;|][ \t]*| *\t *| +", line)


def _chips(field: str) -> str | None:
    """The chips that a field spells, a character each. None if it spells none."""
    if bits := re.fullmatch(r"(?:0b)?([01]+)", field):
        return bits[1]
    if re.fullmatch(r"0x[\da-f]+", field):
        return f"{int(field, 16):0{4 * (len(field) - 2)}b}"
    if re.fullmatch(r"[-+]+", field):
        return field.replace("+", "1")
    return _CHIP.get(_number(field))  # type: ignore[arg-type]


def _number(field: str) -> int | None:
    return int(float(field)) if _NUMBER.fullmatch(field) else None


def _counts_up(fields: list[str]) -> bool:
    """Whether these number rows or columns, and go too far to be chips."""
    first = _number(fields[0])
    if first not in (0, 1) or first + len(fields) < 3:
        return False
    return all(_number(field) == number for number, field in enumerate(fields, first))


def _first_data_row(lines: Column) -> int:
    """Pass over the titles and the header, but never over chips with a slip in them."""
    above = None
    for index, line in enumerate(lines.texts[:HEAD_ROWS]):
        fields = _fields(line)
        chips = [_chips(field) or "" for field in fields[:100]]
        if _counts_up(fields):
            above = None
        elif chips[0] or len("".join(chips)) > 3 or "0x" in line:
            if above is not None and _SPOILT.fullmatch(above):
                raise lines.error(index - 1, "is no chip, and may be a slip: if a title, put # before it")
            return index
        else:
            above = " ".join(fields)
    raise InputError(f"no chips found: {FORMS}")


def _without_remarks(table: list[list[str]], header: list[str]) -> list[list[str]]:
    last = len(header) - 1
    if not (last and _REMARKS.fullmatch(header[last])):
        return table
    return [fields if _chips("".join(fields[last : last + 1])) else fields[:last] for fields in table]


def _shows_row_numbers(header: list[str], width: int) -> bool:
    """Whether it names the first of so many columns as a number, or numbers all the others."""
    if _counts_up(header):
        return len(header) == width - 1
    return len(header) == width > 2 and bool(_NUMBERING.fullmatch(header[0]))


def _without_row_numbers(table: list[list[str]], header: list[str], lines: Column) -> list[list[str]]:
    if min(map(len, table)) < 2:
        return table
    leads, second = [fields[0] for fields in table], table[0][1]
    # Before a whole code in one field, even a lone 0 or 1 is no chip.
    before_a_code = _number(leads[0]) in (0, 1) and len(_chips(second) or "") > 3 > len(leads[0])
    if not (_counts_up(leads) or before_a_code or _shows_row_numbers(header, len(table[0]))):
        return table
    several_codes = len(table) > 1 and (len(table[0]) > 2 or len(_chips(second) or "") > 1)
    if several_codes and list(map(_number, leads)) != list(range(1, len(table) + 1)):
        raise lines.error(0, "starts a numbering other than 1, 2, 3, by which codes are picked: remove it")
    return [fields[1:] for fields in table]


def _codes(table: list[list[str]], lines: Column) -> Chips:
    spelt, rows, signs = cache(_chips), [], not table[-1][-1].strip("+-")
    for index, fields in enumerate(table):
        pieces = list(map(spelt, fields))
        if None in pieces:
            field = fields[pieces.index(None)]
            cause = f"holds {field[:20]!r}, which is no chip: {FORMS}" if field else "has a chip missing"
            raise lines.error(index, cause)
        if any(signs != (not field.strip("+-")) for field in set(fields)):
            raise lines.error(index, "mixes bare signs with numbers: write the whole file in one way")
        if "0x" in lines.texts[index] and len({(field[:2], len(field)) for field in fields}) > 1:
            raise lines.error(index, "has unequal parts: write each with 0x and all its leading zeros")
        rows.append("".join(pieces))  # type: ignore[arg-type]
        if len(rows[-1]) != len(rows[0]):
            sizes = f"has {len(rows[-1])} chips, where row {lines.rows[0]} has {len(rows[0])}"
            raise lines.error(index, f"{sizes}: write each code on one row, and all of one length")
    characters = np.frombuffer("".join(rows).encode(), np.int8).reshape(len(rows), -1)
    values = np.where(characters == ord("-"), np.int8(-1), characters - np.int8(ord("0")))
    if len(rows[0]) == 1:
        _refuse_blocks(lines)
        return as_chips(values.T)
    if len(rows) > 2 * len(rows[0]):
        raise InputError(
            f"{len(rows)} rows of {len(rows[0])} chips may be one code, or a code in each column: "
            "write one code a row, or one chip a row"
        )
    codes = as_chips(values)
    if "0x" in lines.texts[0] and (length := _unpadded_length(codes[0])):
        raise lines.error(0, f"may be {codes.shape[1]} chips, or {length} and padding: write it as 0 and 1")
    return codes


def _refuse_codes_side_by_side(fields: list[str], lines: Column) -> None:
    """As JSON and MATLAB write a matrix. `fields` are those of the first row."""

    def hold_codes(parts: list[str]) -> bool:
        return len(parts) > 1 and all(len(_fields(part)) >= SHORTEST_BLOCK for part in parts)

    line = lines.texts[0].strip(" \t,;|")
    long_fields = len(fields) > 1 and all(len(_chips(field) or "") > LONGEST_GROUP for field in fields)
    if long_fields or any(hold_codes(end.split(line)) for end in _ROW_ENDS):
        raise lines.error(0, "may be several codes: write one code a row, or close the gaps")


def _refuse_blocks(lines: Column) -> None:
    """One chip a row, with a comment or an empty row at even steps, may be several codes."""
    starts = np.flatnonzero(np.diff(lines.rows, prepend=-1) > 1)
    sizes = np.diff(starts, append=len(lines.rows))
    if len(sizes) > 1 and sizes.min() == sizes.max() >= SHORTEST_BLOCK:
        raise lines.error(starts[1], "may begin another code: write one code a row, or close the gaps")


def _unpadded_length(code: Chips) -> int | None:
    """A digit holds four chips, so most codes are padded. These are the cases in which that shows."""
    size = len(code)
    if size.bit_count() > 1:
        # Satellites' codes have a multiple of 1023 chips.
        return size - size % 1023 if size > 1023 and 0 < size % 1023 < 4 else None
    # Shift registers' codes have at most three sidelobe levels.
    for part in (code[1:], code[:-1]) if size >= 32 else ():
        sidelobes = whole_period_sizes(part)[1:] * len(part)
        if len(np.unique(np.rint(sidelobes))) <= 3:
            return size - 1
    return None
