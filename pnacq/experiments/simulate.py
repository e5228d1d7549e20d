"""Measure one design."""

from dataclasses import replace
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.describe import open_folder
from pnacq.experiments.design import Design
from pnacq.experiments.exact.figures import Analysis
from pnacq.experiments.exact.searches import NoExactFigures, Rules
from pnacq.experiments.measurement import Measurement, measurement, model_is_right
from pnacq.experiments.options.base import Config
from pnacq.experiments.options.simulate import SimulateOptions
from pnacq.experiments.output.folder import write_csv
from pnacq.experiments.output.progress import progress
from pnacq.experiments.solve import design_from
from pnacq.experiments.trials import Job, run
from pnacq.experiments.workload import affordable_trials, refuse_if_endless, workload

DEFAULT_TRIALS, DEFAULT_SECONDS = 10_000, 6.0
MAX_UNASKED_S = 600


def simulate(config: Config = None, **given: Any) -> Measurement:
    """Run many searches, and count what they do."""
    options = SimulateOptions.load(config, given)
    if options.trials == 0:
        raise InputError("simulate needs at least one trial")
    design = design_from(options, sampled=options.level == "waveform")
    work = workload(design, options.level)
    trials = options.trials or affordable_trials(work, options.engine, DEFAULT_SECONDS, DEFAULT_TRIALS)
    refuse_if_endless(work, options.engine, trials, *([] if options.trials else [MAX_UNASKED_S]))
    files = open_folder(options.out, options, design.scenario, trials=trials)

    follow = too_rare_to_count(design, options.level, trials)
    job = Job(design, options.level, options.engine, options.seed, follow=follow)
    with progress("Simulating", trials) as advance:
        measured = measurement(design, run(job, trials, options.workers, advance), job.engine, job.level)
    if options.out:
        from pnacq.experiments.figures.times import plot_lock_chance
        from pnacq.experiments.output.figure import save

        files.append(write_csv(options.out / "simulate.csv", [measured.csv_row()]))
        files.append(save(plot_lock_chance([measured], title=options.title), options.out / "lock-time.png"))
    return replace(measured, title=options.title, files=files)


def too_rare_to_count(design: Design, level: str, trials: int) -> bool:
    """Whether to follow the policy with a posterior, which estimates rare false locks but takes time."""
    if not model_is_right(design, level):
        return False
    try:
        return Analysis(design).with_signal(Rules()).p_wrong * trials < 5
    except NoExactFigures:
        return True
