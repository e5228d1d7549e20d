"""A card that is open and calibrated, and trials through it."""

import csv
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError, RunError
from pnacq.experiments.card.cards import hands_over
from pnacq.experiments.card.connection import Connection, open_connection
from pnacq.experiments.card.echoes import across_echoes
from pnacq.experiments.card.link import CardPlan
from pnacq.experiments.engine import step
from pnacq.experiments.engine.assemble import assemble, dwell_table
from pnacq.experiments.engine.clock import Watch
from pnacq.experiments.engine.fronts import cell_grid
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.live import live_race, live_rig, true_cells
from pnacq.experiments.engine.step import Rig
from pnacq.experiments.engine.tally import Tally, tally_of
from pnacq.experiments.model.design import Design
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.results.prediction import Prediction, prediction_or_none
from pnacq.experiments.results.progress import progress
from pnacq.hw.audio.band import measured_band
from pnacq.hw.audio.front_end import AudioFrontEnd, Scores
from pnacq.hw.audio.receiver import KEPT_CHIPS, Receiver
from pnacq.hw.front_end import FrontEnd
from pnacq.search.policies import ABSENT

MAX_DISCARDS = 10  # In a row.
LOG_COLUMNS = ("d", "trial", "true_cell", "locked_cell", "outcome", "dwells", "time_s", "policy")
ENDINGS = {ABSENT: "gave up", step.LATE: "deadline", step.ENDLESS: "endless"}


@dataclass
class Run:
    """The trials of one design, so far."""

    asked: Design  # As the theory has it, without echoes.
    design: Design  # With the hand-over that the latest calibration calls for.
    scores: Scores = field(default_factory=Scores)
    tally: Tally = field(default_factory=lambda: tally_of(np.empty(0)))
    echo_locks: int = 0
    discarded: int = 0
    last: Floats | None = None  # The latest trial's record.

    @cached_property
    def exact(self) -> Prediction | None:
        return prediction_or_none(self.asked)


# Given the runs that race and the next true cell, returns what is to watch each of their searches.
Watcher = Callable[[Sequence[Run], int], Sequence[Watch]]


@dataclass(frozen=True)
class Bench:
    """A calibrated receiver. `log` takes a row of `trials.csv`."""

    connection: Connection
    receiver: Receiver
    log: Callable[[tuple[object, ...]], object]

    @property
    def plan(self) -> CardPlan:
        return self.connection.plan

    def trials(
        self,
        runs: Sequence[Run],
        count: int,
        watchers: Sequence[Watcher],
        seconds: float = math.inf,
        cell: int | None = None,
    ) -> None:
        """Add `count` trials to these runs, all on the same sound, or as many as begin within `seconds`."""
        receiver, rigs = self.receiver, [self._rig(run, bool(watchers)) for run in runs]
        began, in_a_row = receiver.seconds, 0
        for drawn, rng in true_cells(runs[0].asked, self.plan.options.seed):
            true_cell = drawn if cell is None else cell
            watches = [
                _all_of(each) for each in zip(*(one(runs, true_cell) for one in watchers), strict=True)
            ]
            records = live_race([run.design for run in runs], rigs, true_cell, rng, watches)
            if records is None:
                in_a_row += 1
                self._discard(runs, true_cell, in_a_row)
                rigs = [self._rig(run, bool(watchers)) for run in runs]
                continue
            for run, rig, record in zip(runs, rigs, records, strict=True):
                self._add(run, record, rig)
            in_a_row = 0
            if runs[0].tally.trials == count or receiver.seconds - began > seconds:
                return

    def _rig(self, run: Run, watched: bool) -> Rig:
        """For the paths as they were last calibrated."""
        receiver = self.receiver
        if hands_over(receiver.tape.card):
            run.design = across_echoes(run.asked, receiver.calibration)
        design, threshold = run.design, run.design.stages[0].threshold
        if design.dwell_seconds.max() * receiver.link.chip_rate_hz > KEPT_CHIPS and self.plan.options.rival:
            raise InputError(f"in a race a dwell may last {KEPT_CHIPS} chips: raise --cn0")
        grid = cell_grid(design, len(receiver.code))
        front = AudioFrontEnd(
            receiver, grid, dwell_table(design), threshold if math.isfinite(threshold) else None
        )
        front.scores = run.scores
        return live_rig(design, front, follow=watched)

    def _discard(self, runs: Sequence[Run], true_cell: int, in_a_row: int) -> None:
        for run in runs:
            run.discarded += 1
            self.log(
                (run.design.stages[0].d, None, true_cell, None, "discarded", None, None, run.design.policy)
            )
        if in_a_row == MAX_DISCARDS:
            raise RunError(
                f"the sound broke up in {in_a_row} trials in a row: close other programs, or make "
                "the trials shorter with a higher --cn0 or fewer --cells"
            )
        self.receiver.recover()

    def _add(self, run: Run, record: Floats, rig: Rig) -> None:
        """Count a finished trial in its run, and log it."""
        design, verdict = run.design, int(record[step.VERDICT])
        echo = verdict >= 0 and cast(AudioFrontEnd, rig.front).is_echo(rig.hand_over.handed_over(verdict))
        outcome = ENDINGS.get(verdict) or ("right" if record[step.RIGHT] else "echo" if echo else "false")
        run.tally, run.echo_locks, run.last = run.tally + tally_of(record), run.echo_locks + echo, record
        cells = int(record[step.TRUE_CELL]), verdict if verdict >= 0 else None
        spent = int(record[step.DWELLS]), float(record[step.TICKS]) * design.tick_s
        self.log((design.stages[0].d, run.tally.trials, *cells, outcome, *spent, design.policy))


def _all_of(watches: Sequence[Watch]) -> Watch:
    def watch(rig: Rig, now: int, verdict: int) -> None:
        for each in watches:
            each(rig, now, verdict)

    return watch


def compile_ahead(design: Design) -> None:
    """Loops over frequencies and hypotheses are compiled, which takes too long to do during a search."""
    if design.scenario.parallel or design.family.needs_all_frequencies:
        with progress("Compiling, which takes half a minute the first time", None):
            for_python(assemble(design, cast(FrontEnd, None)))


@contextmanager
def open_bench(plan: CardPlan, command: CardOptions) -> Iterator[Bench]:
    """As `open_connection`, then calibrated, and with the log of trials open."""
    options = plan.options
    with open_connection(plan, command) as connection, ExitStack() as stack:
        with progress("Calibrating", None):
            receiver = Receiver(connection.tape, connection.volume, not options.no_noise)
        connection.calibration = receiver.calibration
        connection.band = connection.band or measured_band(connection.tape, receiver.calibration)
        if options.out is None:
            yield Bench(connection, receiver, lambda row: None)
            return
        # A line at a time, so that the finished trials outlast any ending.
        connection.files.append(options.out / "trials.csv")
        log = csv.writer(stack.enter_context(connection.files[-1].open("w", 1, "utf-8", newline="")))
        log.writerow(LOG_COLUMNS)
        yield Bench(connection, receiver, log.writerow)
