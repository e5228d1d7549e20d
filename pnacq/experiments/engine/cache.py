"""Numba's cache on disk, made so that it can save time but never fail a run."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


class _Checksummed(CompileResultCacheImpl):
    """Numba would run damaged machine code. Zlib checks what it unpacks."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, packed: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(packed)))


class _Forgiving(FunctionCache):
    """A cache that cannot be read is a miss, and one that cannot be written is passed over."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()  # an empty index, to which the code is added once compiled again
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(signature, result)


def keep_on_disk(dispatcher: Any) -> None:
    """In place of numba's `cache=True`."""
    with suppress(RuntimeError, OSError):  # no folder can be written to, so each run compiles
        dispatcher._cache = _Forgiving(dispatcher.py_func)
