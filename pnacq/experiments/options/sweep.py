import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, model_validator

from pnacq.experiments.families.own import is_own
from pnacq.experiments.options.base import SET, OutputOptions, option
from pnacq.experiments.options.card import CardOptions, LevelOrAudio
from pnacq.experiments.options.design import (
    MAX_DWELLS_LISTED,
    DwellList,
    Engine,
    SnrList,
    ThresholdOptions,
    design_option,
    run_option,
)
from pnacq.experiments.options.impairments import ImpairmentOptions
from pnacq.experiments.options.simulate import PrecisionOptions

# Options that a sound card has no use for.
STUDY_OPTIONS = ("precision", "resume", "scheduler", "retune", "p_lock")


def _address(value: str) -> str:
    found = re.fullmatch(r"((tcp|tls|ws|wss)://)?([\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", value.strip())
    if not found or not 0 < int(found[4]) < 2**16:
        raise ValueError("should be like tcp://HOST:8786")
    return found[0]


def _study(default: Any, text: str, **limits: Any) -> Any:
    return option(
        default, "Large studies (in a CONFIG, any setting may be a list or a range)", text, **limits
    )


class SweepOptions(CardOptions, PrecisionOptions, ThresholdOptions, ImpairmentOptions, OutputOptions):
    # A grid's axes follow the order of the fields, and a stored study's points are named by that.
    paths: ClassVar[tuple[str, ...]] = (*CardOptions.paths, "resume")
    synonyms = PrecisionOptions.synonyms  # type: ignore[assignment]

    d: DwellList = design_option(
        [],
        "A point of the sweep: d^2 = 2 (C/N0) T. Repeat it. Default: around the best.",
        max_length=MAX_DWELLS_LISTED,
    )
    dwell: DwellList = design_option([], "For d: seconds in one look.", max_length=MAX_DWELLS_LISTED)
    snr_db: SnrList = design_option([], "For d: 10 log10(d^2 / 2), in dB.", max_length=MAX_DWELLS_LISTED)
    engine: Engine | None = run_option(None, "compiled or simpy. Default: both; in a grid, compiled.")
    level: LevelOrAudio | None = run_option(
        None, "statistic, waveform or audio. Default: the first two; in a grid, statistic."
    )

    resume: Path | None = _study(None, "A sweep's folder: go on with it, or add trials to it.")
    scheduler: Annotated[str, AfterValidator(_address)] | None = _study(
        None, "Run on the Dask cluster at this address, such as tcp://HOST:8786."
    )
    retune: bool = _study(False, "Give each point the design that tune finds for it.")
    p_lock: float | None = _study(
        None, "With --retune: the wanted chance of a right lock by the deadline.", gt=0, le=0.9999
    )

    @model_validator(mode="after")
    def _is_a_simulation(self) -> Self:
        for name in STUDY_OPTIONS[:-1] if self.level == "audio" else ():
            if getattr(self, name):
                raise ValueError(f"--{name} is for simulations, not a sound card")
        if self.trials == 0 and self.precision:
            raise ValueError("--precision needs trials, and --trials 0 allows none")
        return self

    def unmet_needs(self) -> dict[str, str]:
        needs = super().unmet_needs()
        if self.trials == 0 and not self.retune:
            needs |= dict.fromkeys(("seed", "engine", "scheduler"), "needs some --trials")
        if self.retune and is_own(self.policy):
            needs["retune"] = "needs a built-in policy"
        if "d" in self.set and (self.d or self.dwell or self.snr_db):
            needs[f"{SET}d"] = "needs a sweep without --d, --dwell or --snr-db"
        return needs
