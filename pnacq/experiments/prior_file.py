"""Read a prior, one weight a row, as a spreadsheet saves it or a person types it.

A row that is skipped or misread would shift or change the prior unnoticed, so whatever has two
readings is refused, with its row.
"""

import csv
import re
from itertools import zip_longest
from pathlib import Path

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.experiments.prior_numbers import NUMBER, numbers
from pnacq.experiments.text_file import COMMENT, HEAD_ROWS, Column, filled_rows, opened
from pnacq.search.priors import normalised

MAX_COLUMNS = 32
_WEIGHT = re.compile(
    r"^(\W*(weight|prior|prob(ability)?|count|percent(age)?|chance|p0?|w)s?_?)+\W*(\(.*\))?$|^%$",
    re.IGNORECASE,
)
_CELL = re.compile(r"^(cell|bin|index)([ _-]?(number|no\.?|nr|id|index|#))?$", re.IGNORECASE)
_END_COMMENT = re.compile(rf"(?<=[\d%]) +{COMMENT.pattern}.*")
_SPOILT = re.compile(
    r"[^a-z]*([olx][.,]?)?\d[^a-z]*[a-z]?[^a-z]*|[-+]?inf|n/?a|nan|null|none|#\S+|[-?–]+", re.I
)
_TOTAL = re.compile(r"\W*(total|sum)\b", re.IGNORECASE)


def read_prior(path: str | Path, *, normalise: bool = True) -> Floats:
    """The file's weights as probabilities, in order of cell number if it has such a column."""
    with opened(Path(path), "prior") as text:
        lines = text.split("\n")
        if "#" in text:
            lines = ["" if COMMENT.match(line.strip()) else _END_COMMENT.sub("", line) for line in lines]
        weights = _weights(filled_rows(lines), may_have_total=normalise)
        return normalised(weights) if normalise else weights


def _weights(lines: Column, *, may_have_total: bool) -> Floats:
    """The weights in these rows, in order of cell and not yet normalised."""
    start = _first_data_row(lines)
    end = len(lines.texts) - bool(len(lines.texts) > start + 1 and _TOTAL.match(lines.texts[-1]))
    data = Column(lines.texts[start:end], lines.rows[start:end])
    header = lines.texts[start - 1] if start else ""
    delimiter = _delimiter(data, header)
    names = [name.strip() for name in _fields(header, delimiter)]
    names = names if any(names[1:]) else []  # a title, or the name of the only column
    table = zip_longest(names, _columns(data, delimiter), fillvalue="")
    columns = [(name, Column(list(texts), data.rows)) for name, texts in table if any(map(str.strip, texts))]

    if len(columns) > len(names) > 0 and NUMBER.fullmatch(max(columns[-1][1].texts).strip()):
        raise data.error(0, "starts a table with more columns than its header: are there decimal commas?")
    weights, cells = _roles(columns, data)
    values = numbers(weights, decimal_commas_likely=delimiter == ";")
    if values.min() < 0:
        raise weights.error(int(np.argmax(values < 0)), "is negative: a weight is 0 or more")
    if cells is not None:
        return values[_cell_order(cells)]
    if may_have_total and _may_end_in_total(values):
        raise weights.error(-1, "may be the total of the rows above: delete it, or number the cells")
    return values


def _may_end_in_total(values: Floats) -> bool:
    """Whether the last value looks like the sum of those above it."""
    above, last = values[:-1].sum(), values[-1]
    if last in (1, 100):
        return values.size > 2 and bool(abs(above / last - 1) < 0.05)  # the shares above may be rounded
    # A last weight of a half, or of 50 %, is the sum of the others in any case.
    return values.size > 3 and last not in (0, 0.5, 50) and bool(abs(above / last - 1) < 1e-6)


def _first_data_row(lines: Column) -> int:
    """Pass over the titles and the header, but never over a weight with a slip in it."""
    start = None
    for index, line in enumerate(lines.texts[:HEAD_ROWS]):
        pieces = [piece for piece in re.split(r'\s*[,;\t|"]\s*', line.strip()) if piece]
        numeric = [all(map(NUMBER.fullmatch, piece.split())) for piece in pieces]
        if not any(numeric) and any(map(_WEIGHT.search, pieces)):
            start = None  # the header: any numbers above it were part of the title
        elif any(numeric) and start is None:
            start = index
        if numeric and all(numeric):
            break
    if start is None:
        raise InputError("no weights found: the file should have one number a row")
    above = [line.strip(' \t,;"') for line in lines.texts[max(start - 2, 0) : start]]
    if above and _may_be_a_weight(above[-1], below_header=len(above) == 2 and bool(_WEIGHT.match(above[0]))):
        raise lines.error(start - 1, "is neither a number nor a header: if a title, put 'weight' below it")
    if above and _CELL.match(above[-1]):
        raise lines.error(start - 1, "heads cell numbers, but no column is headed 'weight'")
    return start


