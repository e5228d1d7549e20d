"""Tables of printed values beside computed ones."""

from dataclasses import dataclass
from pathlib import Path

from rich.console import Group, RenderableType

from pnacq.experiments.results.base import Result, footer, table, text


@dataclass(frozen=True)
class Comparison:
    """One table of a paper's values beside ours."""

    name: str  # of its CSV file
    title: str
    rows: list[dict[str, object]]  # all with the same keys
    note: str = ""


@dataclass(frozen=True)
class Reproduction(Result):
    """All the tables of one paper."""

    paper: str
    title: str | None
    tables: list[Comparison]
    files: list[Path]

    def report(self) -> RenderableType:
        parts: list[RenderableType] = [text(self.title, "bold")] if self.title else []
        for each in self.tables:
            parts.append(table(each.title, list(each.rows[0]), (list(row.values()) for row in each.rows)))
            parts += [text(f"{each.note}\n")] if each.note else []
        return Group(*parts, footer([], self.files))
