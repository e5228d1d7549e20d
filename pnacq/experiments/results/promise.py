"""Whether a design keeps its promise of `success`, and the words for it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rich.console import RenderableType

from pnacq.experiments.engine.intervals import binomial_interval
from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.exact.strong_signal import FARTHEST_DB
from pnacq.experiments.model.design import Design
from pnacq.experiments.results.base import text

FALSE_BLAME = 1e-3  # the chance that one count condemns a design that meets `success`
NO_SIGNAL = "searches with no signal"


class ErrorCount(NamedTuple):
    """Searches that ended in neither a right lock, nor a right "no signal", nor at the deadline."""

    errors: int
    among: int
    kind: str  # of those searches

    @property
    def limit(self) -> float:
        """The upper end of the 95 % interval of their chance."""
        return binomial_interval(self.errors, self.among)[1]

    def shows_more_than(self, chance: float) -> bool:
        return binomial_interval(self.errors, self.among, FALSE_BLAME)[0] > chance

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
        ErrorCount(tally.wrong_without_signal, tally.trials - tally.present, NO_SIGNAL),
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


def first_shortfall(points: Mapping[str, Iterable[str | None]]) -> str | None:
    """For a study: how many of its points miss `success`, and the first. Each has its results' shortfalls."""
    missed = [(name, found) for name, each in points.items() if (found := next(filter(None, each), None))]
    if not missed:
        return None
    name, sentence = missed[0]
    return f"Success is missed at {len(missed)} of {len(points)} points, first at {name}. {sentence}"


def strongest_signal(design: Design, holds_up_to_dbhz: float | None) -> list[str]:
    """A line for a design that has such a limit."""
    if holds_up_to_dbhz is None:
        return []
    if holds_up_to_dbhz >= design.scenario.cn0_dbhz + FARTHEST_DB:
        return ["This code's sidelobes set no limit to the C/N0 at which success holds."]
    return [f"With this code's sidelobes, success holds up to about {holds_up_to_dbhz:.1f} dB-Hz."]


def warnings(sentences: Iterable[str | None]) -> list[RenderableType]:
    """For the top of a report."""
    return [text(sentence, "bold red") for sentence in sentences if sentence]
