"""Reading a CONFIG: a TOML file whose keys are the options' names."""

import tomllib
from pathlib import Path
from typing import Any

from pnacq.errors import InputError

FORMAT_VERSION = 1
MAX_CONFIG_BYTES = 32 * 2**20
FIRST_RELEASE = "0.1.0"

Config = str | Path | None


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file's settings. `Chip-Rate` and `chip_rate` are the same key."""
    return {name: value for name, value in _stamped_settings(path).items() if name != "pnacq_version"}


def saved_by_first_release(path: Path) -> bool:
    return bool(_stamped_settings(path).get("pnacq_version") == FIRST_RELEASE)


def _stamped_settings(path: Path) -> dict[str, Any]:
    """As `read_config`, with the version of pnacq that saved it, if any did."""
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
