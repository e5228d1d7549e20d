from typing import Literal

from pnacq.experiments.options.base import OutputOptions, option


class ReproduceOptions(OutputOptions):
    positional = ("paper",)

    paper: Literal["smith", "ogeran", "kulik"] = option("smith", "Paper", "smith, ogeran or kulik.")
