"""SigMF recordings, as a pair of files or an archive. The sigmf package holds and checks their metadata.

The samples are decoded as a raw file's are: the package's `read_samples` takes the headers between
captures for samples, and rounds every format to 32-bit floats.
"""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import sigmf
from jsonschema import ValidationError

from pnacq.errors import InputError
from pnacq.hw.archives import members_of
from pnacq.hw.datatypes import Datatype, datatype
from pnacq.hw.layout import Layout, Stored, stored_in
from pnacq.hw.suffixes import DATA, META, is_bundle, suffix_of

MAX_META_BYTES, MAX_ARCHIVED_META_BYTES = 2**28, 2**25
MAX_CHANNELS = 1024
# Only the fields that bear on the samples are checked: a fault in a date or an annotation does no harm.
_NUMBERS = {
    *(sigmf.SAMPLE_RATE_KEY, sigmf.NUM_CHANNELS_KEY, sigmf.OFFSET_KEY, sigmf.TRAILING_BYTES_KEY),
    *(sigmf.SAMPLE_START_KEY, sigmf.HEADER_BYTES_KEY, sigmf.GLOBAL_INDEX_KEY, sigmf.FREQUENCY_KEY),
}
_USED = {*_NUMBERS, sigmf.DATATYPE_KEY, sigmf.DATASET_KEY, sigmf.METADATA_ONLY_KEY}


def sigmf_layout(path: Path, kind: Datatype | None, rate_hz: float | None) -> Layout:
    """`path` is either file of the pair, or an archive. The others fill the gaps in its metadata."""
    if not is_bundle(path):
        meta_path = path if suffix_of(path) == META else path.with_suffix(META)
        text = stored_in(meta_path)
        meta, kind = _metadata(meta_path, text.read(0, min(text.size, MAX_META_BYTES)), kind, rate_hz)
        return _layout(meta, kind, _dataset_beside(path, meta))
    with members_of(path) as members:
        metas = [member for member in members if member.name.endswith(META)]
        if len(metas) != 1:
            raise InputError(f"{path} does not hold exactly one SigMF recording: unpack it, and name one")
        if metas[0].size > MAX_ARCHIVED_META_BYTES:
            raise InputError(f"{path} has over {MAX_ARCHIVED_META_BYTES >> 20} MB of metadata: unpack it")
        meta, kind = _metadata(path, metas[0].unpack().read(0, metas[0].size), kind, rate_hz)
        datasets = [member for member in members if member.name == meta.get_global_field(sigmf.DATASET_KEY)]
        datasets = datasets or [member for member in members if member.name.endswith(DATA)]
        if len(datasets) != 1:
            _refuse_metadata_only(path, meta)
            raise InputError(f"{path} holds {len(datasets)} {DATA} files, where its recording needs one")
        return _layout(meta, kind, datasets[0].unpack())


def _dataset_beside(path: Path, meta: sigmf.SigMFFile) -> Stored:
    data = path if suffix_of(path) == DATA else path.with_suffix(DATA)
    if named := meta.get_global_field(sigmf.DATASET_KEY):
        data = path.parent / named
    if not data.exists():
        _refuse_metadata_only(path, meta)
    return stored_in(data)


def _refuse_metadata_only(path: Path, meta: sigmf.SigMFFile) -> None:
    if meta.get_global_field(sigmf.METADATA_ONLY_KEY):
        raise InputError(
            f"{path} describes a recording but comes without its samples, as its core:metadata_only says: "
            f"get the {DATA} file from its publisher"
        )


