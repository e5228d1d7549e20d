"""Where blocks run on this machine: compiled ones in threads, interpreted ones in processes."""

import ctypes
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

import numpy as np

from pnacq.arrays import Ints
from pnacq.errors import InputError
from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.engine.trials.job import Block, Job, run_blocks

Task = Future[list[Tally | InputError]]
Starter = Callable[[list[Block]], Task]
Value = TypeVar("Value")

POLL_S = 0.25  # on Windows, Ctrl-C does not end a wait

_worker = threading.local()


class Pool(Protocol):
    """Where blocks run: threads, processes or a cluster."""

    task_s: float  # short blocks travel together, in tasks of about this long

    def starter(self, job: Job) -> Starter:
        """What starts this job's blocks."""

    def room(self) -> int:
        """How many tasks to keep under way."""

    def close(self, *, early: bool) -> None: ...


def cores(workers: int | None) -> int:
    """The workers to start: those asked for, within reason, or one for each core that may be used."""
    if workers is None:
        from joblib import cpu_count

        return int(cpu_count())
    return min(workers, 4 * (os.cpu_count() or 1))


class Threads:
    """Compiled blocks release the GIL. The main thread stays free for Ctrl-C.

    These are daemon threads, unlike a ThreadPoolExecutor's: a user's policy may loop for ever in compiled
    code, where nothing can stop it, and Python must be able to exit all the same.
    """

    task_s = 0.0

    def __init__(self, workers: int) -> None:
        self.halt, self._interprets_users_code = np.zeros(1, np.int64), False
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[Ints], Any]] | None] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    def starter(self, job: Job) -> Starter:
        return lambda blocks: self.submit(job, partial(run_blocks, job, blocks))

    def submit(self, job: Job, work: Callable[[Ints], Value]) -> Future[Value]:
        """`work` on this job is given the flag `halt`, and should end once that is set."""
        if job.engine == "compiled":
            _let_compiling_halt()
        self._interprets_users_code |= job.engine == "simpy" and bool(
            job.design.family.user_class or job.process
        )
        task: Future[Value] = Future()
        self._queue.put((task, work))
        return task

    def room(self) -> int:
        return 2 * len(self._threads) + 2

    def close(self, *, early: bool) -> None:
        self.halt[0] = 1
        for thread in self._threads:
            # The flag is read between dwells, and a user's policy may never finish this one.
            if early and self._interprets_users_code and thread.is_alive():
                _raise_in(thread, SystemExit)
        for _ in self._threads:
            self._queue.put(None)

    def _work(self) -> None:
        _worker.halt = self.halt
        while (queued := self._queue.get()) and not self.halt[0]:
            task, work = queued
            try:
                task.set_result(work(self.halt))
            except BaseException as error:
                if not self.halt[0]:  # after that, nobody waits for it
                    task.set_exception(error)


def _raise_in(thread: threading.Thread, error: type[BaseException]) -> None:
    """As soon as the thread next runs Python code."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(error))


def in_a_thread(job: Job, work: Callable[[Ints], Value]) -> Value:
    """The result of `work(halt)`. Meanwhile this thread hears Ctrl-C, as it would not in compiled code."""
    pool = Threads(1)
    task = pool.submit(job, work)
    try:
        while not task.done():
            wait([task], POLL_S)
    finally:
        pool.close(early=not task.done())
    return task.result()


@cache
def _let_compiling_halt() -> None:
    """Python waits for the compiler at exit, and compiling takes seconds: give up between numba's passes."""
    from numba.core import event

    def on_start(self: object, event: object) -> None:
        if getattr(_worker, "halt", [0])[0]:
            raise KeyboardInterrupt

    members: dict[str, Any] = {"on_start": on_start, "on_end": lambda self, event: None}
    event.register("numba:run_pass", type("Halter", (event.Listener,), members)())


class Processes:
    """Workers for SimPy, whose blocks hold the GIL. They are kept for the next run, unless it ends early."""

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
