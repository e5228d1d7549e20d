"""Run a policy that searches timing and frequency together on a recording."""

import math
from collections.abc import Iterator

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp.acquisition import Signal
from pnacq.dsp.acquisition.symbols import chip_filtered
from pnacq.dsp.baseband import Samples
from pnacq.experiments.engine.assemble import assemble, dwell_table
from pnacq.experiments.engine.fronts import cell_grid
from pnacq.experiments.engine.loops import compiled_trials
from pnacq.experiments.engine.trials.job import Block, Job
from pnacq.experiments.model.design import Design
from pnacq.experiments.recordings.plan import RecordingPlan
from pnacq.hw.steered_recording import Sighting, SteeredRecording
from pnacq.kernel import state

# Searches start all over the rest, so that they meet the signal in different noise.
SHARE_A_SEARCH = 3 / 4
BLOCK = 10  # trials, after which Ctrl-C is noticed
NOTICEABLE_CHIPS = 0.5


def within_recording(design: Design, plan: RecordingPlan) -> Design:
    """With a deadline that the recording can hold. To wrap it would make the phase and the timing jump."""
    deadline = min(design.scenario.deadline or math.inf, SHARE_A_SEARCH * plan.duration_s)
    return design.in_scenario(deadline=deadline)


def steered_front(design: Design, plan: RecordingPlan, samples: Samples, signal: Signal) -> SteeredRecording:
    """`samples` are two to a chip of the nominal rate. The design has a deadline."""
    scenario, rate = design.scenario, design.scenario.chip_rate
    assert scenario.deadline
    filtered = chip_filtered(samples, plan.grid, scenario.cn0_hz)
    return SteeredRecording(
        grid=cell_grid(design, float(plan.modulation.chips)),
        dwells=dwell_table(design),
        filtered=filtered,
        code=np.array(plan.modulation.codes[signal.code]),
        chip_rate=float(rate),
        latest_start=max(filtered.whole_chips() - math.ceil(scenario.deadline * rate), 0),
        sighting=Sighting(float(signal.start_s * rate), float(signal.drift), float(signal.doppler_hz)),
        trial=state(float, 3),
    )


def joint_trials(design: Design, front: SteeredRecording, seed: int, trials: int) -> Iterator[Floats]:
    """Each trial's record."""
    job, rig = Job(design, "statistic", "compiled", seed), assemble(design, front)
    for number, done in enumerate(range(0, trials, BLOCK)):
        yield from compiled_trials(rig, *job.draw(Block(number, min(BLOCK, trials - done))), state())


def drift_notes(plan: RecordingPlan, signal: Signal) -> list[str]:
    """The search is not told how the code was seen to drift, but the user is."""
    expected = plan.modulation.drift * signal.doppler_hz
    chips = plan.modulation.chip_rate_hz * plan.duration_s
    if abs(signal.drift - expected) * chips < NOTICEABLE_CHIPS:
        return []
    if abs(plan.unexplained_drift(signal)) * chips >= NOTICEABLE_CHIPS:
        chip_rate = plan.modulation.chip_rate_hz * (1 + signal.drift - expected)
        return [f"The policy does not expect the code's own rate. Give --chip-rate {chip_rate:.10g}."]
    if plan.recording.is_audio:
        return ["The policy expects the code to drift with its Doppler. As it does not, give --rf 0."]
    return [
        "The code drifts against its Doppler, which the policy does not expect. "
        f"For an inverted spectrum, give --rf={-1 / plan.modulation.drift:.10g}."
    ]
