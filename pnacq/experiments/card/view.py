"""The search as it runs, in the terminal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from pnacq.arrays import Floats, Ints
from pnacq.experiments.card.onlooker import View
from pnacq.experiments.results.base import text
from pnacq.experiments.results.moment import Correlation, Lane, Moment, Spectrum

ROWS, FOOT_ROWS = 10, 4  # The lanes share the first. A race then fits 24 lines.
GAP, WIDEST = 3, 140
BLOCKS, PLAIN_BLOCKS = " ▁▂▃▄▅▆▇█", "    #####"


def terminal_picture(moment: Moment, width: int, ascii_only: bool = False) -> Text:
    """For each policy its posterior and its energies, and below them the spectrum and the peak."""
    half, rows = max((min(width, WIDEST) - GAP) // 2, 1), ROWS // len(moment.lanes)
    blocks, lines = PLAIN_BLOCKS if ascii_only else BLOCKS, []
    for lane in moment.lanes:
        lines.append(text(lane.heading, "bold"))
        lines += _beside(
            _posterior(lane, moment.true_cell, half, rows, blocks), _energies(lane, half, rows, blocks), half
        )
    lines += _beside(_spectrum(moment.spectrum, half, blocks), _peak(moment.peak, half, blocks), half)
    return Text("\n", no_wrap=True, overflow="crop").join([*lines, Text(moment.status)])


def _posterior(lane: Lane, true_cell: int, width: int, rows: int, blocks: str) -> list[Text]:
    """On a log scale. Where cells outnumber columns, the highest shows."""
    heights, columns = _spread(
        np.log(lane.posterior.clip(lane.floor) / lane.floor) / -np.log(lane.floor), width
    )
    marks = [" "] * len(heights)
    marks[columns[lane.cell]] = "^"
    if true_cell >= 0:
        marks[columns[true_cell]] = "*"
    styles = ["yellow" if column == columns[lane.cell] else "blue" for column in range(len(heights))]
    return [
        Text("Posterior. ^ here, * the hidden code", "dim"),
        *_bars(heights, styles, rows, blocks),
        Text("".join(marks), "bold"),
    ]


def _energies(lane: Lane, width: int, rows: int, blocks: str) -> list[Text]:
    """A column a dwell, or the highest of several. The threshold is a dashed line."""
    title = Text(lane.energy_title, "dim")
    if not len(lane.energies):
        return [title]
    starts = _starts(len(lane.energies), width)
    energies, thresholds = (
        np.maximum.reduceat(lane.energies, starts),
        np.fmax.reduceat(lane.thresholds, starts),
    )
    passed, probing = (
        np.logical_or.reduceat(each, starts) for each in (lane.energies > lane.thresholds, lane.probing)
    )
    styles = np.select([passed, probing], ["green", "magenta"], "cyan").tolist()
    lines = np.ceil(rows * thresholds / lane.top) - 1
    return [title, *_bars(energies / lane.top, styles, rows, blocks, lines)]


def _spectrum(spectrum: Spectrum, width: int, blocks: str) -> list[Text]:
    """In decibels. The code's part of each bar is drawn in `=`."""
    low, high = spectrum.range_db
    hertz = np.linspace(0, spectrum.hertz[-1], width)
    heard, code = (
        (10 * np.log10(np.interp(hertz, spectrum.hertz, each) + 1e-30) - low) / (high - low)
        for each in (spectrum.heard, spectrum.code)
    )
    lines = _bars(heard, ["bright_black"] * width, FOOT_ROWS, blocks)
    for row, line in enumerate(reversed(lines)):
        under = np.rint(code * FOOT_ROWS) > row
        lines[-1 - row] = Text().join(
            Text("=", "red") if is_code else line[column] for column, is_code in enumerate(under)
        )
    return [Text(spectrum.title("="), "dim"), *lines]


def _peak(peak: Correlation | None, width: int, blocks: str) -> list[Text]:
    if peak is None:
        return []
    heights, _ = _spread(peak.energies / peak.energies.max(), width)
    return [
        Text(f"Correlation at the lock on cell {peak.locked_cell}", "dim"),
        *_bars(heights, ["green"] * len(heights), FOOT_ROWS, blocks),
    ]


def _starts(count: int, width: int) -> Ints:
    """Of the values that share each column."""
    return np.arange(min(count, width)) * count // min(count, width)


def _spread(values: Floats, width: int) -> tuple[Floats, Ints]:
    """The columns' heights, and each value's column. Few values are set apart."""
    starts = _starts(len(values), width)
    apart = min(width // len(starts), 3)
    heights = np.zeros(apart * len(starts))
    heights[::apart] = np.maximum.reduceat(values, starts)
    return heights, apart * (np.searchsorted(starts, np.arange(len(values)), "right") - 1)


def _bars(
    heights: Floats, styles: Sequence[str], rows: int, blocks: str, dashes: Floats | None = None
) -> list[Text]:
    """Heights are from 0 to 1. `dashes` has a row for each column, to be marked unless the bar is there."""
    eighths, lines = np.rint(8 * rows * heights).astype(int), []
    for row in reversed(range(rows)):
        lines.append(Text())
        for column, height in enumerate((eighths - 8 * row).clip(0, 8)):
            dashed = dashes is not None and dashes[column] == row and blocks[height] == " "
            lines[-1].append(*(("-", "red") if dashed else (blocks[height], styles[column])))
    return lines


def _beside(left: list[Text], right: list[Text], width: int) -> list[Text]:
    for line in left:
        line.truncate(width, overflow="crop", pad=True)
    for line in right:
        line.truncate(width, overflow="crop")
    return [Text(" " * GAP).join([line, *right[row : row + 1]]) for row, line in enumerate(left)]


@contextmanager
def terminal_views(keep: bool) -> Iterator[list[View]]:
    """Empty unless stderr is a terminal. With `keep`, the last picture stays there."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield []
        return
    with Live(console=console, auto_refresh=False, transient=not keep, redirect_stdout=False) as live:
        plain = console.options.ascii_only
        yield [lambda now: live.update(terminal_picture(now, console.width, plain), refresh=True)]
