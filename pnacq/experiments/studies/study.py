"""A sweep's work, kept so that it can be interrupted and resumed."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import copyfile
from typing import Any

from pnacq import __version__
from pnacq.errors import InputError, RunError
from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.engine.trials import run_here, run_on
from pnacq.experiments.engine.trials.cluster import Cluster
from pnacq.experiments.engine.trials.job import Block, BlockSizes, Job
from pnacq.experiments.engine.trials.series import Series
from pnacq.experiments.families.base import Family
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.config import FIRST_RELEASE, FORMAT_VERSION
from pnacq.experiments.results.base import plain
from pnacq.experiments.results.progress import progress
from pnacq.experiments.store.copies import digest
from pnacq.experiments.store.folder import CONFIG_NAME
from pnacq.experiments.store.ledger import Ledger
from pnacq.experiments.studies import folder
from pnacq.experiments.studies.corrections import changed_trials, was_solved_wrongly
from pnacq.experiments.studies.identity import difference, identity_of
from pnacq.experiments.studies.settings import Settings, with_policies_loaded

CORRECTED = ", corrected"  # ends the ledger's name for a design that is decided a second time


class Study:
    """A sweep's settings, ledger and folder. `held` closes what it opens.

    Nothing is written before `begin`, so that bad input leaves no folder behind.
    """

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
        """Lock a stored study and read its ledger, if its settings are those asked for."""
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
        """Claim the folder and join the cluster, if there are such. Returns the files written."""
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

    def designs(self, key: str, solved: list[Design]) -> list[Design]:
        """As they were first decided: another version's solver may differ in the last digits."""
        key += CORRECTED * (self._begun_with == FIRST_RELEASE and any(map(was_solved_wrongly, solved)))
        decided = self.ledger.decide(key, lambda: [design.parameters for design in solved])
        return [replace(solved[0], parameters=parameters) for parameters in decided]

    def decided_design(self, key: str, truth: Truth, family: Family, work_out: Callable[[], Any]) -> Any:
        """The same for one point of a grid, which is then not worked out again."""
        # A user's policy has just the parameters given, so there is no solver's answer to keep.
        if family.user_class:
            return work_out()
        if self._begun_with == FIRST_RELEASE and "parameters" in (stored := self.ledger.decided.get(key, {})):
            key += CORRECTED * was_solved_wrongly(
                Design(truth, family, stored["parameters"], stored["sampled"])
            )
        return self.ledger.decide(key, work_out)

    def series(self, key: str, job: Job, trials: int | None) -> Series:
        """The job that `key` names in this study, with the blocks that it has already."""
        options = self.settings.options
        # What follows from an estimate stays as it was first decided, since estimates change.
        layout = BlockSizes(*self.ledger.decide(f"layout, {key}", lambda: job.layout))
        job = job if layout == job.layout else replace(job, kept_layout=layout)
        if trials and not options.trials:
            trials = self.ledger.decide(f"trials, {key}", lambda: trials)
        design = job.design
        trial = plain(design.parameters), design.sampled, f"{design.tick_s:.9e}", job.level, job.engine
        seeding = job.seed, job.stream, job.layout
        name = digest([FORMAT_VERSION, self._digest, key, *trial, *seeding, *changed_trials(design)])
        series = Series(job, trials, options.precision, self.ledger.finished[name])
        series.job, self._names[series] = job.bare(), name
        return series

    def run(self, all_series: list[Series]) -> None:
        """Run each series to its end, noting every finished block in the ledger."""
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
        done = self.ledger.decide(
            "outdated table kept", lambda: table.exists() and bool(copyfile(table, kept))
        )
        where = f" Its table is kept in {kept.name}." if done else ""
        self.notes.append(
            f"{len(set(outdated) - claimed)} of its measurements rest on a model that has since been "
            f"corrected, and are made afresh.{where}"
        )

    def how_to_resume(self) -> str:
        scheduler = self.settings.options.scheduler
        words = ["pnacq", "sweep", "--resume", str(self.out)]
        words += ["--scheduler", scheduler] if scheduler else []
        return f"The finished blocks are kept. Go on with: {shlex.join(words)}" if self.resumable else ""


@contextmanager
def open_study(settings: Settings) -> Iterator[Study]:
    """A failure or an interruption inside says how to resume, once there is something to resume."""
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
            cause = f"{type(error).__name__}: {error}"
            if isinstance(error, RunError | OSError):
                cause = str(getattr(error, "strerror", None) or error)
            raise RunError(f"{cause.rstrip('.')}. {study.how_to_resume()}") from error
