"""`loopback --listen`: search for a code that another device plays."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from pnacq.arrays import Floats
from pnacq.dsp.chips import RECTANGULAR, USUAL_ROLL_OFF, Rectangular
from pnacq.errors import InputError, RunError
from pnacq.experiments.card.bench import compile_ahead
from pnacq.experiments.card.connection import open_connection
from pnacq.experiments.card.echoes import across_overheard_echoes
from pnacq.experiments.card.link import CardPlan, asked_designs, plan_link
from pnacq.experiments.card.result import on_card
from pnacq.experiments.engine import step
from pnacq.experiments.engine.assemble import dwell_table
from pnacq.experiments.engine.fronts import cell_grid
from pnacq.experiments.engine.live import live_trials
from pnacq.experiments.engine.tally import tally_of
from pnacq.experiments.families import family_of
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.scenario import Scenario
from pnacq.experiments.options.loopback import LoopbackOptions
from pnacq.experiments.recordings.plan import AUDIO_SPAN
from pnacq.experiments.results.base import footer
from pnacq.experiments.results.measurement import Measurement
from pnacq.experiments.results.progress import progress
from pnacq.experiments.store.folder import write_csv
from pnacq.hw.audio.calibration import SILENT, silence
from pnacq.hw.audio.listening import CELLS_PER_CHIP, ListeningFrontEnd, OutOfSound, Overheard
from pnacq.hw.audio.tape import Tape

USUAL_S = {"cable": 10.0, "room": 40.0}
# The code lies between cells here, and this policy takes each dwell as evidence for the neighbours too.
# bayes-joint is twice as fast, but not among a room's echoes: see `benchmarks/loopback.py listening`.
USUAL_POLICY = "bayes-soft"
MAX_SPAN = 0.02  # Of the carrier.
MAX_PERIOD_S = 10


@dataclass(frozen=True, kw_only=True)
class Listening(Measurement):
    card: str
    sample_rate_hz: int
    audio_s: float
    # By the long correlation.
    doppler_hz: float
    drift_ppm: float  # How much faster the input's clock runs than the player's.
    cn0_dbhz: float
    near_locks: int  # Wrong, but under a chip away: on the flank of the peak.
    discarded_trials: int
    glitches: int
    clipped_samples: int
    notes: list[str]
    # Only the keys of a round trip's result.
    exact: None = None
    measured_alpha: None = None
    measured_beta: None = None
    latency_s: None = None

    def report(self) -> RenderableType:
        lines = [
            f"Wrong locks under a chip away: {self.near_locks}. "
            f"Trials discarded at a gap in the sound, or at its end: {self.discarded_trials}.",
            f"In {self.audio_s:g} s from {self.card}, the long correlation finds the code at "
            f"{self.doppler_hz:+z.2f} Hz and {self.cn0_dbhz:.1f} dB-Hz.",
        ]
        return Group(Measurement.report(replace(self, files=[])), footer(lines + self.notes, self.files))


class _ChipByChip(Scenario):
    """The matched filter gives a correlator one number a chip, though the design has a sample a cell."""

    def partial_s(self, sampled: bool) -> float:
        return max(math.floor(super().partial_s(sampled) * self.chip_rate + 1e-9), 1) / self.chip_rate


class _RoundedPeak(Rectangular):
    """Sound's chips have a wider peak than the triangle, which matters to a policy that fits it."""

    __slots__ = ()

    def correlation(self, error: Any) -> Any:
        """The main lobe of the raised cosine."""
        chips = np.minimum(np.abs(error), self.reach)
        return (
            np.sinc(chips) * np.cos(np.pi * USUAL_ROLL_OFF * chips) / (1 - (2 * USUAL_ROLL_OFF * chips) ** 2)
        )


