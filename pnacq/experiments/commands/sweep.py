"""`pnacq sweep`: acquisition time against d, or over a grid of any settings, exact and measured."""

from functools import partial
from pathlib import Path
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.commands import shared_config
from pnacq.experiments.options.base import without_idle
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.results.grid import Grid
from pnacq.experiments.results.sweep import Sweep
from pnacq.experiments.studies.against_d import course_against_d
from pnacq.experiments.studies.folder import resumed_values
from pnacq.experiments.studies.grid import course_of_grid
from pnacq.experiments.studies.pipeline import run_sweep
from pnacq.experiments.studies.settings import settings_from
from pnacq.experiments.studies.study import open_study


def sweep(config: Config = None, **given: Any) -> Sweep | Grid:
    """Acquisition time against d. Each d gets the threshold, or level, that `success` needs.

    If any other setting is a list or a range, the result is a grid of all combinations.

    >>> grid = sweep(cells=10, d=5, cn0=[35, 45], trials=0)
    >>> [round(point.exact.mean_time_s, 5) for point in grid.points]
    [0.0303, 0.00303]
    """
    merge = partial(shared_config.merge, SweepOptions)
    if isinstance((values := merge(config, given)).get("resume"), str | Path):
        # They must be the folder's settings, whether or not all of them count.
        settings = settings_from(resumed_values(values, config, given))
    else:
        settings = without_idle(merge, settings_from, config, given)
    # A CONFIG's p_lock may be meant for `tune`.
    if given.get("p_lock") is not None and not (settings.options.retune and any(settings.values("deadline"))):
        raise InputError("--p-lock is a goal for tuning: give --retune and a --deadline too")
    if settings.options.level == "audio":
        from pnacq.experiments.card.experiment import sweep_on_card  # slow to import

        return sweep_on_card(settings.options)
    with open_study(settings) as study:
        return run_sweep(study, course_of_grid(study) if settings.is_grid else course_against_d(study))
