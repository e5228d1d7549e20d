"""The search as it runs: in the terminal and, on request, in a window."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, cast

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from pnacq.arrays import Floats
from pnacq.experiments.card.bench import Run, Watcher
from pnacq.experiments.engine.clock import Watch
from pnacq.experiments.engine.step import OWN, Rig
from pnacq.search.policies import GO_ON
from pnacq.search.policies.joint import Joint

REFRESH_S = 0.1
ROWS = 9


class Moment(NamedTuple):
    """A search just after a dwell, as the terminal and the window show it."""

    posterior: Floats
    cell: int  # The one dwelt on or, at the end, locked on.
    true_cell: int
    heading: str
    status: str

    @property
    def floor(self) -> float:
        """The foot of the bars."""
        return 0.01 / len(self.posterior)


def terminal_picture(moment: Moment, width: int, ascii_only: bool = False) -> Text:
    """Bars of the posterior, on a log scale. Where cells outnumber columns, the highest shows."""
    cells, margin = len(moment.posterior), 6
    columns = min(cells, max(width - margin, 1))
    wide = min(max((width - margin) // columns, 1), 3)
    starts = np.arange(columns) * cells // columns
    heights = np.log(np.maximum.reduceat(moment.posterior, starts).clip(moment.floor) / moment.floor)
    eighths = np.rint(8 * ROWS * heights / -np.log(moment.floor)).astype(int)
    here, truth = np.searchsorted(starts, [moment.cell, moment.true_cell], "right") - 1
    blocks = "    #####" if ascii_only else " ▁▂▃▄▅▆▇█"
    picture = Text(f"{moment.heading}\n", no_wrap=True, overflow="crop")
    for row in reversed(range(ROWS)):
        picture.append({ROWS - 1: "1", 0: f"{moment.floor:.0e}"}.get(row, "").rjust(margin - 1) + " ", "dim")
        for column, height in enumerate((eighths - 8 * row).clip(0, 8)):
            bar = (blocks[height] * max(wide - 1, 1)).ljust(wide)
            picture.append(bar, "yellow" if column == here else "blue")
        picture.append("\n")
    for mark, column in (("^", here), ("*", truth)):
        picture.append(f"{'':{margin + wide * column}}{mark}\n" if column >= 0 else "\n", "bold")
    picture.append("Bars: the posterior. ^ this cell. * the true cell, which the policy cannot see.\n", "dim")
    return picture.append(moment.status)


@contextmanager
def watching(window: Callable[[Moment], None] | None, trials: int, keep: bool) -> Iterator[Watcher | None]:
    """None if there is nowhere to show it. With `keep`, the last picture stays in the terminal."""
    console, views = Console(stderr=True), [window] if window else []
    with ExitStack() as stack:
        if console.is_terminal:
            live = Live(console=console, auto_refresh=False, transient=not keep, redirect_stdout=False)
            stack.enter_context(live)
            plain = console.options.ascii_only
            views.append(lambda now: live.update(terminal_picture(now, console.width, plain), refresh=True))
        yield _Throttle(views, trials).watcher if views else None


class _Throttle:
    """Shows the views some of the dwells: as many as they can draw in time, and the very last."""

    def __init__(self, views: list[Callable[[Moment], None]], trials: int):
        self.views, self.trials, self.due = views, trials, 0.0

    def watcher(self, run: Run, true_cell: int) -> Watch:
        def watch(rig: Rig, now: int, verdict: int) -> None:
            last = verdict != GO_ON and run.tally.trials + 1 == self.trials
            if last or time.monotonic() >= self.due:
                began = time.monotonic()
                moment = self._moment(run, true_cell, rig, now, verdict)
                for view in self.views:
                    view(moment)
                # A slow display gets fewer pictures, not the receiver's time.
                self.due = began + max(REFRESH_S, 3 * (time.monotonic() - began))

        return watch

    def _moment(self, run: Run, true_cell: int, rig: Rig, now: int, verdict: int) -> Moment:
        design, tally, tick = run.design, run.tally, run.design.tick_s
        cell = verdict if verdict >= 0 else int(rig.cells[0])
        doing = f"locked on cell {cell}" if verdict >= 0 else f"cell {cell}"
        heading = (
            f"{design.policy}, d = {design.stages[0].d:.3g}: trial {tally.trials + 1} of {self.trials}, "
            f"{now * tick:.2f} s, {doing}"
        )
        done, ticks, right = tally.trials, tally.ticks.total, tally.right
        if verdict != GO_ON:
            done, ticks, right = done + 1, ticks + now, right + (verdict == true_cell >= 0)
        mean = f"{ticks * tick / done:.3f} s" if done else "-"
        if exact := run.exact:
            mean += f" ({'calculated' if exact.approximation else 'exact'} {exact.mean_time_s:.3f} s)"
        status = f"Mean time {mean}; {right} of {done} right, {run.discarded} discarded"
        return Moment(_posterior(rig), cell, true_cell, heading, status)


def _posterior(rig: Rig) -> Floats:
    """A joint search keeps its own. On a calibrated link its timings are the cells."""
    if rig.keeper != OWN:
        return rig.belief.posterior()
    own = cast(Joint, rig.policy).posterior_of
    return np.asarray(own.by_frequency.sum(axis=0) / own.total_weight())
