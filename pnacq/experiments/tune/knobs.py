"""What the tuner may turn in a design, and where it starts."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pnacq.experiments.catalogue import RANGES, Parameters
from pnacq.experiments.design import Design
from pnacq.experiments.solve import coherence_seconds, loosened, looseness_of, loosest

TAILS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5)


class Knob(NamedTuple):
    """Parameters that move together, by factors. One turn multiplies them by `step`."""

    names: tuple[str, ...]
    step: float


def short_coherence(design: Design) -> bool:
    """Whether the channel, or a Doppler search, makes several short looks better than one long one."""
    scenario = design.scenario
    return coherence_seconds(scenario) < scenario.seconds(7) / scenario.efficiency


def starting_point(design: Design, fixed: Collection[str]) -> Design:
    scenario, given, changes = design.scenario, design.parameters, {}
    if short_coherence(design) and "d" not in fixed:
        longest = scenario.d_of(coherence_seconds(scenario))
        for name in given.keys() & {"d", "d2", "d3"}:
            if design.kind.evidence != "hard":
                changes[name] = min(given[name], longest)
                continue
            wanted = 6.0 if design.kind.start[name] is None else given[name]
            changes[name] = longest
            changes[name.replace("d", "looks")] = max(round((wanted / longest) ** 2.4), 1)
    if given.get("leave") == 0 and scenario.options.switch_time:
        changes["leave"] = 0.5
    return design.but(None, **{name: value for name, value in changes.items() if name not in fixed})


def knobs(design: Design, fixed: Collection[str]) -> list[Knob]:
    free = [name for name in design.parameters if name not in fixed and name != design.kind.strictness]
    dwells = tuple(name for name in free if name in ("d", "d2", "d3"))
    if design.kind.phase != "dwell" and not (short_coherence(design) and design.kind.evidence == "known"):
        dwells = ()  # for a coherent sum shorter is always a little better, and only costs computing
    short = short_coherence(design)
    found = [Knob(dwells, 1.2)] if short and dwells else [Knob((name,), 1.2) for name in dwells]
    for name in free:
        leaves = name == "leave" and design.parameters[name] > 0
        if leaves or name in ("alpha", "alpha2", "lower", "span") or (short and name.startswith("looks")):
            found.append(Knob((name,), 1.6))
    # When a false lock only costs time, nothing but time sets the strictness.
    if design.scenario.options.penalty is not None and design.kind.strictness not in fixed:
        found.append(Knob((design.kind.strictness,), 4.0))
    return found


def turned(design: Design, knob: Knob, turns: float, *, whole: bool = True) -> Design:
    """Without `whole`, looks may be fractions, which keeps a calculated cost smooth."""
    factor = knob.step ** min(max(turns, -100), 100)
    if knob.names == (design.kind.strictness,):
        return loosened(design, min(max(looseness_of(design) * factor, 1e-300), loosest(design)))
    changes = {}
    for name in knob.names:
        low, high, counted = RANGES[name.rstrip("23")]
        value = min(max(design.parameters[name] * factor, low), 0.7 if "alpha" in name else high)
        changes[name] = round(value) if counted and whole else value
    return design.but(None, **changes)


def choices(design: Design, fixed: Collection[str]) -> list[Parameters]:
    """Settings to compare outright: the orders, or the capacities of a shortlist."""
    given = design.parameters
    if "capacity" in given and "capacity" not in fixed:
        sizes = np.unique(np.geomspace(1, design.cells, 25).round())[::-1]
        # A list of one pays only with a scan that hardly ever says yes falsely.
        lone: list[Parameters] = [] if "alpha" in fixed else [{"capacity": 1, "alpha": 1e-3 / design.cells}]
        return [*({"capacity": int(size)} for size in sizes), *lone]
    if "order" not in given or (design.scenario.flat and given["order"] != "expanding"):
        return []
    tails = [given["tail"]] if "tail" in fixed else TAILS
    orders: list[Parameters] = [{"order": "straight"}, {"order": "z"}]
    orders += [{"order": "expanding", "tail": tail} for tail in tails]
    return [each for each in orders if "order" not in fixed or each["order"] == given["order"]]


def neighbours(design: Design, fixed: Collection[str]) -> list[Parameters]:
    """The counts of an M-of-N or Tong test, each one step away."""
    names = next((pair for pair in (("m", "n"), ("b", "a")) if pair[0] in design.parameters), None)
    if names is None:
        return []
    found = []
    for steps in ((0, 1), (0, -1), (1, 1), (-1, -1), (1, 0), (-1, 0), (1, 2)):
        moved = {name: design.parameters[name] + step for name, step in zip(names, steps, strict=True)}
        allowed = all(RANGES[name].low <= value <= RANGES[name].high for name, value in moved.items())
        free = not any(step and name in fixed for name, step in zip(names, steps, strict=True))
        if allowed and free and moved[names[0]] + (names[0] == "b") <= moved[names[1]]:
            found.append(moved)
    return found


def whole_looks(design: Design) -> Design:
    looks = {name: value for name, value in design.parameters.items() if name.startswith("looks")}
    return design.but(None, **{name: math.floor(value + 0.5) for name, value in looks.items()})
