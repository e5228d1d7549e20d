"""Bytes that come from standard input, once and in order."""

import queue
import sys
import threading
from collections.abc import Callable
from functools import partial

from pnacq.errors import InputError

STDIN = "-"
PIECE_BYTES = 2**16
# A radio drops samples if no one takes them. With whole pieces, this is 4 s of an RTL-SDR's.
AHEAD_BYTES = 2**24


class Pipe:
    """Keeps what has come, until it is told to forget it. Places count from the stream's first byte."""

    def __init__(self, receive: Callable[[], bytes]) -> None:
        """`receive` waits for some more bytes, and returns none at the end."""
        self._receive, self._kept = receive, bytearray()
        self._received, self._wanted_from, self._ended = 0, 0, False

    def wait_for(self, size: int) -> int:
        """How many of the first `size` bytes there are."""
        while self._received < size and not self._ended:
            piece = self._receive()
            self._kept += piece
            self._received, self._ended = self._received + len(piece), not piece
            self.forget(self._wanted_from)
        return min(size, self._received)

    def read(self, first: int, count: int) -> bytes:
        assert first >= self._wanted_from, "a pipe cannot go back"
        self.wait_for(first + count)
        begin = first - (self._received - len(self._kept))
        return bytes(self._kept[begin : begin + count])

    def forget(self, before: int) -> None:
        """Drop the bytes before this one, also those that are yet to come."""
        self._wanted_from = max(self._wanted_from, before)
        del self._kept[: max(0, self._wanted_from - (self._received - len(self._kept)))]

    def read_ahead(self) -> None:
        """From now on a thread takes what comes, so that the sender need not wait for a search."""
        pieces: queue.Queue[bytes | Exception] = queue.Queue(AHEAD_BYTES // PIECE_BYTES)
        receive = self._receive

        def take() -> None:
            try:
                for piece in iter(receive, b""):
                    pieces.put(piece)
                pieces.put(b"")
            except Exception as error:
                pieces.put(error)

        def give() -> bytes:
            if isinstance(piece := pieces.get(), Exception):
                raise piece
            return piece

        self._receive = give
        threading.Thread(target=take, daemon=True).start()


def standard_input() -> Pipe:
    stream = getattr(sys.stdin, "buffer", None)
    if stream is None or stream.isatty():
        raise InputError(
            "- means a pipe, and there is none: use it as in rtl_sdr ... - | pnacq acquire - ..."
        )
    # Python cannot exit while a thread waits in the buffered stream.
    return Pipe(partial(getattr(stream, "raw", stream).read, PIECE_BYTES))
