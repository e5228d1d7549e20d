from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import create_model, model_validator

from pnacq.experiments.model.impairments import IMPAIRMENTS, Multipath
from pnacq.experiments.options.base import Count, OutputOptions, flag, option
from pnacq.experiments.options.code import Code
from pnacq.experiments.options.impairments import ImpairmentOptions
from pnacq.experiments.options.recording import RecordingOptions

POINT, DETECTOR, NOISE = "Any two of signal, false alarms and misses", "Detector", "Recording"
SIGNAL, FALSE_ALARMS, MISSES = ("d", "snr_db", "dwell"), ("alpha", "false_alarm", "threshold"), ("beta", "pd")
# The options of a search that take something from one dwell. They mean here what they do there.
# An echo lies in other cells.
LOSSES = (
    *("pulse", "cells_per_chip", "timing_offset", "doppler", "frequency_offset", "rf"),
    *(setting.name for kind in IMPAIRMENTS for setting in fields(kind) if kind is not Multipath),
    "samples_per_chip",
)
ADDED_NOISE = ("jammer_db", "users", "bits")  # whose losses depend on the chip rate and the sample rate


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
    code: Code = option(
        "mseq:10", NOISE, "The code, or its file, to despread it with. A look is one period, or --dwell."
    )


def _as_loss(name: str) -> Any:
    field = ImpairmentOptions.model_fields[name]
    kind = field.rebuild_annotation()
    return kind, option(field.default, "Impairments", str(field.description))


if TYPE_CHECKING:
    _LossOptions = _DetectorOptions  # the losses are read only by name
else:
    _LossOptions = create_model(
        "_LossOptions",
        __base__=_DetectorOptions,
        __module__=__name__,
        **{name: _as_loss(name) for name in LOSSES},
    )


class RocOptions(RecordingOptions, _LossOptions):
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

    @property
    def link(self) -> ImpairmentOptions | None:
        """The options of a search of one timing with the same impairments, if there are any."""
        values, asked = dict(self), self.asked()
        if not asked.intersection(LOSSES):
            return None
        shared = "cn0", "chip_rate", *["code"] * ("users" in asked), *LOSSES
        return ImpairmentOptions.check(
            {name: values[name] for name in shared if values[name] is not None} | {"cells": 1}
        )

    def unmet_needs(self) -> dict[str, str]:
        asked, link = self.asked(), self.link
        needs = super().unmet_needs() | (link.unmet_needs() if link else {})
        if self.noise:
            own = "needs white noise, and a recording has its own: leave out --noise"
            return needs | dict.fromkeys((*ADDED_NOISE, "samples_per_chip", "pulse"), own)
        needs |= dict.fromkeys(RecordingOptions.model_fields, "needs a recording, named with --noise")
        if "users" not in asked:
            needs["code"] = "needs --users, or a recording, named with --noise"
        if asked.intersection(ADDED_NOISE):
            del needs["chip_rate"]
        else:
            needs["samples_per_chip"] = f"needs {' or '.join(map(flag, ADDED_NOISE))}"
        return needs
