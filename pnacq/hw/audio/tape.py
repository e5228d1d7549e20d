"""The last seconds of what was heard and played, by frame number; and recordings of them."""

from collections import deque
from pathlib import Path

import numpy as np
import soundfile

from pnacq.arrays import Complexes, Floats
from pnacq.errors import InputError, RunError
from pnacq.hw.audio.card import FLAGGED, HEARD, MARK_UNIT, MARKS, NEW_MIX, PLAYED, Card, Frames
from pnacq.hw.audio.link import Link
from pnacq.hw.audio.track import Track
from pnacq.hw.audio.transmitter import SETTLING_CHIPS, Mix
from pnacq.hw.front_end import Glitch

KEEP_S, KEEP_CHIPS = 4, 2**15  # Together: the longest delay and echo, and a calibration.
CLIPPED = 0.999
SOFTWARE = "pnacq loopback"
MAX_WAV_BYTES = 2**32 - 2**20


class Tape:
    """Reads from the card only as frames are asked for, so that a recording can stand in for it.

    `start` is the number of frames already read from the card. Here and in the recording they are silence.
    """

    def __init__(self, card: Card, link: Link, recorder: "Recorder | None" = None, start: int = 0):
        self.card, self.link, self.rate = card, link, card.sample_rate_hz
        self.frames_per_chip = self.rate / link.chip_rate_hz
        self.clipped, self.peak = 0, 0.0
        self._recorder = recorder
        self._keep = int(KEEP_S * link.chip_rate_hz) + KEEP_CHIPS
        row = np.dtype((np.float32, 3))
        self._frames = Track(self._read, int(self._keep * self.frames_per_chip), row, start)
        self.flags: deque[int] = deque(maxlen=4096)  # The latest frames that the card flagged.
        self._changes: deque[int] = deque()
        self._asked = 0
        if recorder and start:
            recorder.write(np.zeros(start, row))

    @property
    def frames(self) -> int:
        return self._frames.end

    def heard(self, first: int, last: int) -> Floats:
        return self._frames(first, last)[:, HEARD]

    def played(self, first: int, last: int) -> Floats:
        return self._frames(first, last)[:, PLAYED]

    def heard_chips(self, first: int, frames: Floats) -> Complexes:
        """The input as chips, numbered from `first`, if they arrive at these frames."""
        return self.link.demodulate(self.heard, self.rate, first + np.arange(len(frames)), frames)

    def sent_chips(self, start: int) -> Track:
        """The output as chips, noise and all, from chip `start` on."""

        def more(first: int) -> Complexes:
            chips = np.arange(first, first + 512)
            return self.link.demodulate(
                self.played, self.rate, chips, np.multiply(chips, self.frames_per_chip)
            )

        return Track(more, self._keep, np.complex128, start)

    def check(self, first: float, last: float) -> None:
        """Raises Glitch if the card flagged one of these frames."""
        if any(first <= frame < last for frame in self.flags):
            raise Glitch

    def play(self, mix: Mix) -> None:
        self.card.play(mix)
        self._asked += 1

    def wait(self, seconds: float) -> None:
        self.heard(self.frames, self.frames + round(seconds * self.rate))

    def change(self, mix: Mix) -> int:
        """Play it, and return its first chip."""
        self.play(mix)
        while (begins := self.mix_begins()) is None:
            self.heard(self.frames, self.frames + 1)
        return begins

    def mix_begins(self) -> int | None:
        """The first chip of the latest mix, once the tape has reached it."""
        while len(self._changes) > 1 and self._asked > 1:
            self._changes.popleft()
            self._asked -= 1
        if self._asked > 1 or not self._changes:
            return None
        return int(self._changes[0] / self.frames_per_chip) + SETTLING_CHIPS

    def _read(self, first: int) -> Frames:
        block = self.card.read()
        if self._recorder:
            self._recorder.write(block)
        sizes = np.abs(block[:, HEARD])
        self.clipped += int(np.count_nonzero(sizes >= CLIPPED))
        self.peak = max(self.peak, float(sizes.max()))
        for row in np.flatnonzero(block[:, MARKS]):
            bits = round(float(block[row, MARKS]) / MARK_UNIT)
            if bits & NEW_MIX:
                self._changes.append(first + int(row))
            if bits & FLAGGED:
                self.flags.append(first + int(row))
        return block


class Recorder:
    """A new WAV file of 32-bit floats: heard, played and marks. `notes` go in its comment."""

    def __init__(self, path: Path, sample_rate_hz: int, notes: str):
        try:
            self._raw = path.open("xb")
        except OSError as error:
            raise InputError(f"cannot record to {path}: {error.strerror}") from None
        self._file = soundfile.SoundFile(
            self._raw.fileno(), "w", sample_rate_hz, 3, "FLOAT", format="WAV", closefd=False
        )
        self._file.software, self._file.comment = SOFTWARE, notes

    def write(self, block: Frames) -> None:
        if (self._file.frames + len(block)) * block[0].nbytes > MAX_WAV_BYTES:
            raise RunError("the recording has reached a WAV file's limit of 4 GB")
        try:
            self._file.write(block)
        except (soundfile.SoundFileError, AssertionError):  # soundfile asserts that all was written.
            raise RunError(f"cannot write to {self._raw.name}: is the disk full?") from None

    def close(self) -> None:
        self._file.close()
        self._raw.close()


class RecordingEnded(RunError):
    """A replay has used up its sound."""

    pass


class RecordedCard:
    """Gives back a Recorder's frames. What was played cannot be changed."""

    ends, reopenings = (), 0

    def __init__(self, path: Path):
        if not path.is_file():
            raise InputError(f"there is no recording {path}")
        try:
            self._file = soundfile.SoundFile(path)
        except soundfile.SoundFileError:
            raise InputError(f"{path} is not a sound file") from None
        self.name, self.sample_rate_hz, self.notes = str(path), self._file.samplerate, self._file.comment
        if self._file.channels != 3 or not self._file.software.startswith(SOFTWARE):
            self._file.close()
            raise InputError(f"{path} was not made by --record: search other sounds with `pnacq acquire`")

    def read(self) -> Frames:
        block: Frames = self._file.read(4096, dtype="float32")
        if not len(block):
            raise RecordingEnded("the recording has ended")
        return block

    def tune(self, link: Link) -> None:
        pass

    def play(self, mix: Mix) -> None:
        pass

    def close(self, *, at_once: bool) -> None:
        self._file.close()
