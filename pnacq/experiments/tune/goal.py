"""What a tuned design must do, and the simulations that check it."""

import math
from typing import NamedTuple

from pnacq.experiments.catalogue import Parameters
from pnacq.experiments.design import Design
from pnacq.experiments.engine.assemble import tick_seconds
from pnacq.experiments.exact.figures import Analysis, obstacle
from pnacq.experiments.solve import meeting
from pnacq.experiments.tally import Tally
from pnacq.experiments.trials import Job, run
from pnacq.experiments.workload import affordable_trials, refuse_if_endless

# Each purpose has random numbers of its own. Stream 0, the one that `simulate` uses, confirms.
CONFIRM, SEARCH, CALIBRATE = 0, 1, 2
MAX_RUN_S = 300


class Effort(NamedTuple):
    """As many trials as take these seconds of one core, and no more than `trials`."""

    seconds: float
    trials: int


class Goal(NamedTuple):
    success: float
    p_lock: float | None  # by the scenario's deadline
    fixed: Parameters  # by the user
    seed: int
    workers: int | None

    def constrained(self, design: Design) -> bool:
        """Whether `success` decides the strictness."""
        return design.scenario.options.penalty is None and design.kind.strictness not in self.fixed

    def strict_enough(self, design: Design, precision: float = 0.0) -> Design:
        return meeting(design, self.success, precision) if self.constrained(design) else design

    def shortfall(self, design: Design) -> float:
        """By what factor the parameters that the user fixed make a design err too often; 1 if they do not."""
        fixes_strictness = design.kind.strictness in self.fixed and design.scenario.options.penalty is None
        if obstacle(design) or not (fixes_strictness or "passes" in self.fixed):
            return 1.0
        analysis = Analysis(design)
        risk = analysis.risk(self.success) if fixes_strictness else 0.0
        miss = analysis.miss(self.fixed["passes"]) if "passes" in self.fixed else 0.0
        return max(max(risk, 2 * miss) / (1 - self.success), 1.0)

    def trials(self, design: Design, effort: Effort, level: str = "statistic") -> int:
        return affordable_trials(Job(design, level, "compiled", self.seed).work, "compiled", *effort)

    def tally(
        self,
        design: Design,
        trials: int,
        stream: int,
        level: str = "statistic",
        p_present: float | None = None,
    ) -> Tally:
        job = Job(design, level, "compiled", self.seed, stream, obstacle(design) is not None, p_present)
        refuse_if_endless(job.work, "compiled", trials, MAX_RUN_S if stream != CONFIRM else math.inf)
        return run(job, trials, self.workers)

    def time_to_lock(
        self, design: Design, trials: int, stream: int, *, surely: bool = False
    ) -> tuple[float, float]:
        """With no deadline: the mean time, and that by which `p_lock` of the searches lock rightly.

        With `surely`, the second is at the upper end of its one-sided 95 % interval.
        """
        chance = self.p_lock or 0.9
        if surely:
            chance += min(1.645 * math.sqrt(chance * (1 - chance) / trials), (1 - chance) / 2)
        unhurried = design.but(design.scenario.but(deadline=None))
        tally, tick = self.tally(unhurried, trials, stream, p_present=1.0), tick_seconds(design)
        return tick * tally.ticks.total / trials, tick * tally.lock_ticks(chance)
