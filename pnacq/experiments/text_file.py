"""The text files of numbers that users write, and errors that name the file and the row."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pnacq.errors import InputError

MAX_BYTES, MAX_ROWS = 2**27, 2**22
HEAD_ROWS = 50  # titles and the header lie within these
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|#+$)")  # but not a spreadsheet's #N/A or #DIV/0!


class RowError(InputError):
    """Its message starts with the row."""


class Column(NamedTuple):
    """Texts of a file, each with the row that an error in it should name."""

    texts: list[str]
    rows: list[int]  # as an editor numbers them

    def error(self, index: int, cause: str) -> RowError:
        return RowError(f"row {self.rows[index]}: {self.texts[index].strip()[:40]!r} {cause}")


@contextmanager
def opened(path: Path, kind: str) -> Iterator[str]:
    """The text of a file of this kind, such as "prior". An error in making sense of it gains the path."""
    try:
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise InputError(f"a {kind} is a text file of at most {MAX_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise InputError("this is not UTF-8 text: save it as CSV UTF-8")
        if text.count("\n") > MAX_ROWS + HEAD_ROWS:
            raise InputError(f"a {kind} file has at most {MAX_ROWS} rows")
        yield text
    except RowError as error:
        raise InputError(f"{path}, {error}") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read the {kind} {path}: {error.strerror}") from None


def filled_rows(lines: list[str]) -> Column:
    """The rows that hold something, with their row numbers."""
    # A lone "" is how programs write a missing value in a file of one column.
    rows = [row for row, line in enumerate(lines, 1) if line.strip(' \t,;|"\xa0') or line == '""']
    return Column([lines[row - 1] for row in rows], rows)
