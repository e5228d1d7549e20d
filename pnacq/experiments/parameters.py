"""A policy's parameters as users give them, checked and under their own names."""

import math
from collections.abc import Mapping
from typing import Any

from pnacq.dsp import detector
from pnacq.errors import InputError
from pnacq.experiments.catalogue import RANGES, Kind, Parameters
from pnacq.experiments.options.base import suggestion
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.scenario import Scenario
from pnacq.search.orders import ORDERS

TWO_OF_THREE = "a design is d with success, or exactly two of d, alpha and beta"


def checked(name: str, kind: Kind, given: Mapping[str, Any]) -> Parameters:
    known = [*kind.start, kind.strictness]
    parameters: Parameters = {}
    for key, value in given.items():
        if key not in known and kind.search != "own":
            hint = suggestion(key, known) or f"; it has {', '.join(filter(None, known))}"
            raise InputError(f"{name} has no parameter {key!r}{hint}")
        parameters[key] = _order(value) if key == "order" else _number(key, value, key in known)
    if kind.search == "serial" and parameters.get("m", 0) > parameters.get("n", math.inf):
        raise InputError("m should be at most n")
    if kind.search == "serial" and parameters.get("b", 0) >= parameters.get("a", math.inf):
        raise InputError("b should be below a")
    return parameters


def _order(value: Any) -> str:
    if str(value).lower() not in ORDERS:
        raise InputError(f"order = {value!r} should be one of {', '.join(ORDERS)}")
    return str(value).lower()


def _number(key: str, value: Any, ours: bool) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise InputError(f"{key} = {value!r} should be a number") from None
    if not ours:
        return int(number) if number.is_integer() else number
    low, high, whole = RANGES[key.rstrip("23")]
    if not low <= number <= high or (whole and not number.is_integer()):
        raise InputError(f"{key} = {value} should be a{' whole' * whole} number from {low:g} to {high:.15g}")
    return int(number) if whole else number


def given_parameters(options: DesignOptions, scenario: Scenario) -> Parameters:
    """`--set`, and the first stage's d, alpha and looks under any of their names."""
    for names in (*options.synonyms[:3], ("looks",)):
        used = [name for name in names if getattr(options, name) is not None]
        used += [f"set {names[0]}"] * (names[0] in options.set)
        if len(used) > 1:
            raise InputError(f"{' and '.join(used)} say the same thing: give one".replace("_", "-"))
    given = {name: getattr(options, name) for name in ("d", "alpha", "looks")} | options.set
    given = {key: value for key, value in given.items() if value is not None}
    first = {key: _number(key, given[key], True) for key in given.keys() & {"d", "alpha", "looks"}}
    looks = int(first.get("looks", 1))
    if options.dwell is not None:
        first["d"] = scenario.d_of(options.dwell)
    if options.snr_db is not None:
        first["d"] = detector.d_from_snr_db(options.snr_db)
    if options.threshold is not None:
        first["alpha"] = detector.false_alarm(options.threshold, looks)
    beta = options.beta if options.pd is None else 1 - options.pd
    if beta is not None:
        if first.keys() >= {"d", "alpha"} or not first.keys() & {"d", "alpha"}:
            raise InputError(TWO_OF_THREE)
        point = detector.operating_point(first.get("d"), first.get("alpha"), beta, looks)
        first |= {"d": point.d, "alpha": point.alpha}
    if first.get("alpha", 1) < RANGES["alpha"].low:
        raise InputError("that threshold is so high that noise never crosses it: alpha would be under 1e-300")
    return given | first
