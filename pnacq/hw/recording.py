"""Recordings: sound, SigMF, and raw samples in a file or a pipe. Only the part that is asked for is read."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnacq.errors import InputError
from pnacq.hw.datatypes import Datatype, datatype
from pnacq.hw.layout import Layout, Stored, raw_layout, stored_in
from pnacq.hw.pipe import STDIN, Pipe, standard_input
from pnacq.hw.sound_files import SUBTYPES, looks_like_sound, open_sound
from pnacq.hw.suffixes import META, is_bundle, is_foreign, is_sigmf, sound_format

MAX_SAMPLES = 2**26
ENDLESS_BYTES = 2**59  # what a pipe is taken to hold
MAX_AUDIO_RATE_HZ = 384_000


def is_audio(is_complex: bool, rate_hz: float) -> bool:
    """Whether such samples are taken for sound rather than radio, which sets the defaults."""
    return not is_complex and rate_hz <= MAX_AUDIO_RATE_HZ


@dataclass(frozen=True)
class Recording:
    """One channel of a file. A complex pair counts as one sample."""

    path: Path
    format: str
    rate_hz: float
    # At most, in a pipe: `held` tells how many there are.
    samples: int
    channels: int
    is_complex: bool
    # (start, count) -> an array of shape (count, channels)
    frames: Callable[[int, int], NDArray[Any]] = field(repr=False)
    # Samples before which the receiver lost some or was retuned.
    breaks: tuple[int, ...] = ()
    channel: int = 1
    # What the user should know of how the file was read.
    notes: tuple[str, ...] = ()
    pipe: Pipe | None = None

    @property
    def duration_s(self) -> float:
        return self.samples / self.rate_hz

    @property
    def is_audio(self) -> bool:
        return is_audio(self.is_complex, self.rate_hz)

    def held(self, count: float) -> int:
        """How many of the first `count` samples there are. From a pipe, it waits for them."""
        count = round(min(count, self.samples))
        if self.pipe is None:
            return count
        bits = datatype(self.format).bits
        with _reading(self.path):
            return min(count, 8 * self.pipe.wait_for((count * bits + 7) // 8) // bits)

    def forget(self, before_s: float) -> None:
        """Promise to read nothing earlier, so that a pipe need not keep it."""
        if self.pipe:
            before = math.floor(min(before_s * self.rate_hz, self.samples))
            self.pipe.forget(before * datatype(self.format).bits // 8)

    def part(self, start_s: float = 0.0, duration_s: float | None = None) -> range:
        """The samples of that time, as far as the file goes without a break."""
        start = round(min(start_s * self.rate_hz, self.samples))
        if (held := self.held(start + 1)) <= start:
            after = f" after {start_s:g} s: it lasts {held / self.rate_hz:g} s" if start_s else ""
            raise InputError(f"{self.path} is too short, with no samples{after}")
        # A part that is too long will be refused, and must not fill the memory first.
        most = MAX_SAMPLES + 1 if self.pipe else math.inf
        end = start + max(1, min(most, (duration_s or math.inf) * self.rate_hz))
        return range(start, self.held(min([end, *(sample for sample in self.breaks if sample > start)])))

    def read(self, part: range) -> NDArray[Any]:
        """Real or complex floats as the file has them, with an integer's full scale at 1."""
        if len(part) > MAX_SAMPLES:
            most = MAX_SAMPLES / self.rate_hz
            raise InputError(
                f"at most {MAX_SAMPLES} samples are read at once: keep --duration under {most:.3g} s"
            )
        step = max(1, 2**22 // self.channels)
        with _reading(self.path):
            pieces = [
                self.frames(start, min(step, part.stop - start))[:, self.channel - 1].copy()
                for start in part[::step]
            ]
        samples = np.concatenate(pieces)
        if samples.size < len(part):
            raise InputError(f"{self.path} ends before its header says: it is damaged or was cut short")
        return samples


def open_recording(
    path: str | Path,
    format: str | None = None,
    sample_rate: float | None = None,
    channel: int | None = None,
    iq: bool = False,
    bit_order: str = "high",
    coding: str = "twos",
) -> Recording:
    """Look at a file's header. Its suffix tells its kind, and any unknown one means raw samples.

    The text "-" stands for raw samples on standard input.
    Channels count from 1. With `iq`, a sound file's channels are pairs of I and Q.
    So are the two of a stereo file at a radio's rate, unless a channel or a real format is asked for.
    """
    piped, kind = path == STDIN, None if format is None else datatype(format, bit_order, coding)
    path = Path("<stdin>") if piped else _regular_file(Path(path))
    with _reading(path):
        if not piped and _is_sound(path, may_be_raw=kind is not None and sample_rate is not None):
            pairs = iq or (kind is not None and kind.is_complex)
            recording = _open_sound(path, pairs if pairs or kind or channel is not None else None)
        elif iq:
            raise InputError(
                "--iq is for WAV and FLAC: in other files a format that starts with c means I and Q"
            )
        elif piped:
            recording = _open_pipe(path, kind, sample_rate)
        else:
            recording = _open_layout(path, _layout_of(path, kind, sample_rate))
    if kind and kind.name != recording.format:
        raise InputError(f"{path} states its own format, {recording.format}: leave out --format")
    if sample_rate is not None and not math.isclose(sample_rate, recording.rate_hz):
        raise InputError(f"{path} states its own rate, {recording.rate_hz:.10g} Hz: leave out --sample-rate")
    if channel is not None and not 1 <= channel <= recording.channels:
        raise InputError(f"{path} has no channel {channel}: it has {recording.channels}, counted from 1")
    return replace(recording, channel=channel or 1)


def _regular_file(path: Path) -> Path:
    """A SigMF pair may be named without its suffix."""
    with _reading(path):
        if not path.exists() and path.with_name(path.name + META).exists():
            path = path.with_name(path.name + META)
        path.stat()
        if not path.is_file():
            hint = "" if path.is_dir() else f": for a stream, write pnacq acquire - < {path}"
            raise InputError(f"{path} is not a regular file{hint}")
    return path


def _is_sound(path: Path, may_be_raw: bool) -> bool:
    """The header settles it where the name says sound and the options say raw, or neither says anything."""
    if is_sigmf(path) or is_bundle(path):
        return False
    named = sound_format(path) is not None
    return looks_like_sound(path, named) if named == may_be_raw else named


def _layout_of(path: Path, kind: Datatype | None, sample_rate: float | None) -> Layout:
    if is_sigmf(path) or is_bundle(path):
        from pnacq.hw.sigmf_files import sigmf_layout  # the sigmf package takes 0.1 s to import

        return sigmf_layout(path, kind, sample_rate)
    return _raw_layout(path, stored_in(path), kind, sample_rate)


def _raw_layout(path: Path, data: Stored, kind: Datatype | None, sample_rate: float | None) -> Layout:
    if kind and sample_rate:
        return raw_layout(data, kind, sample_rate)
    if is_foreign(path):
        raise InputError(f"{path.suffix} files are not read: convert {path} to WAV, SigMF or raw samples")
    raise InputError(
        f"{path} is read as raw samples, whose format and rate are never guessed: "
        "give --format (such as ci8 or cf32_le) and --sample-rate"
    )


def _open_pipe(name: Path, kind: Datatype | None, sample_rate: float | None) -> Recording:
    pipe = standard_input()
    layout = _raw_layout(name, Stored(ENDLESS_BYTES, pipe.read), kind, sample_rate)
    return replace(_open_layout(name, layout), pipe=pipe)


def _open_layout(path: Path, layout: Layout) -> Recording:
    return Recording(
        path=path,
        format=layout.datatype.name,
        rate_hz=layout.rate_hz,
        samples=layout.frames,
        channels=layout.channels,
        is_complex=layout.datatype.is_complex,
        frames=layout.read,
        breaks=layout.breaks,
    )


def _open_sound(path: Path, iq: bool | None) -> Recording:
    """`iq` is None if the options leave it open."""
    sound = open_sound(path)
    notes = sound.notes
    if iq is None:
        iq = sound.channels == 2 and not is_audio(False, sound.rate_hz)
        notes += ("The file's two channels were read as I and Q. For one alone, give --channel.",) * iq
    if iq and sound.channels % 2:
        raise InputError(f"--iq needs two channels, and {path} has {sound.channels}")
    names = {subtype: "rc"[iq] + number for number, subtype in SUBTYPES.items()}
    return Recording(
        path=path,
        format=names.get(sound.subtype, sound.subtype),
        rate_hz=sound.rate_hz,
        samples=sound.frames,
        channels=sound.channels // (1 + iq),
        is_complex=iq,
        frames=lambda start, count: sound.read(start, count).view(np.complex128 if iq else np.float64),
        notes=notes,
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn a failure to read into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except RuntimeError as error:  # libsndfile's
        cause = str(getattr(error, "error_string", error)).rstrip(".")
        raise InputError(
            f"cannot read {path} as sound: {cause}. If it holds raw samples, give --format and --sample-rate"
        ) from None
