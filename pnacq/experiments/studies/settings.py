"""A sweep's settings: one value of each, and the axes along which some vary."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from pnacq.errors import InputError, suggestion
from pnacq.experiments.families import built_in, family_of
from pnacq.experiments.options.base import SET
from pnacq.experiments.options.design import DWELL_NAMES
from pnacq.experiments.options.grid import MAX_POINTS, axes_of
from pnacq.experiments.options.sweep import SweepOptions

# A point of the grid: for each axis, the place of its value. A policy is on no axis of another's parameter.
Place = dict[str, int]


class Settings(NamedTuple):
    options: SweepOptions  # with the first value of each axis
    axes: dict[str, list[Any]]  # none in a plain sweep, whose options hold its list of d

    @property
    def is_grid(self) -> bool:
        return bool(self.axes) or self.options.retune

    def values(self, name: str) -> list[Any]:
        """Those of one setting: its axis, or its only value."""
        return self.axes.get(name) or [getattr(self.options, name)]

    def mapped(self, name: str, change: Callable[[Any], Any]) -> "Settings":
        """With `change` applied to each value of one setting."""
        values = list(map(change, self.values(name)))
        axes = self.axes | {name: values} if name in self.axes else self.axes
        return Settings(self.options.model_copy(update={name: values[0]}), axes)

    def places(self) -> Iterator[Place]:
        """Every point of the grid, policy by policy."""
        for index, policy in enumerate(self.values("policy")):
            names = [name for name in self.axes if name != "policy" and self._applies(name, policy)]
            first = {"policy": index} if "policy" in self.axes else {}
            for indices in product(*(range(len(self.axes[name])) for name in names)):
                yield first | dict(zip(names, indices, strict=True))

    def at(self, place: Place) -> SweepOptions:
        """The options of one point."""
        values = {name: self.axes[name][index] for name, index in place.items()}
        policy = values.get("policy", self.options.policy)
        parameters = {
            key: value
            for key, first in self.options.set.items()
            if (value := values.pop(SET + key, first)) is not None and self._applies(SET + key, policy)
        }
        values |= {name: [values[name]] for name in DWELL_NAMES if name in values}
        return self.options.model_copy(update=values | {"set": parameters})

    def idle(self) -> dict[str, str]:
        """As `Options.idle`, for what no point of the grid uses."""
        unused = self.options.asked() | self.axes.keys()
        needs: dict[str, str] = {}
        for place in self.places():
            point = self.at(place)
            needs |= (idle := point.idle())
            unused -= point.asked() - idle.keys()
            if not unused:
                break
        if self.options.trials == 0 and not self.is_grid and self.options.level != "audio":
            needs["level"] = "needs some --trials"  # in a grid it also rounds the dwells to samples
            unused |= {"level"} & self.options.asked()
        return {name: need for name, need in needs.items() if name in unused}

    def _applies(self, name: str, policy: str | type) -> bool:
        """Among several policies, a parameter is for those that have it."""
        key = name.removeprefix(SET)
        return key == name or len(self.values("policy")) == 1 or family_of(policy).spelling(key) is not None


def settings_from(values: Mapping[str, Any]) -> Settings:
    """A value that is wrong in itself is refused here. One that only clashes with others costs its point."""
    axes = axes_of(values)
    dwells = {name: axes.pop(name) for name in DWELL_NAMES if name in axes}
    for name in (name for name, axis in axes.items() if not axis):
        raise InputError(f"{name} is an empty list")
    axes = {name: [None if _is_none(each) else each for each in axis] for name, axis in axes.items()}
    points = math.prod(len(axis) or 1 for axis in (*axes.values(), *dwells.values()))
    if points > MAX_POINTS:
        raise InputError(f"the grid has {points} points, and may have {MAX_POINTS}")

    first = {name: axis[0] for name, axis in axes.items() if not name.startswith(SET)}
    if parameters := {name.removeprefix(SET): axis[0] for name, axis in axes.items() if name not in first}:
        first["set"] = values["set"] | parameters
    options = SweepOptions.check({**values, **dwells, **first})
    for name in first.keys() - {"set"}:
        axes[name] = [getattr(SweepOptions.check({name: each}), name) for each in axes[name]]
    if axes or options.retune:
        axes |= {name: getattr(options, name) for name in DWELL_NAMES if len(getattr(options, name)) > 1}
    if axes and "audio" in axes.get("level", [options.level]):
        raise InputError("a grid is simulated: a sound card takes one value of each setting but d")
    if "policy" in axes:
        axes["policy"] = [_spelt(policy) for policy in axes["policy"]]
    # The order is fixed, so that a CONFIG's own does not matter.
    fields = ["policy", *SweepOptions.model_fields]
    order = sorted(axes, key=lambda name: (fields.index(name.partition(".")[0]), name))
    distinct = {name: list({repr(each): each for each in axes[name]}.values()) for name in order}
    return Settings(options, distinct).mapped("policy", _spelt)


def with_policies_loaded(settings: Settings) -> Settings:
    """A user's file is run once, so that its policy is compiled once. Parameters are then checked."""

    def loaded(policy: str | type) -> str | type:
        family = family_of(policy)
        return family.user_class or family.name

    settings = settings.mapped("policy", loaded)
    for key, first in settings.options.set.items() if settings.is_grid else ():
        takers = [policy for policy in settings.values("policy") if settings._applies(SET + key, policy)]
        if not takers:
            known = (each for policy in settings.values("policy") for each in family_of(policy).names)
            raise InputError(f"none of the policies has a parameter {key!r}{suggestion(key, known)}")
        family = family_of(takers[0])
        for value in settings.axes.get(SET + key, [first]):
            if value is not None:  # counts such as m and n are held against each other at each point
                family.checked(family.spelt({key: value}))
    return settings


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == "none"


def _spelt(policy: str | type) -> str | type:
    """A built-in policy's name as results spell it. A user's stays as it is."""
    return family.name if (family := built_in(policy)) else policy
