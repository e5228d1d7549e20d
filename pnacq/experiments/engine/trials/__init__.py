"""Many trials, in seeded blocks, on all cores or a cluster. A seed's result does not depend on where."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from pickle import PicklingError
from queue import Empty, SimpleQueue
from typing import TypeVar

from pnacq.errors import InputError, RunError
from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.engine.trials.job import Block, Job
from pnacq.experiments.engine.trials.pools import (
    POLL_S,
    Pool,
    Processes,
    Starter,
    Task,
    Threads,
    cores,
    in_a_thread,
)
from pnacq.experiments.engine.trials.series import Series, expected_trials, planned_trials

__all__ = ["Block", "Job", "expected_trials", "in_a_thread", "planned_trials", "run", "run_here", "run_on"]

WORTH_PROCESSES_S = 8.0  # starting them costs a second or two
MOST_OPEN_CELLS = 2**20  # each job under way holds tables of its cells

Heard = Callable[[Series, Block, Tally], None]
Value = TypeVar("Value")


def run(
    job: Job,
    trials: int | None,
    workers: int | None,
    advance: Callable[[float], None] | None = None,
    precision: float | None = None,
) -> Tally:
    """One job's trials on this machine, summed.

    `advance` hears of each block's trials. With a `precision`, `trials` is a limit.
    """
    series = Series(job, trials, precision)
    run_here([series], workers, lambda _, block, __: advance(block.trials) if advance else None)
    return series.tally()


def run_here(all_series: Sequence[Series], workers: int | None, heard: Heard) -> None:
    """As `run_on`, on this machine: in threads, or in processes if SimPy has enough to do."""
    for engine in ("compiled", "simpy"):
        if not (group := [each for each in all_series if each.job.engine == engine and not each.result]):
            continue
        long = sum(each.seconds_left for each in group) > WORTH_PROCESSES_S
        count = cores(workers) if engine == "compiled" or long else 1
        pool: Pool = Processes(count) if engine == "simpy" and count > 1 else Threads(count)
        try:
            run_on(pool, group, heard)
        finally:
            pool.close(early=not all(each.result for each in group))


def run_on(pool: Pool, all_series: Sequence[Series], heard: Heard) -> None:
    """Until each has its result. `heard` is told of every block as it finishes.

    Only a few tasks are under way at a time, so memory stays flat.
    """
    waiting = deque(each for each in all_series if not each.result)
    begun: dict[Series, Starter] = {}
    under_way: dict[Task, tuple[Series, list[Block]]] = {}
    ended: SimpleQueue[Task] = SimpleQueue()

    def start_one() -> bool:
        for series, start in begun.items():
            if blocks := series.hand_out(pool.task_s):
                task = start(blocks)
                under_way[task] = series, blocks
                task.add_done_callback(ended.put)
                return True
        if waiting and sum(each.job.design.cells for each in begun) < MOST_OPEN_CELLS:
            series = waiting.popleft()
            begun[series] = pool.starter(series.job)
            return True
        return False

    while waiting or begun:
        room = pool.room()
        while len(under_way) < room and start_one():
            pass
        try:
            task = ended.get(timeout=POLL_S)
        except Empty:
            continue
        series, blocks = under_way.pop(task)
        for block, result in zip(blocks, result_of(task), strict=True):
            if not isinstance(result, InputError):
                heard(series, block, result)
            series.take(block, result)
        if series.result and begun.pop(series, None):
            series.job = series.job.bare()


def result_of(task: Future[Value]) -> Value:
    """The task's result, with a failure of its pool in words."""
    try:
        return task.result()
    except CancelledError:
        raise RunError("the scheduler is lost, or has dropped a task") from None
    except PicklingError:
        raise InputError("your process or policy cannot be sent to other cores: give workers=1") from None
