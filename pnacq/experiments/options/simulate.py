from typing import Annotated, Any

from pydantic import BeforeValidator

from pnacq.experiments.options.base import OutputOptions
from pnacq.experiments.options.design import DesignOptions, Engine, Level, RunOptions, run_option


def _share(value: Any) -> float:
    try:
        percent = isinstance(value, str) and value.strip().endswith("%")
        share = float(value.strip()[:-1]) / 100 if percent else float(value)
    except (TypeError, ValueError):
        share = 0.0
    if not 1e-5 <= share < 0.5:
        raise ValueError("should be like 1% or 0.01, from 0.001% to under 50%")
    return share


class PrecisionOptions(RunOptions):
    synonyms = (*RunOptions.synonyms, ("trials", "precision"))  # type: ignore[assignment]

    precision: Annotated[float, BeforeValidator(_share)] | None = run_option(
        None, "Such as 1%: run until the mean time's 95 % interval is within that. --trials is then a limit."
    )


class SimulateOptions(PrecisionOptions, DesignOptions, OutputOptions):
    engine: Engine = run_option("compiled", "compiled or simpy. One seed gives both the same trials.")
    level: Level = run_option("statistic", "statistic draws each z; waveform makes and despreads samples.")
