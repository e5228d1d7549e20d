"""A policy's parameters: their ranges, and the one of them that is its strictness."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from pnacq.errors import InputError

TURN = 1.6  # the factor of one of `tune`'s steps, for most parameters
HIGHEST_LEVEL, HIGHEST_BOUND, LEAST_ALPHA = 1 - 1e-14, 200.0, 1e-300


class Parameter(NamedTuple):
    start: Any  # a good value. None leaves it to the scenario or the solver
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    words: tuple[str, ...] = ()  # its values, if it is no number
    tuned_up_to: float | None = None  # if `tune` turns it by factors
    unremarkable: Any = None  # a value that headings leave out
    near_one: bool = False  # so that headings give its distance from 1

    def checked(self, name: str, value: Any) -> Any:
        if self.words:
            if str(value).lower() not in self.words:
                raise InputError(f"{name} = {value!r} should be one of {', '.join(self.words)}")
            return str(value).lower()
        number = as_number(name, value)
        if not self.low <= number <= self.high or (self.whole and not number.is_integer()):
            kind = "a whole number" if self.whole else "a number"
            raise InputError(f"{name} = {value} should be {kind} from {self.low:g} to {self.high:.15g}")
        return int(number) if self.whole else number


def as_number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"{name} = {value!r} should be a number") from None


def dwell(start: float | None) -> Parameter:
    """A stage's d."""
    return Parameter(start, 1e-3, 1e5)


def alpha(start: float | None) -> Parameter:
    """A stage's chance of a false alarm. A threshold that nearly all noise crosses is not worth tuning."""
    return Parameter(start, LEAST_ALPHA, 1 - 1e-12, tuned_up_to=0.7)


LOOKS = Parameter(1, 1, 100_000, whole=True, unremarkable=1)
SPAN = Parameter(None, 1, 1e12, whole=True, tuned_up_to=1e12)
PASSES = Parameter(None, 1, 1e9, whole=True)
LEVEL = Parameter(None, 1e-6, HIGHEST_LEVEL, near_one=True)


def built_in_spelling(parameter: str) -> str:
    """Letter case is free. The first stage's parameters carry no number, but d1 beside d2 is natural.

    >>> built_in_spelling("D1"), built_in_spelling("alpha2")
    ('d', 'alpha2')
    """
    return parameter.lower().removesuffix("1")


@dataclass(frozen=True)
class Strictness:
    """The parameter that trades time for false locks, and that `success` decides. This one is an alpha.

    Each kind maps to one scale, its looseness: a chance, to which false locks are about proportional.
    """

    name: str

    parameter: ClassVar[Parameter] = alpha(None)
    loosest: ClassVar[float] = 0.5  # a threshold that most noise crosses is no threshold
    precision: ClassVar[float] = 0.0  # of the calculated risk, past which a solver gains nothing

    def value(self, looseness: float) -> float:
        return looseness

    def looseness(self, value: float) -> float:
        return float(value)


@dataclass(frozen=True)
class WaldBound(Strictness):
    """An empty cell's evidence reaches a bound at most exp(-bound) of the time."""

    parameter = Parameter(None, 1e-6, HIGHEST_BOUND)
    loosest, precision = 0.95, 1e-3

    def value(self, looseness: float) -> float:
        return min(-math.log(looseness), HIGHEST_BOUND)

    def looseness(self, value: float) -> float:
        return math.exp(-value)


@dataclass(frozen=True)
class PosteriorLevel(Strictness):
    parameter = LEVEL
    loosest = 0.95  # a posterior overshoots its level, so that may be well under a half

    def value(self, looseness: float) -> float:
        return min(1 - looseness, HIGHEST_LEVEL)

    def looseness(self, value: float) -> float:
        return float(1 - value)
