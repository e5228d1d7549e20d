"""Trials one after another through a front end whose signal is real: a sound card, or a recording."""

from collections.abc import Callable, Iterator
from itertools import count

from pnacq.arrays import Floats
from pnacq.experiments.engine.assemble import assemble
from pnacq.experiments.engine.clock import Watch, simpy_trial
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.records import refuse_out_of_range
from pnacq.experiments.engine.step import NEVER
from pnacq.experiments.engine.trials.job import Block, Job
from pnacq.experiments.model.design import Design
from pnacq.hw.front_end import FrontEnd, Glitch


def live_trials(
    design: Design,
    front: FrontEnd,
    seed: int,
    *,
    watcher: Callable[[int], Watch] | None = None,
    fixed_cell: int | None = None,
    longest_ticks: int = NEVER,
    block: int = 256,
) -> Iterator[tuple[int, Floats | None]]:
    """Without end: each trial's true cell, and its record or None if a glitch spoilt it.

    `watcher` is given the true cell, and returns what is to watch that trial. A search that reaches
    `longest_ticks` is late. The true cells are drawn `block` at a time, each block from a seed of its own.
    """
    job = Job(design, "statistic", "simpy", seed)
    rig = assemble(design, front, job.work.most_dwells, follow=watcher is not None)
    rig = for_python(rig._replace(costs=rig.costs._replace(deadline=min(rig.costs.deadline, longest_ticks))))
    for number in count():
        cells, rng = job.draw(Block(number, block))
        for cell in cells.tolist() if fixed_cell is None else [fixed_cell] * block:
            try:
                record = simpy_trial(rig, cell, rng, watcher(cell) if watcher else None)
            except Glitch:
                yield cell, None
                continue
            refuse_out_of_range(design.policy, record)
            yield cell, record
