"""The copies of a run's inputs that its folder keeps, so that its CONFIG runs from anywhere."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.code_file import code_text
from pnacq.experiments.options.code import ARRAY, Given, items_of, pick_of
from pnacq.experiments.text_file import MAX_BYTES

INPUTS_NAME = "inputs"


class Copy(NamedTuple):
    name: str
    contents: bytes
    rows: str = ""  # what follows the name in its setting, such as ":1-36"

    @classmethod
    def of(cls, path: Path, rows: str = "") -> "Copy":
        try:
            if path.stat().st_size > MAX_BYTES or not path.is_file():
                raise InputError(f"{path} should be a file of at most {MAX_BYTES >> 20} MB")
            return cls(path.name, path.read_bytes(), rows)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None

    @property
    def place(self) -> str:
        """Within the folder."""
        return f"{INPUTS_NAME}/{digest(self.contents)[:8]}/{self.name}"

    def write_in(self, folder: Path) -> str:
        """Returns the setting that names it in that folder's CONFIG."""
        (folder / self.place).parent.mkdir(parents=True, exist_ok=True)
        (folder / self.place).write_bytes(self.contents)
        return self.place + self.rows


def digest(value: Any) -> str:
    """A short SHA-256, of bytes or of a value in JSON's types."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()[:20]


def code_copy(item: Given) -> Copy | None:
    """None for a built-in code."""
    if not isinstance(item, str):
        contents = f"{code_text(np.array(item))}\n".encode()
        return Copy(f"{ARRAY}-{digest(contents)[:6]}.txt", contents)
    pick = pick_of(item)
    return pick and Copy.of(pick.checked().path, pick.rows and f":{pick.rows}")


def copied_codes(folder: Path, setting: Given | list[Given]) -> Given | list[Given]:
    """Copy the user's own codes into the folder. Returns the setting as its CONFIG holds it."""
    items = items_of(setting if isinstance(setting, list) else [setting])
    stored = [
        copy.write_in(folder) if item != "none" and (copy := code_copy(item)) else item for item in items
    ]
    return setting if stored == items else stored if isinstance(setting, list) else stored[0]
