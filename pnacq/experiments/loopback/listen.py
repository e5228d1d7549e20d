"""`loopback --listen`: search for a code that another device plays."""

import math
from dataclasses import dataclass, replace

import numpy as np
from rich.console import Group, RenderableType

from pnacq.arrays import Floats
from pnacq.errors import InputError, RunError
from pnacq.experiments.design import Design
from pnacq.experiments.engine import step
from pnacq.experiments.engine.assemble import assemble, dwell_table
from pnacq.experiments.engine.clock import simpy_trial
from pnacq.experiments.engine.records import refuse_out_of_range
from pnacq.experiments.loopback.bench import open_tape, true_cells
from pnacq.experiments.loopback.link import Plan, asked_designs, plan_link
from pnacq.experiments.loopback.result import on_card
from pnacq.experiments.measurement import Measurement
from pnacq.experiments.options.loopback import LoopbackOptions
from pnacq.experiments.output.folder import write_csv
from pnacq.experiments.output.progress import progress
from pnacq.experiments.output.result import footer
from pnacq.experiments.recording_search import AUDIO_SPAN
from pnacq.experiments.tally import tally_of
from pnacq.experiments.trials import Job
from pnacq.hw.audio.calibration import SILENT, silence
from pnacq.hw.audio.card import Glitch
from pnacq.hw.audio.listening import CELLS_PER_CHIP, Frequencies, ListeningFrontEnd, OutOfSound, Overheard
from pnacq.hw.audio.tape import Tape

USUAL_S = {"cable": 10.0, "room": 40.0}
# The code lies between cells here. This policy weighs neighbours; first-yes locks on the first it meets.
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


def listen(options: LoopbackOptions) -> Listening:
    if "policy" not in options.model_fields_set:
        options = options.model_copy(update={"policy": USUAL_POLICY})
    plan = plan_link(options, CELLS_PER_CHIP)
    options, link = plan.options, plan.link
    seconds = options.duration or USUAL_S[str(options.preset)]
    span = listening_settings(plan)["doppler"]
    period = len(plan.scenario.code) / plan.scenario.sample_rate
    if span > MAX_SPAN * link.carrier_hz:
        raise InputError(f"--doppler may be up to {MAX_SPAN * link.carrier_hz:g} Hz on this carrier")
    if period > min(seconds / 2, MAX_PERIOD_S):
        raise InputError(
            f"{link.code} lasts {period:.3g} s: at most {MAX_PERIOD_S} s, and half of --duration"
        )
    _design(plan, link.cn0_dbhz)

    with open_tape(plan, options) as (tape, files), progress("Listening", seconds) as advance:
        pieces = []
        for piece in np.array_split(np.arange(round(seconds * tape.rate)), math.ceil(4 * seconds)):
            pieces.append(tape.heard(piece[0], piece[-1] + 1).copy())
            advance(len(piece) / tape.rate)
    with progress("Searching", None):
        heard = _overheard(np.concatenate(pieces), tape, span, str(options.preset))
        design = _design(plan, 10 * math.log10(heard.ratio * link.chip_rate_hz))
        records, near, discarded = _trials(heard, design, options)
    if not records:
        raise RunError(
            f"the code is there, at {heard.cn0_dbhz:.1f} dB-Hz, but no search ended in {seconds:g} s without "
            "a gap in the sound: raise --duration, play a longer file, or search fewer --cells"
        )
    doppler = float(np.median([signal.doppler_hz for signal in heard.found]))
    notes = [f"The input clipped in {tape.clipped} samples: turn the player down."] * bool(tape.clipped)
    if options.trials and len(records) < options.trials:
        notes.append(f"The sound held {len(records)} of the {options.trials} trials: raise --duration.")
    fields = on_card(design, tally_of(np.array(records)))
    fields.update(title=options.title, files=files)
    result = Listening(
        **fields,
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


def listening_settings(plan: Plan) -> dict[str, float]:
    """The Doppler span in Hz, and the shortest dwell: one chip."""
    options, link = plan.options, plan.link
    return {
        "doppler": options.doppler or AUDIO_SPAN * link.carrier_hz,
        "min_dwell": max(options.min_dwell, 1 / link.chip_rate_hz),
    }


def _design(plan: Plan, cn0_dbhz: float) -> Design:
    return asked_designs(plan.options, plan.scenario.but(cn0=cn0_dbhz, **listening_settings(plan)))[0]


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


def _trials(heard: Overheard, design: Design, options: LoopbackOptions) -> tuple[list[Floats], int, int]:
    """One after another until the sound ends. Returns their records, the near locks and the discarded."""
    grid = Frequencies(design.scenario.timings, design.bins, design.bin_hz, design.pull_in_hz)
    front = ListeningFrontEnd(heard, grid, dwell_table(design))
    rig, near, discarded = assemble(design, front), 0, 0
    records: list[Floats] = []
    for cell, rng in true_cells(Job(design, "statistic", "simpy", options.seed)):
        try:
            records.append(simpy_trial(rig, cell, rng))
        except (Glitch, OutOfSound) as stop:
            discarded += 1
            if isinstance(stop, OutOfSound):
                break
            continue
        verdict = int(records[-1][step.VERDICT])
        refuse_out_of_range(design.policy, records[-1])
        near += verdict >= 0 and 0.5 < front.error(verdict) < 1
        if len(records) == options.trials:
            break
    return records, near, discarded
