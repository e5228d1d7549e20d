"""Samples as bytes, under SigMF's names: r or c for real or complex, the number type, the byte order.

Integers of 1, 2 and 4 bits are named in the same way, though SigMF has none.
"""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnacq.errors import InputError

# The RMS, of full scale, at which Gaussian noise loses least to so many bits. Max's steps for a uniform
# quantiser are 1.596, 0.9957 and 0.3352 of the RMS (IRE Trans. Information Theory 6(1), 1960).
BEST_RMS = {1: 1 / 1.596, 2: 1 / (2 * 0.9957), 4: 1 / (8 * 0.3352)}


class WholeBytes(NamedTuple):
    """Numbers of a type that NumPy has."""

    dtype: np.dtype[Any]

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    def decode(self, data: bytes) -> NDArray[Any]:
        values = np.frombuffer(data, self.dtype).astype(np.result_type(self.dtype, np.float32))
        if self.dtype.kind != "f":
            values /= 2.0 ** (self.bits - 1)
            values -= self.dtype.kind == "u"
        return values

    def encode(self, values: NDArray[Any]) -> bytes:
        if self.dtype.kind != "f":
            limits = np.iinfo(self.dtype)
            values = np.rint((values + (self.dtype.kind == "u")) * 2.0 ** (self.bits - 1))
            values = values.clip(limits.min, limits.max)
        return values.astype(self.dtype).tobytes()


class Packed(NamedTuple):
    """Several numbers to a byte. Their levels are odd, as a front end's are: ±1 and ±3 for two bits."""

    bits: int
    bit_order: str  # "high" if the first number is in a byte's highest bits, else "low"
    coding: str

    @property
    def levels(self) -> NDArray[Any]:
        """What each pattern of bits stands for.

        >>> Packed(2, "high", "sign-magnitude").levels
        array([ 1,  3, -1, -3])
        """
        positive = np.arange(1, 2**self.bits, 2)
        halves = {
            "twos": (positive, -positive[::-1]),
            "sign-magnitude": (positive, -positive),
            "offset": (-positive[::-1], positive),
        }
        return np.concatenate(halves[self.coding])

    @property
    def shifts(self) -> NDArray[Any]:
        """Of a byte's numbers, in their order."""
        return np.arange(0, 8, self.bits)[:: -1 if self.bit_order == "high" else 1]

    def decode(self, data: bytes) -> NDArray[Any]:
        patterns = (np.arange(256)[:, None] >> self.shifts) % 2**self.bits
        of_byte: NDArray[Any] = (self.levels[patterns] / 2**self.bits).astype(np.float32)
        return of_byte[np.frombuffer(data, np.uint8)].ravel()

    def encode(self, values: NDArray[Any]) -> bytes:
        """The values must fill whole bytes."""
        ranks = np.floor((values + 1) * 2 ** (self.bits - 1)).clip(0, 2**self.bits - 1).astype(int)
        patterns = np.argsort(self.levels)[ranks].reshape(-1, self.shifts.size)
        return bytes((patterns << self.shifts).sum(axis=1).astype(np.uint8))


class Datatype(NamedTuple):
    name: str
    number: WholeBytes | Packed
    is_complex: bool

    @property
    def bits(self) -> int:
        """In one sample. A complex pair, I then Q, is one sample."""
        return self.number.bits * (1 + self.is_complex)

    @property
    def is_packed(self) -> bool:
        return isinstance(self.number, Packed)

    def decode(self, data: bytes) -> NDArray[Any]:
        """Floats that hold every value exactly, with an integer's full scale at 1."""
        values = self.number.decode(data)
        return values.view(np.result_type(values, np.complex64)) if self.is_complex else values

    def encode(self, samples: NDArray[Any]) -> bytes:
        """The inverse of `decode`. Integers clip at full scale."""
        floats = samples.astype(np.complex128 if self.is_complex else np.float64)
        return self.number.encode(floats.view(np.float64))


def datatype(name: str, bit_order: str = "high", coding: str = "twos") -> Datatype:
    """By its SigMF name, in any letter case. `bit_order` and `coding` are those of a packed one.

    >>> datatype("CI16_LE").bits, datatype("ri2").bits
    (32, 2)
    """
    name = name.strip().lower()
    if re.fullmatch(r"[rc]i[124]", name):
        return Datatype(name, Packed(int(name[2]), bit_order, coding), name[0] == "c")
    parts = re.fullmatch(r"([rc])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?", name)
    if parts is None:
        raise InputError(
            f"unknown format {name[:40]!r}: use a SigMF name such as ri8, ci8, cu8, ci16_le or cf32_le, "
            "or for packed bits one of ri1, ci1, ri2, ci2, ri4 and ci4"
        )
    size = int(parts[2][1:]) // 8
    if size > 1 and parts[3] is None:
        raise InputError(f"the format {name} needs its byte order: {name}_le on most machines, or {name}_be")
    dtype = np.dtype(f"{'>' if parts[3] == 'b' else '<'}{parts[2][0]}{size}")
    return Datatype(name, WholeBytes(dtype), parts[1] == "c")
