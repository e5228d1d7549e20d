"""A study's folder: its settings, copies of its inputs, and a lock that admits one run at a time."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from pnacq import __version__
from pnacq.errors import InputError
from pnacq.experiments.families.own import is_own, stored_name
from pnacq.experiments.options.base import SET
from pnacq.experiments.options.config import (
    FIRST_RELEASE,
    FORMAT_VERSION,
    Config,
    read_config,
    saved_by_first_release,
)
from pnacq.experiments.options.grid import WEIGHTS
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.store.folder import CONFIG_NAME, claim_folder, write_config
from pnacq.experiments.store.ledger import replace_file
from pnacq.experiments.studies.identity import Identity, copy_of
from pnacq.experiments.studies.settings import Settings

STUDY_NAME, LEDGER_NAME, LOCK_NAME = "study.json", "blocks.jsonl", ".lock"
AMOUNT = ("trials", "precision")


class Header(NamedTuple):
    """What `study.json` holds."""

    format_version: int
    pnacq_version: str
    settings: Identity


def resumed_values(values: dict[str, Any], config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
    """A resumed sweep has its folder's settings, unless a CONFIG states them again. `values` has both."""
    folder = Path(values["resume"])
    read_header(folder)
    if Path(given.get("out") or folder).resolve() != folder.resolve():
        raise InputError("--resume adds to its own folder: leave out --out")
    if config is None:
        values = SweepOptions.merge(folder / CONFIG_NAME, given)
    elif not values.keys() & AMOUNT:
        values |= {name: value for name, value in read_config(folder / CONFIG_NAME).items() if name in AMOUNT}
    return values | {"out": folder}


def read_header(folder: Path) -> Header:
    try:
        stored = json.loads((folder / STUDY_NAME).read_bytes())
        if stored["format_version"] == FORMAT_VERSION:
            return Header(FORMAT_VERSION, stored["pnacq_version"], dict(stored["settings"]))
    except OSError as error:
        raise InputError(f"{folder} holds no sweep to resume: {STUDY_NAME}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / STUDY_NAME} is damaged") from None
    raise InputError(f"{folder} has a format_version that this pnacq does not know: upgrade pnacq")


def lock(folder: Path) -> AbstractContextManager[object]:
    """Held from now until the context ends. The system lets go of it when a process is killed."""
    try:
        return FileLock(folder / LOCK_NAME).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is using {folder}: wait for it, or stop it") from None


def start_folder(folder: Path, settings: Settings, identity: Identity) -> AbstractContextManager[object]:
    """Claim and lock a new study's folder, and write its settings and copies of its inputs there."""
    if (folder / STUDY_NAME).exists():
        raise InputError(
            f"{folder} holds a sweep already: go on with it by --resume, or choose another --out"
        )
    claim_folder(folder, config_of(settings))
    held = lock(folder)
    for name in WEIGHTS:
        for value in settings.values(name):
            if copy := copy_of(name, value):
                copy.write_in(folder)
    header = Header(FORMAT_VERSION, __version__, identity)
    replace_file(folder / STUDY_NAME, [json.dumps(header._asdict(), indent=1).encode(), b"\n"])
    return held


def note_changes(folder: Path, options: SweepOptions) -> None:
    """So that the next resume aims as high as this one, and has its title."""
    stored = read_config(folder / CONFIG_NAME) if (folder / CONFIG_NAME).exists() else {}
    asked = {
        name: getattr(options, name) for name in (*AMOUNT, "title") if getattr(options, name) is not None
    }
    wanted = {name: value for name, value in stored.items() if name not in AMOUNT} | asked
    if stored and wanted != stored:
        new = folder / f"{CONFIG_NAME}.new"
        new.unlink(missing_ok=True)
        # The stamp says by whose rules the settings were accepted.
        stamp = {"pnacq_version": FIRST_RELEASE} if saved_by_first_release(folder / CONFIG_NAME) else {}
        write_config(new, stamp | wanted).replace(folder / CONFIG_NAME)


def with_copies(settings: Settings, folder: Path) -> Settings:
    """The settings with the folder's copies of their files, as the user's own may change meanwhile."""

    def copied(name: str, value: Any) -> Any:
        copy = copy_of(name, value) if isinstance(value, str) else None
        return f"{folder / copy.place}{copy.rows}" if copy and (folder / copy.place).is_file() else value

    for name in (*WEIGHTS, "code"):
        settings = settings.mapped(name, partial(copied, name))
    return settings


def config_of(settings: Settings) -> dict[str, Any]:
    """The settings as the folder's CONFIG holds them: axes as lists, and weights by their copies."""
    single = {name: value for name, value in settings.options if name not in ("out", "resume", "scheduler")}
    single = {name: _stored(name, value) for name, value in single.items() if value not in (None, [])}
    lists = {name: list(map(partial(_stored, name), axis)) for name, axis in settings.axes.items()}
    parameters = {name.removeprefix(SET): lists.pop(name) for name in list(lists) if name.startswith(SET)}
    return single | lists | {"set": single["set"] | parameters}


def _stored(name: str, value: Any) -> Any:
    """One value, as `config_of` holds it."""
    if name in WEIGHTS and (copy := copy_of(name, value)):
        return copy.place
    if name == "policy" and is_own(value):
        return stored_name(value)
    return "none" if value is None else value
