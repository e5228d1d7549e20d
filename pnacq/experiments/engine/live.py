"""Trials one after another through a front end whose signal is real: a sound card, or a recording."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from pnacq.arrays import Floats
from pnacq.experiments.engine.assemble import assemble
from pnacq.experiments.engine.clock import Watch, simpy_race
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.records import refuse_out_of_range
from pnacq.experiments.engine.step import NEVER, Rig
from pnacq.experiments.engine.trials.job import Block, Job
from pnacq.experiments.engine.workload import workload
from pnacq.experiments.model.design import Design
from pnacq.hw.front_end import FrontEnd, Glitch

BLOCK = 256


def live_trials(
    design: Design, front: FrontEnd, seed: int, *, longest_ticks: int = NEVER, block: int = BLOCK
) -> Iterator[tuple[int, Floats | None]]:
    """Without end: each trial's true cell, and its record or None if a glitch spoilt it.

    A search that reaches `longest_ticks` is late.
    """
    rig = live_rig(design, front, longest_ticks=longest_ticks)
    for cell, rng in true_cells(design, seed, block):
        records = live_race([design], [rig], cell, rng)
        yield cell, records[0] if records else None


def live_rig(design: Design, front: FrontEnd, *, follow: bool = False, longest_ticks: int = NEVER) -> Rig:
    rig = assemble(design, front, workload(design, "statistic").most_dwells, follow=follow)
    return for_python(rig._replace(costs=rig.costs._replace(deadline=min(rig.costs.deadline, longest_ticks))))


def true_cells(design: Design, seed: int, block: int = BLOCK) -> Iterator[tuple[int, np.random.Generator]]:
    """Each with its trial's generator. They are drawn `block` at a time, each block from its own seed."""
    job = Job(design, "statistic", "simpy", seed)
    for number in count():
        cells, rng = job.draw(Block(number, block))
        yield from ((cell, rng) for cell in cells.tolist())


def live_race(
    designs: Sequence[Design],
    rigs: Sequence[Rig],
    cell: int,
    rng: np.random.Generator,
    watches: Sequence[Watch] = (),
) -> list[Floats] | None:
    """One trial of each design, all on the same signal. None if a glitch spoilt them."""
    try:
        records = simpy_race(rigs, cell, rng, watches)
    except Glitch:
        return None
    for design, record in zip(designs, records, strict=True):
        refuse_out_of_range(design.policy, record)
    return records
