"""From options to the link, and to the scenario that a search through it meets."""

import math
from typing import NamedTuple

from pnacq.dsp.codes import code_from_name
from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.options.loopback import LoopbackOptions
from pnacq.experiments.options.scenario import ScenarioOptions, is_file
from pnacq.experiments.scenario import Scenario, new_scenario
from pnacq.experiments.solve import find_policy
from pnacq.experiments.sweep import asked_ds, design_at
from pnacq.experiments.workload import duration, workload
from pnacq.hw.audio.link import PRESETS, Link

CHIP_RATES_HZ = 2000, 24_000
CODE_CHIPS = 7, 2**20
MAX_TRIAL_S, MAX_RUN_S = 600, 7 * 86400
# Live, each dwell is a step of Python. A coherent sum loses little by longer steps while d stays near 1,
# so by default its dwells are lengthened to this many seconds, but not beyond this d.
EASY_DWELL_S, EASY_D = 1 / 3000, 1.2


class Plan(NamedTuple):
    """The options with the link's defaults filled in."""

    options: LoopbackOptions
    link: Link
    scenario: Scenario

    def at(self, cn0_dbhz: float) -> Scenario:
        """The scenario at the C/N0 that calibration reached."""
        if math.isclose(cn0_dbhz, self.link.cn0_dbhz):
            return self.scenario
        return self.scenario.but(**{"cn0" if self.options.true_cn0 is None else "true_cn0": cn0_dbhz})


def plan_link(options: LoopbackOptions, cells_per_chip: int | None = None) -> Plan:
    name = options.preset or ("room" if options.response else "cable")
    preset = PRESETS[name]
    usual = {"preset": name, "cn0": preset.cn0_dbhz, "chip_rate": preset.chip_rate_hz}
    usual |= {"carrier": preset.carrier_hz, "doppler": 0.0}
    options = options.model_copy(update={key: usual[key] for key in usual if getattr(options, key) is None})
    if not CHIP_RATES_HZ[0] <= options.chip_rate <= CHIP_RATES_HZ[1]:
        raise InputError(
            "chip-rate = {:g}: sound carries {} to {} chips/s".format(options.chip_rate, *CHIP_RATES_HZ)
        )
    if options.code is None:
        listed = any(is_file(each) or isinstance(each, tuple) for each in (options.prior, options.true_prior))
        cells = options.cells or preset.cells * (cells_per_chip or 1)
        cells = new_scenario(options).timings if listed else cells
        chips = math.ceil(cells / (cells_per_chip or 1))
        code = preset.code if chips <= len(code_from_name(preset.code)) else f"mseq:{chips.bit_length()}"
        options = options.model_copy(update={"cells": cells, "code": code})
    assert options.code and options.carrier and options.cn0 is not None
    if not CODE_CHIPS[0] <= len(code_from_name(options.code)) <= CODE_CHIPS[1]:
        raise InputError(f"the sound card takes codes of {CODE_CHIPS[0]} to {CODE_CHIPS[1]} chips")
    # The scenario is the simulator's, with one sample a chip. Unlike it, listening has cells between them.
    given = {name: getattr(options, name) for name in ScenarioOptions.model_fields}
    given["cells_per_chip"] = cells_per_chip
    scenario = new_scenario(ScenarioOptions.model_construct(**given))
    played = options.cn0 if options.true_cn0 is None else options.true_cn0
    link = Link(options.code, scenario.timings, options.chip_rate, options.carrier, preset.roll_off, played)
    link.check(options.sample_rate or math.inf)
    return Plan(options, link, scenario)


def asked_designs(options: LoopbackOptions, scenario: Scenario) -> list[Design]:
    """One for each d that is named, or else the policy's usual one."""
    ds: list[float | None] = [*asked_ds(options, scenario)]
    return [design_at(options, scenario, d) for d in ds or [easier_d(options, scenario)]]


def easier_d(options: LoopbackOptions, scenario: Scenario) -> float | None:
    """The d that takes the place of the policy's usual one, if that is too short to run live."""
    _, kind, own = find_policy(options.policy)
    sums = kind.evidence in ("visit", "held")  # With the phase known, such steps would cost 16 %.
    if not sums or own or "d" in options.set or options.listen:
        return None
    easy = min(scenario.assumed.d_of(EASY_DWELL_S), EASY_D)
    return easy if design_at(options, scenario, None).stages[0].d < easy else None


def mean_seconds(design: Design) -> float:
    """Roughly how much sound one trial takes."""
    given, dwells = design.scenario.options, workload(design, "statistic").dwells
    return min(dwells * (float(design.dwell_seconds[0]) + given.switch_time), given.deadline or math.inf)


def refuse_if_too_long(designs: list[Design], trials: int | None) -> None:
    longest = max(max(mean_seconds(each), each.scenario.options.penalty or 0) for each in designs)
    total = sum(map(mean_seconds, designs)) * (trials or 1)
    if longest > MAX_TRIAL_S:
        raise InputError(
            f"one search would take about {duration(longest)} of sound at "
            f"{designs[0].scenario.cn0_dbhz:.1f} dB-Hz: use fewer --cells, a higher C/N0 or another --d"
        )
    if total > MAX_RUN_S:
        raise InputError(f"this would take about {duration(total)} of sound: ask for fewer --trials")
