"""A user's own policy: a NamedTuple with `build`, `reset`, `choose` and `observe`."""

import itertools
import runpy
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.catalogue import Kind, Parameters

START: dict[str, Parameters] = {
    "hard": {"d": 4.0, "alpha": 1e-3, "looks": 1},
    "soft": {"d": 2.5},
    "visit": {"d": 0.5, "span": None},
}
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


def _from_file(name: str) -> type:
    file, _, wanted = name.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"the policy's file {file} does not exist")
    try:
        found = runpy.run_path(file).get(wanted)
    except Exception as error:
        raise InputError(f"{file} does not run: {type(error).__name__}: {error}") from None
    if not isinstance(found, type):
        raise InputError(f"{file} has no class {wanted!r}")
    return found


def build_own(own: Any, kind: Kind, prior: Floats, parameters: Parameters) -> Any:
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


@cache
def _renamed(own: type) -> type:
    """Numba tells NamedTuples apart by name, and would run the old methods of a class defined again."""

    def reject(self: object, cell: int) -> None:
        pass

    members = {"__slots__": (), "__module__": own.__module__, "reject": getattr(own, "reject", reject)}
    return type(f"{own.__name__}_{next(_serial_numbers)}", (own,), members)
