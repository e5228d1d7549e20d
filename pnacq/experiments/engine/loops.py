"""A block of trials, on either engine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.errors import InputError
from pnacq.experiments.engine.clock import simpy_trial
from pnacq.experiments.engine.compiler import compiled
from pnacq.experiments.engine.step import COLUMNS, ENDLESS, OUT_OF_RANGE, VERDICT, Rig, begin, finish, step
from pnacq.hw.front_end import FrontEnd
from pnacq.hw.simulated.impaired_waveform import ImpairedWaveform
from pnacq.hw.simulated.waveform import Waveform
from pnacq.kernel import kernel
from pnacq.search.policies import GO_ON

MAX_ENDLESS = 5  # a block ends early after this many searches that do not end


@kernel
def _trouble(verdict: float) -> int:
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
    from numba.core.errors import NumbaError

    records = np.empty((len(true_cells), COLUMNS))
    try:
        return records[: compiled(_trials, rig)(rig, true_cells, rng, records, halt)]
    except NumbaError as error:
        if type(rig.policy).__module__.startswith("pnacq."):
            raise
        lines = [line.strip() for line in str(error).splitlines()]
        cause = next((line for line in lines if line.startswith(("Untyped", "Unknown", "NRT"))), lines[1])
        raise InputError(f"the policy does not compile ({cause}): mend it, or use --engine simpy") from None


def simpy_trials(rig: Rig, true_cells: Ints, rng: np.random.Generator, halt: Ints) -> Floats:
    def watch(*_: object) -> None:
        if halt[0]:
            raise KeyboardInterrupt

    rig, records, trouble = for_python(rig), [], 0
    for cell in true_cells.tolist():
        records.append(simpy_trial(rig, cell, rng, watch))
        trouble += _trouble(records[-1][VERDICT])
        if trouble >= MAX_ENDLESS:
            break
    return np.array(records)


def for_python(rig: Rig) -> Rig:
    """The same rig, quicker to interpret: loops over samples are compiled, and all else stays Python."""
    sampled = isinstance(rig.front, Waveform | ImpairedWaveform) or hasattr(rig.front, "agreement")
    return rig._replace(front=_CompiledDwell(rig.front)) if sampled else rig


def _dwell(front: FrontEnd, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: Any) -> int:
    return front.dwell(cells, n, stage, now, z, rng)


class _CompiledDwell:
    def __init__(self, front: Any) -> None:
        self.front, self.hide, self.is_right = front, front.hide, front.is_right
        self.generic = compiled(_dwell, front)
        self.exact: Callable[..., int] | None = None

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        arguments = self.front, cells, int(n), int(stage), now, z, rng
        if self.exact is None:
            # Working out the arguments' types at each call would cost as much as the dwell.
            self.exact = self.generic.compile(tuple(map(self.generic.typeof_pyval, arguments)))  # type: ignore[attr-defined]
        return self.exact(*arguments)