def listen(options: LoopbackOptions) -> Listening:
    if "policy" not in options.model_fields_set:
        options = options.model_copy(update={"policy": USUAL_POLICY})
    plan = plan_link(options, CELLS_PER_CHIP)
    options, link = plan.options, plan.link
    seconds = options.duration or USUAL_S[str(options.preset)]
    span = listening_settings(plan)["doppler"]
    period = plan.truth.scenario.period_chips / link.chip_rate_hz
    if span > MAX_SPAN * link.carrier_hz:
        raise InputError(f"--doppler may be up to {MAX_SPAN * link.carrier_hz:g} Hz on this carrier")
    if period > min(seconds / 2, MAX_PERIOD_S):
        raise InputError(
            f"{link.code} lasts {period:.3g} s: at most {MAX_PERIOD_S} s, and half of --duration"
        )
    drafted = listening_design(plan, link.cn0_dbhz)

    with open_connection(plan, options) as connection, progress("Listening", seconds) as advance:
        tape, files, pieces = connection.tape, connection.files, []
        for piece in np.array_split(np.arange(round(seconds * tape.rate)), math.ceil(4 * seconds)):
            pieces.append(tape.heard(piece[0], piece[-1] + 1).copy())
            advance(len(piece) / tape.rate)
    compile_ahead(drafted)
    with progress("Searching", None):
        heard = _overheard(np.concatenate(pieces), tape, span, str(options.preset))
        design = design_for_heard(plan, heard)
        records, near, discarded = trials_in(heard, design, options)
    if not records:
        raise RunError(
            f"the code is there, at {heard.cn0_dbhz:.1f} dB-Hz, but no search ended in {seconds:g} s without "
            "a gap in the sound: raise --duration, play a longer file, or search fewer --cells"
        )
    doppler = float(np.median([signal.doppler_hz for signal in heard.found]))
    notes = [f"The input clipped in {tape.clipped} samples: turn the player down."] * bool(tape.clipped)
    if options.trials and len(records) < options.trials:
        notes.append(f"The sound held {len(records)} of the {options.trials} trials: raise --duration.")
    measured = on_card(design, tally_of(np.array(records)))
    measured.update(title=options.title, files=files)
    result = Listening(
        **measured,
        card=tape.card.name,
        sample_rate_hz=tape.rate,
        audio_s=seconds,
        doppler_hz=doppler,
        drift_ppm=-1e6 * doppler / link.carrier_hz,
        cn0_dbhz=heard.cn0_dbhz,
        near_locks=near,
        discarded_trials=discarded,
        glitches=heard.gaps,
        clipped_samples=tape.clipped,
        notes=notes,
    )
    if options.out:
        files.append(write_csv(options.out / "loopback.csv", [result.csv_row()]))
    return result


def listening_settings(plan: CardPlan) -> dict[str, float]:
    """The Doppler span in Hz, and the shortest dwell: one chip."""
    options, link = plan.options, plan.link
    return {
        "doppler": options.doppler or AUDIO_SPAN * link.carrier_hz,
        "min_dwell": max(options.min_dwell, 1 / link.chip_rate_hz),
    }


def listening_design(plan: CardPlan, cn0_dbhz: float) -> Design:
    options, settings = plan.options, listening_settings(plan)
    search, joint = options.doppler_search, family_of(options.policy).needs_all_frequencies
    parallel = search == "parallel" if search else joint
    shape = _RoundedPeak() if joint else RECTANGULAR
    given = {each.name: getattr(plan.truth.scenario, each.name) for each in fields(Scenario)}
    scenario = _ChipByChip(**given).but(cn0_dbhz=cn0_dbhz, parallel=parallel, shape=shape, **settings)
    return asked_designs(options, replace(plan.truth, scenario=scenario))[0]


def design_for_heard(plan: CardPlan, heard: Overheard) -> Design:
    """For the C/N0 and the echoes that the long correlation found."""
    design = listening_design(plan, 10 * math.log10(heard.ratio * plan.link.chip_rate_hz))
    return across_overheard_echoes(design, heard)


def _overheard(sound: Floats, tape: Tape, span_hz: float, preset: str) -> Overheard:
    if np.std(sound) < SILENT:
        raise silence(tape)
    heard = Overheard(sound, tape.rate, tape.link, span_hz)
    if not heard.found:
        raise RunError(
            f"{tape.card.name} does not hear {tape.link.code} within {span_hz:g} Hz of the carrier: play the "
            f"file from `pnacq generate code.wav --preset {preset}` in a loop, louder or closer"
        )
    return heard


def trials_in(heard: Overheard, design: Design, options: LoopbackOptions) -> tuple[list[Floats], int, int]:
    """One after another until the sound ends. Returns their records, the near locks and the discarded."""
    front = ListeningFrontEnd(heard, cell_grid(design, len(heard.code)), dwell_table(design))
    records: list[Floats] = []
    near = discarded = 0
    try:
        for _, record in live_trials(design, front, options.seed):
            if record is None:
                discarded += 1
                continue
            records.append(record)
            near += not record[step.RIGHT] and design.scenario.pull_in < abs(record[step.TIMING_ERROR]) < 1
            if len(records) == options.trials:
                break
    except OutOfSound:
        discarded += 1
    return records, near, discarded
