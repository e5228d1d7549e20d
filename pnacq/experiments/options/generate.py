"""The options of `pnacq generate`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from pnacq.experiments.options.base import Count, OneOrMore, option
from pnacq.experiments.options.modulation import GROUP, MAX_HZ, ModulationOptions
from pnacq.experiments.options.recording import GROUP as FILE
from pnacq.experiments.options.recording import FormatOptions

EACH = "Give it once, or once for each code."


class GenerateOptions(FormatOptions, ModulationOptions):
    positional = ("file",)
    paths = ("file",)

    file: Path = option(
        ...,
        FILE,
        "The new file: sound such as .wav or .ogg, .sigmf-meta, a .sigmf archive, or .bin for raw samples.",
    )
    cn0: Annotated[list[Annotated[float, Field(ge=-50, le=150)]] | None, OneOrMore] = option(
        None, GROUP, f"C/N0 in dB-Hz. {EACH} Default: 45, or the preset's."
    )
    doppler: Annotated[list[float] | None, OneOrMore] = option(
        None, GROUP, f"Doppler in Hz. {EACH} Default: 0."
    )
    start_sample: Annotated[list[Annotated[float, Field(ge=0, le=1e12)]] | None, OneOrMore] = option(
        None, GROUP, f"A sample at which a code period begins. {EACH} Default: drawn from the seed."
    )
    bit_periods: Count | None = option(
        None, GROUP, "Send random data, each bit this many code periods long. GPS has 20.", ge=1, le=10**9
    )
    no_noise: bool = option(False, GROUP, "Leave the noise out.")
    seed: Count = option(1, GROUP, "Seed of the noise, data, phases and timings.", ge=0)
    format: str | None = option(
        None,
        FILE,
        "The samples, by SigMF's name, such as ri8 or ci16_le, or packed, such as ci2. "
        "Default: cf32_le; ri16_le in sound files.",
    )
    sample_rate: float | None = option(
        None, FILE, "Samples a second, in Hz. Default: 4e6; 48000 in sound files.", ge=1, le=MAX_HZ
    )
    duration: float | None = option(
        None,
        FILE,
        "Seconds. Default: 0.1, or 5 in audio, and at least two periods. A preset's is rounded up to loop.",
        gt=0,
        le=1e9,
    )

    def stated_format(self) -> str | None:
        from pnacq.hw.suffixes import raw_format

        return self.format or raw_format(self.file)

    def unmet_needs(self) -> dict[str, str]:
        needs = super().unmet_needs()
        # Without noise the sum is scaled to one level, so only the differences between codes are left.
        if self.no_noise and len(set(self.cn0 or ())) < 2:
            needs["cn0"] = "needs noise, or a different value for each code: leave out --no-noise"
        return needs
