from typing import Annotated

from pnacq.experiments.families import POLICIES, built_in
from pnacq.experiments.options.base import OneOrMore, OutputOptions
from pnacq.experiments.options.design import RunOptions, design_option


class TuneOptions(RunOptions, OutputOptions):
    policy: Annotated[list[str], OneOrMore] = design_option(
        [], "A policy to tune. Repeat it. Default: all that the scenario allows."
    )
    p_lock: float | None = design_option(
        None, "The wanted chance of a right lock by the deadline. Default: 0.9.", gt=0, le=0.9999
    )

    def unmet_needs(self) -> dict[str, str]:
        families = [family for policy in self.policy or POLICIES if (family := built_in(policy))]
        peaked = str(self.prior).strip().lower() != "uniform"  # only then does tune try other choices
        return super().unmet_needs() | self.needs_of_parameters(families, tuned=peaked)
