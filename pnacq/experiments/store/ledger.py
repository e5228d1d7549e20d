"""The record of a study's work: one line of JSON for each finished block, and for each thing decided."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.engine.trials.job import Block
from pnacq.experiments.engine.trials.series import Finished

LEAST_TO_FOLD = 2**24  # bytes


class Ledger:
    """What a study has decided and finished. It is in memory only, until `keep_in` gives it a file."""

    def __init__(self) -> None:
        self.decided: dict[str, Any] = {}
        self.finished: defaultdict[str, Finished] = defaultdict(Finished)
        self._file: BinaryIO | None = None
        self._fold_at = 0

    def read(self, path: Path) -> None:
        with path.open("rb") as file:
            for line in file:
                # What a broken line held is simply worked out again.
                with suppress(ValueError, KeyError, TypeError):
                    self._enter(json.loads(line))

    def keep_in(self, path: Path) -> None:
        """Write all anew, with each job's first blocks summed in one line, and append from then on."""
        self.close()
        replace_file(path, map(_line, self._entries()))
        self._file = path.open("ab")
        self._fold_at = 2 * self._file.tell() + LEAST_TO_FOLD

    def fold(self) -> None:
        """Shorten the file, if there is one, as `keep_in` does."""
        if self._file:
            self.keep_in(Path(self._file.name))

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # on a full disk, the half line that has been reported already
                self._file.close()
        self._file = None

    def decide(self, key: str, work_out: Callable[[], Any]) -> Any:
        """The value from the first time that this was asked."""
        if key not in self.decided:
            value = work_out()
            self._append({"decided": key, "value": value})
            self.decided[key] = json.loads(_line(value))
        return self.decided[key]

    def add(self, job: str, block: Block, tally: Tally) -> None:
        """Write a finished block to the file. In memory, its series puts it in `finished`."""
        if self._file:
            self._append({"job": job, "block": block.number, "tally": tally.to_json()})

    def _append(self, entry: dict[str, Any]) -> None:
        if self._file and self._file.tell() > self._fold_at:
            self.fold()
        if self._file:
            self._file.write(_line(entry))
            self._file.flush()

    def _enter(self, entry: dict[str, Any]) -> None:
        """Take in one line of the file."""
        if "decided" in entry:
            self.decided[entry["decided"]] = entry["value"]
            return
        tally, finished = Tally.from_json(entry["tally"]), self.finished[entry["job"]]
        if "blocks" in entry:
            finished.blocks, finished.total = entry["blocks"], tally
        else:
            finished.loose[Block(entry["block"], tally.trials)] = tally

    def _entries(self) -> Iterator[dict[str, Any]]:
        """The fewest lines that hold all that is known."""
        for key, value in self.decided.items():
            yield {"decided": key, "value": value}
        for job, finished in self.finished.items():
            if finished.total:
                yield {"job": job, "blocks": finished.blocks, "tally": finished.total.to_json()}
            for block, tally in finished.loose.items():
                yield {"job": job, "block": block.number, "tally": tally.to_json()}


def _line(entry: Any) -> bytes:
    return json.dumps(entry, separators=(",", ":"), default=lambda number: number.item()).encode() + b"\n"


def replace_file(path: Path, contents: Iterable[bytes]) -> None:
    """Whatever happens, the file is whole: the old one or the new."""
    new = path.with_name(f"{path.name}.new")
    try:
        with new.open("wb") as file:
            file.writelines(contents)
            file.flush()
            os.fsync(file.fileno())
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)
