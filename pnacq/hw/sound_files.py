"""Sound files, through libsndfile, also where the header is wrong about their length."""

import io
import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from pnacq.errors import InputError
from pnacq.hw.layout import Stored, stored_in

# libsndfile's names for the number types that SigMF has too.
SUBTYPES = {
    "u8": "PCM_U8",
    "i8": "PCM_S8",
    "i16_le": "PCM_16",
    "i32_le": "PCM_32",
    "f32_le": "FLOAT",
    "f64_le": "DOUBLE",
}
_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
# The formats that hold their samples in one plain run, with their usual byte order.
_PLAIN = dict.fromkeys(("WAV", "WAVEX", "RF64", "W64"), "LITTLE") | dict.fromkeys(
    ("AIFF", "CAF", "AU"), "BIG"
)
# No tag or chunk after the samples is taken to be longer.
_MAX_CHUNK_BYTES = 2**28


class Sound(NamedTuple):
    rate_hz: float
    channels: int
    subtype: str
    frames: int
    # (start, count) -> an array of shape (count, channels)
    read: Callable[[int, int], NDArray[Any]]
    notes: tuple[str, ...] = ()


def looks_like_sound(path: Path, named_so: bool) -> bool:
    """Under another name its header must begin with letters, as raw samples may pass for an MP3."""
    import soundfile

    with suppress(soundfile.LibsndfileError):
        return (named_so or stored_in(path).read(0, 3).isalpha()) and bool(soundfile.info(path))
    return False


def open_sound(path: Path) -> Sound:
    import soundfile

    with soundfile.SoundFile(path) as file:
        read = partial(_frames, path)
        sound = Sound(float(file.samplerate), file.channels, file.subtype, file.frames, read)
        if file.format in _PLAIN and file.subtype in _BYTES:
            return _with_unstated_frames(
                path, sound, _PLAIN[file.format] if file.endian == "FILE" else file.endian
            )
        if file.format not in ("FLAC", "MP3", "OGG") or not file.frames or _holds(path, file.frames - 1):
            return sound
    # It was cut short, or was written to a pipe and states no length, or is an MP3 with only an estimate.
    frames = bisect_left(range(min(sound.frames, 2**40)), True, key=lambda frame: not _holds(path, frame))
    if not frames:
        raise InputError(f"{path} is damaged: not even its first sample can be decoded")
    note = f"The file's header does not give its true length, which is {frames / sound.rate_hz:g} s."
    return sound._replace(frames=frames, notes=(note,))


def _frames(path: Path, start: int, count: int) -> NDArray[Any]:
    import soundfile

    frames: NDArray[Any] = soundfile.read(path, count, start, always_2d=True)[0]
    return frames


def _holds(path: Path, frame: int) -> bool:
    import soundfile

    with suppress(soundfile.LibsndfileError):
        return len(_frames(path, frame, 1)) == 1
    return False


def _with_unstated_frames(path: Path, sound: Sound, endian: str) -> Sound:
    """A recorder that is stopped leaves a size of 0 or an old one, and past 4 GB a WAV file's size wraps."""
    import soundfile

    with path.open("rb", buffering=0) as file, soundfile.SoundFile(file.fileno(), closefd=False):
        data = stored_in(path, file.tell())  # libsndfile waits at the first sample
    size = _BYTES[sound.subtype] * sound.channels
    if not _samples_follow(data, sound.frames * size):
        return sound

    def read(start: int, count: int) -> NDArray[Any]:
        piece = io.BytesIO(data.read(start * size, count * size))
        layout = {"channels": sound.channels, "subtype": sound.subtype, "endian": endian}
        frames: NDArray[Any] = soundfile.read(piece, always_2d=True, format="RAW", samplerate=1, **layout)[0]
        return frames

    stated_s, held_s = sound.frames / sound.rate_hz, data.size // size / sound.rate_hz
    note = f"The file's header is wrong: it states {stated_s:g} s, but {held_s:g} s of samples follow."
    return sound._replace(frames=data.size // size, read=read, notes=(note,))


def _samples_follow(data: Stored, stated_bytes: int) -> bool:
    """Whether what follows the stated samples is neither padding, a tag, nor a chunk's name and size."""
    left = data.size - stated_bytes
    head = data.read(stated_bytes, 32)
    if left < 32 or re.match(rb"\0{0,7}(ID3|TAG|APETAGEX|list|junk|levl|bext)", head):
        return False
    chunk = re.match(rb"\0{0,7}[ -~]{4}(.{4})", head, re.DOTALL)
    sizes = [int.from_bytes(chunk[1], "little"), int.from_bytes(chunk[1], "big")] if chunk else []
    return not any(size <= min(left, _MAX_CHUNK_BYTES) for size in sizes)
