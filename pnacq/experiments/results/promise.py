"""Whether a design keeps its promise of `success`, and the words for it."""

from collections.abc import Iterable
from typing import NamedTuple

from rich.console import RenderableType

from pnacq.experiments.engine.intervals import binomial_interval
from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.model.design import Design
from pnacq.experiments.results.base import text

FALSE_BLAME = 1e-3  # the chance that one count condemns a design that meets `success`


class ErrorCount(NamedTuple):
    """Searches that ended in neither a right lock, nor a right "no signal", nor at the deadline."""

    errors: int
    among: int
    kind: str  # of those searches

    def shows_more_than(self, chance: float, blame: float = FALSE_BLAME) -> bool:
        return binomial_interval(self.errors, self.among, blame)[0] > chance

    def __str__(self) -> str:
        return f"{self.errors} of {self.among} {self.kind} fail"


def error_counts(tally: Tally) -> list[ErrorCount]:
    """`success` is promised both with a signal and without."""
    every = ErrorCount(tally.wrong + tally.missed + tally.endless, tally.trials, "searches")
    if tally.present in (0, tally.trials):
        return [every]
    with_signal = tally.wrong - tally.wrong_without_signal + tally.missed
    return [
        ErrorCount(with_signal, tally.present, "searches with a signal"),
        ErrorCount(tally.wrong_without_signal, tally.trials - tally.present, "searches with no signal"),
        every,  # a search that never ends may be of either kind
    ]


def shortfall(design: Design, evidence: str, *, gives_up: bool, otherwise: str) -> str:
    """The sentence that opens the report of a design that misses its `success`, with the likely cause."""
    if not design.truth.is_as_assumed:
        cause = "it is made for another scenario"
    elif gives_up:
        cause = f"it gives up too soon, so raise {design.family.patience}"
    elif design.strictness_given:
        cause = "its parameters are not strict enough"
    else:
        cause = otherwise
    return f"This design misses success = {design.success:.12g}: {cause}. {evidence}."


def strongest_signal(design: Design, holds_up_to_dbhz: float | None) -> list[str]:
    """A line for a design that has such a limit."""
    if holds_up_to_dbhz is None:
        return []
    return [f"With this code's sidelobes, success holds up to about {holds_up_to_dbhz:.1f} dB-Hz."]


def warnings(sentences: Iterable[str | None]) -> list[RenderableType]:
    """For the top of a report."""
    return [text(sentence, "bold red") for sentence in sentences if sentence]
