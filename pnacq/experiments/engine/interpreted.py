"""The same rig, made quicker for Python to interpret. Its trials do not change."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.spectra import Spectra
from pnacq.experiments.engine.step import Rig
from pnacq.hw.simulated.impaired_waveform import ImpairedWaveform
from pnacq.hw.simulated.statistic import CodedStatistic
from pnacq.hw.simulated.waveform import Waveform
from pnacq.search.policies.joint import Joint


def for_python(rig: Rig) -> Rig:
    """Loops over samples, frequencies and hypotheses are compiled.

    All else stays Python, on views that yield plain numbers.
    """
    cells, z, llr, parts = rig.cells, rig.z, rig.llr, dict[str, Any]()
    if isinstance(rig.front, Waveform | ImpairedWaveform | CodedStatistic):
        parts["front"] = _PartlyCompiled(
            rig.front, dwell=(_dwell, cells, 0, 0, 0, z, np.random.default_rng(0))
        )
    if isinstance(rig.spectra, Spectra):
        parts["spectra"] = _PartlyCompiled(rig.spectra, transform_dwell=(_transform, cells, 0, 0, z))
    if isinstance(rig.policy, Joint):
        methods = {"reset": (_reset,), "choose": (_choose, cells), "observe": (_observe, cells, llr, 0)}
        parts["policy"] = _PartlyCompiled(rig.policy, **methods)
    if parts.keys() & {"spectra", "policy"}:
        parts["detector"] = _PartlyCompiled(rig.detector, weigh=(_weigh, cells, 0, 0, z, llr))
    faster = rig._replace(**parts)
    # A user's policy is promised real arrays.
    return _viewed(faster) if type(rig.policy).__module__.startswith("pnacq.") else faster


def _viewed(part: Any) -> Any:
    """Arithmetic on what a memoryview yields is several times quicker than on NumPy's scalars."""
    if isinstance(part, tuple):
        members = map(_viewed, part)
        return type(part)(*members) if hasattr(part, "_fields") else tuple(members)
    plain = isinstance(part, np.ndarray) and part.ndim == 1 and part.dtype.kind != "c"
    return part.data if plain else part


class _PartlyCompiled:
    """A part of a rig. Each method that is named has a function that calls it, and arguments of its types."""

    def __init__(self, part: Any, **methods: tuple[Any, ...]) -> None:
        from pnacq.experiments.engine.compiler import compiled_for

        self._part = part
        for name, (function, *arguments) in methods.items():
            setattr(self, name, partial(_on_arrays, compiled_for(function, part, *arguments), part))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._part, name)


def _on_arrays(exact: Callable[..., Any], *arguments: Any) -> Any:
    return exact(*[each.obj if type(each) is memoryview else each for each in arguments])


def _dwell(front: Any, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: Any) -> Any:
    return front.dwell(cells, n, stage, now, z, rng)


def _transform(spectra: Spectra, cells: Ints, n: int, stage: int, z: Complexes) -> None:
    spectra.transform_dwell(cells, n, stage, z)


def _weigh(detector: Any, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> Any:
    return detector.weigh(cells, n, stage, z, llr)


def _reset(policy: Joint) -> None:
    policy.reset()


def _choose(policy: Joint, cells: Ints) -> tuple[int, int]:
    return policy.choose(cells)


def _observe(policy: Joint, cells: Ints, llr: Floats, m: int) -> int:
    return policy.observe(cells, llr, m)
