"""Support for code that runs both as plain Python and compiled. It does not import numba.

Such code lives in NamedTuples whose arrays hold the state. Compiled, it may neither allocate nor
raise, and no bounds are checked: buffers are passed in, and values are checked beforehand.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Callable[..., Any]] = []
LONG_METHODS: list[Callable[..., Any]] = []


def kernel(function: Function) -> Function:
    """Let compiled code call this function. Methods need no mark."""
    KERNELS.append(function)
    return function


def out_of_line(method: Function) -> Function:
    """For a long method that is called from several places. To inline it would only slow the compiler."""
    LONG_METHODS.append(method)
    return method


def state(dtype: DTypeLike = np.int64, size: int = 1) -> NDArray[Any]:
    """Zeros that a trial will change, padded so that two threads never share a cache line."""
    return np.zeros(size + 32, dtype)[16 : 16 + size]
