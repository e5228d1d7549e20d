"""What the tuner may turn in a design, and where it starts."""

import math
from collections.abc import Collection
from typing import NamedTuple

from pnacq.experiments.families.parameters import TURN
from pnacq.experiments.model.design import STAGE_SUFFIXES, Design

DWELL_TURN, STRICTNESS_TURN = 1.2, 4.0
LONG_LOOK_D = 7  # about the longest look that the textbook link calls for
LOOKS_NAMES = tuple(f"looks{suffix}" for suffix in STAGE_SUFFIXES)


class Knob(NamedTuple):
    """Parameters that move together, by factors. One turn multiplies them by `step`."""

    names: tuple[str, ...]  # none for the strictness
    step: float


def short_coherence(design: Design) -> bool:
    """Whether the channel, or a Doppler search, makes several short looks better than one long one."""
    return design.scenario.coherence_s < design.scenario.seconds(LONG_LOOK_D) / design.truth.efficiency


def starting_point(design: Design, fixed: Collection[str]) -> Design:
    changes = design.family.tuning_start(design)
    return design.but(**{name: value for name, value in changes.items() if name not in fixed})


def knobs(design: Design, fixed: Collection[str]) -> list[Knob]:
    family, short = design.family, short_coherence(design)
    assert family.strictness
    free = [name for name in design.parameters if name not in fixed and name != family.strictness.name]
    dwells = tuple(name for name in free if name in family.dwell_names)
    if family.evidence.coherent and not (short and family.evidence.knows_phase):
        dwells = ()  # for a coherent sum shorter is always a little better, and only costs computing
    found = [Knob(dwells, DWELL_TURN)] if short and dwells else [Knob((name,), DWELL_TURN) for name in dwells]
    for name in free:
        turns = family.known[name].tuned_up_to is not None and design.parameters[name] != 0
        if turns or (short and name in LOOKS_NAMES):
            found.append(Knob((name,), TURN))
    # When a false lock only costs time, nothing but time sets the strictness.
    if design.scenario.penalty is not None and family.strictness.name not in fixed:
        found.append(Knob((), STRICTNESS_TURN))
    return found


def turned(design: Design, knob: Knob, turns: float, *, whole: bool = True) -> Design:
    """Without `whole`, looks may be fractions, which keeps a calculated cost smooth."""
    factor, family = knob.step ** min(max(turns, -100), 100), design.family
    if not knob.names:
        assert family.strictness
        return design.at_looseness(min(max(design.looseness * factor, 1e-300), family.strictness.loosest))
    changes = {}
    for name in knob.names:
        parameter = family.known[name]
        value = min(
            max(design.parameters[name] * factor, parameter.low), parameter.tuned_up_to or parameter.high
        )
        changes[name] = round(value) if parameter.whole and whole else value
    return design.but(**changes)


def whole_looks(design: Design) -> Design:
    return design.but(
        **{name: math.floor(design.parameters[name] + 0.5) for name in design.parameters.keys() & LOOKS_NAMES}
    )
