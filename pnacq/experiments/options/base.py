"""Options: one validated model for the command line, a CONFIG and Python keywords."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from pnacq.errors import InputError

FORMAT_VERSION = 1
MAX_CONFIG_BYTES = 32 * 2**20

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
        return cls.check(cls.merge(config, given))

    @classmethod
    def merge(cls, config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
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


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file's settings. `Chip-Rate` and `chip_rate` are the same key."""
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
    settings.pop("pnacq_version", None)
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
