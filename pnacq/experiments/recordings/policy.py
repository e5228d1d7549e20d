"""Run a sequential policy on a recording. The FFT search gives the Doppler, and the truth to score it by."""

from itertools import islice

import numpy as np

from pnacq.dsp.acquisition import Signal
from pnacq.dsp.acquisition.symbols import chip_symbols
from pnacq.dsp.baseband import phasor, to_baseband, without_clicks
from pnacq.errors import InputError
from pnacq.experiments.engine.assemble import dwell_table
from pnacq.experiments.engine.live import live_trials
from pnacq.experiments.engine.tally import tally_of
from pnacq.experiments.engine.workload import affordable_trials, workload
from pnacq.experiments.families import family_of
from pnacq.experiments.model.design import Design
from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.recordings.search import RecordingPlan
from pnacq.experiments.results.measurement import Measurement, measurement
from pnacq.experiments.results.progress import progress
from pnacq.experiments.solve import design_from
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
    usual = {
        "code": code,
        "chip_rate": chip_rate,
        # A draft takes a hundredth of the chip rate, at which the code's sidelobes lie well under the noise.
        "cn0": 10 * np.log10(chip_rate) - 20 if cn0_dbhz is None else cn0_dbhz,
    }
    if options.preset and not options.code:
        usual["cells"] = PRESETS[options.preset].cells
    return design_from(options.design_options(**usual), sampled=True)


def run_policy(options: AcquireOptions, plan: RecordingPlan, signal: Signal) -> tuple[Measurement, list[str]]:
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
    work, front = workload(design, "statistic"), RecordingFront(symbols, dwell_table(design))
    trials, records = options.trials or affordable_trials(work, "simpy", DEFAULT_SECONDS, DEFAULT_TRIALS), []
    with progress("Searching dwell by dwell", trials) as advance:
        for _, record in islice(
            live_trials(design, front, options.seed, longest_ticks=front.ticks, block=trials), trials
        ):
            records.append(record)
            advance(1)
    measured = measurement(design, tally_of(np.array(records)), "simpy", "recording", as_modelled=False)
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
