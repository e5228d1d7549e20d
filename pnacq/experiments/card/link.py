"""From options to the link, and to the scenario that a search through it meets."""

import math
from dataclasses import replace
from typing import NamedTuple

from pnacq.dsp.codes import code_from_name
from pnacq.errors import InputError
from pnacq.experiments.code_file import code_text
from pnacq.experiments.engine.workload import duration, workload
from pnacq.experiments.families import family_of
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.code import is_own_code, one_code
from pnacq.experiments.options.loopback import DESIGN, LoopbackOptions
from pnacq.experiments.options.scenario import is_file
from pnacq.experiments.options.truth import truth_from
from pnacq.experiments.solve import design_at
from pnacq.hw.audio.band import fitted
from pnacq.hw.audio.link import CHIP_RATES_HZ, PRESETS, Link
from pnacq.hw.audio.survey import Survey

CODE_CHIPS = 7, 2**20
MAX_TRIAL_S, MAX_RUN_S = 600, 7 * 86400
# Live, each dwell is a step of Python. A coherent sum loses little by longer steps while d stays near 1,
# so by default its dwells are lengthened to this many seconds, but not beyond this d.
EASY_DWELL_S, EASY_D = 1 / 3000, 1.2
DEMO_S = 5.0
# A search's time goes as 1 / (C/N0), so the demo's C/N0 is scaled from the time at the first of these.
PILOT_CN0_DBHZ, HIGHEST_DEMO_CN0_DBHZ = 20.0, 35
ROOM_ENERGY = 900  # Of a search among many echoes: an early alarm, and a long hand-over.
# The demo's code lies this far along the search, so that it lasts. On average it lies half way.
DEMO_PLACES = 0.75, 0.95


class CardPlan(NamedTuple):
    """The options with the link's defaults filled in. Until the path is known, they are the cable's."""

    options: LoopbackOptions
    link: Link
    truth: Truth
    asked: LoopbackOptions

    @property
    def is_open(self) -> bool:
        """Whether the path is to decide the link."""
        return not (self.asked.preset or self.asked.listen)

    def fitting(self, path: Survey, sample_rate_hz: int) -> "CardPlan":
        """With what the options leave open chosen for this path."""
        asked, name = self.asked, "room" if path.echoing else "cable"
        preset = PRESETS[name]
        usual = preset._replace(
            carrier_hz=asked.carrier or preset.carrier_hz, chip_rate_hz=asked.chip_rate or preset.chip_rate_hz
        )
        kept = {"keep_carrier": bool(asked.carrier), "keep_rate": bool(asked.chip_rate)}
        link = fitted(usual, path.band, sample_rate_hz, **kept)
        chosen = {"preset": name, "carrier": link.carrier_hz, "chip_rate": link.chip_rate_hz}
        if asked.cn0 is None and not asked.demo:
            # A dwell keeps its number of chips, and so its sidelobes.
            chosen["cn0"] = round(
                preset.cn0_dbhz + 10 * math.log10(link.chip_rate_hz / usual.chip_rate_hz), 1
            )
        return plan_link(asked.model_copy(update=chosen))._replace(asked=asked)

    def at(self, cn0_dbhz: float) -> Truth:
        """The same at the C/N0 that calibration reached."""
        if math.isclose(cn0_dbhz, self.link.cn0_dbhz):
            return self.truth
        if self.truth.other_cn0_dbhz is None:
            return self.truth.but(cn0_dbhz=cn0_dbhz)
        return replace(self.truth, other_cn0_dbhz=cn0_dbhz)


