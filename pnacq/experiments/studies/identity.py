"""What makes two studies the same: their settings, with files and classes known by what they hold."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from pnacq.experiments.families.own import file_and_class, is_own
from pnacq.experiments.options.base import SET
from pnacq.experiments.options.grid import WEIGHTS
from pnacq.experiments.options.scenario import is_file
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.results.base import plain
from pnacq.experiments.store.copies import Copy, code_copy, digest
from pnacq.experiments.store.folder import LONG_LIST
from pnacq.experiments.studies.settings import Settings

# These change how many trials are made, and where, but no trial.
FREE = ("trials", "precision", "workers", "scheduler", "title", "out", "resume")

LIBRARIES = ("pnacq", "numpy", "scipy", "builtins")  # their code is no part of a user's class

Identity = dict[str, Any]


def identity_of(settings: Settings) -> Identity:
    """In JSON's types. An axis is {"axis": values}."""
    single = {name: value for name, value in settings.options if name not in (*FREE, "set")}
    single |= {SET + name: value for name, value in settings.options.set.items()}
    return {
        name: {"axis": [_identified(name, each) for each in settings.axes[name]]}
        if name in settings.axes
        else _identified(name, value)
        for name, value in single.items()
    }


def difference(stored: Identity, asked: Identity) -> str | None:
    """The first one, in words. A setting that is newer than the study has its default."""
    for name in {**stored, **asked}:
        field = SweepOptions.model_fields.get(name)
        was, now = (each.get(name, plain(field.default) if field else None) for each in (stored, asked))
        if was != now:
            return f"{name.replace('_', '-')} is {_in_words(was)} there, and {_in_words(now)} here"
    return None


def copy_of(name: str, value: Any) -> Copy | None:
    """The file that holds this value of a setting, if a folder keeps it in one."""
    if name == "code" and value:
        return code_copy(value)
    if name in WEIGHTS and isinstance(value, tuple) and len(value) > LONG_LIST:
        contents = "".join(f"{weight!r}\n" for weight in value).encode()
        return Copy(f"weights-{digest(contents)[:6]}.csv", contents)
    return Copy.of(Path(value)) if name in WEIGHTS and is_file(value) else None


def _identified(name: str, value: Any) -> Any:
    """A setting's value in JSON's types, with a digest in place of a file or a class."""
    if copy := copy_of(name, value):
        return f"a file with the SHA-256 {digest(copy.contents)}{copy.rows}"
    if isinstance(value, type):
        return f"the Python class {value.__name__} with the digest {digest(list(_traits(value, set())))}"
    if name == "policy" and is_own(value):
        path, wanted = file_and_class(value)
        return f"{wanted} in a file with the SHA-256 {digest(Copy.of(path).contents)}"
    if name.startswith(SET) and isinstance(value, str):
        try:
            return float(value)  # as the command line gives it
        except ValueError:
            return value.lower()
    return plain(value)


def _traits(thing: Any, seen: set[int]) -> Iterator[str]:
    """A class made in a notebook has no file: take its code, and the values and functions that it uses."""
    thing = getattr(thing, "__func__", getattr(thing, "fget", thing))
    parts: list[Any] = []
    if isinstance(thing, type | CodeType) or inspect.isfunction(thing):
        library = getattr(thing, "__module__", "").partition(".")[0] in LIBRARIES
        if library or id(thing) in seen:
            return
        seen.add(id(thing))
    if isinstance(thing, type):
        own = [value for name, value in sorted(vars(thing).items()) if not name.startswith("_")]
        parts = [*own, getattr(thing, "_field_defaults", {}), *thing.__bases__]
    elif inspect.isfunction(thing):
        used = [thing.__globals__.get(name) for name in _names(thing.__code__)]
        enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
        parts = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *used, *enclosed]
    elif isinstance(thing, CodeType):
        parts = [thing.co_code, thing.co_names, *thing.co_consts]
    elif isinstance(thing, list | tuple | dict):
        parts = list(thing.items() if isinstance(thing, dict) else thing)
    elif isinstance(thing, np.ndarray):
        yield digest(thing.tobytes())
    elif isinstance(thing, int | float | complex | str | bytes | np.generic | set | frozenset):
        yield repr(sorted(map(repr, thing)) if isinstance(thing, set | frozenset) else thing)
    for part in parts:
        yield from _traits(part, seen)


def _names(code: CodeType) -> list[str]:
    """The names that this code uses, also in the functions nested in it."""
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return [*code.co_names, *inner]


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        value = value["axis"]
    words = "not set" if value in (None, []) else value if isinstance(value, str) else json.dumps(value)
    return words if len(words) <= 300 else f"{words[:150]} ... {words[-150:]}"
