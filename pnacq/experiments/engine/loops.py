"""A block of trials, on either engine."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.experiments.engine.clock import Process, Watch, simpy_trial
from pnacq.experiments.engine.interpreted import for_python
from pnacq.experiments.engine.step import COLUMNS, ENDLESS, OUT_OF_RANGE, VERDICT, Rig, begin, finish, step
from pnacq.kernel import kernel
from pnacq.search.policies import GO_ON

MAX_ENDLESS = 5  # a block ends early after this many searches that do not end


@kernel
def _trouble(verdict: float) -> int:
    """How far this verdict goes towards ending its block early."""
    return 1 if verdict == ENDLESS else MAX_ENDLESS if verdict == OUT_OF_RANGE else 0


def _trials(rig: Rig, true_cells: Ints, rng: np.random.Generator, records: Floats, halt: Ints) -> int:
    trouble = 0
    for trial in range(len(true_cells)):
        rig.front.hide(true_cells[trial], rng)
        begin(rig)
        now, verdict = 0, GO_ON
        while verdict == GO_ON and not halt[0]:
            now, verdict = step(rig, now, rng)
        finish(rig, true_cells[trial], now, verdict, records[trial])
        trouble += _trouble(verdict)
        if halt[0] or trouble >= MAX_ENDLESS:
            return trial + 1
    return len(true_cells)


def compiled_trials(rig: Rig, true_cells: Ints, rng: np.random.Generator, halt: Ints) -> Floats:
    """A record for each trial. Another thread may set halt[0] to end the work at once."""
    from pnacq.experiments.engine.compiler import compiled

    records = np.empty((len(true_cells), COLUMNS))
    with refusing_what_does_not_compile(rig):
        return records[: compiled(_trials, rig)(rig, true_cells, rng, records, halt)]


@contextmanager
def refusing_what_does_not_compile(rig: Rig) -> Iterator[None]:
    from numba.core.errors import NumbaError

    try:
        yield
    except NumbaError as error:
        if type(rig.policy).__module__.startswith("pnacq."):
            raise
        lines = [line.strip() for line in str(error).splitlines()]
        cause = next((line for line in lines if line.startswith(("Untyped", "Unknown", "NRT"))), lines[1])
        raise InputError(f"the policy does not compile ({cause}): mend it, or use --engine simpy") from None


def watched_compiled_trial(rig: Rig, true_cell: int, rng: np.random.Generator, watch: Watch) -> Floats:
    """One trial's record. Each dwell is compiled, and `watch` is called between them."""
    from pnacq.experiments.engine.compiler import compiled_for

    with refusing_what_does_not_compile(rig):
        dwell = compiled_for(step, rig, 0, rng)
    rig.front.hide(true_cell, rng)
    begin(rig)
    now, verdict, record = 0, GO_ON, np.empty(COLUMNS)
    while verdict == GO_ON:
        now, verdict = dwell(rig, now, rng)
        watch(rig, now, verdict)
    finish(rig, true_cell, now, verdict, record)
    return record


def simpy_trials(
    rig: Rig, true_cells: Ints, rng: np.random.Generator, halt: Ints, process: Process | None = None
) -> Floats:
    """As `compiled_trials`. `process` runs in each trial."""
    flag = halt.data

    def watch(rig: Rig, now: int, verdict: int) -> None:
        if flag[0]:
            raise KeyboardInterrupt

    rig, records, trouble = for_python(rig), [], 0
    for cell in true_cells.tolist():
        records.append(simpy_trial(rig, cell, rng, watch, process))
        trouble += _trouble(records[-1][VERDICT])
        if trouble >= MAX_ENDLESS:
            break
    return np.array(records)
