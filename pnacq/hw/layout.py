"""Where the samples lie among the bytes of a raw file, a SigMF dataset or a pipe."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.hw.datatypes import Datatype


class Stored(NamedTuple):
    """Bytes that are read only when they are wanted."""

    size: int
    # (first, count) -> bytes
    read: Callable[[int, int], bytes]


def stored_in(path: Path, offset: int = 0, size: int | None = None) -> Stored:
    """A part of a file, by default all of it from `offset` on."""

    def read(first: int, count: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset + first)
            return file.read(count)

    return Stored(path.stat().st_size - offset if size is None else size, read)


@dataclass(frozen=True)
class Layout:
    """A frame is a sample of each channel. Run i starts at frame starts[i], after skipped[i] other bytes."""

    data: Stored
    datatype: Datatype
    frames: int
    rate_hz: float
    channels: int = 1
    starts: tuple[int, ...] = (0,)
    skipped: tuple[int, ...] = (0,)
    # Frames before which the receiver lost samples or was retuned.
    breaks: tuple[int, ...] = ()

    def read(self, start: int, count: int) -> NDArray[Any]:
        """Shape (count, channels)."""
        bits, end, pieces = self.datatype.bits * self.channels, start + count, []
        while start < end:
            run = bisect_right(self.starts, start)
            stop = min(end, self.starts[run]) if run < len(self.starts) else end
            # Packed frames may begin and end inside a byte.
            first, spare_bits = divmod(start * bits, 8)
            data = self.data.read(self.skipped[run - 1] + first, (stop * bits + 7) // 8 - first)
            samples = self.datatype.decode(data)[spare_bits // self.datatype.bits :]
            pieces.append(samples[: (stop - start) * self.channels])
            start = stop
        return (pieces[0] if len(pieces) == 1 else np.concatenate(pieces)).reshape(-1, self.channels)


def raw_layout(data: Stored, kind: Datatype, rate_hz: float) -> Layout:
    """Of bytes that hold one channel's samples and nothing else."""
    return Layout(data, kind, 8 * data.size // kind.bits, rate_hz)
