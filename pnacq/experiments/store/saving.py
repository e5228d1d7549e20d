"""The tables and figures of results that several commands save. matplotlib is imported only to draw."""

from pathlib import Path

from pnacq.experiments.results.base import plain
from pnacq.experiments.results.grid import Grid
from pnacq.experiments.results.measurement import Measurement
from pnacq.experiments.results.sweep import Sweep
from pnacq.experiments.results.trace import JointTrace, Trace
from pnacq.experiments.store.folder import write_csv


def save_measurement(measured: Measurement, table: Path, title: str | None) -> list[Path]:
    """Its table, and beside that the chance of lock against time."""
    return [write_csv(table, [measured.csv_row()]), save_lock_chance(measured, table.parent, title)]


def save_lock_chance(measured: Measurement, out: Path, title: str | None) -> Path:
    from pnacq.experiments.figures.style import save
    from pnacq.experiments.figures.times import plot_lock_chance

    return save(plot_lock_chance([measured], title=title), out / "lock-time.png")


def saved_trace(trace: Trace, out: Path | None, name: str = "trace") -> Trace:
    """The same trace, with its files added if there is a folder."""
    if out:
        from pnacq.experiments.figures.joint_trace import joint_figure
        from pnacq.experiments.figures.style import save
        from pnacq.experiments.figures.trace import plot_trace

        trace.files.append(write_csv(out / f"{name}.csv", map(plain, trace.dwells)))
        drawn = joint_figure(trace) if isinstance(trace, JointTrace) else plot_trace(trace)
        trace.files.append(save(drawn, out / f"{name}.png"))
    return trace


def save_sweep(result: Sweep | Grid, out: Path) -> None:
    """Adds to the result's files."""
    from pnacq.experiments.figures.grid import save_figures
    from pnacq.experiments.figures.style import save
    from pnacq.experiments.figures.sweep import plot_sweep

    result.files.append(write_csv(out / "sweep.csv", result.csv_rows()))
    if isinstance(result, Grid):
        result.files.extend(save_figures(result, out))
    else:
        result.files.append(save(plot_sweep(result), out / "sweep.png"))
