"""The result folder: settings, tables and figures, never over earlier results."""

import csv
import secrets
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from pnacq import __version__
from pnacq.errors import InputError
from pnacq.experiments.options.base import FORMAT_VERSION, Options
from pnacq.experiments.output.result import plain

CONFIG_NAME = "config.toml"


def default_folder(command: str) -> Path:
    return Path("results") / f"{command}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def claim_folder(out: Path, settings: Mapping[str, Any]) -> Path:
    """Take `out` for this run, before its long work, by writing its CONFIG there. Returns the CONFIG."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise InputError(f"{out} is not empty, and results are never overwritten: choose another --out")
        return write_config(out / CONFIG_NAME, settings)
    except OSError as error:
        raise InputError(f"cannot write results to {out}: {error.strerror}") from None


def settings_of(options: Options) -> dict[str, Any]:
    """The options as a CONFIG holds them. Files are named in full, since the CONFIG lies elsewhere."""
    settings = options.model_dump(exclude={"out"}, exclude_none=True)
    return {name: value.resolve() if isinstance(value, Path) else value for name, value in settings.items()}


def write_config(path: Path, settings: Mapping[str, Any]) -> Path:
    stamp = {"format_version": FORMAT_VERSION, "pnacq_version": __version__}
    with path.open("xb") as file:
        tomli_w.dump(stamp | plain(settings), file)
    return path


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]]) -> Path:
    """Rows may differ in their keys. Numbers keep all their digits."""
    rows = list(rows)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({name: _inert(value) for name, value in plain(row).items()} for row in rows)
    return path


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
