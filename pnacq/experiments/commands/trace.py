"""`pnacq trace`: one acquisition, dwell by dwell."""

from functools import partial
from typing import Any

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.experiments.commands import shared_config
from pnacq.experiments.engine import step
from pnacq.experiments.engine.clock import Process, simpy_trial
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.loops import watched_compiled_trial
from pnacq.experiments.engine.records import refuse_out_of_range
from pnacq.experiments.engine.trials import Block, Job, in_a_thread
from pnacq.experiments.engine.workload import duration
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.trace import TraceOptions
from pnacq.experiments.results.trace import DwellLog, Trace
from pnacq.experiments.solve import design_from
from pnacq.experiments.store.folder import open_folder
from pnacq.experiments.store.saving import saved_trace

# A search that is expected to pass either limit is refused. One that reaches it all the same is stopped.
MAX_DWELLS, MAX_COMPUTING_S = 200_000, 20


def trace(config: Config = None, *, process: Process | None = None, **given: Any) -> Trace:
    """The first trial that `simulate` runs with this seed, and with this `process`."""
    options = shared_config.load(TraceOptions, config, shared_config.with_process(given, process))
    if options.level == "audio":
        from pnacq.experiments.card.experiment import trace_on_card  # slow to import

        return trace_on_card(options)
    design = design_from(options, sampled=options.level == "waveform")
    job = Job(design, options.level, options.engine, options.seed, follow=True, process=process)
    most_dwells = _most_dwells(job)
    files = open_folder(options.out, options, design.truth, **shared_config.process_key(process))
    log = DwellLog(design)
    record = in_a_thread(job, partial(_first_trial, job, most_dwells, log))
    refuse_out_of_range(design.policy, record)
    return saved_trace(log.trace(record, options.title, files), options.out)


def _most_dwells(job: Job) -> int:
    """The dwells after which the search is stopped. They follow from estimates, so that a seed repeats."""
    dwells, seconds = job.work.dwells, job.work.seconds(job.engine)
    if dwells > MAX_DWELLS:
        raise InputError(f"this search takes some {dwells:.2g} dwells, and trace lists up to {MAX_DWELLS}")
    if seconds > MAX_COMPUTING_S:
        raise InputError(
            f"this search would take about {duration(seconds)} to compute, and trace allows "
            f"{MAX_COMPUTING_S} seconds: use {'--engine compiled' if job.engine == 'simpy' else 'simulate'}"
        )
    return min(MAX_DWELLS, int(dwells * MAX_COMPUTING_S / seconds))


def _first_trial(job: Job, most_dwells: int, log: DwellLog, halt: Ints) -> Floats:
    def watch(rig: step.Rig, now: int, verdict: int) -> None:
        if halt[0]:
            raise KeyboardInterrupt
        log(rig, now, verdict)

    rig = job.rig()
    rig = rig._replace(costs=rig.costs._replace(most_dwells=most_dwells))
    true_cells, rng = job.draw(Block(0, 1))
    if job.engine == "simpy":
        return simpy_trial(for_python(rig), int(true_cells[0]), rng, watch, job.process)
    return watched_compiled_trial(rig, int(true_cells[0]), rng, watch)
