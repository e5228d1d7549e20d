"""One column of a prior file as numbers: decimal commas, thousands marks and percentages."""

import re
from contextlib import suppress

import numpy as np

from pnacq.arrays import Floats
from pnacq.experiments.text_file import Column, RowError

_SPACES = " \xa0\u202f'\u2019"  # thousands marks that cannot be a decimal mark
NUMBER = re.compile(rf"[-+\u2212]?[.,]?\d[\d.,{_SPACES}]*(e[-+]?\d+)?\s?%?", re.IGNORECASE)
_THOUSANDS_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def numbers(column: Column, *, decimal_commas_likely: bool) -> Floats:
    """The column's values, up to a common factor: only their ratios are sure to be right."""
    joined, texts = "\n".join(column.texts), column.texts
    if "%" in joined or "\u2212" in joined:
        texts = joined.replace("%", "").replace("\u2212", "-").split("\n")
    values = None
    if "_" not in joined and not ("," in joined and "." in joined):
        with suppress(ValueError):
            values = np.array(
                "\n".join(texts).replace(",", ".").split("\n") if "," in joined else texts, float
            )
    if values is None or not np.isfinite(values).all():
        values = _with_thousands_marks(column, [text.strip() for text in texts])
    elif "," in joined or "." in joined:
        _refuse_two_readings(column, texts, suspicious=decimal_commas_likely or "," in joined)
    if "%" in joined:
        bare = np.array([not text.rstrip().endswith("%") for text in column.texts]) & (values != 0)
        if bare.any():
            raise column.error(int(bare.argmax()), "has no % sign, but other rows do: use it in all or none")
    return values


def _with_thousands_marks(column: Column, texts: list[str]) -> Floats:
    """Read every row with the one decimal mark that suits them all, or name the row that stops it."""
    readings, failures = [], []
    for point, group in (".,", ",."):
        whole = rf"(\d*|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)"
        form = re.compile(rf"[-+]?(?=[{point}]?\d){whole}([{point}]\d*)?([eE][-+]?\d+)?")
        failure = next((index for index, text in enumerate(texts) if not form.fullmatch(text)), None)
        if failure is None:
            plain = str.maketrans(point, ".", group + _SPACES)
            readings.append(np.array([text.translate(plain) for text in texts], float))
        else:
            failures.append(failure)
    if not readings:
        text = texts[max(failures)]
        mixed = "does not use the decimal mark of the other rows"
        cause = mixed if re.fullmatch(r"\d*[.,]\d+", text) else "is not a number"
        raise column.error(max(failures), cause if text else "is empty where a number belongs")
    if len(readings) == 2 and np.any(readings[0] != readings[1]):
        raise _ambiguous(column, int(np.argmax(readings[0] != readings[1])))
    if np.isinf(readings[0]).any():
        raise column.error(int(np.isinf(readings[0]).argmax()), "is too large")
    return readings[0]


def _refuse_two_readings(column: Column, texts: list[str], *, suspicious: bool) -> None:
    """Beside 987, 1.234 may be a count of 1234. If every row has such a mark, the ratios are the same."""
    marked, largest_whole = None, 0.0
    for index, text in enumerate(map(str.strip, texts)):
        if text.isdecimal():
            largest_whole = max(largest_whole, float(text))
        elif _THOUSANDS_OR_DECIMAL.fullmatch(text):
            marked = index if marked is None else marked
        else:
            return
    if marked is not None and largest_whole >= (1 if suspicious else 10):
        raise _ambiguous(column, marked)


def _ambiguous(column: Column, index: int) -> RowError:
    return column.error(
        index, "may hold a decimal mark or a thousands mark: drop it, or add a fourth decimal"
    )
