"""The SimPy model: a transmitter and a receiver on one clock, with an event for every dwell."""

from collections.abc import Callable, Generator

import numpy as np
import simpy

from pnacq.arrays import Floats
from pnacq.experiments.engine.step import COLUMNS, Rig, begin, finish, step
from pnacq.search.policies import GO_ON

# Called after each dwell, with the rig, the clock and the verdict.
Watch = Callable[[Rig, int, int], None]
Step = Callable[[Rig, int, np.random.Generator], tuple[int, int]]


def simpy_trial(
    rig: Rig, true_cell: int, rng: np.random.Generator, watch: Watch | None = None, step: Step = step
) -> Floats:
    """One acquisition. Returns its record, whose time is read off the SimPy clock."""
    clock = simpy.Environment()
    on_air = clock.event()

    def transmitter() -> Generator[simpy.Event, None, None]:
        rig.front.hide(true_cell, rng)
        yield on_air.succeed()

    def receiver() -> Generator[simpy.Event, None, int]:
        yield on_air
        begin(rig)
        verdict = GO_ON
        while verdict == GO_ON:
            now = int(clock.now)
            end, verdict = step(rig, now, rng)
            yield clock.timeout(int(end) - now)
            if watch:
                watch(rig, int(clock.now), verdict)
        return verdict

    clock.process(transmitter())
    verdict = clock.run(clock.process(receiver()))
    assert verdict is not None
    record = np.empty(COLUMNS)
    finish(rig, true_cell, int(clock.now), verdict, record)
    return record
