"""Settings that are lists or ranges. Each is an axis of a grid."""

import math
from collections.abc import Mapping
from typing import Any, get_origin

from pnacq.errors import InputError
from pnacq.experiments.options.base import SET, Options
from pnacq.experiments.options.code import is_chips

MAX_POINTS = 100_000
WEIGHTS = ("prior", "true_prior", "cell_alpha", "cell_beta")
# These say how a study is run, and so have one value.
NO_AXIS = ("set", "trials", "precision", "workers", "scheduler", "retune", "resume", "out", "title")
COUNTS = ("cells", "correlators", "looks", "users")  # a range by a factor rounds these
RANGE_FORMS = "a range is {from = 30, to = 45, step = 5} or {from = 16, to = 1024, factor = 2}"


def axes_of(values: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The settings that have several values, with the values.

    >>> axes_of({"cn0": {"from": 30, "to": 40, "step": 5}, "prior": [1, 2], "set": {"m": range(2, 4)}})
    {'cn0': [30, 35, 40], 'set.m': [2, 3]}
    """
    parameters = values["set"] if isinstance(values.get("set"), Mapping) else {}
    settings = {name: value for name, value in values.items() if name not in NO_AXIS}
    settings |= {f"{SET}{name}": value for name, value in parameters.items()}
    return {name: axis for name, value in settings.items() if (axis := _axis(name, value)) is not None}


def refuse_grid(model: type[Options], values: Mapping[str, Any]) -> None:
    """For the commands that take one value of each setting."""
    for name in axes_of(values):
        field = model.model_fields.get(name)
        if name.startswith(SET) or (field and (name == "echo" or get_origin(field.annotation) is not list)):
            raise InputError(
                f"{name.replace('_', '-')} is a list or a range: `pnacq sweep` runs a grid, "
                "and this command takes one value"
            )


def _axis(name: str, value: Any) -> list[Any] | None:
    """A setting's values, if it is a list or a range of them; None if it is one value."""
    if isinstance(value, Mapping):
        return _range(name, value)
    if not _is_list(value) or (len(value) and _is_one_value(name, value)):
        return None
    if name == "echo" and not len(value):
        return None
    _refuse_long(name, len(value))
    return [each.tolist() if hasattr(each, "tolist") else each for each in value]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _is_one_value(name: str, value: Any) -> bool:
    """Some settings are lists themselves."""
    first = next(iter(value))
    if name == "code":
        return is_chips(value)
    if name in WEIGHTS:
        return hasattr(first, "__float__") and not _is_list(first)
    if name == "cn0_range":
        return not any(map(_is_pair, value))
    return name == "echo" and not any(_is_list(each) and all(map(_is_pair, each)) for each in value)


def _is_pair(value: Any) -> bool:
    return _is_list(value) or (isinstance(value, str) and ":" in value)


def _range(name: str, given: Mapping[Any, Any]) -> list[float]:
    """Both ends are included."""
    terms = {str(key).lower(): value for key, value in given.items()}
    how = "factor" if "factor" in terms else "step"
    if terms.keys() != {"from", "to", how} or not all(map(_is_number, terms.values())):
        raise InputError(f"{name}: {RANGE_FORMS}")
    first, last, stride = float(terms["from"]), float(terms["to"]), float(terms[how])
    if how == "step":
        steps = (last - first) / stride if stride else -1
    else:
        possible = min(first, last, stride) > 0 and stride != 1
        steps = (math.log(last) - math.log(first)) / math.log(stride) if possible else -1
    if steps < 0:
        raise InputError(f"{name}: a {how} of {stride:g} does not lead from {first:g} to {last:g}")
    _refuse_long(name, steps + 1)
    values = []
    for index in range(math.floor(steps + 1e-9) + 1):
        # Rounding makes three steps of 0.1 come to 0.3.
        if how == "step":
            value = round(first + index * stride, 13 - math.floor(math.log10(max(abs(first), abs(stride)))))
        else:
            value = float(f"{math.exp(math.log(first) + index * math.log(stride)):.12g}")
            value = float(round(value)) if name in COUNTS else value
        values.append(int(value) if value.is_integer() else value)
    return values


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and not isinstance(value, bool) and abs(value) < 1e300


def _refuse_long(name: str, count: float) -> None:
    if count > MAX_POINTS:
        raise InputError(f"{name} has {count:.6g} values, and a grid may have {MAX_POINTS} points")
