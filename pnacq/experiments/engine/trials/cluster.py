"""The same blocks on a dask.distributed cluster. Its workers need pnacq, but none of the user's files."""

import logging
import math
import pickle
import sys
import time
import warnings
import zlib
from collections.abc import Callable
from concurrent.futures import Future
from functools import lru_cache
from typing import Any

from pnacq import __version__
from pnacq.errors import InputError, RunError
from pnacq.experiments.engine.trials.job import Job, run_blocks
from pnacq.experiments.engine.trials.pools import Starter
from pnacq.kernel import KERNELS

# Seconds to wait for the scheduler, to wait for a worker, and between counts of the workers.
CONNECT_S, PATIENCE_S, RECOUNT_S = 10, 120, 2
LARGE_BYTES = 2**17  # a larger job goes to the cluster once, and not with each task


class Cluster:
    """A `Pool` on a Dask scheduler's workers."""

    task_s = 0.5  # the scheduler spends a millisecond or two on each

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: install pnacq[cluster]") from None
        self.address = address
        self._threads, self._counted_at, self._seen_at = 0, -math.inf, time.monotonic()
        # Dask would log, with tracebacks, what is reported here in one line.
        self._log = logging.getLogger("distributed.client")
        self._log_level = self._log.level
        self._log.setLevel(logging.CRITICAL)
        try:
            self.client = Client(address, timeout=CONNECT_S, set_as_default=False)
        except OSError:
            self._log.setLevel(self._log_level)
            raise RunError(f"no Dask scheduler answers at {address}") from None
        self.executor = self.client.get_executor(pure=False)

    def caller(self, function: Callable[..., Any], subject: object, own: type | None) -> Callable[..., Any]:
        """What starts `function(subject, ...)` on a worker. `own` is a user's policy in the subject."""
        packed: Any = _pack(subject, own)
        if len(packed) > LARGE_BYTES:
            # Unlike scattered data, a task's result outlives the worker that held it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                packed = self._asked(self.client.submit, bytes, packed, pure=False)

        def call(*arguments: object) -> Future[Any]:
            task: Future[Any] = self._asked(
                self.executor.submit, _on_worker, __version__, function, packed, *arguments
            )
            return task

        return call

    def starter(self, job: Job) -> Starter:
        return self.caller(run_blocks, job.bare(), job.design.family.user_class)

    def room(self) -> int:
        """Workers may come and go."""
        now = time.monotonic()
        if now > self._counted_at + RECOUNT_S:
            self._threads, self._counted_at = sum(self._asked(self.client.nthreads).values()), now
            if self._threads:
                self._seen_at = now
            elif now > self._seen_at + PATIENCE_S:
                raise RunError(f"the scheduler at {self.address} has had no worker for {PATIENCE_S} s")
        return 2 * self._threads + 2

    def close(self, *, early: bool = False) -> None:
        """The scheduler drops the tasks of a client that has left."""
        self.client.close()
        self._log.setLevel(self._log_level)

    def _asked(self, request: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """The result of a request to the scheduler, or a RunError if that is lost."""
        try:
            if self.client.status == "running":
                return request(*arguments, **keywords)
        except OSError:
            pass
        raise RunError(f"the scheduler at {self.address} is lost")


def _pack(subject: object, own: type | None) -> bytes:
    """A user's policy travels as code, with the functions that it has marked for compiling."""
    import cloudpickle  # type: ignore[import-untyped]

    kernels = [each for each in KERNELS if own and not each.__module__.startswith("pnacq.")]
    names = {
        each.__module__ for each in (own, *kernels) if each
    } - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names & sys.modules.keys()]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return zlib.compress(cloudpickle.dumps((subject, kernels)), 1)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=2)
def _unpack(packed: bytes) -> object:
    subject, kernels = pickle.loads(zlib.decompress(packed))
    KERNELS.extend(kernels)
    return subject


def _on_worker(version: str, function: Callable[..., Any], packed: bytes, *arguments: object) -> Any:
    """What a worker runs: `function` of the packed subject, if both ends have the same pnacq."""
    if version != __version__:
        raise RunError(f"a worker has pnacq {__version__}, and this is {version}: install the same on all")
    return function(_unpack(packed), *arguments)
