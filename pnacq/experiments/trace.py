"""One acquisition, dwell by dwell."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.experiments.catalogue import Parameters
from pnacq.experiments.describe import design_report, open_folder
from pnacq.experiments.design import Design
from pnacq.experiments.engine import step
from pnacq.experiments.engine.assemble import tick_seconds
from pnacq.experiments.engine.clock import simpy_trial
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.loops import refusing_what_does_not_compile
from pnacq.experiments.engine.records import refuse_out_of_range
from pnacq.experiments.options.base import Config
from pnacq.experiments.options.trace import TraceOptions
from pnacq.experiments.output.folder import write_csv
from pnacq.experiments.output.result import NOT_IN_JSON, Result, footer, plain, shown, table, text
from pnacq.experiments.solve import design_from
from pnacq.experiments.trials import Block, Job, in_a_thread
from pnacq.experiments.workload import duration
from pnacq.search.policies import ABSENT, GO_ON

# A search that is expected to pass either limit is refused. One that reaches it all the same is stopped.
MAX_DWELLS, MAX_COMPUTING_S = 200_000, 20
PICTURE_TIMES, PICTURE_CELLS = 400, 1024  # the posterior is kept at up to this many
PICTURE_WORK, FEWEST_PICTURE_TIMES = 2**25, 8  # each time reads every cell, so many cells get fewer times
ROWS_SHOWN = 40


@dataclass(frozen=True, slots=True)
class Dwell:
    time_s: float  # at its end
    cell: int  # of several, the one with the most evidence
    cells: int
    stage: int
    energy: float  # over the mean noise energy of one look
    llr: float
    posterior: float  # of that cell, afterwards


@dataclass(frozen=True)
class Trace(Result):
    policy: str
    parameters: Parameters
    true_cell: int | None
    locked_cell: int | None
    outcome: str
    time_s: float
    dwells: list[Dwell]
    files: list[Path]
    design: Design = field(metadata=NOT_IN_JSON, repr=False)
    posteriors: dict[float, Floats] = field(metadata=NOT_IN_JSON, repr=False)  # by time
    title: str | None = field(metadata=NOT_IN_JSON)

    def report(self) -> RenderableType:
        hard = self.design.kind.evidence == "hard"
        numbered = list(enumerate(self.dwells, 1))
        if len(numbered) > ROWS_SHOWN:
            numbered = numbered[: ROWS_SHOWN // 2] + numbered[-ROWS_SHOWN // 2 :]
        rows: list[list[object]] = []
        for number, each in numbered:
            if rows and number - 1 != rows[-1][0]:
                rows.append(["...", *[""] * 6])
            evidence = ("yes" if each.llr > 0 else "no") if hard else each.llr
            cell = each.cell if each.cells == 1 else f"{each.cell} +{each.cells - 1}"
            note = "true cell" if each.cell == self.true_cell else ""
            rows.append([number, each.time_s, cell, each.energy, evidence, each.posterior, note])
        columns = ["dwell", "time, s", "cell", "energy", "answer" if hard else "evidence", "posterior", ""]
        where = "" if self.locked_cell is None else f" on cell {self.locked_cell}"
        truth = "There was no signal." if self.true_cell is None else f"The true cell is {self.true_cell}."
        length = f"{len(self.dwells)} dwells, {shown(self.time_s)} s"
        ending = f"{self.outcome.capitalize()}{where} after {length}. {truth}"
        title = [text(self.title, "bold")] if self.title else []
        return Group(
            *title, design_report(self.design), table(None, columns, rows), footer([ending], self.files)
        )


class Recorder:
    """Watches a trial, and keeps its dwells and a thinned history of the posterior."""

    def __init__(self, design: Design) -> None:
        self.design, self.tick = design, tick_seconds(design)
        self.dwells: list[Dwell] = []
        self.rows = np.unique(np.linspace(0, design.cells, PICTURE_CELLS, endpoint=False, dtype=int))
        self.posteriors = {0.0: np.maximum.reduceat(design.prior, self.rows)}
        self.stride = 1
        self.most_times = min(max(PICTURE_WORK // design.cells, FEWEST_PICTURE_TIMES), PICTURE_TIMES)

    def __call__(self, rig: step.Rig, now: int, verdict: int) -> None:
        if rig.counts[step.DWELLS] == len(self.dwells):
            return  # the deadline cut this dwell short
        n, stage = rig.chosen[:2].tolist()
        index, looks = int(np.argmax(rig.llr[:n])), self.design.stages[stage].looks
        cell, z = int(rig.cells[index]), rig.z[index * looks : (index + 1) * looks]
        energy, posterior = float(np.vdot(z, z).real) / 2, rig.belief.weight(cell) / rig.belief.total()
        self.dwells.append(Dwell(now * self.tick, cell, n, stage, energy, float(rig.llr[index]), posterior))
        if len(self.dwells) % self.stride == 0 or verdict != GO_ON:
            self.posteriors[now * self.tick] = np.maximum.reduceat(rig.belief.posterior(), self.rows)
        if len(self.posteriors) > self.most_times and verdict == GO_ON:
            self.posteriors = dict(list(self.posteriors.items())[::2])
            self.stride *= 2

    def trace(self, record: Floats, title: str | None, files: list[Path]) -> Trace:
        """The result, given the trial's record. With a folder among `files`, it is saved there."""
        verdict, true_cell = int(record[step.VERDICT]), int(record[step.TRUE_CELL])
        refuse_out_of_range(self.design.policy, record)
        endings = {
            ABSENT: "gave up",
            step.LATE: "reached the deadline",
            step.ENDLESS: "was stopped, unfinished,",
        }
        result = Trace(
            self.design.policy,
            self.design.parameters,
            true_cell if true_cell >= 0 else None,
            verdict if verdict >= 0 else None,
            endings.get(verdict, "right lock" if record[step.RIGHT] else "false lock"),
            record[step.TICKS] * self.tick,
            self.dwells,
            files,
            self.design,
            self.posteriors,
            title,
        )
        if files:
            from pnacq.experiments.figures.trace import plot_trace
            from pnacq.experiments.output.figure import save

            rows = map(plain, self.dwells)
            files.append(write_csv(files[0].with_name("trace.csv"), rows))
            files.append(save(plot_trace(result), files[0].with_name("trace.png")))
        return result


