"""Samples as bytes, under SigMF's names: r or c for real or complex, the number type, the byte order."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.errors import InputError


class Datatype(NamedTuple):
    name: str
    number: np.dtype[Any]
    is_complex: bool

    @property
    def size(self) -> int:
        """Bytes in one sample. A complex pair, I then Q, is one sample."""
        return self.number.itemsize * (1 + self.is_complex)

    @property
    def full_scale(self) -> float:
        return 1.0 if self.number.kind == "f" else 2.0 ** (8 * self.number.itemsize - 1)

    def decode(self, data: bytes) -> NDArray[Any]:
        """Floats that hold every value exactly, with an integer's full scale at 1."""
        values = np.frombuffer(data, self.number).astype(np.result_type(self.number, np.float32))
        if self.number.kind != "f":
            values /= self.full_scale
            values -= self.number.kind == "u"
        return values.view(np.result_type(values, np.complex64)) if self.is_complex else values

    def encode(self, samples: NDArray[Any]) -> bytes:
        """The inverse of `decode`. Integers clip at full scale."""
        values = samples.astype(np.complex128 if self.is_complex else np.float64).view(np.float64)
        if self.number.kind != "f":
            limits = np.iinfo(self.number)
            values = np.rint((values + (self.number.kind == "u")) * self.full_scale).clip(
                limits.min, limits.max
            )
        return values.astype(self.number).tobytes()


def datatype(name: str) -> Datatype:
    """By its SigMF name, in any letter case.

    >>> datatype("CI16_LE").size
    4
    """
    name = name.strip().lower()
    parts = re.fullmatch(r"([rc])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?", name)
    if parts is None:
        raise InputError(
            f"unknown format {name[:40]!r}: use a SigMF name such as ri8, ci8, cu8, ci16_le or cf32_le"
        )
    size = int(parts[2][1:]) // 8
    if size > 1 and parts[3] is None:
        raise InputError(f"the format {name} needs its byte order: {name}_le on most machines, or {name}_be")
    return Datatype(name, np.dtype(f"{'>' if parts[3] == 'b' else '<'}{parts[2][0]}{size}"), parts[1] == "c")
