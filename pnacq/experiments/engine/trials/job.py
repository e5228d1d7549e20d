"""A job is the trials of one design. It is cut into blocks, each with a seed of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.experiments.engine import loops
from pnacq.experiments.engine.assemble import assemble
from pnacq.experiments.engine.clock import Process
from pnacq.experiments.engine.fronts import simulated_front
from pnacq.experiments.engine.records import refuse_out_of_range
from pnacq.experiments.engine.step import ENDLESS, VERDICT, Rig
from pnacq.experiments.engine.tally import Tally, tally_of
from pnacq.experiments.engine.workload import Workload, workload
from pnacq.experiments.model.design import Design
from pnacq.hw.front_end import NO_SIGNAL

FIRST_BLOCK_S, MOST_IN_FIRST_BLOCK = 0.02, 4096
BLOCKS_A_DOUBLING, DOUBLINGS = 32, 6  # of a block's size. Every seeded result depends on these four
PILOT_SHARE = 0.1  # of the dwells after which a search is taken never to end


class Block(NamedTuple):
    """Trials that share a seed, which follows from the job's and from `number`."""

    number: int
    trials: int


class BlockSizes(NamedTuple):
    """All that a job's trials owe to the estimate of its work. A study keeps it, as estimates change."""

    first_block: int
    most_dwells: int
    blocks_a_doubling: int = BLOCKS_A_DOUBLING
    doublings: int = DOUBLINGS

    def size(self, number: int) -> int:
        """The first blocks are short, so that a small run is shared out evenly."""
        return self.first_block << min(number // self.blocks_a_doubling, self.doublings)


@dataclass(frozen=True, eq=False)
class Job:
    """The trials of one design, at one level and on one engine."""

    design: Design
    level: str
    engine: str
    seed: int
    stream: int = 0  # jobs that differ in this share no random numbers
    follow: bool = False  # keep a posterior even if the policy does not
    p_present: float | None = None  # if not the scenario's
    kept_layout: BlockSizes | None = None  # if not what the estimate of its work gives
    process: Process | None = None  # a user's, which runs in each trial under SimPy

    @cached_property
    def work(self) -> Workload:
        return workload(self.design, self.level)

    @cached_property
    def layout(self) -> BlockSizes:
        """The sizes of its blocks, which depend on neither the engine nor the number of trials."""
        if self.kept_layout:
            return self.kept_layout
        wanted = min(max(FIRST_BLOCK_S / self.work.seconds("compiled"), 1), MOST_IN_FIRST_BLOCK)
        # A power of two, so that the last digits of the estimate do not matter.
        return BlockSizes(1 << int(wanted).bit_length() - 1, self.work.most_dwells)

    @cached_property
    def cumulative_prior(self) -> Floats:
        return np.cumsum(self.design.true_prior)

    @property
    def chance_of_signal(self) -> float:
        return self.design.scenario.p_present if self.p_present is None else self.p_present

    def bare(self) -> "Job":
        """The same job without the tables that it has worked out, which grow with the cells."""
        return replace(self, design=self.design.bare(), kept_layout=self.layout)

    def rig(self) -> Rig:
        """Its policy, detector and simulated front end, with fresh state."""
        front = simulated_front(self.design, self.level)
        return assemble(self.design, front, self.layout.most_dwells, follow=self.follow)

    def draw(self, block: Block) -> tuple[Ints, np.random.Generator]:
        """The block's true cells, and the generator for all else."""
        truth, rng = (
            np.random.Generator(np.random.SFC64([self.seed, self.stream, block.number, part]))
            for part in (0, 1)
        )
        place, presence = truth.random((block.trials, 2)).T
        cells = np.searchsorted(self.cumulative_prior, place * self.cumulative_prior[-1], side="right")
        return np.where(presence < self.chance_of_signal, cells, NO_SIGNAL), rng


def block_records(job: Job, block: Block, halt: Ints | None = None) -> Floats:
    """Run a block: a record for each trial. Another thread may set halt[0] to end the work at once."""
    interpreted = partial(loops.simpy_trials, process=job.process)
    loop = loops.compiled_trials if job.engine == "compiled" else interpreted
    halt = np.zeros(1, np.int64) if halt is None else halt
    if block.number == 0 and job.design.family.user_class and job.design.scenario.deadline is None:
        _refuse_if_pilot_goes_on(job, loop, halt)
    records = loop(job.rig(), *job.draw(block), halt)
    refuse_out_of_range(job.design.policy, records)
    if np.count_nonzero(records[:, VERDICT] == ENDLESS) >= loops.MAX_ENDLESS:
        limit, cause = job.layout.most_dwells, f", as {reason}" if (reason := job.design.way_out) else ""
        raise InputError(f"searches go on past {limit:.2g} dwells without ending{cause}: give a --deadline")
    return records


def _refuse_if_pilot_goes_on(job: Job, loop: Callable[..., Floats], halt: Ints) -> None:
    """The work of a user's policy is only guessed, so try one search: with no signal, if there may be none.

    A policy that never gives up then runs until a false lock, far longer than the guess.
    """
    absent = job.chance_of_signal < 1
    limit = int(PILOT_SHARE * job.layout.most_dwells)
    pilot = replace(job, p_present=0.0 if absent else 1.0, kept_layout=BlockSizes(1, limit))
    if loop(pilot.rig(), *pilot.draw(Block(0, 1)), halt)[0, VERDICT] == ENDLESS:
        search = f"{limit:.2g} dwells with {'no' if absent else 'a'} signal"
        raise InputError(f"{job.design.policy} neither locks nor gives up in {search}: give a --deadline")


def run_blocks(job: Job, blocks: list[Block], halt: Ints | None = None) -> list[Tally | InputError]:
    """One task for a worker. A failure is a block's result too, so that it counts only in its turn."""
    results: list[Tally | InputError] = []
    try:
        for block in blocks:
            results.append(tally_of(block_records(job, block, halt)))
    except InputError as error:
        results += [error.with_traceback(None)] * (len(blocks) - len(results))
    return results
