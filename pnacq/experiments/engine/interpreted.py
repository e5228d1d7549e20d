"""The same rig, made quicker for Python to interpret. Its trials do not change."""

from typing import Any

import numpy as np

from pnacq.arrays import Complexes, Ints
from pnacq.experiments.engine.step import Rig
from pnacq.hw.front_end import FrontEnd
from pnacq.hw.simulated.impaired_waveform import ImpairedWaveform
from pnacq.hw.simulated.statistic import CodedStatistic
from pnacq.hw.simulated.waveform import Waveform


def for_python(rig: Rig) -> Rig:
    """Loops over samples are compiled. All else stays Python, on views that yield plain numbers."""
    if isinstance(rig.front, Waveform | ImpairedWaveform | CodedStatistic):
        rig = rig._replace(front=_CompiledDwell(rig.front, rig.cells, rig.z))
    # A user's policy is promised real arrays.
    return _viewed(rig) if type(rig.policy).__module__.startswith("pnacq.") else rig


def _viewed(part: Any) -> Any:
    """Arithmetic on what a memoryview yields is several times quicker than on NumPy's scalars."""
    if isinstance(part, tuple):
        members = map(_viewed, part)
        return type(part)(*members) if hasattr(part, "_fields") else tuple(members)
    plain = isinstance(part, np.ndarray) and part.ndim == 1 and part.dtype.kind != "c"
    return part.data if plain else part


def _dwell(front: FrontEnd, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: Any) -> int:
    return front.dwell(cells, n, stage, now, z, rng)


class _CompiledDwell:
    """A simulated front end whose `dwell` alone is compiled."""

    def __init__(self, front: Any, cells: Ints, z: Complexes) -> None:
        from pnacq.experiments.engine.compiler import compiled_for

        self.front, self.cells, self.hide, self.is_right = front, cells, front.hide, front.is_right
        self.transmitter, self.dwells = front.transmitter, front.dwells
        self.errors = getattr(front, "errors", None)
        self.exact = compiled_for(_dwell, front, cells, 0, 0, 0, z, np.random.default_rng(0))

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        return int(self.exact(self.front, self.cells, n, stage, now, z, rng))
