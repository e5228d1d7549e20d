"""An endless sequence in bounded memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Track:
    """Pulls values from `more(index)` as they are asked for, and remembers the latest `keep`.

    Values before `start` are zero.

    >>> track = Track(lambda index: np.arange(index, index + 3), keep=8, dtype=int, start=1)
    >>> track(-1, 5).tolist(), track(95, 97).tolist()
    ([0, 0, 1, 2, 3, 4], [95, 96])
    """

    def __init__(self, more: Callable[[int], NDArray[Any]], keep: int, dtype: DTypeLike, start: int = 0):
        self._more, self._keep = more, keep
        self._values = np.zeros(2 * keep, dtype)
        self._origin, self.end = start - keep, start

    def __call__(self, first: int, last: int) -> NDArray[Any]:
        """A view, good until the next call."""
        while self.end < last:
            self._append(self._more(self.end))
        if first < self._origin:
            raise IndexError(f"value {first} is no longer kept")
        return self._values[first - self._origin : last - self._origin]

    def _append(self, values: NDArray[Any]) -> None:
        used = self.end - self._origin
        if used + len(values) > len(self._values):
            self._values[: self._keep] = self._values[used - self._keep : used]
            self._origin, used = self.end - self._keep, self._keep
        self._values[used : used + len(values)] = values
        self.end += len(values)
