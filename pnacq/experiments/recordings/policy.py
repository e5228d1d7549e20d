"""Run a sequential policy on a recording. The FFT search gives the truth to score it by.

A policy that searches only timing is also given the Doppler, and a cell on the signal.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnacq.arrays import Floats
from pnacq.dsp.acquisition import Signal
from pnacq.dsp.acquisition.symbols import Symbols, chip_symbols
from pnacq.dsp.baseband import Samples, phasor, to_baseband, without_clicks
from pnacq.errors import InputError
from pnacq.experiments.engine.assemble import dwell_table
from pnacq.experiments.engine.live import live_trials
from pnacq.experiments.engine.tally import tally_of
from pnacq.experiments.engine.workload import affordable_trials, workload
from pnacq.experiments.families import family_of
from pnacq.experiments.model.design import Design
from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.options.code import codes_of
from pnacq.experiments.options.truth import truth_from
from pnacq.experiments.recordings.joint import drift_notes, joint_trials, steered_front, within_recording
from pnacq.experiments.recordings.plan import RecordingPlan
from pnacq.experiments.results.measurement import Measurement, measurement
from pnacq.experiments.results.progress import progress
from pnacq.experiments.solve import design_at, design_from
from pnacq.hw.audio.link import PRESETS
from pnacq.hw.recording_front import RecordingFront

DEFAULT_TRIALS, DEFAULT_SECONDS = 500, 2.0


def design_for(
    options: AcquireOptions, plan: RecordingPlan, code: str, cn0_dbhz: float | None = None
) -> Design:
    """Without `cn0_dbhz`, a draft that shows whether the options are sound."""
    assert options.policy is not None
    if (family := family_of(options.policy)).evidence.needs_lasting_phase:
        raise InputError(
            f"{family.name} needs more of the carrier's phase than a recording gives: take bayes-visit"
        )
    chip_rate = plan.modulation.chip_rate_hz
    # A draft takes a hundredth of the chip rate, at which the code's sidelobes lie well under the noise.
    cn0 = 10 * np.log10(chip_rate) - 20 if cn0_dbhz is None else cn0_dbhz
    source = next(each.given for each in codes_of(options.code or [code]) if each.name == code)
    usual = {"code": source, "chip_rate": chip_rate, "cn0": cn0}
    if options.preset and not options.code:
        usual["cells"] = PRESETS[options.preset].cells
    if not family.needs_all_frequencies:
        return design_from(options.design_options(**usual), sampled=True)
    if plan.grid.samples_a_chip > 2:
        raise InputError(f"{family.name} does not search a recording for BOC chips: take bayes-visit")
    usual |= {
        # Any stronger, its own sidelobes are the noise, so that a correlator hears it no better.
        "cn0": min(cn0, 10 * np.log10(chip_rate)),
        "cells_per_chip": 1,
        "doppler": plan.grid.reach_hz,
        "bit_rate": plan.modulation.usual_bit_rate(code),
    }
    given, drift = options.design_options(**usual), plan.modulation.drift
    # The simulator's option is for radios. A recording's may be negative, or a sound's, under the chip rate.
    truth = truth_from(given).but(rf=1 / drift if drift else None)
    return within_recording(design_at(given, truth, given.only_d(truth.scenario), sampled=True), plan)


def run_policy(options: AcquireOptions, plan: RecordingPlan, signal: Signal) -> tuple[Measurement, list[str]]:
    """Many searches for `signal`, from random starts, and notes on them."""
    raw, _ = without_clicks(plan.recording.read(plan.part))
    symbols = _symbols_on(signal, raw, plan)
    design = design_for(options, plan, signal.code, symbols.cn0_dbhz)
    if 2 * design.dwell_seconds.max() > plan.duration_s:
        raise InputError(
            f"{plan.duration_s:.3g} s is too short for dwells of {design.dwell_seconds.max():.3g} s"
        )
    engine = "compiled" if design.family.needs_all_frequencies else "simpy"
    work = workload(design, "statistic")
    trials, records = options.trials or affordable_trials(work, engine, DEFAULT_SECONDS, DEFAULT_TRIALS), []
    if design.family.needs_all_frequencies:
        samples = _main_lobe(raw, plan, plan.modulation.chip_rate_hz)
        searches = joint_trials(design, steered_front(design, plan, samples, signal), options.seed, trials)
        among = f"{design.cells} chips and ±{plan.grid.reach_hz:g} Hz"
        remarks = drift_notes(plan, signal)
    else:
        searches = _trials_on_cells(design, symbols, options.seed, trials)
        among, remarks = f"{design.cells} cells", []
    with progress("Searching dwell by dwell", trials) as advance:
        for record in searches:
            records.append(record)
            advance(1)
    measured = measurement(design, tally_of(np.array(records)), engine, "recording", as_modelled=False)
    notes = [
        f"{design.policy} used a mean of {1e3 * measured.mean_time_s:.4g} ms of signal a search, among "
        f"{among} of {signal.code}, which one correlator sees at {symbols.cn0_dbhz:.1f} dB-Hz.",
        *remarks,
    ]
    if measured.tally.late:
        notes.append(
            f"{measured.tally.late} of {trials} searches ran out of time or of recording, "
            "so the mean is too low: give more --duration or fewer --cells."
        )
    if trials * measured.mean_time_s > plan.duration_s:
        notes.append(
            f"The trials share {plan.duration_s:.3g} s of noise: the intervals hold for this recording only."
        )
    return measured, notes


def _main_lobe(raw: NDArray[Any], plan: RecordingPlan, chip_rate: float) -> Samples:
    return to_baseband(
        raw, plan.recording.rate_hz, plan.modulation.carrier_hz, plan.grid.samples_a_chip * chip_rate
    )


def _symbols_on(signal: Signal, raw: NDArray[Any], plan: RecordingPlan) -> Symbols:
    chip_rate = plan.modulation.chip_rate_hz * (1 + signal.drift)
    samples = _main_lobe(raw, plan, chip_rate)
    samples *= phasor(-signal.doppler_hz / (plan.grid.samples_a_chip * chip_rate), samples.size)
    return chip_symbols(samples, plan.grid, plan.modulation.codes[signal.code], signal.start_s * chip_rate)


def _trials_on_cells(design: Design, symbols: Symbols, seed: int, trials: int) -> Iterator[Floats]:
    front = RecordingFront(symbols, dwell_table(design))
    endless = live_trials(design, front, seed, longest_ticks=front.ticks, block=trials)
    for _, record in islice(endless, trials):
        assert record is not None  # a file has no glitches
        yield record
