"""A policy's parameters as users give them, checked and under their own names."""

import math
from collections.abc import Mapping
from typing import Any

from pnacq.dsp import detector
from pnacq.errors import InputError
from pnacq.experiments.catalogue import RANGES, Kind, Parameters, built_in_spelling, is_own
from pnacq.experiments.options.base import suggestion
from pnacq.experiments.options.design import DesignOptions, ThresholdOptions
from pnacq.experiments.own_policy import build_own, most_cells_chosen, own_names, own_policy, own_spelling
from pnacq.experiments.scenario import Scenario, new_scenario
from pnacq.search.orders import ORDERS

TWO_OF_THREE = "a design is d with success, or exactly two of d, alpha and beta"


def checked(name: str, kind: Kind, given: Mapping[str, Any]) -> Parameters:
    known = [*kind.start, kind.strictness]
    parameters: Parameters = {}
    for key, value in given.items():
        if key not in known and kind.search != "own":
            hint = suggestion(key, known) or f"; it has {', '.join(filter(None, known))}"
            raise InputError(f"{name} has no parameter {key!r}{hint}")
        ours = key in known
        parameters[key] = _order(value) if ours and key == "order" else _number(key, value, ours)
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


def spelt_parameters(policy: str | type, typed: Mapping[str, Any]) -> Parameters:
    """`--set`, under the names that this policy has for them."""
    if not is_own(policy):
        return {built_in_spelling(key): value for key, value in typed.items()}
    name, kind, own = own_policy(policy)
    parameters = {}
    for key, value in typed.items():
        known = [*own_names(own), *kind.start]
        if (spelling := own_spelling(own, kind, key)) is None:
            hint = suggestion(key, known) or f"; it has {', '.join(known)}"
            raise InputError(f"{name} has no parameter {key!r}{hint}")
        if known.count(spelling) > 1:
            raise InputError(f"--set {key} is for the detector: give {name}'s own parameter another name")
        parameters[spelling] = value
    return parameters


def uses_one_correlator(options: ThresholdOptions) -> bool:
    """Of a user's policy. One that does not run is left to fail where it is built."""
    try:
        name, kind, own = own_policy(options.policy)
        parameters = checked(name, kind, spelt_parameters(own, options.set))
        prior = new_scenario(options).prior
        return most_cells_chosen(build_own(own, kind, prior, parameters), len(prior)) == 1
    except Exception:
        return False


def has_its_own_alpha(options: ThresholdOptions) -> bool:
    """Whether `--set alpha` differs from the mean of `--cell-alpha`, which is what a saved design shows."""
    try:
        by_cell = new_scenario(options).cell_alpha
        return by_cell is not None and not math.isclose(float(options.set["alpha"]), by_cell.mean())
    except (KeyError, TypeError, ValueError):
        return False


def given_parameters(options: DesignOptions, scenario: Scenario) -> Parameters:
    """`--set`, and the first stage's d, alpha and looks under any of their names."""
    parameters = spelt_parameters(options.policy, options.set)
    for names in (*options.synonyms[:3], ("looks",)):
        used = [name for name in names if getattr(options, name) is not None]
        used += [f"set {names[0]}"] * (names[0] in parameters)
        if len(used) > 1:
            raise InputError(f"{' and '.join(used)} say the same thing: give one".replace("_", "-"))
    given = {name: getattr(options, name) for name in ("d", "alpha", "looks")} | parameters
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
