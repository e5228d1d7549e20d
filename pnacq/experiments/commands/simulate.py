"""`pnacq simulate`: one design, by measurement."""

from dataclasses import replace
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.commands import shared_config
from pnacq.experiments.engine.clock import Process
from pnacq.experiments.engine.trials import Job, expected_trials, planned_trials, run
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import Rules
from pnacq.experiments.exact.strong_signal import holds_up_to_dbhz
from pnacq.experiments.model.design import Design
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.simulate import SimulateOptions
from pnacq.experiments.results.measurement import Measurement, measurement, model_is_right
from pnacq.experiments.results.progress import progress
from pnacq.experiments.solve import design_from
from pnacq.experiments.store.folder import open_folder
from pnacq.experiments.store.saving import save_measurement

DEFAULT_TRIALS, DEFAULT_SECONDS = 10_000, 6.0
COUNTABLE = 5  # false locks, expected in the whole run


def simulate(config: Config = None, *, process: Process | None = None, **given: Any) -> Measurement:
    """Run many searches, and count what they do.

    `process` is a generator function that runs in each trial, under SimPy. It is given a `Trial`.
    """
    options = shared_config.load(SimulateOptions, config, shared_config.with_process(given, process))
    if options.trials == 0:
        raise InputError("simulate needs at least one trial")
    design = design_from(options, sampled=options.level == "waveform")
    job = Job(design, options.level, options.engine, options.seed, process=process)
    trials = planned_trials(job, options.trials, options.precision, DEFAULT_SECONDS, DEFAULT_TRIALS)
    settled = {"trials": trials} if trials else {}
    files = open_folder(options.out, options, design.truth, **settled, **shared_config.process_key(process))

    expected = expected_trials(trials, options.precision)
    job = replace(job, follow=not process and _too_rare_to_count(design, options.level, expected))
    with progress("Simulating", expected) as advance:
        tally = run(job, trials, options.workers, advance, options.precision)
    measured = measurement(design, tally, job.engine, job.level, as_modelled=not process)
    if not (measured.misses_success and design.truth.is_as_assumed):
        measured = replace(measured, holds_up_to_dbhz=holds_up_to_dbhz(design))
    if options.out:
        files += save_measurement(measured, options.out / "simulate.csv", options.title)
    return replace(measured, title=options.title, files=files)


def _too_rare_to_count(design: Design, level: str, trials: int) -> bool:
    """Whether to follow the policy with a posterior, which estimates rare false locks but takes time."""
    if not model_is_right(design, level):
        return False
    try:
        return design.family.analysis(design).with_signal(Rules()).p_wrong * trials < COUNTABLE
    except NotCalculable:
        return True
