"""The options of every command that reads a recording."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator

from pnacq.experiments.options.base import Options, option
from pnacq.experiments.options.modulation import MAX_HZ, CarrierOptions, lower_case

if TYPE_CHECKING:
    from pnacq.hw.recording import Recording

GROUP = "Recording"


class FormatOptions(Options):
    """How samples are stored, in a file that is read or written."""

    format: str | None = option(
        None,
        GROUP,
        "A raw file's samples, by SigMF's name: ri8, ci8, cu8, ci16_le, cf32_le and so on. "
        "Packed bits are ri1, ci1, ri2, ci2, ri4 or ci4.",
    )
    bit_order: Annotated[Literal["high", "low"], BeforeValidator(lower_case)] = option(
        "high", GROUP, "Which bits of a byte hold its first packed value: high or low."
    )
    coding: Annotated[Literal["twos", "sign-magnitude", "offset"], BeforeValidator(lower_case)] = option(
        "twos", GROUP, "How a packed value is coded: twos (complement), sign-magnitude or offset."
    )

    def stated_format(self) -> str | None:
        return self.format

    def unmet_needs(self) -> dict[str, str]:
        from pnacq.hw.datatypes import datatype

        needs = super().unmet_needs()
        if (format := self.stated_format()) is None or not datatype(format).is_packed:
            needs |= dict.fromkeys(("bit_order", "coding"), "needs a packed --format, such as ci2")
        return needs


class RecordingOptions(FormatOptions, CarrierOptions):
    sample_rate: float | None = option(
        None, GROUP, "Samples a second, in Hz, if the file does not say.", ge=1, le=MAX_HZ
    )
    channel: int | None = option(
        None,
        GROUP,
        "Which channel of the file, counted from 1. Default: 1; I and Q in stereo over 384 kHz.",
        ge=1,
    )
    iq: bool = option(False, GROUP, "A stereo sound file holds I and Q, though its rate is that of audio.")
    start: float = option(0.0, GROUP, "Seconds to skip at the start of the file.", ge=0)
    duration: float | None = option(None, GROUP, "Seconds of the file to use.", gt=0)

    def open(self, path: Path | str) -> "Recording":
        from pnacq.hw.recording import open_recording

        recording = open_recording(
            path, self.format, self.sample_rate, self.channel, self.iq, self.bit_order, self.coding
        )
        recording.forget(self.start)
        return recording
