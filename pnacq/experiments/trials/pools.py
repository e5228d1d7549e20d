"""Where blocks run on this machine: compiled ones in threads, interpreted ones in processes."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.tally import Tally
from pnacq.experiments.trials.job import Block, Job, run_blocks

Task = Future[list[Tally | InputError]]
Starter = Callable[[list[Block]], Task]

_worker = threading.local()


class Pool(Protocol):
    task_s: float  # short blocks travel together, in tasks of about this long

    def starter(self, job: Job) -> Starter:
        """What starts this job's blocks."""

    def room(self) -> int:
        """How many tasks to keep under way."""

    def close(self, *, early: bool) -> None: ...


def cores(workers: int | None) -> int:
    if workers is None:
        from joblib import cpu_count

        return int(cpu_count())
    return min(workers, 4 * (os.cpu_count() or 1))


class Threads:
    """Compiled blocks release the GIL. The main thread stays free for Ctrl-C."""

    task_s = 0.0

    def __init__(self, workers: int) -> None:
        self.workers, self.halt = workers, np.zeros(1, np.int64)
        self.executor = ThreadPoolExecutor(
            workers, initializer=setattr, initargs=(_worker, "halt", self.halt)
        )

    def starter(self, job: Job) -> Starter:
        if job.engine == "compiled":
            _let_compiling_halt()
        return lambda blocks: self.executor.submit(run_blocks, job, blocks, self.halt)

    def room(self) -> int:
        return 2 * self.workers + 2

    def close(self, *, early: bool) -> None:
        self.halt[0] = 1
        self.executor.shutdown(wait=False, cancel_futures=True)


@cache
def _let_compiling_halt() -> None:
    """Python waits for its threads at exit, and compiling takes seconds: give up between numba's passes."""
    from numba.core import event

    def on_start(self: object, event: object) -> None:
        if getattr(_worker, "halt", [0])[0]:
            raise KeyboardInterrupt

    members: dict[str, Any] = {"on_start": on_start, "on_end": lambda self, event: None}
    event.register("numba:run_pass", type("Halter", (event.Listener,), members)())


class Processes:
    task_s = 0.1

    def __init__(self, workers: int) -> None:
        from joblib.externals.loky import get_reusable_executor

        self.workers = workers
        self.executor = get_reusable_executor(workers, initializer=_leave_ctrl_c_to_the_parent)

    def starter(self, job: Job) -> Starter:
        return partial(self.executor.submit, run_blocks, job.bare())

    def room(self) -> int:
        return 2 * self.workers

    def close(self, *, early: bool) -> None:
        if early:
            self.executor.shutdown(kill_workers=True)


def _leave_ctrl_c_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
