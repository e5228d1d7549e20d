"""Write samples as sound, SigMF or raw bytes, and never over an existing file."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnacq.errors import InputError
from pnacq.hw.archives import MAX_UNPACKED_BYTES
from pnacq.hw.datatypes import Datatype, datatype
from pnacq.hw.pipe import STDIN
from pnacq.hw.sound_files import SUBTYPES
from pnacq.hw.suffixes import ARCHIVES, DATA, META, is_foreign, is_sigmf, raw_format, sound_format, suffix_of

MAX_BYTES = 4 * 10**9  # A WAV file holds no more.
# The suffixes of lossy sound, with libsndfile's names for their codecs.
LOSSY = {".mp3": "MPEG_LAYER_III", ".ogg": "VORBIS", ".oga": "VORBIS", ".opus": "OPUS"}
# The highest rates that libsndfile writes. Over 200 kHz its Vorbis encoder may crash rather than refuse.
MAX_RATES_HZ = {"FLAC": 655_350, "OGG": 192_000}


def files_of(path: Path) -> list[Path]:
    """The files that make up a recording of this name. The first is the one to open."""
    if suffix_of(path) in (META, DATA):
        return [path.with_suffix(META), path.with_suffix(DATA)]
    return [path]


def format_for(path: Path, given: str | None, usual: str) -> str:
    """The name of the format in which to write. A file is what its suffix says, or is refused."""
    suffix, kind = suffix_of(path), datatype(given or raw_format(path) or usual)
    if str(path) == STDIN:
        raise InputError("samples are written to a file, not to a pipe: give a name such as signal.bin")
    if is_sigmf(path) or sound_format(path):
        if kind.is_packed:
            raise InputError(f"a {suffix} file cannot hold {kind.name}: write raw samples, as in a .bin file")
        if given and suffix in LOSSY:
            raise InputError(f"a {suffix} file is lossy, and has no format of samples: leave out --format")
    elif is_foreign(path):
        raise InputError(
            f"{suffix} files are not written: take a suffix such as .wav, .flac, .ogg, .mp3, .sigmf-meta "
            "or .sigmf, or .bin for raw samples"
        )
    elif raw_format(path) not in (None, kind.name):
        raise InputError(f"a {suffix} file holds {raw_format(path)}, not {kind.name}: change one of the two")
    return kind.name


def check_size(path: Path, size: int) -> None:
    """Refuse so many bytes of samples, if they could not be read back."""
    compressed = ARCHIVES.get(suffix_of(path), "tar") != "tar"
    most = MAX_UNPACKED_BYTES - 10**6 if compressed else MAX_BYTES  # leaves room for the metadata
    if size > most:
        raise InputError(f"the samples would pass {most / 1e9:.2g} GB: shorten --duration")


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
    if container := sound_format(path):
        _write_sound(path, container, kind, rate_hz, pieces)
    elif suffix_of(path) in ARCHIVES:
        # SigMF wants the pair in a folder of the recording's name.
        name = path.name[: -len(suffix_of(path))].strip("._") or "recording"
        with TemporaryDirectory(dir=path.parent) as scratch:
            Path(scratch, name).mkdir()
            _write_bytes(Path(scratch, name, name + META), kind, rate_hz, pieces, about)
            made = shutil.make_archive(str(Path(scratch, name)), ARCHIVES[suffix_of(path)], scratch, name)
            Path(made).replace(path)
    else:
        _write_bytes(path, kind, rate_hz, pieces, about)


def _write_bytes(
    path: Path, kind: Datatype, rate_hz: float, pieces: Iterable[NDArray[Any]], about: str
) -> None:
    """Raw samples, or a SigMF pair."""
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


def _write_sound(
    path: Path, container: str, kind: Datatype, rate_hz: float, pieces: Iterable[NDArray[Any]]
) -> None:
    import soundfile

    codec = LOSSY.get(suffix_of(path))
    fitting = [number for number, subtype in SUBTYPES.items() if soundfile.check_format(container, subtype)]
    if not codec and kind.name[1:] not in fitting:
        names = ", ".join(kind.name[0] + number for number in fitting) or "another kind of file"
        raise InputError(f"{container} cannot hold {kind.name}: use {names}")
    bad_rate = InputError(f"{container} cannot state a rate of {rate_hz:.10g} Hz: write SigMF instead")
    if rate_hz % 1 or rate_hz > MAX_RATES_HZ.get(container, 2**28):
        raise bad_rate
    channels, subtype = 1 + kind.is_complex, codec or SUBTYPES[kind.name[1:]]
    try:
        file = soundfile.SoundFile(path, "w", int(rate_hz), channels, subtype, format=container)
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot write these samples as {container}: {error.error_string}") from None
    with file:
        for piece in pieces:
            file.write(piece.view(np.float64).reshape(-1, channels))
    if soundfile.info(path).samplerate != rate_hz:  # some old formats round it, or have only one
        raise bad_rate
