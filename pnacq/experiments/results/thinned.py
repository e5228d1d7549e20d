"""A history of bounded size, for a search whose length is not known beforehand."""

from collections.abc import Callable
from typing import Generic, TypeVar

Picture = TypeVar("Picture")


class Thinned(Generic[Picture]):
    """Keeps the first picture, the last, and evenly spaced ones between."""

    def __init__(self, most: int) -> None:
        self.by_time: dict[float, Picture] = {}
        self._most, self._stride, self._offers = most, 1, 0

    def offer(self, time_s: float, take: Callable[[], Picture], *, last: bool) -> None:
        """After each dwell. `take` is called only for a picture that is wanted."""
        self._offers += 1
        if self._offers % self._stride == 0 or last:
            self.by_time[time_s] = take()
        if len(self.by_time) > self._most and not last:
            self.by_time = dict(list(self.by_time.items())[::2])
            self._stride *= 2
