"""What `--code` takes: built-in names, a file with the rows to pick from it, or in Python the chips."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from pnacq.dsp.codes import Chips, code_from_name, expand_names, family_names
from pnacq.dsp.codes.names import is_built_in, known_names, numbers_of
from pnacq.errors import InputError
from pnacq.experiments.code_file import as_chips, read_codes

ARRAY = "array"  # the name of chips that come from no file
_ROWS = r"\s*\d[\d\s,\u2013-]*"

# As typed, or the chips as ±1.
Given = str | tuple[int, ...]


def _one(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if not isinstance(value, list | tuple | np.ndarray):
        return value
    if not is_chips(value):
        raise ValueError("should be one code: a name, a file, or a row of chips")
    return tuple(as_chips(value).tolist())


def _several(value: Any) -> Any:
    if value is None:
        return None
    is_list = isinstance(value, list | tuple | np.ndarray) and not is_chips(value)
    return list(map(_one, value if is_list else [value]))


Code = Annotated[Given, BeforeValidator(_one)]
Codes = Annotated[list[Given] | None, BeforeValidator(_several)]


class Pick(NamedTuple):
    """A file of codes, and its rows as typed: "3", "1-4,7", or "" for all."""

    path: Path
    rows: str

    def at(self, path: str | Path) -> str:
        """The same rows of another file, as `--code` takes them."""
        text = f"{path}:{self.rows}" if self.rows else str(path)
        return f"./{text}" if is_built_in(text) else text

    def checked(self) -> "Pick":
        """What is no file may be a slip in a name."""
        if not _exists(self.path):
            typed = self.at(self.path.name)
            raise InputError(
                f"unknown code {typed[:60]!r}, and no file {str(self.path)[:300]!r}; {known_names(typed)}"
            )
        return self


class NamedCode(NamedTuple):
    name: str  # as results give it
    chips: Chips
    given: Given  # what `--code` takes for this one alone


def is_own_code(given: object) -> bool:
    return bool(given) and not (isinstance(given, str) and is_built_in(given))


def is_chips(value: Sequence[Any] | np.ndarray) -> bool:
    """Whether this is one code's chips, and not a list of codes."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        raise InputError(f"code = {value}: one number is no code")
    return len(value) > 0 and all(isinstance(each, int | float | np.number | np.bool_) for each in value)


def pick_of(text: str, folder: Path = Path()) -> Pick | None:
    """None for a built-in name."""
    if is_built_in(text):
        return None
    split = re.fullmatch(rf"(.+):({_ROWS})", text)
    if split is None or _exists(folder / text):
        return Pick(folder / text, "")
    return Pick(folder / split[1], split[2].strip())


def items_of(given: Sequence[Given], folder: Path = Path()) -> list[Given]:
    """An item for each file, name or array. A comma parts them, unless it lies in a file's name.

    >>> items_of(["gps:1-3,7, mine.txt:2,5", "9"])
    ['gps:1-3,7', 'mine.txt:2,5,9']
    """
    items: list[Given] = []
    for each in given:
        if not isinstance(each, str) or ((pick := pick_of(each, folder)) and _exists(pick.path)):
            items.append(each)
            continue
        for part in filter(None, map(str.strip, each.split(","))):
            if items and isinstance(items[-1], str) and re.fullmatch(_ROWS, part):
                items[-1] += f",{part}"
            else:
                items.append(part)
    return items


def code_beside(folder: Path, value: Any) -> Any:
    """The setting of a CONFIG in `folder`, with its files' paths."""
    given = value if isinstance(value, list) else [value]
    if not any(isinstance(each, str) for each in given):
        return value
    items = items_of(given, folder)
    picks = [
        pick_of(item, folder) if isinstance(item, str) and item.lower() != "none" else None for item in items
    ]
    if not any(picks):
        return value
    found = [pick.at(pick.path) if pick else item for item, pick in zip(items, picks, strict=True)]
    return found if isinstance(value, list) or len(found) > 1 else found[0]


def codes_of(given: Sequence[Given]) -> Iterator[NamedCode]:
    """Each code once."""
    items, seen = items_of(given), dict[str, Chips]()
    if not items:
        raise InputError("no code is named: try gps:1-32, mseq:10 or a file")
    for number, item in enumerate(items, 1):
        for code in _codes_in(item, f"{ARRAY}:{number}" if len(items) > 1 else ARRAY):
            if code.name not in seen:
                seen[code.name] = code.chips
                yield code
            elif not np.array_equal(seen[code.name], code.chips):
                raise InputError(f"two different codes would be called {code.name}: rename one of the files")


def one_code(given: Given) -> NamedCode:
    """For the commands that take one."""
    codes = codes_of([given])
    first = next(codes)
    if next(codes, None):
        raise InputError(f"{str(given)[:200]!r} is not one code: pick one, as in {str(first.given)[:200]}")
    return first


def relatives_of(code: NamedCode, most: int) -> tuple[Chips, ...]:
    """The first other codes of its family, or of its file."""
    if not (most and isinstance(code.given, str)):
        return ()
    if pick := pick_of(code.given):
        return tuple(np.delete(read_codes(pick.path), int(pick.rows or 1) - 1, axis=0)[:most])
    return tuple(map(code_from_name, family_names(code.name, most)))


def _codes_in(item: Given, array_name: str) -> Iterator[NamedCode]:
    if not isinstance(item, str):
        yield NamedCode(array_name, np.array(item, np.int8), item)
    elif (pick := pick_of(item)) is None:
        yield from (NamedCode(name, code_from_name(name), name) for name in expand_names(item))
    else:
        codes = read_codes(pick.checked().path)
        for row in numbers_of(pick.rows) if pick.rows else range(1, len(codes) + 1):
            if not 1 <= row <= len(codes):
                held = f"codes 1 to {len(codes)}" if len(codes) > 1 else "one code"
                raise InputError(f"{pick.path} holds {held}, and has no code {row}")
            one = pick._replace(rows=str(row) if pick.rows or len(codes) > 1 else "")
            yield NamedCode(one.at(pick.path.name), codes[row - 1], one.at(pick.path))


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110, as Path.exists raises on text too long for a name
