"""What nature and the receiver's hardware do."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator

from pnacq.experiments.families.own import names_a_file
from pnacq.experiments.model.impairments import MAX_RATE_HZ, MAX_WAIT_S
from pnacq.experiments.options.base import Count, Options, option
from pnacq.experiments.options.code import Code
from pnacq.search.priors import MAX_CELLS

MAX_UNLISTED_CELLS = 10**12  # closed forms for a uniform prior need no list of the cells
PRIOR_NAMES = ("uniform", "gaussian", "triangular")


def _as_text_or_list(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value


def _pair(value: Any) -> Any:
    if isinstance(value, str) and value.count(":") != 1:
        raise ValueError("should be two numbers with a colon between them")
    return value.split(":") if isinstance(value, str) else value


def _zero_or_sizeable(value: float) -> float:
    if 0 < value < 1e-12:
        raise ValueError("should be 0, or at least 1e-12")
    return value


ZeroOrSizeable = Annotated[float, AfterValidator(_zero_or_sizeable)]
Weights = Annotated[str | tuple[float, ...], BeforeValidator(_as_text_or_list)]
Pair = Annotated[tuple[float, float], BeforeValidator(_pair)]
Word = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def is_file(weights: object) -> bool:
    """Whether a prior, or another list of one value for each cell, is given as a file."""
    return isinstance(weights, str) and weights.partition(":")[0].strip().lower() not in PRIOR_NAMES


def _link(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "Scenario", text, **limits)


def _receiver(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "What a real receiver faces", text, **limits)


class ScenarioOptions(Options):
    """The link and the receiver, which the simulator and a sound card share."""

    paths: ClassVar[tuple[str, ...]] = ("out", "prior", "true_prior", "cell_alpha", "cell_beta", "policy")

    cells: Count | None = _link(
        None, "Timings to search. Default: the code's, or 100.", ge=1, le=MAX_UNLISTED_CELLS
    )
    prior: Weights = _link("uniform", "uniform, gaussian:SIGMA (in cells), triangular, or a file of weights.")
    code: Code | None = _link(
        None,
        "mseq:DEGREE, gold:DEGREE:INDEX, gps:PRN, ..., or FILE or FILE:3 of chips. Default: ideal cells.",
    )
    cn0: float | None = _link(None, "C/N0 in dB-Hz. Default: 45.", ge=-30, le=150)
    chip_rate: float = _link(1.023e6, "Chips a second.", ge=1, le=MAX_RATE_HZ)
    samples_per_chip: Count | None = _link(
        None, "Samples in a chip. Default: one for each of its cells.", ge=1, le=64
    )
    phase: Annotated[Literal["dwell", "visit", "search", "known"], Word] = _link(
        "visit", "For how long the carrier phase holds: dwell, visit, search or known."
    )

    correlators: Count = _receiver(1, "Cells tested at once.", ge=1, le=MAX_CELLS)
    switch_time: float = _receiver(0.0, "Seconds for each move to another cell.", ge=0, le=1e9)
    min_dwell: float = _receiver(
        0.0, "The shortest dwell, in seconds. Shorter ones are lengthened.", ge=0, le=1e9
    )
    penalty: float | None = _receiver(
        None, "Seconds that a false lock costs before the search goes on.", ge=0, le=1e9
    )
    deadline: float | None = _receiver(
        None, "Seconds after which a search ends without a lock.", gt=0, le=MAX_WAIT_S
    )
    p_present: ZeroOrSizeable = _receiver(1.0, "The chance that there is a signal at all.", ge=0, le=1)
    cn0_range: Pair | None = _receiver(None, "LOW:HIGH in dB-Hz, if no more is known of C/N0.")
    true_cn0: float | None = _receiver(None, "The C/N0 met, if not the one designed for.", ge=-30, le=150)
    true_prior: Weights | None = _receiver(None, "The prior met, if not the one designed for.")
    cell_alpha: Weights | None = _receiver(None, "A file with each cell's alpha.")
    cell_beta: Weights | None = _receiver(None, "A file with each cell's beta.")

    @classmethod
    def beside(cls, folder: Path, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [cls.beside(folder, name, each) for each in value]
        is_path = names_a_file(value) if name == "policy" else name == "out" or is_file(value)
        return super().beside(folder, name, value) if is_path else value
