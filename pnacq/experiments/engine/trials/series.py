"""One job's blocks, which may finish in any order but are added in theirs.

So neither the sums nor the point at which they are precise enough depend on workers or interruptions.
"""

import math
from dataclasses import dataclass, field

from pnacq.errors import InputError
from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.engine.trials.job import Block, Job
from pnacq.experiments.engine.workload import affordable_trials, refuse_if_endless

FEWEST_FOR_PRECISION = 200  # times are skewed, and fewer say too little about their spread
MOST_TRIALS = 10**12
MAX_UNASKED_S = 600  # of computing, where the user named no amount
UNSEEN_FALSE_LOCKS = 3  # when none is seen, up to so many were due, at 95 %
Z_95 = 1.96  # the half-width of a normal 95 % interval, in standard errors
# An acquisition time's standard deviation over its mean. One even pass has 0.58, and a geometric law 1.
USUAL_SPREAD = 0.7


@dataclass(eq=False)
class Finished:
    """The blocks of one job that need not be run again."""

    blocks: int = 0  # the first so many are summed in `total`
    total: Tally | None = None
    loose: dict[Block, Tally] = field(default_factory=dict)  # ahead of their turn, or cut short

    @property
    def trials(self) -> int:
        return self.total.trials if self.total else 0


def expected_trials(trials: int | None, precision: float | None) -> int:
    """A guess, before any trial is made."""
    needed = max((Z_95 * USUAL_SPREAD / precision) ** 2, FEWEST_FOR_PRECISION) if precision else MOST_TRIALS
    return min(math.ceil(needed), trials or MOST_TRIALS)


def planned_trials(
    job: Job, trials: int | None, precision: float | None, seconds: float, most: int
) -> int | None:
    """Those asked for, or what fits in `seconds` up to `most`; None if the precision alone decides."""
    if trials or precision:
        refuse_if_endless(job.work, job.engine, expected_trials(trials, precision))
        return trials
    trials = affordable_trials(job.work, job.engine, seconds, most)
    refuse_if_endless(job.work, job.engine, trials, MAX_UNASKED_S)
    return trials


class Series:
    """Runs until it has `trials`, or until its mean time has that `precision`, whichever comes first."""

    def __init__(
        self, job: Job, trials: int | None, precision: float | None = None, finished: Finished | None = None
    ) -> None:
        self.job, self.precision, self.finished = job, precision, finished or Finished()
        self.trials = trials or MOST_TRIALS
        self.expected = expected_trials(trials, precision)
        self.trial_s = job.work.seconds(job.engine)
        self.result: Tally | InputError | None = None
        self._penalty_ticks = (job.design.scenario.penalty or 0) / job.design.tick_s
        self._failures: dict[Block, InputError] = {}
        self._next = self.finished.blocks, self.finished.trials  # a block to hand out, and its first trial
        self._add_in_order()
        self._keep_last_block()

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.result else max(self.expected - self.finished.trials, 1) * self.trial_s

    def tally(self) -> Tally:
        """The sums, once it has ended. If a block failed, that error is raised."""
        if isinstance(self.result, InputError):
            raise self.result
        assert self.result is not None
        return self.result

    def hand_out(self, seconds: float) -> list[Block]:
        """Blocks to run, about that long together. None while it waits for those under way."""
        blocks: list[Block] = []
        number, start = max(self._next, (self.finished.blocks, self.finished.trials))
        wanted = 0 if self.result else self._wanted()
        while start < wanted and (seconds > 0 or not blocks):
            block = self._block(number, start)
            number, start = number + 1, start + block.trials
            if block not in self.finished.loose:
                blocks.append(block)
                seconds -= block.trials * self.trial_s
        self._next = number, start
        return blocks

    def take(self, block: Block, result: Tally | InputError) -> None:
        """Accept a block's result, in any order."""
        if isinstance(result, InputError):
            self._failures[block] = result
        else:
            self.finished.loose[block] = result
        self._add_in_order()

    def _keep_last_block(self) -> None:
        """An earlier run may have ended in mid-block, beyond the trials that are asked for now."""
        finished = self.finished
        last = max((block.trials for block in finished.loose if block.number == finished.blocks), default=0)
        if last and finished.trials + last > self.trials:
            self.trials, self.result = finished.trials + last, None
            self._add_in_order()

    def _block(self, number: int, start: int) -> Block:
        return Block(number, min(self.job.layout.size(number), self.trials - start))

    def _wanted(self) -> float:
        """How far ahead it is worth working. Blocks past the stopping point are not counted."""
        if not self.precision:
            return self.trials
        total = self.finished.total
        if total is None or total.trials < FEWEST_FOR_PRECISION:
            return min(FEWEST_FOR_PRECISION, self.trials)
        growth = max((total.precision / self.precision) ** 2, self._unseen(total) / self.precision)
        return min(max(total.trials * growth, total.trials + 1), self.trials)

    def _enough(self, total: Tally) -> bool:
        if total.trials >= self.trials:
            return True
        doubt = max(total.precision, self._unseen(total))
        return total.trials >= FEWEST_FOR_PRECISION and doubt <= (self.precision or -1)

    def _unseen(self, total: Tally) -> float:
        """The share that penalties could add to the mean time without showing in its spread."""
        return UNSEEN_FALSE_LOCKS * self._penalty_ticks / max(total.ticks.total, 1)

    def _add_in_order(self) -> None:
        """Add the loose blocks whose turn has come, and set `result` if that ends the series."""
        finished = self.finished
        while self.result is None:
            if finished.total and self._enough(finished.total):
                self.result = finished.total
                return
            block = self._block(finished.blocks, finished.trials)
            if block not in finished.loose:
                self.result = self._failures.get(block)
                return
            total = finished.total + finished.loose[block] if finished.total else finished.loose[block]
            if block.trials < self.job.layout.size(block.number):
                self.result = total  # the block stays loose: a longer run makes it again, whole
            else:
                finished.blocks, finished.total = block.number + 1, total
                finished.loose = {
                    each: tally for each, tally in finished.loose.items() if each.number > block.number
                }
