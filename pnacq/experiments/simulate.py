"""Measure one design."""

from dataclasses import replace
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.describe import open_folder
from pnacq.experiments.design import Design
from pnacq.experiments.exact import NoExactFigures
from pnacq.experiments.exact.figures import Analysis
from pnacq.experiments.exact.searches import Rules
from pnacq.experiments.measurement import Measurement, measurement, model_is_right
from pnacq.experiments.options.base import Config
from pnacq.experiments.options.simulate import PrecisionOptions, SimulateOptions
from pnacq.experiments.output.folder import write_csv
from pnacq.experiments.output.progress import progress
from pnacq.experiments.solve import design_from
from pnacq.experiments.trials import Job, expected_trials, run
from pnacq.experiments.workload import Workload, affordable_trials, refuse_if_endless, workload

DEFAULT_TRIALS, DEFAULT_SECONDS = 10_000, 6.0
MAX_UNASKED_S = 600


def simulate(config: Config = None, **given: Any) -> Measurement:
    """Run many searches, and count what they do."""
    options = SimulateOptions.load(config, given)
    if options.trials == 0:
        raise InputError("simulate needs at least one trial")
    design = design_from(options, sampled=options.level == "waveform")
    trials = trials_of(
        options, workload(design, options.level), options.engine, DEFAULT_SECONDS, DEFAULT_TRIALS
    )
    files = open_folder(options.out, options, design.scenario, **({"trials": trials} if trials else {}))

    expected = expected_trials(trials, options.precision)
    follow = too_rare_to_count(design, options.level, expected)
    job = Job(design, options.level, options.engine, options.seed, follow=follow)
    with progress("Simulating", expected) as advance:
        tally = run(job, trials, options.workers, advance, options.precision)
    measured = measurement(design, tally, job.engine, job.level)
    if options.out:
        from pnacq.experiments.figures.times import plot_lock_chance
        from pnacq.experiments.output.figure import save

        files.append(write_csv(options.out / "simulate.csv", [measured.csv_row()]))
        files.append(save(plot_lock_chance([measured], title=options.title), options.out / "lock-time.png"))
    return replace(measured, title=options.title, files=files)


def trials_of(
    options: PrecisionOptions, work: Workload, engine: str, seconds: float, most: int
) -> int | None:
    """Those asked for, or what fits in `seconds`; None if the precision alone decides."""
    asked = options.trials or options.precision
    trials = options.trials if asked else affordable_trials(work, engine, seconds, most)
    expected = expected_trials(trials, options.precision)
    refuse_if_endless(work, engine, expected, *([] if asked else [MAX_UNASKED_S]))
    return trials


def too_rare_to_count(design: Design, level: str, trials: int) -> bool:
    """Whether to follow the policy with a posterior, which estimates rare false locks but takes time."""
    if not model_is_right(design, level):
        return False
    try:
        return Analysis(design).with_signal(Rules()).p_wrong * trials < 5
    except NoExactFigures:
        return True
