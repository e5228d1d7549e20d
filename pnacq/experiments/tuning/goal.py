"""What a tuned design must do, and the simulations that check it."""

import math
from dataclasses import replace
from typing import NamedTuple

from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.engine.trials import Job, run
from pnacq.experiments.engine.workload import affordable_trials, refuse_if_endless
from pnacq.experiments.families.parameters import Strictness
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.options.design import RunOptions
from pnacq.experiments.solve import strict_enough

# Each purpose has random numbers of its own. Stream 0, the one that `simulate` uses, confirms.
CONFIRM, SEARCH, CALIBRATE, RECOUNT = 0, 1, 2, 100  # calibration's attempts take those between
MAX_RUN_S = 300
DEFAULT_P_LOCK = 0.9
# On a real link a design's cost has this share of its time on a weaker signal. One that takes 4 times as long
# there, and not 28 times, may then be half as slow again.
WEAKER_DB, WEAKER_SHARE = 3.0, 0.025


class Effort(NamedTuple):
    """As many trials as take these seconds of one core, and no more than `trials`."""

    seconds: float
    trials: int


class Goal(NamedTuple):
    """What is asked of `tune`."""

    success: float
    p_lock: float | None  # by the scenario's deadline
    fixed: Parameters  # by the user
    seed: int
    workers: int | None

    def constrained(self, design: Design) -> bool:
        """Whether `success` decides the strictness."""
        return design.scenario.penalty is None and self.strictness(design).name not in self.fixed

    @staticmethod
    def strictness(design: Design) -> Strictness:
        """Every policy that is tuned has one."""
        assert design.family.strictness
        return design.family.strictness

    def strict_enough(self, design: Design, precision: float = 0.0) -> Design:
        return strict_enough(design, self.success, precision) if self.constrained(design) else design

    def shortfall(self, design: Design) -> float:
        """By what factor the parameters that the user fixed make a design err too often; 1 if they do not."""
        fixes_strictness = self.strictness(design).name in self.fixed and design.scenario.penalty is None
        if not design.calculable or not (fixes_strictness or "passes" in self.fixed):
            return 1.0
        analysis = design.family.analysis(design)
        risk = analysis.risk(self.success) if fixes_strictness else 0.0
        miss = analysis.miss(self.fixed["passes"]) if "passes" in self.fixed else 0.0
        return max(max(risk, 2 * miss) / (1 - self.success), 1.0)

    def trials(self, design: Design, effort: Effort, level: str = "statistic") -> int:
        """How many this effort allows."""
        return affordable_trials(Job(design, level, "compiled", self.seed).work, "compiled", *effort)

    def tally(
        self,
        design: Design,
        trials: int,
        stream: int,
        level: str = "statistic",
        p_present: float | None = None,
    ) -> Tally:
        job = Job(design, level, "compiled", self.seed, stream, not design.calculable, p_present)
        refuse_if_endless(job.work, "compiled", trials, MAX_RUN_S if stream != CONFIRM else math.inf)
        return run(job, trials, self.workers)

    def time_to_lock(
        self, design: Design, trials: int, stream: int, *, surely: bool = False
    ) -> tuple[float, float]:
        """With no deadline: the mean time, and that by which `p_lock` of the searches lock rightly.

        With `surely`, the second is at the upper end of its one-sided 95 % interval.
        """
        chance = self.p_lock or DEFAULT_P_LOCK
        if surely:
            chance += min(1.645 * math.sqrt(chance * (1 - chance) / trials), (1 - chance) / 2)
        unhurried = design.in_scenario(deadline=None)
        tally, tick = self.tally(unhurried, trials, stream, p_present=1.0), design.tick_s
        return tick * tally.ticks.total / trials, tick * tally.lock_ticks(chance)


def on_weaker_signal(design: Design) -> Design:
    """A search that goes on until it has found it."""
    lasting = design.in_scenario(p_present=1.0, deadline=None).but(passes=None, absent_level=None)
    return lasting.facing(replace(lasting.truth, loss_db=WEAKER_DB))


def goal_of(options: RunOptions, fixed: Parameters, p_lock: float | None) -> Goal:
    """`p_lock` counts only with a deadline."""
    p_lock = (p_lock or DEFAULT_P_LOCK) if options.deadline else None
    # A false lock is no lock in time either, so false locks may use only a part of that allowance.
    success = max(options.success, 1 - (1 - p_lock) / 4) if p_lock else options.success
    return Goal(success, p_lock, fixed, options.seed, options.workers)
