"""The files in a tar or zip archive, within limits on what a small file may unpack to.

The sigmf package's reader would unpack any size into memory, and take macOS's `._` files for the recording.
"""

import gzip
import io
import lzma
import shutil
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pnacq.errors import InputError
from pnacq.hw.layout import Stored, stored_in

MAX_UNPACKED_BYTES = 10**9
MAX_MEMBERS = 1000
# Of all members together. tarfile holds extended headers in memory, whatever size they claim.
MAX_HEADER_BYTES = 2**24
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7": lzma.open}
_DAMAGE: tuple[type[Exception], ...] = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
)
_DAMAGE += (NotImplementedError, UnicodeError)  # of a zip file with a spoilt version or name


class Member(NamedTuple):
    name: str  # without its folders
    size: int
    # To be called while the archive is open. What it returns outlasts that.
    unpack: Callable[[], Stored]


@contextmanager
def members_of(path: Path) -> Iterator[list[Member]]:
    """Its regular files. The first bytes tell its kind, as a browser may unpack it and keep its name."""
    magic = stored_in(path).read(0, 2)
    try:
        with ExitStack() as stack:
            if magic == b"PK":
                members = _zip_members(path, stack.enter_context(zipfile.ZipFile(path)))
            elif magic in _DECOMPRESSORS:
                stream: Any = _Rationed(path, stack.enter_context(_DECOMPRESSORS[magic](path)))
                archive = stack.enter_context(tarfile.open(fileobj=stream, mode="r:"))
                members = _tar_members(path, archive, in_place=False)
                stream.finish()
            else:
                members = _tar_members(path, stack.enter_context(tarfile.open(path, "r:")), in_place=True)
            yield [member for member in members if not member.name.startswith("._")]
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a SigMF archive, or is damaged ({error}). Any other file must be unpacked first"
        ) from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB: "
            "unpack it yourself, and name the recording"
        )


class _Rationed:
    """A decompressing stream that refuses to go past the limits, before it does the work."""

    def __init__(self, path: Path, stream: io.BufferedIOBase) -> None:
        self.path, self.stream, self.tell = path, stream, stream.tell
        self.listing, self.held = True, 0

    def seek(self, position: int) -> int:
        _check_size(self.path, position)
        return self.stream.seek(position)

    def read(self, count: int) -> bytes:
        _check_size(self.path, self.tell())
        data = self.stream.read(min(count, MAX_HEADER_BYTES))
        self.held += len(data) if self.listing else 0
        if self.held >= MAX_HEADER_BYTES:
            raise tarfile.ReadError("its headers are too long")
        return data

    def finish(self) -> None:
        """Go on to the end, where gzip and xz test their checksums. What is read from then on is not kept."""
        self.listing = False
        while self.read(2**20):
            pass


def _tar_members(path: Path, archive: tarfile.TarFile, in_place: bool) -> list[Member]:
    members = []
    for count, entry in enumerate(archive):
        if count == MAX_MEMBERS:
            raise InputError(f"{path} holds over {MAX_MEMBERS} files: unpack it, and name one recording")
        if in_place and not entry.issparse():
            unpack = partial(stored_in, path, entry.offset_data, entry.size)
        else:
            _check_size(path, entry.size)
            unpack = partial(_unpacked, archive.extractfile, entry)
        if entry.isfile():
            members.append(Member(PurePosixPath(entry.name).name, entry.size, unpack))
    return members


def _zip_members(path: Path, archive: zipfile.ZipFile) -> list[Member]:
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    _check_size(path, sum(entry.file_size for entry in entries))
    for entry in entries:
        # zipfile keeps to a member's stated size, piece by piece, only with these two methods.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & 1:
            raise InputError(f"{path} is encrypted, or not compressed by deflate: unpack it first")
    return [
        Member(PurePosixPath(entry.filename).name, entry.file_size, partial(_unpacked, archive.open, entry))
        for entry in entries
    ]


def _unpacked(open_member: Callable[[Any], Any], entry: Any) -> Stored:
    """In a temporary file without a name, which not even a killed run leaves behind."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - it is closed when no one can read it any more

    def read(first: int, count: int) -> bytes:
        copy.seek(first)
        return copy.read(count)

    weakref.finalize(read, copy.close)
    with open_member(entry) as member:
        shutil.copyfileobj(member, copy)
    return Stored(copy.tell(), read)
