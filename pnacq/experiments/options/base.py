"""Options: one validated model for the command line, a CONFIG and Python keywords."""

import re
from collections.abc import Callable, Collection, Mapping, Set
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from pnacq.errors import InputError, suggestion
from pnacq.experiments.options.code import code_beside
from pnacq.experiments.options.config import Config, read_config, saved_by_first_release

SET = "set."  # begins the name of a setting that is a policy's parameter


def _whole(value: Any) -> Any:
    """Let a count be typed as 1e6."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return float(value) if isinstance(value, str) and "e" in value.lower() and value[0].isdigit() else value


def _listed(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


Count = Annotated[int, BeforeValidator(_whole)]
OneOrMore = BeforeValidator(_listed)


def option(default: Any, group: str, text: str, **limits: Any) -> Any:
    """A field with its heading and line in `--help`. `limits` are pydantic's: gt, le and so on."""
    return Field(default, title=group, description=text, **limits)


class Options(BaseModel):
    """A command's options. `merge` gathers their values, `check` makes the model, and `load` does both."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    # Fields that the command line takes by position, before CONFIG.
    positional: ClassVar[tuple[str, ...]] = ()
    # Fields that name a file. In a CONFIG they are relative to it.
    paths: ClassVar[tuple[str, ...]] = ("out",)
    # Fields of one value whose option may be repeated all the same. `merge` sorts the values out.
    repeatable: ClassVar[tuple[str, ...]] = ()
    # Sets of names for one quantity. An option replaces the CONFIG's, under whichever name.
    synonyms: ClassVar[tuple[tuple[str, ...], ...]] = ()

    @classmethod
    def load(cls, config: Config, given: Mapping[str, Any]) -> Self:
        """The CONFIG's settings, overridden by `given`."""
        config, given = cls.placed(config, given)
        return without_idle(cls.merge, cls.check, config, given, beside_config=cls.positional)

    @classmethod
    def placed(cls, config: Config, given: Mapping[str, Any]) -> tuple[Config, Mapping[str, Any]]:
        """A TOML file that stands alone is the CONFIG, though it is in the place of a file or a name."""
        for name in cls.positional[:1]:
            if config is None and str(given.get(name)).lower().endswith(".toml"):
                return given[name], {**given, name: None}
        return config, given

    def unmet_needs(self) -> dict[str, str]:
        """The options that could change nothing here, each with the rest of a sentence: "needs --users"."""
        return {}

    def idle(self) -> dict[str, str]:
        """Those of them that are asked for all the same. A default that is spelt out asks for nothing."""
        asked = self.asked()
        return {name: need for name, need in self.unmet_needs().items() if name in asked}

    def asked(self) -> set[str]:
        """The options that differ from their defaults, and the policy's parameters that are set."""
        return _names({name: value for name, value in self if value != type(self).model_fields[name].default})

    @classmethod
    def merge(
        cls, config: Config, given: Mapping[str, Any], passed_over: Set[str] = frozenset()
    ) -> dict[str, Any]:
        """The values, not yet checked. `passed_over` are keys that a CONFIG may hold for another command."""
        config, given = cls.placed(config, given)
        given = {name: value for name, value in given.items() if value is not None}
        if config is None:
            return given
        dropped = {*passed_over} | {name for names in cls.synonyms if given.keys() & names for name in names}
        stored = {key: value for key, value in read_config(Path(config)).items() if key not in dropped}
        for name in stored.keys() & cls.paths:
            stored[name] = cls.beside(Path(config).parent, name, stored[name])
        if "code" in stored:
            stored["code"] = code_beside(Path(config).parent, stored["code"])
        return stored | given

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        """The model of these values, or an InputError of one line."""
        for name in values:
            if name not in cls.model_fields:
                raise InputError(f"unknown key {name!r}{suggestion(name, cls.model_fields)}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(_one_line(error)) from None

    @classmethod
    def beside(cls, folder: Path, name: str, value: Any) -> Any:
        """`value` of the path field `name`, as read from a CONFIG in `folder`."""
        return str(folder / value) if isinstance(value, str) else value


class OutputOptions(Options):
    out: Path | None = option(None, "Output", "Folder for the files, new or empty. Default: one in results/.")
    title: str | None = option(None, "Output", "A title for the tables and figures.", max_length=200)


class MayBeIdle(Protocol):
    """Options, or a grid of them."""

    def idle(self) -> dict[str, str]: ...


Checked = TypeVar("Checked", bound=MayBeIdle)


def without_idle(
    merge: Callable[[Config, Mapping[str, Any]], dict[str, Any]],
    check: Callable[[Mapping[str, Any]], Checked],
    config: Config,
    given: Mapping[str, Any],
    beside_config: Collection[str] = (),
) -> Checked:
    """The merged and checked settings. One that would change nothing is refused.

    Two kinds are passed over instead: a CONFIG's setting that only the options given have made idle,
    and those that the first release accepted and saved. `beside_config` are the options without which
    the CONFIG cannot be checked by itself.
    """
    values = merge(config, given)
    while idle := (checked := check(values)).idle():
        asked = _names(merge(None, given))
        if config is not None and not saved_by_first_release(Path(config)):
            try:
                asked |= check(merge(config, {key: given.get(key) for key in beside_config})).idle().keys()
            except InputError:
                asked |= idle.keys()
        for name, need in idle.items():
            if name in asked:
                raise InputError(f"{flag(name)} does nothing here: it {need}")
        values = {name: value for name, value in values.items() if name not in idle}
        if "set" in values:
            values["set"] = {key: value for key, value in values["set"].items() if SET + key not in idle}
    return checked


def _names(values: Mapping[str, Any]) -> set[str]:
    """The names of these settings, with `set.NAME` for each of a policy's parameters."""
    parameters = values["set"] if isinstance(values.get("set"), Mapping) else ()
    return {*values, *(SET + key for key in parameters)}


def flag(name: str) -> str:
    """An option, or a policy's parameter, as the command line spells it.

    >>> flag("jammer_hz"), flag("set.absent_level")
    ('--jammer-hz', '--set absent_level')
    """
    return f"--set {name.removeprefix(SET)}" if name.startswith(SET) else f"--{name.replace('_', '-')}"


def _one_line(error: ValidationError) -> str:
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
    # Pydantic writes a limit such as 1e-300 out in full.
    reason = re.sub(r"[\d.]{12,}", lambda number: f"{float(number[0]):.15g}", reason)
    if not first["loc"]:
        return reason
    name = str(first["loc"][0]).replace("_", "-")
    if first["type"] == "missing":
        return f"{name} is required"
    return f"{name} = {str(first['input'])[:60]!r}: {reason}"
