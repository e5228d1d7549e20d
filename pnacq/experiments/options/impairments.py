"""The simulator's impairments. Those of the channel declare their own options, in `model/impairments.py`."""

from dataclasses import Field, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import create_model

from pnacq.dsp.chips import SIMULATED
from pnacq.dsp.codes.names import radio_frequency
from pnacq.experiments.model.impairments import IMPAIRMENTS, Pairs
from pnacq.experiments.model.scenario import USUAL_PULL_IN
from pnacq.experiments.options.base import Count, OneOrMore, flag, option
from pnacq.experiments.options.scenario import Pair, ScenarioOptions, Word

if TYPE_CHECKING:
    Pulse = str
else:
    Pulse = Literal[tuple(SIMULATED)]

# How the values of these types are written.
WRITTEN_AS: dict[Any, Any] = {int: Count, int | None: Count | None, Pairs: Annotated[list[Pair], OneOrMore]}


def _impairment(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "Impairments", text, **limits)


class _CellOptions(ScenarioOptions):
    """Where the signal lies among the cells. These shape the search, so they are the scenario's own."""

    pulse: Annotated[Pulse, Word] = _impairment("rect", "A chip's shape: rect, or boc for sine BOC(1,1).")
    cells_per_chip: Count | None = _impairment(
        None, "The true timing then falls between cells. Default with boc: 4.", ge=1, le=16
    )
    timing_offset: float | None = _impairment(
        None, "Chips from the true timing to its cell, if fixed.", ge=-0.5, le=0.5
    )
    doppler: float = _impairment(0.0, "Search frequency too, this many Hz each way.", ge=0)
    doppler_search: Annotated[Literal["serial", "parallel"], Word] | None = _impairment(
        None, "serial: one bin a dwell. parallel: all, by an FFT. Default: serial, but for bayes-joint."
    )
    frequency_offset: float | None = _impairment(None, "The signal's frequency in Hz, if fixed.")
    rf: float | None = _impairment(
        None,
        "The radio frequency in Hz, so that Doppler moves the code. Default: that of gps or glonass.",
        gt=0,
    )
    pull_in: float = _impairment(
        USUAL_PULL_IN,
        "The largest timing error of a right lock, in chips: with boc, 0.25 or less.",
        ge=0.01,
        le=100,
    )
    pull_in_hz: float | None = _impairment(
        None, "Its largest frequency error. Default: a tenth of C/N0 in Hz.", gt=0
    )
    cfar: Count | None = option(
        None,
        "What a real receiver faces",
        "Estimate the noise power in each dwell, with this many more correlators.",
        ge=1,
        le=4096,
    )

    def unmet_needs(self) -> dict[str, str]:
        needs = super().unmet_needs()
        for switch, *others in map(fields, IMPAIRMENTS):
            if getattr(self, switch.name) == switch.default:
                needs |= {other.name: f"needs {flag(switch.name)}" for other in others}
        given = dict(self)
        if not self.doppler:
            needs["pull_in_hz"] = needs["doppler_search"] = "needs --doppler"
            if not (self.frequency_offset or given["doppler_rate"]):
                needs["rf"] = "needs --doppler, --frequency-offset or --doppler-rate"
        between = "cells_per_chip", "timing_offset", "doppler", "code_drift", "echo"
        slips = self.frequency_offset and (
            self.rf or (isinstance(self.code, str) and radio_frequency(self.code))
        )
        if not (slips or SIMULATED[self.pulse].has_side_peaks or any(given[name] for name in between)):
            needs["pull_in"] = "needs a signal that may lie between cells, as with --cells-per-chip"
        return needs


def _as_option(setting: "Field[Any]") -> Any:
    default = list(setting.default) if isinstance(setting.default, tuple) else setting.default
    described = _impairment(default, setting.metadata["text"], **setting.metadata["limits"])
    return WRITTEN_AS.get(setting.type, setting.type), described


if TYPE_CHECKING:
    ImpairmentOptions = _CellOptions  # the channel's are read only by name
else:
    ImpairmentOptions = create_model(
        "ImpairmentOptions",
        __base__=_CellOptions,
        __module__=__name__,
        **{setting.name: _as_option(setting) for kind in IMPAIRMENTS for setting in fields(kind)},
    )
