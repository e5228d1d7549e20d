"""Run a sequential policy on a recording. The FFT search gives the Doppler, and the truth to score it by."""

from dataclasses import replace

import numpy as np

from pnacq.dsp.acquisition import Signal
from pnacq.dsp.acquisition.symbols import chip_symbols
from pnacq.dsp.baseband import phasor, to_baseband, without_clicks
from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.engine.assemble import assemble, dwell_table
from pnacq.experiments.engine.clock import simpy_trial
from pnacq.experiments.engine.records import refuse_out_of_range
from pnacq.experiments.measurement import Measurement, measurement
from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.output.progress import progress
from pnacq.experiments.recording_search import Plan
from pnacq.experiments.solve import design_from, find_policy
from pnacq.experiments.tally import tally_of
from pnacq.experiments.trials import Block, Job
from pnacq.experiments.workload import affordable_trials
from pnacq.hw.audio.link import PRESETS
from pnacq.hw.recording_front import RecordingFront

DEFAULT_TRIALS, DEFAULT_SECONDS = 500, 2.0


def design_for(options: AcquireOptions, plan: Plan, code: str, cn0_dbhz: float | None = None) -> Design:
    """Without `cn0_dbhz`, a draft that shows whether the options are sound."""
    assert options.policy is not None
    name, kind, _ = find_policy(options.policy)
    if kind.phase in ("search", "known"):
        raise InputError(f"{name} needs more of the carrier's phase than a recording gives: take bayes-visit")
    chip_rate = plan.modulation.chip_rate_hz
    usual = {
        "code": code,
        "chip_rate": chip_rate,
        "cn0": 10 * np.log10(chip_rate) - 20 if cn0_dbhz is None else cn0_dbhz,
    }
    if options.preset and not options.code:
        usual["cells"] = PRESETS[options.preset].cells
    return design_from(options.design_options(**usual), sampled=True)


def run_policy(options: AcquireOptions, plan: Plan, signal: Signal) -> tuple[Measurement, list[str]]:
    """Many searches for `signal`, from random starts, and notes on them."""
    chip_rate = plan.modulation.chip_rate_hz * (1 + signal.drift)
    raw, _ = without_clicks(plan.recording.read(plan.part))
    samples = to_baseband(raw, plan.recording.rate_hz, plan.modulation.carrier_hz, 2 * chip_rate)
    samples *= phasor(-signal.doppler_hz / (2 * chip_rate), samples.size)
    symbols = chip_symbols(samples, plan.grid, plan.modulation.codes[signal.code], signal.start_s * chip_rate)
    design = design_for(options, plan, signal.code, symbols.cn0_dbhz)
    if 2 * design.dwell_seconds.max() > plan.duration_s:
        raise InputError(
            f"{plan.duration_s:.3g} s is too short for dwells of {design.dwell_seconds.max():.3g} s"
        )
    job, front = Job(design, "statistic", "simpy", options.seed), RecordingFront(symbols, dwell_table(design))
    rig = assemble(design, front)
    rig = rig._replace(costs=rig.costs._replace(deadline=min(rig.costs.deadline, front.ticks)))
    trials = options.trials or affordable_trials(job.work, "simpy", DEFAULT_SECONDS, DEFAULT_TRIALS)
    cells, rng = job.draw(Block(0, trials))
    records = []
    with progress("Searching dwell by dwell", trials) as advance:
        for cell in cells.tolist():
            records.append(simpy_trial(rig, cell, rng))
            refuse_out_of_range(design.policy, records[-1])
            advance(1)
    measured = measurement(design, tally_of(np.array(records)), "simpy", "recording")
    # A real recording need not follow the receiver's model, so its posterior is no estimate.
    measured = replace(measured, p_wrong_estimate=None, p_wrong_estimate_ci=None)
    notes = [
        f"{design.policy} used a mean of {1e3 * measured.mean_time_s:.4g} ms of signal a search, among "
        f"{design.cells} cells of {signal.code}, which one correlator sees at {symbols.cn0_dbhz:.1f} dB-Hz."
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
