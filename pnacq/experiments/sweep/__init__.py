"""The main job: acquisition time against d, or over a grid of any settings, exact and measured."""

from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.options.base import Config, without_idle
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.sweep.against_d import asked_ds, design_at, sweep_d, sweep_designs, sweep_of
from pnacq.experiments.sweep.folder import merged_values
from pnacq.experiments.sweep.grid import sweep_grid
from pnacq.experiments.sweep.grid_result import Grid, GridPoint
from pnacq.experiments.sweep.result import Point, Sweep
from pnacq.experiments.sweep.settings import settings_from
from pnacq.experiments.sweep.study import open_study

__all__ = [
    "Grid",
    "GridPoint",
    "Point",
    "Sweep",
    "asked_ds",
    "design_at",
    "sweep",
    "sweep_designs",
    "sweep_of",
]


def sweep(config: Config = None, **given: Any) -> Sweep | Grid:
    """Acquisition time against d. Each d gets the threshold, or level, that `success` needs.

    If any other setting is a list or a range, the result is a grid of all combinations.

    >>> grid = sweep(cells=10, d=5, cn0=[35, 45], trials=0)
    >>> [round(point.exact.mean_time_s, 5) for point in grid.points]
    [0.0303, 0.00303]
    """
    values = merged_values(config, given)
    if values.get("resume"):
        settings = settings_from(values)  # they must be the folder's, whether or not all of them count
    else:
        settings = without_idle(SweepOptions, settings_from, config, given, values)
    # A CONFIG's p_lock may be meant for `tune`.
    if given.get("p_lock") is not None and not (settings.options.retune and any(settings.values("deadline"))):
        raise InputError("--p-lock is a goal for tuning: give --retune and a --deadline too")
    if settings.options.level == "audio":
        from pnacq.experiments.loopback.experiment import sweep_on_card

        return sweep_on_card(settings.options)
    with open_study(settings) as study:
        return sweep_grid(study) if settings.is_grid else sweep_d(study)
