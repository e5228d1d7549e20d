from pathlib import Path
from typing import Self

from pydantic import model_validator

from pnacq.experiments.options.base import Count, OutputOptions, flag, option
from pnacq.experiments.options.recording import RecordingOptions

POINT, DETECTOR, NOISE = "Any two of signal, false alarms and misses", "Detector", "Recording"
SIGNAL, FALSE_ALARMS, MISSES = ("d", "snr_db", "dwell"), ("alpha", "false_alarm", "threshold"), ("beta", "pd")


class _DetectorOptions(OutputOptions):
    d: float | None = option(None, POINT, "Signal: the index of one look, d^2 = 2 (C/N0) T.", ge=0, le=1e5)
    snr_db: float | None = option(None, POINT, "Signal: the SNR of one look, d^2 / 2, in dB.", ge=-100, le=96)
    dwell: float | None = option(None, POINT, "Signal: the length of one look, in seconds, at --cn0.", gt=0)
    alpha: float | None = option(
        None,
        POINT,
        "False alarms: the chance per cell. Default: 1e-6, or 1e-3 with --noise.",
        ge=1e-300,
        lt=1,
    )
    false_alarm: float | None = option(
        None, POINT, "False alarms: the chance per search, one pass over --cells cells.", ge=1e-280, lt=1
    )
    threshold: float | None = option(
        None, POINT, "False alarms: the energy that means yes, over the mean noise energy of one look.", gt=0
    )
    beta: float | None = option(None, POINT, "Misses: the chance in the true cell.", ge=1e-300, lt=1)
    pd: float | None = option(
        None, POINT, "Misses: the chance of detection, 1 - beta. Default: 0.9.", ge=1e-9, lt=1
    )

    looks: Count = option(1, DETECTOR, "Looks whose energies are added.", ge=1, le=10**6)
    cells: Count = option(100, DETECTOR, "Cells in a search, for the per-search rate.", ge=1, le=10**15)
    cn0: float = option(45.0, DETECTOR, "C/N0 in dB-Hz, which links d to the dwell.", ge=-100, le=200)
    cfar: Count | None = option(None, DETECTOR, "Estimate the noise power from this many other cells.", ge=1)

    noise: Path | None = option(
        None, NOISE, "Measure the false alarms of this recording, which lacks --code."
    )
    code: str = option("mseq:10", NOISE, "The code to despread it with. A look is one period, or --dwell.")


class RocOptions(RecordingOptions, _DetectorOptions):
    paths = ("out", "noise")
    synonyms = (SIGNAL, FALSE_ALARMS, MISSES)

    @model_validator(mode="after")
    def _at_most_two_quantities(self) -> Self:
        given = [[flag(name) for name in names if getattr(self, name) is not None] for names in self.synonyms]
        for flags in given:
            if len(flags) > 1:
                raise ValueError(f"{' and '.join(flags)} set the same thing: give one of them")
        if all(given):
            raise ValueError(f"give only two of {', '.join(flags[0] for flags in given)}: they fix the third")
        return self

    def unmet_needs(self) -> dict[str, str]:
        unmet = () if self.noise else (*RecordingOptions.model_fields, "code")
        return super().unmet_needs() | dict.fromkeys(unmet, "needs a recording, named with --noise")
