"""Recordings in files: WAV, FLAC, SigMF and raw samples. Only the part that is asked for is read."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnacq.errors import InputError
from pnacq.hw.datatypes import datatype
from pnacq.hw.layout import ARCHIVE, DATA, META, Layout, raw_layout, sigmf_layout

SOUND_SUFFIXES = (".wav", ".flac", ".rf64", ".w64", ".aif", ".aiff")
# libsndfile's names for the number types that SigMF has too.
SUBTYPES = {
    "u8": "PCM_U8",
    "i8": "PCM_S8",
    "i16_le": "PCM_16",
    "i32_le": "PCM_32",
    "f32_le": "FLOAT",
    "f64_le": "DOUBLE",
}
SIGMF_SUFFIXES = (META, DATA, ARCHIVE)
MAX_SAMPLES = 2**26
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
    samples: int
    channels: int
    is_complex: bool
    # (start, count) -> an array of shape (count, channels)
    frames: Callable[[int, int], NDArray[Any]] = field(repr=False)
    # Samples before which the receiver lost some or was retuned.
    breaks: tuple[int, ...] = ()
    channel: int = 1

    @property
    def duration_s(self) -> float:
        return self.samples / self.rate_hz

    @property
    def is_audio(self) -> bool:
        return is_audio(self.is_complex, self.rate_hz)

    def part(self, start_s: float = 0.0, duration_s: float | None = None) -> range:
        """The samples of that time, as far as the file goes without a break."""
        if start_s * self.rate_hz >= self.samples - 0.5:
            after = f" after {start_s:g} s: it lasts {self.duration_s:g} s" if start_s else ""
            raise InputError(f"{self.path} is too short, with no samples{after}")
        start = round(start_s * self.rate_hz)
        end = min([self.samples, *(sample for sample in self.breaks if sample > start)])
        return range(start, round(min(end, start + max(1, (duration_s or math.inf) * self.rate_hz))))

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
    channel: int = 1,
    iq: bool = False,
) -> Recording:
    """Look at a file's header. Its suffix tells its kind, and any unknown one means raw samples.

    Channels count from 1. With `iq`, a sound file's channels are pairs of I and Q.
    """
    path = Path(path)
    with _reading(path):
        if not path.exists() and path.with_name(path.name + META).exists():
            path = path.with_name(path.name + META)
        path.stat()
        if not path.is_file():
            raise InputError(f"{path} is not a regular file")
        if path.suffix.lower() in SOUND_SUFFIXES:
            recording = _open_sound(path, iq or (format is not None and datatype(format).is_complex))
        elif iq:
            raise InputError(
                "--iq is for WAV and FLAC: in other files a format that starts with c means I and Q"
            )
        elif path.suffix.lower() in SIGMF_SUFFIXES:
            recording = _open_layout(path, sigmf_layout(path), sample_rate)
        elif format is None or sample_rate is None:
            raise InputError(
                f"{path} is read as raw samples, whose format and rate are never guessed: "
                "give --format (such as ci8 or cf32_le) and --sample-rate"
            )
        else:
            recording = _open_layout(path, raw_layout(path, datatype(format)), sample_rate)
    if format is not None and datatype(format).name != recording.format:
        raise InputError(f"{path} states its own format, {recording.format}: leave out --format")
    if sample_rate is not None and not math.isclose(sample_rate, recording.rate_hz):
        raise InputError(f"{path} states its own rate, {recording.rate_hz:.10g} Hz: leave out --sample-rate")
    if not 1 <= channel <= recording.channels:
        raise InputError(f"{path} has no channel {channel}: it has {recording.channels}, counted from 1")
    return replace(recording, channel=channel)


def _open_layout(path: Path, layout: Layout, sample_rate: float | None) -> Recording:
    rate, kind = layout.rate_hz or sample_rate, layout.datatype
    if rate is None:
        raise InputError(f"{path} does not state its sample rate: give --sample-rate")
    return Recording(
        path=path,
        format=kind.name,
        rate_hz=rate,
        samples=layout.frames,
        channels=layout.channels,
        is_complex=kind.is_complex,
        frames=layout.read,
        breaks=layout.breaks,
    )


def _open_sound(path: Path, iq: bool) -> Recording:
    import soundfile

    about = soundfile.info(path)
    if iq and about.channels % 2:
        raise InputError(f"--iq needs two channels, and {path} has {about.channels}")
    names = {subtype: "rc"[iq] + number for number, subtype in SUBTYPES.items()}
    return Recording(
        path=path,
        format=names.get(about.subtype, about.subtype),
        rate_hz=float(about.samplerate),
        samples=about.frames,
        channels=about.channels // (1 + iq),
        is_complex=iq,
        frames=partial(_sound_frames, path, iq),
    )


def _sound_frames(path: Path, iq: bool, start: int, count: int) -> NDArray[Any]:
    import soundfile

    frames: NDArray[Any] = soundfile.read(path, count, start, always_2d=True)[0]
    return frames.view(np.complex128) if iq else frames


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn a failure to read into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
    except RuntimeError as error:  # libsndfile's
        raise InputError(f"cannot read {path} as sound: {getattr(error, 'error_string', error)}") from None