def _metadata(
    path: Path, text: bytes, kind: Datatype | None, rate_hz: float | None
) -> tuple[sigmf.SigMFFile, Datatype]:
    """The fields that bear on the samples, checked against SigMF's schema, and the samples' format."""
    try:
        whole = json.loads(text)
        about = _used_fields(whole["global"])
        captures = [
            {sigmf.SAMPLE_START_KEY: 0} | _used_fields(each) for each in whole.get("captures") or [{}]
        ]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} is not valid SigMF: it needs an object 'global' and a list 'captures'"
        ) from None
    kind = _format(path, about.get(sigmf.DATATYPE_KEY), kind)
    # The schema's rule for this field is looser than `datatype`'s, and yet has no packed formats.
    about[sigmf.DATATYPE_KEY] = "ri8"
    stated_hz = about.get(sigmf.SAMPLE_RATE_KEY)
    if not (isinstance(stated_hz, int | float) and stated_hz > 0):
        if rate_hz is None:
            raise InputError(f"{path} does not state its sample rate as a number over 0: give --sample-rate")
        about[sigmf.SAMPLE_RATE_KEY] = rate_hz
    meta = sigmf.SigMFFile({"global": about, "captures": captures, "annotations": []})
    try:
        meta.validate()
    except ValidationError as error:
        where = "".join(f"{step}: " for step in error.path)
        raise InputError(f"{path} is not valid SigMF: {where}{error.message[:200]}") from None
    if meta.num_channels > MAX_CHANNELS:
        raise InputError(f"{path} has {meta.num_channels} channels, and at most {MAX_CHANNELS} are read")
    return meta, kind


def _used_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """As they were meant: some programs write null for no value, a number as text, or a dataset's folder."""
    used = {key: value for key, value in fields.items() if key in _USED and value not in (None, "")}
    for key in used.keys() & _NUMBERS:
        with suppress(ValueError, TypeError, OverflowError):
            number = used[key] if isinstance(used[key], int) else float(used[key])
            used[key] = int(number) if number % 1 == 0 else number if math.isfinite(number) else str(number)
    if isinstance(used.get(sigmf.DATASET_KEY), str):
        used[sigmf.DATASET_KEY] = Path(used[sigmf.DATASET_KEY]).name
    return used


def _format(path: Path, stated: object, given: Datatype | None) -> Datatype:
    """The file's own, if that is complete. Of a packed one, only the options can tell the rest."""
    try:
        own = datatype(str(stated))
    except InputError as error:
        if given is None:
            cause = f"in its core:datatype, {error}" if stated else "it has no core:datatype"
            raise InputError(f"{path} needs --format: {cause}") from None
        return given
    return given if given and given.name == own.name else own


def _layout(meta: sigmf.SigMFFile, kind: Datatype, data: Stored) -> Layout:
    captures = meta.get_captures()
    firsts = [capture[sigmf.SAMPLE_START_KEY] for capture in captures]
    # One file of a split recording may count its captures from the start of the whole.
    origin = meta.offset if firsts[0] >= meta.offset else 0
    starts = (0, *(first - origin for first in firsts))
    skipped = tuple(accumulate((capture.get(sigmf.HEADER_BYTES_KEY, 0) for capture in captures), initial=0))
    bits, end = kind.bits * meta.num_channels, data.size - meta.get_global_field(sigmf.TRAILING_BYTES_KEY, 0)
    # A file may have been cut short, and then lacks its last captures.
    frames = max(
        min(stop, 8 * (end - skip) // bits)
        for stop, skip in zip((*starts[1:], 8 * end), skipped, strict=True)
    )
    breaks = (start for start, pair in zip(starts[2:], pairwise(captures), strict=True) if _is_break(*pair))
    return Layout(
        data=data,
        datatype=kind,
        frames=max(frames, 0),
        rate_hz=float(meta.sample_rate),
        channels=meta.num_channels,
        starts=starts,
        skipped=skipped,
        breaks=tuple(breaks),
    )


def _is_break(last: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Whether the receiver was retuned between these captures, or lost samples."""
    start, index, frequency = sigmf.SAMPLE_START_KEY, sigmf.GLOBAL_INDEX_KEY, sigmf.FREQUENCY_KEY
    retuned = frequency in last and frequency in now and last[frequency] != now[frequency]
    lost_before = last.get(index, last[start]) - last[start]
    return retuned or (index in now and now[index] != now[start] + lost_before)