def plan_link(options: LoopbackOptions, cells_per_chip: int | None = None) -> CardPlan:
    asked, name = options, options.preset or "cable"
    preset = PRESETS[name]
    if options.demo and options.cn0 is None:
        options = options.model_copy(update={"cn0": _demo_cn0(options)})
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
        cells = truth_from(options).scenario.timings if listed else cells
        chips = math.ceil(cells / (cells_per_chip or 1))
        code = preset.code if chips <= len(code_from_name(preset.code)) else f"mseq:{chips.bit_length()}"
        options = options.model_copy(update={"cells": cells, "code": code})
    assert options.code and options.carrier and options.cn0 is not None
    named = one_code(options.code)
    if not CODE_CHIPS[0] <= len(named.chips) <= CODE_CHIPS[1]:
        raise InputError(f"the sound card takes codes of {CODE_CHIPS[0]} to {CODE_CHIPS[1]} chips")
    # The scenario is the simulator's, with one sample a chip. Unlike it, listening has cells between them.
    truth = truth_from(options, cells_per_chip)
    played = options.cn0 if options.true_cn0 is None else options.true_cn0
    bits = code_text(named.chips) if is_own_code(options.code) else ""
    link = Link(
        named.name, truth.scenario.timings, options.chip_rate, options.carrier, preset.roll_off, played, bits
    )
    plan = CardPlan(options, link, truth, asked)
    if not plan.is_open or (asked.carrier and asked.chip_rate):
        link.check(options.sample_rate or math.inf)
    return plan


def _demo_cn0(options: LoopbackOptions) -> float:
    """At which the slower search lasts."""
    pilot = plan_link(options.model_copy(update={"cn0": PILOT_CN0_DBHZ}))
    seconds = max(map(mean_seconds, asked_designs(pilot.options, pilot.truth))) * sum(DEMO_PLACES)
    if options.preset == "room":
        seconds = max(seconds, pilot.truth.scenario.seconds(math.sqrt(ROOM_ENERGY)))
    return round(min(max(PILOT_CN0_DBHZ + 10 * math.log10(seconds / DEMO_S), 0), HIGHEST_DEMO_CN0_DBHZ), 1)


def asked_designs(options: LoopbackOptions, truth: Truth) -> list[Design]:
    """One for each d that is named, or else the policy's usual one; and the rival's."""
    if options.rival:
        alone = (
            options.model_copy(update={"policy": each, "rival": None})
            for each in (options.policy, options.rival)
        )
        return [design for each in alone for design in asked_designs(each, truth)]
    ds: list[float | None] = [*options.asked_ds(truth.scenario)]
    return [design_at(options, truth, d) for d in ds or [easier_d(options, truth)]]


def easier_d(options: LoopbackOptions, truth: Truth) -> float | None:
    """The d that takes the place of the policy's usual one, if that is too short to run live or to show."""
    family = family_of(options.policy)
    if options.demo and family.demo_d and not any(getattr(options, name) for name in DESIGN[1:]):
        return family.demo_d
    sums = family.evidence.coherent and not family.evidence.knows_phase  # which such steps would cost 16 %
    if not sums or family.user_class or "d" in options.set or options.listen:
        return None
    easy = min(truth.scenario.d_of(EASY_DWELL_S), EASY_D)
    return easy if design_at(options, truth, None).stages[0].d < easy else None


def mean_seconds(design: Design) -> float:
    """Roughly how much sound one trial takes."""
    scenario, dwells = design.scenario, workload(design, "statistic").dwells
    return min(
        dwells * (float(design.dwell_seconds[0]) + scenario.switch_time), scenario.deadline or math.inf
    )


def refuse_if_too_long(designs: list[Design], trials: int | None) -> None:
    longest = max(max(mean_seconds(each), each.scenario.penalty or 0) for each in designs)
    total = sum(map(mean_seconds, designs)) * (trials or 1)
    if longest > MAX_TRIAL_S:
        raise InputError(
            f"one search would take about {duration(longest)} of sound at "
            f"{designs[0].scenario.cn0_dbhz:.1f} dB-Hz: use fewer --cells, a higher C/N0 or another --d"
        )
    if total > MAX_RUN_S:
        raise InputError(f"this would take about {duration(total)} of sound: ask for fewer --trials")
