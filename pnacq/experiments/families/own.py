"""A user's own policy: a NamedTuple with `build`, `reset`, `choose` and `observe`."""

import inspect
import itertools
import runpy
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.families.base import Family
from pnacq.experiments.families.evidence import HARD, SOFT, VISIT
from pnacq.experiments.families.parameters import LOOKS, SPAN, alpha, as_number, dwell
from pnacq.experiments.model.design import Design, Parameters
from pnacq.search.belief import Belief
from pnacq.search.policies import GO_ON, Policy

# By the class's `evidence`: that, and the parameters of its detector.
DETECTORS = {
    "hard": (HARD, {"d": dwell(4.0), "alpha": alpha(1e-3), "looks": LOOKS}),
    "soft": (SOFT, {"d": dwell(2.5)}),
    "visit": (VISIT, {"d": dwell(0.5), "span": SPAN}),
}
REHEARSED_DWELLS = 2000
_serial_numbers = itertools.count()


@dataclass(frozen=True)
class OwnFamily(Family):
    """Its `parameters` are its detector's. All others go to the class's `build`."""

    own: Any

    @property
    def user_class(self) -> type:
        own: type = self.own
        return own

    @property
    def names(self) -> list[str]:
        return [*self._own_names, *self.known]

    @property
    def _own_names(self) -> list[str]:
        slots = list(inspect.signature(self.own.build).parameters.values())[1:]
        return [slot.name for slot in slots if slot.kind not in (slot.VAR_KEYWORD, slot.VAR_POSITIONAL)]

    def spelling(self, key: str) -> str | None:
        if key in self._own_names:
            return key
        if for_detector := super().spelling(key):
            return for_detector
        if inspect.getfullargspec(self.own.build).varkw:
            return key
        alike = [name for name in self._own_names if name.lower() == key.lower()]
        return alike[0] if len(alike) == 1 else None

    def spelt(self, typed: Mapping[str, Any]) -> Parameters:
        parameters = super().spelt(typed)
        for name in parameters.keys() & self.known & set(self._own_names):
            raise InputError(
                f"--set {name} is for the detector: give {self.name}'s own parameter another name"
            )
        return parameters

    def checked(self, given: Parameters) -> Parameters:
        numbers = {name: as_number(name, value) for name, value in given.items() if name not in self.known}
        own = {name: int(value) if value.is_integer() else value for name, value in numbers.items()}
        return given | super().checked({name: given[name] for name in given if name not in own}) | own

    def build(self, design: Design, belief: Belief) -> Policy:
        return self._built(design.prior, design.parameters)

    def uses_a_bank(self, prior: Floats, parameters: Parameters) -> bool:
        """As far as a rehearsal shows, in which a third of the answers are yes."""
        policy, cells, rng = (
            self._built(prior, parameters),
            np.zeros(len(prior), np.int64),
            np.random.default_rng(0),
        )
        policy.reset()
        for _ in range(REHEARSED_DWELLS):
            if policy.choose(cells)[0] > 1:
                return True
            if policy.observe(cells, rng.normal(-1, 2.5, 1), 1) != GO_ON:
                policy.reset()
        return False

    def _built(self, prior: Floats, parameters: Parameters) -> Policy:
        extra = {name: value for name, value in parameters.items() if name not in self.known}
        try:
            policy: Policy = _renamed(self.own)(*self.own.build(prior.copy(), **extra))
            # Compiled, the common slips would give no useful message: so try one dwell here.
            cells = np.zeros(len(prior), np.int64)
            policy.reset()
            chosen = policy.choose(cells)
            verdict = policy.observe(cells, np.full(len(prior), -1.0), 1)
        except Exception as error:
            raise InputError(f"the policy {self.name} fails: {type(error).__name__}: {error}") from None
        if not (isinstance(chosen, tuple) and len(chosen) == 2):
            raise InputError(
                f"{self.name}.choose should return the number of cells and the stage, such as 1, 0"
            )
        if not isinstance(verdict, int | np.integer):
            raise InputError(f"{self.name}.observe should return a cell, GO_ON or ABSENT, not {verdict!r}")
        return policy


def is_own(policy: object) -> bool:
    """Whether this is a user's class, or FILE.py:CLASS, and not the name of a built-in policy."""
    return isinstance(policy, type) or ":" in str(policy)


def own_family(policy: str | type) -> OwnFamily:
    """From a class, or from FILE.py:CLASS."""
    own = policy if isinstance(policy, type) else _from_file(policy)
    missing = [name for name in ("_fields", "build", "reset", "choose", "observe") if not hasattr(own, name)]
    if missing:
        lack = "is not a NamedTuple" if missing[0] == "_fields" else f"has no method {missing[0]}"
        raise InputError(f"the policy {own.__name__} {lack}")
    if (word := getattr(own, "evidence", "hard")) not in DETECTORS:
        raise InputError(f"the evidence of {own.__name__} should be one of {', '.join(DETECTORS)}")
    evidence, parameters = DETECTORS[word]
    return OwnFamily(own.__name__, evidence, None, parameters, own)


def names_a_file(policy: object) -> bool:
    """Whether this is FILE.py:CLASS."""
    return isinstance(policy, str) and policy.rpartition(":")[0].endswith(".py")


def file_and_class(policy: str) -> tuple[Path, str]:
    """The two parts of FILE.py:CLASS."""
    file, _, name = policy.rpartition(":")
    if not names_a_file(policy):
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


@cache
def _renamed(own: type) -> type:
    """Numba tells NamedTuples apart by name, and would run the old methods of a class defined again."""

    def reject(self: object, cell: int) -> None:
        pass

    members = {"__slots__": (), "__module__": own.__module__, "reject": getattr(own, "reject", reject)}
    return type(f"{own.__name__}_{next(_serial_numbers)}", (own,), members)
