"""What every typed result can do: become JSON, and print in a terminal or a notebook."""

import dataclasses
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

# Marks a dataclass field that is for Python alone: `field(metadata=NOT_IN_JSON)`.
NOT_IN_JSON = {"json": False}


class Result:
    """The base of frozen dataclasses. Their fields are the JSON keys."""

    def report(self) -> RenderableType:
        """What the terminal prints."""
        raise NotImplementedError

    def to_json(self) -> dict[str, Any]:
        return dict(plain(self))

    def __str__(self) -> str:
        """In the characters that stdout can take, so that `print` cannot fail."""
        encoding = Console().encoding
        return self._console(encoding).export_text().encode(encoding, "replace").decode(encoding)

    def _repr_html_(self) -> str:
        return self._console("utf-8").export_html(inline_styles=True, code_format="<pre>{code}</pre>")

    def _console(self, encoding: str) -> Console:
        file = io.TextIOWrapper(io.BytesIO(), encoding, "replace")  # rich picks its table rules to suit this
        console = Console(file=file, record=True, width=120, force_jupyter=False)
        console.print(self.report())
        return console


def plain(value: Any) -> Any:
    """`value` in JSON's types. What is undefined or infinite becomes None."""
    if isinstance(value, float):  # the commonest, by far
        return float(value) if math.isfinite(value) else None
    if dataclasses.is_dataclass(value):
        shown = [field.name for field in dataclasses.fields(value) if field.metadata.get("json", True)]
        return {name: plain(getattr(value, name)) for name in shown}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def text(words: object, style: str = "") -> Text:
    """Words shown as they are: no markup, and no control characters for the terminal to obey."""
    return Text("".join(c if c.isprintable() or c == "\n" else " " for c in str(words)), style=style)


def shown(value: object) -> str:
    """A value as a table prints it: five significant digits, and a dash for what is undefined."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e8 else f"{value:.5g}"
    return str(value)


def table(title: str | None, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Columns of numbers are set to the right. With no column names there is no header."""
    rows = list(rows)
    grid = Table(
        title=text(title, "bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_header=bool(columns),
        pad_edge=False,
        collapse_padding=True,
        min_width=min(len(title or ""), 78),
    )
    for index, name in enumerate(columns or [""] * len(rows[0])):
        words = not columns or any(shown(row[index])[:1].isalpha() for row in rows)
        grid.add_column(text(name), justify="left" if words else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(text(shown(value)) for value in row))
    return grid


def footer(notes: Iterable[str], files: Sequence[Path] = ()) -> Text:
    """The lines that end a report."""
    saved = [f"Saved in {files[0].parent}: {', '.join(file.name for file in files)}"] if files else []
    return text("\n".join([*notes, *saved]))
