"""The policies by name: what each is made of, and its parameters with a good starting point."""

from typing import Any, NamedTuple

Parameters = dict[str, Any]


class Kind(NamedTuple):
    search: str  # first-yes, serial, shortlist, bayes, group or own
    evidence: str  # hard, soft, visit, held, known or pooled
    strictness: str  # the parameter that trades time for false locks; `success` decides it
    start: Parameters  # the others. None leaves the value to the scenario

    @property
    def phase(self) -> str:
        """The least `--phase` that allows it."""
        return {"visit": "visit", "held": "search", "known": "known"}.get(self.evidence, "dwell")

    @property
    def bayesian(self) -> bool:
        return self.search in ("bayes", "group")


def _serial(evidence: str, strictness: str, **start: Any) -> Kind:
    return Kind("serial", evidence, strictness, start | {"order": "straight", "tail": None, "passes": None})


def _bayes(evidence: str, **start: Any) -> Kind:
    return Kind("bayes", evidence, "level", start | {"absent_level": None})


POLICIES = {
    "first-yes": Kind("first-yes", "hard", "alpha", {"d": None, "looks": 1, "passes": None}),
    "single-dwell": _serial("hard", "alpha", d=None, looks=1),
    "double-dwell": _serial("hard", "alpha2", d=3.0, alpha=0.07, looks=1, d2=6.3, looks2=1),
    "triple-dwell": _serial(
        "hard", "alpha3", d=2.4, alpha=0.17, looks=1, d2=3.7, alpha2=0.09, looks2=1, d3=6.3, looks3=1
    ),
    "m-of-n": _serial("hard", "alpha", d=3.9, looks=1, m=6, n=6),
    "tong": _serial("hard", "alpha", d=2.7, looks=1, a=8, b=1),
    "sprt": _serial("soft", "upper", d=2.4, lower=-0.5),
    "sprt-visit": _serial("visit", "upper", d=0.5, lower=-1.0, span=None),
    "shortlist": Kind(
        "shortlist",
        "hard",
        "alpha2",
        {"d": 2.6, "alpha": 0.07, "looks": 1, "d2": 6.3, "looks2": 1, "capacity": None, "passes": None},
    ),
    "bayes-hard": _bayes("hard", d=2.75, alpha=0.1, looks=1, leave=0.0),
    "bayes-soft": _bayes("soft", d=2.5, leave=0.0),
    "bayes-visit": _bayes("visit", d=0.5, leave=0.8, span=None),
    "bayes-held": _bayes("held", d=0.5, leave=0.3, span=None),
    "bayes-known": _bayes("known", d=0.3, leave=0.0),
    "bayes-group": Kind("group", "pooled", "level", {"d": 2.5, "absent_level": None}),
}


def is_own(policy: object) -> bool:
    """Whether this is a user's class, or FILE.py:CLASS, and not the name of a built-in policy."""
    return isinstance(policy, type) or ":" in str(policy)


def built_in_name(policy: object) -> str:
    return str(policy).strip().lower().replace("_", "-")


def built_in_spelling(parameter: str) -> str:
    """Letter case is free. The first stage's parameters carry no number, but d1 beside d2 is natural.

    >>> built_in_spelling("D1"), built_in_spelling("alpha2")
    ('d', 'alpha2')
    """
    return parameter.lower().removesuffix("1")


# A second or third stage's parameters are named d2, alpha2, looks2, and so on.
STAGE_SUFFIXES = ("", "2", "3")


class Range(NamedTuple):
    low: float
    high: float
    whole: bool = False


RANGES = {
    "d": Range(1e-3, 1e5),
    "alpha": Range(1e-300, 1 - 1e-12),
    "looks": Range(1, 100_000, whole=True),
    "m": Range(1, 32, whole=True),
    "n": Range(1, 64, whole=True),
    "a": Range(2, 256, whole=True),
    "b": Range(1, 255, whole=True),
    "lower": Range(-50, -1e-6),
    "upper": Range(1e-6, 200),
    "span": Range(1, 1e12, whole=True),
    "tail": Range(0.001, 0.9),
    "passes": Range(1, 1e9, whole=True),
    "capacity": Range(1, 2**24, whole=True),
    "leave": Range(0, 50),
    "level": Range(1e-6, 1 - 1e-14),
    "absent_level": Range(1e-6, 1 - 1e-14),
}
