"""Compile the policies, detectors and front ends, from the source that SimPy interprets."""

import atexit
import hashlib
import inspect
import threading
import types
from collections.abc import Callable, Iterator
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload_method, register_jitable

import pnacq
from pnacq.errors import InputError
from pnacq.experiments.engine.cache import keep_on_disk
from pnacq.kernel import KERNELS, LONG_METHODS
from pnacq.search.policies import Policy

# Counting references to the tuples' arrays would cost more than the dwell itself.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "forceinline": True}

_lock = threading.Lock()
_exposed: set[object] = set()
_exposed_by_us: set[str] = set()
_compiled: dict[tuple[object, ...], Callable[..., Any]] = {}

# After Ctrl-C a daemon thread may still be inside LLVM, which must not be torn down under it.
# The wait is limited, since a thread that was stopped may never release the lock.
atexit.register(global_compiler_lock._lock.acquire, timeout=10)


def compiled(function: Callable[..., Any], parts: tuple[Any, ...]) -> Callable[..., Any]:
    """`function` compiled for this nest of NamedTuples. It releases the GIL."""
    classes = tuple(type(part) for part in _tuples_in(parts))
    with _lock:
        if (function, classes) not in _compiled:
            _expose(classes)
            # Numba's cache sees only the function's own file, and two processes can mix up the entries
            # of one function. A name made of all the source and the classes avoids both.
            names = " ".join(kind.__qualname__ for kind in classes)
            twin = types.FunctionType(function.__code__, function.__globals__)
            twin.__qualname__ = f"{function.__name__}_{_digest(_source_digest() + names)}"
            _compiled[function, classes] = numba.njit(twin, nogil=True, **OPTIONS)
            if all(map(_is_ours, classes)):
                keep_on_disk(_compiled[function, classes])
        return _compiled[function, classes]


def compiled_for(function: Callable[..., Any], parts: tuple[Any, ...], *others: Any) -> Callable[..., Any]:
    """The same, for arguments of just these types. To work them out at each call costs more than a dwell."""
    generic: Any = compiled(function, parts)
    exact: Callable[..., Any] = generic.compile(tuple(map(generic.typeof_pyval, (parts, *others))))
    return exact


def _tuples_in(part: object) -> Iterator[tuple[Any, ...]]:
    if isinstance(part, tuple):
        yield part
        for member in part:
            yield from _tuples_in(member)


def _expose(classes: tuple[type, ...]) -> None:
    """Show numba every kernel, and the methods of these classes. A user's may not clash with ours."""
    for function in set(KERNELS) - _exposed:
        register_jitable(**OPTIONS)(function)
        _exposed.add(function)
    taken = {name for kind in classes if _is_ours(kind) for name in _methods(kind)} | _exposed_by_us
    for kind in classes:
        if not _is_ours(kind):
            # Numba knows a method by its name alone, whatever the class.
            for name in sorted(
                {*getattr(kind, "_fields", ()), *_methods(kind)} & taken - _methods(Policy).keys()
            ):
                raise InputError(
                    f"compiled code already has a method {name!r}: give your policy's another name"
                )
        for name, method in _methods(kind).items():
            if name not in _exposed:
                _expose_method(name, method)
                _exposed.add(name)
    _exposed_by_us.update(taken)


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("pnacq", "builtins")


def _methods(kind: type) -> dict[str, Callable[..., Any]]:
    members = inspect.getmembers(kind, inspect.isfunction)
    return {
        name: each
        for name, each in members
        if not name.startswith("__") and name not in ("_asdict", "_replace")
    }


def _expose_method(name: str, example: Callable[..., Any]) -> None:
    """Let compiled code call any NamedTuple's method of this name. All take the same arguments."""

    @wraps(example)
    def pick(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    options = OPTIONS | {"forceinline": example not in LONG_METHODS}
    settings: dict[str, Any] = {"jit_options": options, "strict": False}
    overload_method(numba.types.BaseNamedTuple, name, **settings)(pick)


@cache
def _source_digest() -> str:
    """Of the whole package: numba freezes every function and constant that it meets, wherever that lives."""
    files = sorted(Path(pnacq.__file__).parent.rglob("*.py"))
    return _digest("".join(file.read_text(encoding="utf-8") for file in files))


def _digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:16]
