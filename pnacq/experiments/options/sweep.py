from typing import Annotated

from pydantic import Field, PositiveFloat

from pnacq.experiments.options.base import OneOrMore, OutputOptions
from pnacq.experiments.options.card import CardOptions, LevelOrAudio
from pnacq.experiments.options.design import (
    Engine,
    RunOptions,
    ThresholdOptions,
    design_option,
    run_option,
)

Decibels = Annotated[float, Field(ge=-100, le=100)]


class SweepOptions(CardOptions, RunOptions, ThresholdOptions, OutputOptions):
    d: Annotated[list[PositiveFloat], OneOrMore] = design_option(
        [], "A point of the sweep: d^2 = 2 (C/N0) T. Repeat it. Default: around the best.", max_length=10_000
    )
    dwell: Annotated[list[PositiveFloat], OneOrMore] = design_option([], "For d: seconds in one look.")
    snr_db: Annotated[list[Decibels], OneOrMore] = design_option([], "For d: 10 log10(d^2 / 2).")
    engine: Engine | None = run_option(None, "compiled or simpy. Default: both.")
    level: LevelOrAudio | None = run_option(None, "statistic, waveform or audio. Default: the first two.")
