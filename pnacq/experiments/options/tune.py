from typing import Annotated

from pnacq.experiments.catalogue import POLICIES, built_in_name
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
        kinds = [POLICIES[name] for name in map(built_in_name, self.policy or POLICIES) if name in POLICIES]
        known = {name for kind in kinds for name in kind.start}
        # Only with a peaked prior does tune try the other orders.
        flat = str(self.prior).strip().lower() == "uniform"
        return super().unmet_needs() | self.needs_of_parameters(known, "straight" if flat else "expanding")
