"""Many trials of one design, in seeded blocks, on all cores. A seed's result does not depend on how many."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.engine import loops
from pnacq.experiments.engine.assemble import assemble
from pnacq.experiments.engine.fronts import simulated_front
from pnacq.experiments.engine.step import ENDLESS, OUT_OF_RANGE, VERDICT, Rig
from pnacq.experiments.tally import Tally, tally_of
from pnacq.experiments.workload import Workload, workload
from pnacq.hw.front_end import NO_SIGNAL

# The first blocks are short, so that a small run is shared out evenly. Later ones are up to 64 times longer.
FIRST_BLOCK_S, MOST_IN_FIRST_BLOCK = 0.02, 4096
BLOCKS_A_DOUBLING, DOUBLINGS = 32, 6
WORTH_PROCESSES_S = 8.0  # starting them costs a second or two


class Block(NamedTuple):
    number: int
    trials: int


@dataclass(frozen=True, eq=False)
class Job:
    design: Design
    level: str
    engine: str
    seed: int
    stream: int = 0  # jobs that differ in this share no random numbers
    follow: bool = False  # keep a posterior even if the policy does not
    p_present: float | None = None  # if not the scenario's

    @cached_property
    def work(self) -> Workload:
        return workload(self.design, self.level)

    @cached_property
    def cumulative_prior(self) -> Floats:
        return np.cumsum(self.design.true_prior)

    def blocks(self, trials: int) -> Iterator[Block]:
        """Their sizes depend on neither the engine nor `trials`, except that the last is cut short."""
        wanted = min(max(FIRST_BLOCK_S / self.work.seconds("compiled"), 1), MOST_IN_FIRST_BLOCK)
        # A power of two, so that the last digits of the estimate do not matter.
        first, number = 1 << int(wanted).bit_length() - 1, 0
        while trials > 0:
            size = first << min(number // BLOCKS_A_DOUBLING, DOUBLINGS)
            yield Block(number, min(size, trials))
            trials, number = trials - size, number + 1

    def rig(self) -> Rig:
        front = simulated_front(self.design, self.level)
        return assemble(self.design, front, self.work.most_dwells, follow=self.follow)

    def draw(self, block: Block) -> tuple[Ints, np.random.Generator]:
        """The block's true cells, and the generator for all else."""
        truth, rng = (
            np.random.Generator(np.random.SFC64([self.seed, self.stream, block.number, part]))
            for part in (0, 1)
        )
        place, presence = truth.random((block.trials, 2)).T
        cells = np.searchsorted(self.cumulative_prior, place * self.cumulative_prior[-1], side="right")
        p_present = self.design.scenario.options.p_present if self.p_present is None else self.p_present
        return np.where(presence < p_present, cells, NO_SIGNAL), rng


def block_records(job: Job, block: Block, halt: Ints | None = None) -> Floats:
    loop = loops.compiled_trials if job.engine == "compiled" else loops.simpy_trials
    halt = np.zeros(1, np.int64) if halt is None else halt
    records = loop(job.rig(), *job.draw(block), halt)
    if np.any(records[:, VERDICT] == OUT_OF_RANGE):
        raise InputError(
            f"{job.design.policy} chose a cell, a number of cells or a stage that does not exist"
        )
    if np.count_nonzero(records[:, VERDICT] == ENDLESS) >= loops.MAX_ENDLESS:
        raise InputError(
            f"searches go on past {job.work.most_dwells:.2g} dwells without ending: give a --deadline"
        )
    return records


def run_block(job: Job, block: Block, halt: Ints | None = None) -> Tally:
    return tally_of(block_records(job, block, halt))


def run_blocks(tasks: Iterable[tuple[Job, Block]], workers: int | None, processes: bool) -> Iterator[Tally]:
    """Each task's tally, in order. Only a few are under way at a time, so memory stays flat.

    Compiled blocks release the GIL and run in threads, which leaves the main thread free for Ctrl-C.
    """
    from joblib import cpu_count

    workers = min(workers or cpu_count(), 4 * (os.cpu_count() or 1))
    halt, pool = np.zeros(1, np.int64), _pool(workers, processes)
    pending: deque[Future[Tally]] = deque()
    try:
        for job, block in tasks:
            pending.append(pool.submit(run_block, job, block, halt))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        halt[0] = 1
        if isinstance(pool, ThreadPoolExecutor):
            pool.shutdown(wait=False, cancel_futures=True)
        elif pending:
            pool.shutdown(wait=False, kill_workers=True)  # type: ignore[call-arg]


def _pool(workers: int, processes: bool) -> Executor:
    if not processes or workers == 1:
        return ThreadPoolExecutor(workers)
    from joblib.externals.loky import get_reusable_executor

    pool: Executor = get_reusable_executor(workers)
    return pool


def run(job: Job, trials: int, workers: int | None, advance: Callable[[float], None] | None = None) -> Tally:
    """`advance` hears of each block's trials."""
    interpreted = job.engine == "simpy"
    processes = interpreted and trials * job.work.seconds("simpy") > WORTH_PROCESSES_S
    tasks = ((job, block) for block in job.blocks(trials))

    def counted() -> Iterator[Tally]:
        for tally in run_blocks(tasks, 1 if interpreted and not processes else workers, processes):
            if advance:
                advance(tally.trials)
            yield tally

    return reduce(add, counted())
