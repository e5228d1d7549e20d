"""A user's own policy: a NamedTuple with `build`, `reset`, `choose` and `observe`."""

import inspect
import itertools
import runpy
import sys
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.catalogue import Kind, Parameters, built_in_spelling
from pnacq.search.policies import GO_ON

START: dict[str, Parameters] = {
    "hard": {"d": 4.0, "alpha": 1e-3, "looks": 1},
    "soft": {"d": 2.5},
    "visit": {"d": 0.5, "span": None},
}
REHEARSED_DWELLS = 2000
_serial_numbers = itertools.count()


def own_policy(policy: str | type) -> tuple[str, Kind, type]:
    """From a class, or from FILE.py:CLASS."""
    own = policy if isinstance(policy, type) else _from_file(policy)
    missing = [name for name in ("_fields", "build", "reset", "choose", "observe") if not hasattr(own, name)]
    if missing:
        lack = "is not a NamedTuple" if missing[0] == "_fields" else f"has no method {missing[0]}"
        raise InputError(f"the policy {own.__name__} {lack}")
    evidence = getattr(own, "evidence", "hard")
    if evidence not in START:
        raise InputError(f"the evidence of {own.__name__} should be one of {', '.join(START)}")
    return own.__name__, Kind("own", evidence, "", START[evidence]), own


def file_and_class(policy: str) -> tuple[Path, str]:
    """The two parts of FILE.py:CLASS."""
    file, _, name = policy.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"the policy {name} names no FILE.py: give FILE.py:{name}, or in Python the class")
    if not Path(file).is_file():
        raise InputError(f"the policy's file {file} does not exist")
    return Path(file).resolve(), name


def stored_name(policy: str | type) -> str:
    """FILE.py:CLASS with the file in full. A class that no file defines is `python:CLASS`."""
    if isinstance(policy, str):
        return "{}:{}".format(*file_and_class(policy))
    # A file that was run, and not imported, leaves no module: its methods still know where they were written.
    methods = [getattr(each, "__func__", each) for each in vars(policy).values()]
    files = [getattr(sys.modules.get(policy.__module__), "__file__", None)]
    files += [each.__code__.co_filename for each in methods if inspect.isfunction(each) and _is_written(each)]
    file = next(
        (Path(each) for each in files if each and each.endswith(".py") and Path(each).is_file()), None
    )
    at_top_level = policy.__qualname__ == policy.__name__
    return f"{file.resolve() if file and at_top_level else 'python'}:{policy.__name__}"


def _is_written(method: Any) -> bool:
    """NamedTuple's own methods all begin with an underscore."""
    return not method.__name__.startswith("_")


def _from_file(policy: str) -> type:
    file, name = file_and_class(policy)
    found = _names_in(file, file.read_bytes()).get(name)
    if not isinstance(found, type):
        raise InputError(f"{file} has no class {name!r}")
    return found


@lru_cache(maxsize=16)
def _names_in(file: Path, contents: bytes) -> dict[str, Any]:
    """A file runs once while its contents stay the same. Like a script, it may import its neighbours."""
    sys.path.insert(0, str(file.parent))
    try:
        return runpy.run_path(str(file))
    except Exception as error:
        raise InputError(f"{file} does not run: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(str(file.parent))


def own_names(own: Any) -> list[str]:
    """The parameters that its `build` names."""
    _, *slots = inspect.signature(own.build).parameters.values() or [None]
    return [slot.name for slot in slots if slot and slot.kind not in (slot.VAR_KEYWORD, slot.VAR_POSITIONAL)]


def own_spelling(own: Any, kind: Kind, key: str) -> str | None:
    """The name under which this policy, or its detector, takes `--set KEY`; None if neither does."""
    names = own_names(own)
    if key in names:
        return key
    if built_in_spelling(key) in kind.start:
        return built_in_spelling(key)
    if inspect.getfullargspec(own.build).varkw:
        return key
    alike = [name for name in names if name.lower() == key.lower()]
    return alike[0] if len(alike) == 1 else None


def build_own(own: Any, kind: Kind, prior: Floats, parameters: Mapping[str, Any]) -> Any:
    extra = {name: value for name, value in parameters.items() if name not in kind.start}
    try:
        policy = _renamed(own)(*own.build(prior.copy(), **extra))
        # Compiled, the common slips would give no useful message: so try one dwell here.
        cells = np.zeros(len(prior), np.int64)
        policy.reset()
        chosen = policy.choose(cells)
        verdict = policy.observe(cells, np.full(len(prior), -1.0), 1)
    except Exception as error:
        raise InputError(f"the policy {own.__name__} fails: {type(error).__name__}: {error}") from None
    if not (isinstance(chosen, tuple) and len(chosen) == 2):
        raise InputError(
            f"{own.__name__}.choose should return the number of cells and the stage, such as 1, 0"
        )
    if not isinstance(verdict, int | np.integer):
        raise InputError(f"{own.__name__}.observe should return a cell, GO_ON or ABSENT, not {verdict!r}")
    return policy


def most_cells_chosen(policy: Any, room: int) -> int:
    """In one dwell, as far as a rehearsal shows in which a third of the answers are yes."""
    cells, rng, most = np.zeros(room, np.int64), np.random.default_rng(0), 1
    policy.reset()
    for _ in range(REHEARSED_DWELLS):
        n, _ = policy.choose(cells)
        most = max(most, n)
        if most > 1:
            break
        if policy.observe(cells, rng.normal(-1, 2.5, 1), n) != GO_ON:
            policy.reset()
    return most


@cache
def _renamed(own: type) -> type:
    """Numba tells NamedTuples apart by name, and would run the old methods of a class defined again."""

    def reject(self: object, cell: int) -> None:
        pass

    members = {"__slots__": (), "__module__": own.__module__, "reject": getattr(own, "reject", reject)}
    return type(f"{own.__name__}_{next(_serial_numbers)}", (own,), members)
