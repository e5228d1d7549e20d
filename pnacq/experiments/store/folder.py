"""The result folder: settings, tables and figures, never over earlier results."""

import csv
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from pnacq import __version__
from pnacq.errors import InputError
from pnacq.experiments.families.own import is_own, stored_name
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.base import Options
from pnacq.experiments.options.config import FORMAT_VERSION
from pnacq.experiments.options.scenario import is_file
from pnacq.experiments.results.base import plain
from pnacq.experiments.store.copies import copied_codes

CONFIG_NAME = "config.toml"
LONG_LIST = 100  # more weights than this are kept in a file


def claim_folder(out: Path, settings: Mapping[str, Any]) -> Path:
    """Take `out` for this run, before its long work, by writing its CONFIG there. Returns the CONFIG.

    A code of the user's own is copied in too.
    """
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise InputError(f"{out} is not empty, and results are never overwritten: choose another --out")
        copied = {"code": copied_codes(out, settings["code"])} if "code" in settings else {}
        return write_config(out / CONFIG_NAME, {**settings, **copied})
    except OSError as error:
        raise InputError(f"cannot write results to {out}: {error.strerror}") from None


def settings_of(options: Options) -> dict[str, Any]:
    """The options as a CONFIG holds them. Files are named in full, since the CONFIG lies elsewhere."""
    settings = options.model_dump(exclude={"out"}, exclude_none=True)
    return {name: value.resolve() if isinstance(value, Path) else value for name, value in settings.items()}


def _stored_settings(options: Options, truth: Truth) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The options of a search as a CONFIG holds them, and the files of weights that go beside it."""
    settings, files, scenario = settings_of(options), {}, truth.scenario
    weights = {
        "prior": scenario.prior,
        "true_prior": truth.prior,
        "cell_alpha": scenario.cell_alpha,
        "cell_beta": scenario.cell_beta,
    }
    for name, values in weights.items():
        listed = isinstance(settings.get(name), tuple) and scenario.timings > LONG_LIST
        if values is not None and (listed or is_file(settings.get(name))):
            settings[name] = f"{name}.csv"
            files[settings[name]] = values
    if scenario.parallel and "doppler_search" in type(options).model_fields:
        settings["doppler_search"] = "parallel"  # one policy may have implied it for the others
    if not isinstance(policy := settings.get("policy"), list) and is_own(policy):
        settings["policy"] = stored_name(settings["policy"])
    return settings | {"cells": scenario.timings}, files


def open_folder(out: Path | None, options: Options, truth: Truth, **settled: Any) -> list[Path]:
    """Claim `out` with all that is needed to run the search again. Returns the files written."""
    if out is None:
        return []
    settings, weights = _stored_settings(options, truth)
    files = [claim_folder(out, settings | settled)]
    for name, values in weights.items():
        files.append(out / name)
        files[-1].write_text("".join(f"{value!r}\n" for value in values.tolist()), encoding="utf-8")
    return files


def amend_config(path: Path, settings: Mapping[str, Any]) -> None:
    """Add what a run has settled since it claimed its folder. None removes a setting."""
    amended = tomllib.loads(path.read_text("utf-8")) | dict(settings)
    path.write_text(
        tomli_w.dumps({key: value for key, value in amended.items() if value is not None}), "utf-8"
    )


def write_config(path: Path, settings: Mapping[str, Any]) -> Path:
    """A new TOML file, stamped with the format's version and pnacq's."""
    stamp = {"format_version": FORMAT_VERSION, "pnacq_version": __version__}
    with path.open("xb") as file:
        tomli_w.dump(stamp | plain(settings), file)
    return path


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], append: bool = False) -> Path:
    """Rows may differ in their keys, but not from those appended to. Numbers keep all their digits."""
    rows = list(rows)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with path.open("a" if append else "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        if not file.tell():
            writer.writeheader()
        writer.writerows({name: _inert(value) for name, value in plain(row).items()} for row in rows)
    return path


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
