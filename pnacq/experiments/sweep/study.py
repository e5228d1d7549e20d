"""A sweep's work, kept so that it can be interrupted and resumed."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import copyfile

from pnacq import __version__
from pnacq.errors import InputError, RunError
from pnacq.experiments.design import Design
from pnacq.experiments.engine.assemble import tick_seconds
from pnacq.experiments.options.base import FORMAT_VERSION
from pnacq.experiments.output.folder import CONFIG_NAME
from pnacq.experiments.output.progress import progress
from pnacq.experiments.output.result import plain
from pnacq.experiments.sweep import folder
from pnacq.experiments.sweep.identity import difference, digest, identity_of
from pnacq.experiments.sweep.ledger import Ledger
from pnacq.experiments.sweep.settings import Settings, with_policies_loaded
from pnacq.experiments.tally import Tally
from pnacq.experiments.trials import Block, Job, Layout, Series, run_here, run_on
from pnacq.experiments.trials.cluster import Cluster


def changes_of_meaning(design: Design) -> list[str]:
    """How this design's trials differ from the first release's. They are part of its blocks' name."""
    several = design.correlators > 1 or design.kind.search == "group"
    return ["a move is to any new cell"] * bool(several and design.scenario.options.switch_time)


class Study:
    """Nothing is written before `begin`, so that bad input leaves no folder behind."""

    def __init__(self, asked: Settings, held: ExitStack) -> None:
        self._asked, self._held = asked, held
        self.out, self.identity = asked.options.out, identity_of(asked)
        self.ledger = held.enter_context(closing(Ledger()))
        self.cluster: Cluster | None = None
        self.resumable = False
        self.notes: list[str] = []
        self._names: dict[Series, str] = {}
        self._digest, self._begun_with = digest(self.identity), __version__
        if asked.options.resume:
            self._reopen(asked.options.resume)
        self.settings = with_policies_loaded(asked)

    def _reopen(self, out: Path) -> None:
        header = folder.read_header(out)
        if differs := difference(header.settings, self.identity):
            raise InputError(f"{out} is a study with other settings: {differs}")
        self._held.enter_context(folder.lock(out))
        self.identity, self.resumable = header.settings, True
        self._digest, self._begun_with = digest(header.settings), header.pnacq_version
        if (out / folder.LEDGER_NAME).exists():
            self.ledger.read(out / folder.LEDGER_NAME)
        if self._asked.options.trials == 0 and self.ledger.finished:
            raise InputError(
                f"--trials 0 would drop the measurements from the results in {out}: leave it out"
            )
        if header.pnacq_version != __version__:
            self.notes.append(f"This study was begun with pnacq {header.pnacq_version}.")

    def begin(self) -> list[Path]:
        """Returns the files to tell the user of."""
        options = self.settings.options
        if options.scheduler:
            self.cluster = self._held.enter_context(closing(Cluster(options.scheduler)))
        if self.out is None:
            return []
        if options.resume:
            folder.note_changes(self.out, options)
        else:
            self._held.enter_context(folder.start_folder(self.out, self._asked, self.identity))
        self.resumable = True
        self.ledger.keep_in(self.out / folder.LEDGER_NAME)
        self.settings = folder.with_copies(self.settings, self.out)
        return [self.out / CONFIG_NAME]

    def series(self, key: str, job: Job, trials: int | None) -> Series:
        """The job that `key` names in this study, with the blocks that it has already."""
        options = self.settings.options
        # What follows from an estimate stays as it was first decided, since estimates change.
        layout = Layout(*self.ledger.decide(f"layout, {key}", lambda: job.layout))
        job = job if layout == job.layout else replace(job, kept_layout=layout)
        if trials and not options.trials:
            trials = self.ledger.decide(f"trials, {key}", lambda: trials)
        design = job.design
        trial = plain(design.parameters), design.sampled, f"{tick_seconds(design):.9e}", job.level, job.engine
        name = digest(
            [
                FORMAT_VERSION,
                self._digest,
                key,
                *trial,
                job.seed,
                job.stream,
                job.layout,
                *changes_of_meaning(design),
            ]
        )
        series = Series(job, trials, options.precision, self.ledger.finished[name])
        series.job, self._names[series] = job.bare(), name
        return series

    def run(self, all_series: list[Series]) -> None:
        options = self.settings.options
        self._keep_outdated_results()
        with progress("Sweeping", sum(each.seconds_left for each in all_series)) as advance:

            def heard(series: Series, block: Block, tally: Tally) -> None:
                self.ledger.add(self._names[series], block, tally)
                advance(block.trials * series.trial_s)

            if self.cluster:
                run_on(self.cluster, all_series, heard)
            else:
                run_here(all_series, options.workers, heard)
        self.ledger.fold()
        tallies = [each.result for each in all_series if isinstance(each.result, Tally)]
        if rough := sum(tally.precision > options.precision for tally in tallies if options.precision):
            self.notes.append(
                f"--trials ended {rough} of {len(tallies)} measurements short of the precision."
            )
        if options.trials and any(tally.trials > options.trials for tally in tallies):
            self.notes.append("Where the folder held more trials than were asked for, all are counted.")

    def _keep_outdated_results(self) -> None:
        """Another version's blocks that no job claims stay in the ledger, and their table beside the new."""
        claimed = set(self._names.values())
        outdated = [name for name, held in self.ledger.finished.items() if held.total or held.loose]
        if not self.out or self._begun_with == __version__ or claimed.issuperset(outdated):
            return
        table, kept = self.out / "sweep.csv", self.out / f"sweep-{Path(self._begun_with).name}.csv"
        if self.ledger.decide("outdated table kept", lambda: table.exists() and bool(copyfile(table, kept))):
            where = f" Its table is kept in {kept.name}."
        else:
            where = ""
        self.notes.append(
            f"{len(set(outdated) - claimed)} of its measurements rest on a model that has since been "
            f"corrected, and are made afresh.{where}"
        )

    def how_to_resume(self) -> str:
        scheduler = self.settings.options.scheduler
        words = [
            "pnacq",
            "sweep",
            "--resume",
            str(self.out),
            *(["--scheduler", scheduler] if scheduler else []),
        ]
        return f"The finished blocks are kept. Go on with: {shlex.join(words)}" if self.resumable else ""


@contextmanager
def open_study(settings: Settings) -> Iterator[Study]:
    with ExitStack() as held:
        study = Study(settings, held)
        try:
            yield study
        except KeyboardInterrupt:
            raise KeyboardInterrupt(study.how_to_resume()) from None
        except InputError:
            raise
        except Exception as error:
            if not study.resumable:
                raise
            known = isinstance(error, RunError | OSError)
            cause = (
                (getattr(error, "strerror", None) or error) if known else f"{type(error).__name__}: {error}"
            )
            raise RunError(f"{str(cause).rstrip('.')}. {study.how_to_resume()}") from error
