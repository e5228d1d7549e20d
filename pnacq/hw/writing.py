"""Write samples as WAV, FLAC, SigMF or raw bytes, and never over an existing file."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnacq.errors import InputError
from pnacq.hw.datatypes import Datatype
from pnacq.hw.layout import DATA, META
from pnacq.hw.recording import SIGMF_SUFFIXES, SOUND_SUFFIXES, SUBTYPES

MAX_BYTES = 4 * 10**9  # A WAV file holds no more.


def files_of(path: Path) -> list[Path]:
    """The files that make up a recording of this name. The first is the one to open."""
    if path.suffix.lower() in SIGMF_SUFFIXES:
        return [path.with_suffix(META), path.with_suffix(DATA)]
    return [path]


@contextmanager
def new_files(paths: Sequence[Path]) -> Iterator[Path]:
    """Yields a folder in which to write files named as `paths`, which are in one folder and may not exist.

    They get their places only once all are whole, so not even a killed run leaves one in the next run's way.
    """
    with ExitStack() as tidy:
        for path in paths:
            if os.path.lexists(path):
                raise _exists(path)
        try:
            drafts = Path(
                tidy.enter_context(TemporaryDirectory(prefix="pnacq-partial-", dir=paths[0].parent))
            )
            for path in paths:
                (drafts / path.name).touch()
        except OSError as error:
            raise InputError(f"cannot write {paths[0]}: {error.strerror}") from None
        yield drafts
        with ExitStack() as undo:
            for path in paths:
                try:
                    path.touch(exist_ok=False)  # a rename alone would replace a file that came meanwhile
                except FileExistsError:
                    raise _exists(path) from None
                undo.callback(path.unlink, missing_ok=True)
                (drafts / path.name).replace(path)
            undo.pop_all()


def _exists(path: Path) -> InputError:
    return InputError(f"{path} exists, and is never overwritten: choose another name")


def write_recording(
    path: Path, kind: Datatype, rate_hz: float, pieces: Iterable[NDArray[Any]], about: str
) -> None:
    """Fill the `files_of(path)`. Full scale is 1. A sound file holds complex samples as two channels."""
    if path.suffix.lower() in SOUND_SUFFIXES:
        _write_sound(path, kind, rate_hz, pieces)
        return
    *meta, data = files_of(path)
    digest = hashlib.sha512()
    with data.open("wb") as file:
        for encoded in map(kind.encode, pieces):
            file.write(encoded)
            if meta:
                digest.update(encoded)
    if meta:
        facts = {"datatype": kind.name, "sample_rate": rate_hz, "version": "1.2.0", "recorder": "pnacq"}
        facts |= {"description": about, "sha512": digest.hexdigest()}
        whole = {f"core:{key}": value for key, value in facts.items()}
        write_json(meta[0], {"global": whole, "captures": [{"core:sample_start": 0}], "annotations": []})


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def _write_sound(path: Path, kind: Datatype, rate_hz: float, pieces: Iterable[NDArray[Any]]) -> None:
    import soundfile

    container = path.suffix[1:].upper().replace("AIFF", "AIF").replace("AIF", "AIFF")
    fitting = [number for number, subtype in SUBTYPES.items() if soundfile.check_format(container, subtype)]
    if kind.name[1:] not in fitting:
        names = ", ".join(kind.name[0] + number for number in fitting)
        raise InputError(f"{container} cannot hold {kind.name}: use one of {names}")
    if rate_hz % 1 or rate_hz > (655_350 if container == "FLAC" else 2**28):
        raise InputError(f"{container} cannot state a rate of {rate_hz:.10g} Hz: write SigMF instead")
    channels, subtype = 1 + kind.is_complex, SUBTYPES[kind.name[1:]]
    with soundfile.SoundFile(path, "w", int(rate_hz), channels, subtype, format=container) as file:
        for piece in pieces:
            file.write(piece.view(np.float64).reshape(-1, channels))
