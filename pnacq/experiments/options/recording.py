"""The options of every command that reads a recording."""

from pathlib import Path
from typing import TYPE_CHECKING

from pnacq.experiments.options.base import option
from pnacq.experiments.options.modulation import MAX_HZ, CarrierOptions

if TYPE_CHECKING:
    from pnacq.hw.recording import Recording

GROUP = "Recording"


class RecordingOptions(CarrierOptions):
    format: str | None = option(
        None, GROUP, "A raw file's samples, by SigMF's name: ri8, ci8, cu8, ci16_le, cf32_le and so on."
    )
    sample_rate: float | None = option(
        None, GROUP, "Samples a second, in Hz, if the file does not say.", ge=1, le=MAX_HZ
    )
    channel: int = option(1, GROUP, "Which channel of the file, counted from 1.", ge=1)
    iq: bool = option(False, GROUP, "A stereo WAV or FLAC holds I and Q.")
    start: float = option(0.0, GROUP, "Seconds to skip at the start of the file.", ge=0)
    duration: float | None = option(None, GROUP, "Seconds of the file to use.", gt=0)

    def open(self, path: Path) -> "Recording":
        from pnacq.hw.recording import open_recording

        return open_recording(path, self.format, self.sample_rate, self.channel, self.iq)
