"""Options: one validated model for the command line, a CONFIG and Python keywords."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from pnacq.errors import InputError

FORMAT_VERSION = 1
MAX_CONFIG_BYTES = 32 * 2**20
FIRST_RELEASE = "0.1.0"
SET = "set."  # begins the name of a setting that is a policy's parameter

Config = str | Path | None


def _whole(value: Any) -> Any:
    """Let a count be typed as 1e6."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return float(value) if isinstance(value, str) and "e" in value.lower() and value[0].isdigit() else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Count = Annotated[int, BeforeValidator(_whole)]
OneOrMore = BeforeValidator(_listed)


def option(default: Any, group: str, text: str, **limits: Any) -> Any:
    """A field with its heading and line in `--help`. `limits` are pydantic's: gt, le and so on."""
    return Field(default, title=group, description=text, **limits)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    # Fields that the command line takes by position, before CONFIG.
    positional: ClassVar[tuple[str, ...]] = ()
    # Fields that name a file. In a CONFIG they are relative to it.
    paths: ClassVar[tuple[str, ...]] = ("out",)
    # Sets of names for one quantity. An option replaces the CONFIG's, under whichever name.
    synonyms: ClassVar[tuple[tuple[str, ...], ...]] = ()

    @classmethod
    def load(cls, config: Config, given: Mapping[str, Any]) -> Self:
        """The CONFIG's settings, overridden by `given`."""
        config, given = cls.placed(config, given)
        return without_idle(cls, cls.check, config, given, cls.merge(config, given))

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
    def merge(cls, config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
        config, given = cls.placed(config, given)
        given = {name: value for name, value in given.items() if value is not None}
        if config is None:
            return given
        dropped = cls.other_commands_keys() | {
            name for names in cls.synonyms if given.keys() & names for name in names
        }
        stored = {key: value for key, value in read_config(Path(config)).items() if key not in dropped}
        for name in stored.keys() & cls.paths:
            stored[name] = cls.beside(Path(config).parent, name, stored[name])
        return stored | given

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        for name in values:
            if name not in cls.model_fields:
                raise InputError(f"unknown key {name!r}{suggestion(name, cls.model_fields)}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(_one_line(error)) from None

    @classmethod
    def other_commands_keys(cls) -> set[str]:
        """Keys that a CONFIG may hold for a related command, and that this one passes over."""
        return set()

    @classmethod
    def beside(cls, folder: Path, name: str, value: Any) -> Any:
        """`value` of the path field `name`, as read from a CONFIG in `folder`."""
        return str(folder / value) if isinstance(value, str) else value


class OutputOptions(Options):
    out: Path | None = option(None, "Output", "Folder for the files, new or empty. Default: one in results/.")
    title: str | None = option(None, "Output", "A title for the tables and figures.", max_length=200)


class MayBeIdle(Protocol):
    def idle(self) -> dict[str, str]: ...


Checked = TypeVar("Checked", bound=MayBeIdle)


def without_idle(
    model: type[Options],
    check: Callable[[Mapping[str, Any]], Checked],
    config: Config,
    given: Mapping[str, Any],
    values: Mapping[str, Any],
) -> Checked:
    """`check(values)`, which refuses a setting that would change nothing. `values` merges the other two.

    Two kinds are passed over instead: a CONFIG's setting that only the options given have made idle,
    and those that the first release accepted and saved.
    """
    checked = check(values)
    if not (idle := checked.idle()):
        return checked
    asked = _names(model.merge(None, given))
    if config is not None and _stamped_settings(Path(config)).get("pnacq_version") != FIRST_RELEASE:
        try:
            asked |= (
                check(model.merge(config, {key: given.get(key) for key in model.positional})).idle().keys()
            )
        except InputError:
            asked |= idle.keys()
    for name, need in idle.items():
        if name in asked:
            raise InputError(f"{flag(name)} does nothing here: it {need}")
    kept = {name: value for name, value in values.items() if name not in idle}
    if "set" in kept:
        kept["set"] = {key: value for key, value in kept["set"].items() if SET + key not in idle}
    return without_idle(model, check, config, given, kept)


def _names(values: Mapping[str, Any]) -> set[str]:
    parameters = values["set"] if isinstance(values.get("set"), Mapping) else ()
    return {*values, *(SET + key for key in parameters)}


def flag(name: str) -> str:
    """
    >>> flag("jammer_hz"), flag("set.absent_level")
    ('--jammer-hz', '--set absent_level')
    """
    return f"--set {name.removeprefix(SET)}" if name.startswith(SET) else f"--{name.replace('_', '-')}"


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file's settings. `Chip-Rate` and `chip_rate` are the same key."""
    return {name: value for name, value in _stamped_settings(path).items() if name != "pnacq_version"}


def _stamped_settings(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES or not path.is_file():
            raise InputError(f"{path}: a CONFIG is a TOML file of at most {MAX_CONFIG_BYTES >> 20} MB")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the CONFIG {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; write a Windows path in single quotes" if "\\" in str(error) or "hex" in str(error) else ""
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from None
    settings: dict[str, Any] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name in settings:
            raise InputError(f"{path} sets {name!r} twice")
        settings[name] = value
    if settings.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"{path} has a format_version that this pnacq does not know: upgrade pnacq")
    return settings


def suggestion(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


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
