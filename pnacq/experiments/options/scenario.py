"""What nature and the receiver's hardware do."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator

from pnacq.experiments.options.base import Count, OneOrMore, Options, option

MAX_CELLS = 2**24
MAX_UNLISTED_CELLS = 10**12  # closed forms for a uniform prior need no list of the cells
PRIOR_NAMES = ("uniform", "gaussian", "triangular")
MAX_RATE_HZ = 1e11
MAX_WAIT_S = 1e12


def _weights(value: Any) -> Any:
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
Weights = Annotated[str | tuple[float, ...], BeforeValidator(_weights)]
Pair = Annotated[tuple[float, float], BeforeValidator(_pair)]
Word = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def is_file(weights: object) -> bool:
    """Whether a prior, or another list of one value for each cell, is given as a file."""
    return isinstance(weights, str) and weights.partition(":")[0].strip().lower() not in PRIOR_NAMES


def _link(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "Scenario", text, **limits)


def _receiver(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "What a real receiver faces", text, **limits)


def _impairment(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "Impairments", text, **limits)


class ScenarioOptions(Options):
    paths: ClassVar[tuple[str, ...]] = ("out", "prior", "true_prior", "cell_alpha", "cell_beta", "policy")

    cells: Count | None = _link(
        None, "Timings to search. Default: the code's, or 100.", ge=1, le=MAX_UNLISTED_CELLS
    )
    prior: Weights = _link("uniform", "uniform, gaussian:SIGMA (in cells), triangular, or a file of weights.")
    code: str | None = _link(None, "mseq:DEGREE, gold:DEGREE:INDEX, gps:PRN, ... Default: ideal cells.")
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

    cells_per_chip: Count | None = _impairment(None, "The true timing then falls between cells.", ge=1, le=16)
    timing_offset: float | None = _impairment(
        None, "Chips from the true timing to its cell, if fixed.", ge=-0.5, le=0.5
    )
    doppler: float = _impairment(0.0, "Search frequency too, this many Hz each way.", ge=0)
    frequency_offset: float | None = _impairment(None, "The signal's frequency in Hz, if fixed.")
    code_drift: float = _impairment(0.0, "Chips a second by which the timing moves.")
    linewidth: float = _impairment(0.0, "Phase noise, as the carrier's width in Hz.", ge=0, le=MAX_RATE_HZ)
    bit_rate: ZeroOrSizeable = _impairment(0.0, "Data bits a second.", ge=0, le=MAX_RATE_HZ)
    fading: float | None = _impairment(
        None, "Rayleigh fading that holds for this many seconds.", ge=1e-9, le=MAX_WAIT_S
    )
    echo: Annotated[list[Pair], OneOrMore] = _impairment(
        [], "CHIPS:DB, a second path's delay and power. May be repeated.", max_length=16
    )
    jammer_db: float | None = _impairment(None, "A tone's power over the signal's, in dB.", ge=-100, le=100)
    jammer_hz: float | None = _impairment(None, "The tone's frequency. Default: a tenth of the chip rate.")
    users: Count = _impairment(0, "Other users of the code's family.", ge=0, le=256)
    users_db: float = _impairment(0.0, "Each one's power over the signal's, in dB.", ge=-100, le=100)
    bits: Count | None = _impairment(None, "Quantise the samples to 1 or 2 bits.", ge=1, le=2)

    @classmethod
    def beside(cls, folder: Path, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [cls.beside(folder, name, each) for each in value]
        names_a_file = ".py:" in str(value) if name == "policy" else name == "out" or is_file(value)
        return super().beside(folder, name, value) if names_a_file else value
