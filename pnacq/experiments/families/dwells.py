"""Dwells that suit a real link: looks no longer than the channel allows, and as many as it then takes."""

import math
from collections.abc import Collection

from pnacq.experiments.model.design import STAGE_SUFFIXES, Design
from pnacq.experiments.model.hand_over import looks_for


def suited(design: Design, given: Collection[str], scale: float = 1.0) -> Design:
    """The design whose dwells do on this link what this one's, times `scale`, would do on a steady one.

    A stage whose d is given is left alone.
    """
    scenario, family, efficiency = design.scenario, design.family, design.truth.efficiency
    longest = scenario.d_of(scenario.coherence_s)
    changes = {name: value for name, value in family.real_link_starts(design).items() if name not in given}
    for name, suffix, stage in zip(family.dwell_names, STAGE_SUFFIXES, design.stages, strict=False):
        if name in given:
            continue
        wanted, looks = stage.d * scale, stage.looks
        if scenario.parallel:
            # A coherent sum gains little from dwells under d = 1. Any other must outdo its many bins.
            rise = 2 * math.log1p(2 * scenario.doppler * stage.seconds) / efficiency
            wanted = (
                wanted * max(1 / stage.d, 1)
                if family.evidence.coherent
                else scale * math.sqrt(stage.d**2 + rise)
            )
        if f"looks{suffix}" in family.known:
            energy = wanted**2 * efficiency
            if f"looks{suffix}" not in given and wanted > longest:
                looks = changes[f"looks{suffix}"] = looks_for(energy, longest**2 * efficiency)
            wanted = math.sqrt(((1 + (math.sqrt(1 + energy) - 1) / math.sqrt(looks)) ** 2 - 1) / efficiency)
        changes[name] = min(wanted, longest)
    return design.but(**changes)