def trace(config: Config = None, **given: Any) -> Trace:
    """The first trial that `simulate` runs with this seed."""
    options = TraceOptions.load(config, given)
    if options.level == "audio":
        from pnacq.experiments.loopback.experiment import trace_on_card

        return trace_on_card(options)
    design = design_from(options, sampled=options.level == "waveform")
    job = Job(design, options.level, options.engine, options.seed, follow=True)
    most_dwells = _most_dwells(job)
    files = open_folder(options.out, options, design.scenario)
    recorder = Recorder(design)
    record = in_a_thread(job, partial(_first_trial, job, most_dwells, recorder))
    return recorder.trace(record, options.title, files)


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


def _first_trial(job: Job, most_dwells: int, recorder: Recorder, halt: Ints) -> Floats:
    def watch(rig: step.Rig, now: int, verdict: int) -> None:
        if halt[0]:
            raise KeyboardInterrupt
        recorder(rig, now, verdict)

    rig = job.rig()
    rig = rig._replace(costs=rig.costs._replace(most_dwells=most_dwells))
    true_cells, rng = job.draw(Block(0, 1))
    if job.engine == "simpy":
        return simpy_trial(for_python(rig), int(true_cells[0]), rng, watch)
    from pnacq.experiments.engine.compiler import compiled_for

    with refusing_what_does_not_compile(rig):
        return simpy_trial(rig, int(true_cells[0]), rng, watch, compiled_for(step.step, rig, 0, rng))
