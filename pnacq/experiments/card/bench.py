"""A card that is open and calibrated, and trials through it."""

import csv
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import cast

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError, RunError
from pnacq.experiments.card.cards import open_card, recording_notes
from pnacq.experiments.card.link import CardPlan
from pnacq.experiments.engine import step
from pnacq.experiments.engine.assemble import assemble, dwell_table
from pnacq.experiments.engine.clock import Watch
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.live import live_trials
from pnacq.experiments.engine.tally import Tally, tally_of
from pnacq.experiments.model.design import Design
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.results.prediction import Prediction, prediction_or_none
from pnacq.experiments.results.progress import progress
from pnacq.experiments.store.folder import open_folder
from pnacq.hw.audio.front_end import AudioFrontEnd, Scores
from pnacq.hw.audio.link import DEFAULT_VOLUME
from pnacq.hw.audio.receiver import Receiver
from pnacq.hw.audio.tape import Recorder, Tape
from pnacq.hw.front_end import FrontEnd
from pnacq.search.policies import ABSENT

MAX_DISCARDS = 10  # In a row.
LOG_COLUMNS = ("d", "trial", "true_cell", "locked_cell", "outcome", "dwells", "time_s")
ENDINGS = {ABSENT: "gave up", step.LATE: "deadline", step.ENDLESS: "endless"}


@dataclass
class Run:
    """The trials of one design, so far."""

    design: Design
    scores: Scores = field(default_factory=Scores)
    tally: Tally = field(default_factory=lambda: tally_of(np.empty(0)))
    echo_locks: int = 0
    discarded: int = 0
    last: Floats | None = None  # The latest trial's record.

    @cached_property
    def exact(self) -> Prediction | None:
        return prediction_or_none(self.design)


# Given the run and the next true cell, returns what is to watch that trial.
Watcher = Callable[[Run, int], Watch]


@dataclass(frozen=True)
class Bench:
    """A calibrated receiver, and the files written so far. `log` takes a row of `trials.csv`."""

    plan: CardPlan
    receiver: Receiver
    files: list[Path]
    log: Callable[[tuple[object, ...]], object]

    def trials(
        self,
        run: Run,
        count: int,
        watcher: Watcher | None,
        seconds: float = math.inf,
        cell: int | None = None,
    ) -> None:
        """Add `count` trials to the run, or as many as begin within `seconds` of sound."""
        design, receiver = run.design, self.receiver
        threshold = design.stages[0].threshold
        front = AudioFrontEnd(
            receiver, design.cells, dwell_table(design), threshold if math.isfinite(threshold) else None
        )
        front.scores = run.scores
        seed, watch = self.plan.options.seed, partial(watcher, run) if watcher else None
        began, in_a_row = receiver.seconds, 0
        for true_cell, record in live_trials(design, front, seed, watcher=watch, fixed_cell=cell):
            if record is None:
                run.discarded, in_a_row = run.discarded + 1, in_a_row + 1
                self.log((design.stages[0].d, None, true_cell, None, "discarded", None, None))
                if in_a_row == MAX_DISCARDS:
                    raise RunError(
                        f"the sound broke up in {in_a_row} trials in a row: close other programs, or make "
                        "the trials shorter with a higher --cn0 or fewer --cells"
                    )
                receiver.recover()
                continue
            self._add(run, record, front)
            in_a_row = 0
            if run.tally.trials == count or receiver.seconds - began > seconds:
                return

    def _add(self, run: Run, record: Floats, front: AudioFrontEnd) -> None:
        """Count a finished trial in its run, and log it."""
        design, verdict = run.design, int(record[step.VERDICT])
        echo = verdict >= 0 and front.is_echo(verdict)
        outcome = ENDINGS.get(verdict) or ("right" if record[step.RIGHT] else "echo" if echo else "false")
        run.tally, run.echo_locks, run.last = run.tally + tally_of(record), run.echo_locks + echo, record
        cells = int(record[step.TRUE_CELL]), verdict if verdict >= 0 else None
        spent = int(record[step.DWELLS]), float(record[step.TICKS]) * design.tick_s
        self.log((design.stages[0].d, run.tally.trials, *cells, outcome, *spent))


def compile_ahead(design: Design) -> None:
    """Loops over frequencies and hypotheses are compiled, which takes too long to do during a search."""
    if design.scenario.parallel or design.family.needs_all_frequencies:
        with progress("Compiling, which takes half a minute the first time", None):
            for_python(assemble(design, cast(FrontEnd, None)))


@contextmanager
def open_tape(plan: CardPlan, command: CardOptions) -> Iterator[tuple[Tape, list[Path]]]:
    """The card, and the files written so far. `command` has the options to save. An error cuts the sound."""
    options = plan.options
    if options.record and options.record.suffix.lower() != ".wav":
        raise InputError(f"--record writes a WAV file: end {options.record} in .wav")
    if options.record and options.record.exists():
        raise InputError(f"{options.record} exists, and is never overwritten: choose another --record")
    if options.record and not options.record.parent.is_dir() and options.record.parent != options.out:
        raise InputError(f"cannot record to {options.record}: there is no such folder")
    link = {name: getattr(options, name) for name in ("preset", "code", "cn0", "chip_rate", "carrier")}
    if options.no_noise or options.listen:
        link["cn0"] = None
    notes = recording_notes(options.model_copy(update=link)) if options.record else ""
    saved = command.model_copy(update=link | {"record": None})
    card, finished = open_card(plan), False
    with ExitStack() as stack:
        try:
            files = open_folder(options.out, saved, plan.truth)
            recorder = None
            if options.record:
                recorder = stack.enter_context(closing(Recorder(options.record, card.sample_rate_hz, notes)))
            yield Tape(card, plan.link, recorder), files
            finished = True
        finally:
            card.close(at_once=not finished)


@contextmanager
def open_bench(plan: CardPlan, command: CardOptions) -> Iterator[Bench]:
    """As `open_tape`, then calibrated, and with the log of trials open."""
    options = plan.options
    with open_tape(plan, command) as (tape, files), ExitStack() as stack:
        with progress("Calibrating", None):
            receiver = Receiver(tape, options.volume or DEFAULT_VOLUME, not options.no_noise)
        if options.out is None:
            yield Bench(plan, receiver, files, lambda row: None)
            return
        # A line at a time, so that the finished trials outlast any ending.
        files.append(options.out / "trials.csv")
        log = csv.writer(stack.enter_context(files[-1].open("w", 1, "utf-8", newline="")))
        log.writerow(LOG_COLUMNS)
        yield Bench(plan, receiver, files, log.writerow)