def _may_be_a_weight(line: str, *, below_header: bool) -> bool:
    """One with a slip in it, or with a remark after it."""
    if NUMBER.match(line):
        return True
    if _WEIGHT.match(line) or re.search(r"[,;\t|]|^[(\[].*[)\]]$", line):
        return False
    words = line.split()
    one_word_and_a_number = len(words) == 2 and any(map(NUMBER.match, words))
    return below_header or not words or bool(_SPOILT.fullmatch(line)) or one_word_and_a_number


def _delimiter(data: Column, header: str) -> str:
    """What separates the columns. For a file of one column that is "\\n", which no row holds."""
    sample = re.sub(r'"[^"\n]*"', "0", "\n".join(data.texts[:1000]))
    for mark in "\t;|":
        if mark in sample:
            return mark
    if re.search(r"^ *[-+]?\d+ +[-+.]?\d", sample, re.MULTILINE):
        return " "
    if "," not in sample:
        return "\n"
    names = [name.strip() for name in _fields(header, ",")]
    if (
        data.texts[0].startswith('"')
        or any(map(_CELL.match, names))
        or (len(names) == 2 and _WEIGHT.search(names[1]))
    ):
        return ","
    if not all(re.fullmatch(r" *-?\d+(,\d+)?(e[-+]?\d+)? ?%? *", row, re.I) for row in sample.split("\n")):
        return ","
    # Rows such as 1,25 are either a cell and its count, or one weight with a decimal comma.
    leads = [float(row.partition(",")[0]) for row in sample.replace("%", "").split("\n")]
    numbered = len({lead for lead in leads if 0 <= lead <= len(data.texts)}) > max(len(leads) * 2 / 3, 1)
    ordered = len(leads) > 1 and abs(np.sign(np.diff(leads)).sum()) == len(leads) - 1
    if not (numbered or ordered) or re.fullmatch(r"weights?|probability|p", header.strip(' "'), re.I):
        return "\n"
    if len(names) == 2:
        return ","
    advice = "put the header 'cell,weight' or 'weight' above it"
    raise data.error(0, f"may be a cell number and a weight, or one weight with a decimal comma: {advice}")


def _fields(line: str, delimiter: str) -> list[str]:
    if delimiter == "\n":
        return [line.strip().strip('"')]
    return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])


def _columns(data: Column, delimiter: str) -> list[list[str]]:
    """The texts of each column. Short rows are filled with empty ones."""
    widths = {line.count(delimiter) + 1 for line in data.texts}
    if max(widths) > MAX_COLUMNS and delimiter != " ":
        raise InputError(f"a row has over {MAX_COLUMNS} columns: a prior has one weight a row")
    joined = delimiter.join(data.texts)
    if len(widths) == 1 and '"' not in joined and delimiter != " ":
        fields, width = joined.split(delimiter), widths.pop()
        return [fields[index::width] for index in range(width)]
    rows = [_fields(line, delimiter)[:MAX_COLUMNS] for line in data.texts]
    return [[row[index] if index < len(row) else "" for row in rows] for index in range(max(map(len, rows)))]


def _roles(columns: list[tuple[str, Column]], data: Column) -> tuple[Column, Column | None]:
    """The column of weights, and that of cell numbers if there is one. Columns of words are notes."""
    numeric = [each for each in columns if any(NUMBER.fullmatch(text.strip()) for text in each[1].texts)]
    named = [column for name, column in columns if _WEIGHT.search(name) and not _CELL.match(name)]
    cells = [column for name, column in numeric if _CELL.match(name)]
    others = [column for name, column in numeric if not _CELL.match(name)]
    if len(columns) > 1 and len(data.rows) == 1 and not (named and cells):
        raise data.error(0, "is the only row, and has several columns: write one weight a row")
    if len(named) == 1 and (cells or len(others) <= 2):
        return named[0], next((column for column in cells + others if column is not named[0]), None)
    if len(others) == 1 and len(columns) - len(cells) == 1:
        return others[0], next(iter(cells), None)
    if len(columns) == len(others) == 2 and len(named) < 2:
        return others[1], others[0]
    raise data.error(0, "does not show which column holds the weights: head just that one 'weight'")


def _cell_order(cells: Column) -> Ints:
    """Cell numbers may start anywhere and come in any order, but none may be missing or repeated."""
    values = numbers(cells, decimal_commas_likely=False)
    order = np.argsort(values, kind="stable")
    if np.any(values % 1):
        raise cells.error(int(np.argmax(values % 1 > 0)), "is not a cell number: write 'cell,weight' rows")
    steps = np.diff(values[order])
    if np.any(steps != 1):
        at = int(np.argmax(steps != 1))
        gap = f"follows a gap: give cell {values[order[at]] + 1:.0f} a row, with weight 0 if need be"
        raise cells.error(int(order[at + 1]), gap if steps[at] else "repeats a cell number")
    return order
