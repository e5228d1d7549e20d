"""Where the samples lie in a raw file or a SigMF recording."""

import json
import tarfile
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pnacq.errors import InputError
from pnacq.hw.datatypes import Datatype, datatype

META, DATA, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf"
MAX_META_BYTES = 2**28


@dataclass(frozen=True)
class Layout:
    """A frame is a sample of each channel. Run i starts at frame starts[i], after skipped[i] other bytes."""

    path: Path
    datatype: Datatype
    frames: int
    rate_hz: float | None = None
    channels: int = 1
    starts: tuple[int, ...] = (0,)
    skipped: tuple[int, ...] = (0,)
    # Frames before which the receiver lost samples or was retuned.
    breaks: tuple[int, ...] = ()

    def read(self, start: int, count: int) -> NDArray[Any]:
        """Shape (count, channels)."""
        size, end, pieces = self.datatype.size * self.channels, start + count, []
        with self.path.open("rb") as file:
            while start < end:
                run = bisect_right(self.starts, start)
                stop = min(end, self.starts[run]) if run < len(self.starts) else end
                file.seek(self.skipped[run - 1] + start * size)
                pieces.append(file.read((stop - start) * size))
                start = stop
        return self.datatype.decode(b"".join(pieces)).reshape(-1, self.channels)


def raw_layout(path: Path, kind: Datatype) -> Layout:
    """Of a file that holds one channel's samples and nothing else."""
    return Layout(path, kind, path.stat().st_size // kind.size)


class _Core(BaseModel):
    model_config = ConfigDict(alias_generator="core:{}".format, allow_inf_nan=False, defer_build=True)


class _Global(_Core):
    datatype: str
    sample_rate: float | None = Field(None, gt=0)
    num_channels: int = Field(1, ge=1, le=1024)
    dataset: str | None = None
    offset: int = Field(0, ge=0)
    trailing_bytes: int = Field(0, ge=0)


class _Capture(_Core):
    sample_start: int = Field(0, ge=0)
    header_bytes: int = Field(0, ge=0)
    global_index: int | None = None
    frequency: float | None = None

    def continues(self, last: "_Capture") -> bool:
        """Whether it follows `last` at the same frequency, with no samples lost."""
        retuned = None not in (self.frequency, last.frequency) and self.frequency != last.frequency
        lost_before = 0 if last.global_index is None else last.global_index - last.sample_start
        return not retuned and self.global_index in (None, self.sample_start + lost_before)


class _Metadata(BaseModel):
    model_config = ConfigDict(defer_build=True)

    about: _Global = Field(alias="global")
    captures: list[_Capture] = []


def sigmf_layout(path: Path) -> Layout:
    """`path` is either file of the pair, or an archive."""
    if path.suffix.lower() == ARCHIVE:
        return _archive_layout(path)
    meta_path = path if path.suffix.lower() == META else path.with_suffix(META)
    with meta_path.open("rb") as file:
        meta = _parse(meta_path, file.read(MAX_META_BYTES))
    data = path.with_name(Path(meta.about.dataset or path.with_suffix(DATA)).name)
    return _layout(meta, data, 0, data.stat().st_size)


def _archive_layout(path: Path) -> Layout:
    try:
        with tarfile.open(path, "r:") as archive:
            members = [member for member in archive if member.isfile()]
            metas, datas = (
                [member for member in members if member.name.endswith(end)] for end in (META, DATA)
            )
            file = archive.extractfile(metas[0]) if len(metas) == len(datas) == 1 else None
            if file is None:
                raise InputError(
                    f"{path} does not hold exactly one recording: unpack it with tar, and name one"
                )
            return _layout(_parse(path, file.read(MAX_META_BYTES)), path, datas[0].offset_data, datas[0].size)
    except tarfile.TarError as error:
        raise InputError(
            f"{path} is not a SigMF archive, which is an uncompressed tar file: {error}"
        ) from None


def _parse(path: Path, text: bytes) -> _Metadata:
    try:
        return _Metadata.model_validate(json.loads(text))
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(map(str, first["loc"])) or "top level"
        raise InputError(f"{path} is not valid SigMF: {where}: {first['msg'].lower()}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def _layout(meta: _Metadata, path: Path, first_byte: int, byte_count: int) -> Layout:
    """Of the samples that lie in these bytes of `path`."""
    about, captures = meta.about, meta.captures or [_Capture.model_validate({})]
    kind = datatype(about.datatype)
    # One file of a split recording may count its captures from the start of the whole.
    origin = about.offset if captures[0].sample_start >= about.offset else 0
    starts = (0, *(capture.sample_start - origin for capture in captures))
    if list(starts) != sorted(starts):
        raise InputError(f"the captures of {path} are not in the order of their core:sample_start")
    skipped = tuple(accumulate((capture.header_bytes for capture in captures), initial=first_byte))
    size, end = kind.size * about.num_channels, first_byte + byte_count - about.trailing_bytes
    # A file may have been cut short, and then lacks its last captures.
    frames = max(
        min(stop, (end - skip) // size) for stop, skip in zip((*starts[1:], end), skipped, strict=True)
    )
    breaks = tuple(now.sample_start - origin for last, now in pairwise(captures) if not now.continues(last))
    return Layout(
        path=path,
        datatype=kind,
        frames=max(frames, 0),
        rate_hz=about.sample_rate,
        channels=about.num_channels,
        starts=starts,
        skipped=skipped,
        breaks=breaks,
    )
