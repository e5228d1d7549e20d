from typing import Annotated

from pnacq.experiments.options.base import OneOrMore, OutputOptions
from pnacq.experiments.options.design import RunOptions, design_option


class TuneOptions(RunOptions, OutputOptions):
    policy: Annotated[list[str], OneOrMore] = design_option(
        [], "A policy to tune. Repeat it. Default: all that the scenario allows."
    )
    p_lock: float | None = design_option(
        None, "The wanted chance of a right lock by the deadline. Default: 0.9.", gt=0, le=0.9999
    )
