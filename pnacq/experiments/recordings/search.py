"""Plan and run the FFT search of a recording."""

import math
import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pnacq.dsp.acquisition import MIN_CHIPS, Findings, SearchGrid, Signal, find_codes
from pnacq.dsp.baseband import Samples, check_carrier, to_baseband, without_clicks
from pnacq.errors import InputError
from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.recordings.modulation import Modulation, check_chip_rate, modulation_of
from pnacq.experiments.results.progress import progress
from pnacq.hw.recording import MAX_SAMPLES, Recording

RADIO_SPAN_HZ, GLONASS_SPAN_HZ = 5000.0, 6000.0
# Of the carrier: any two clocks, or a source that moves at 0.85 m/s.
AUDIO_SPAN = 0.0025
# Samples transformed: at most, and about as many as one core does in a second.
MAX_WORK, WORK_A_SECOND = 2e11, 3e8
# Resampling the recording, in rows' worth of that work.
STRETCH_COST = 40
# A hundredth of slack lets a file of nominally one period through.
NEARLY = 0.99


@dataclass(frozen=True)
class Detection:
    """One code found in a recording."""

    code: str
    # The first sample of the part searched, counted from the start of the file, at which a period begins.
    start_sample: int
    doppler_hz: float
    cn0_dbhz: float
    # The same instant, between samples.
    start_s: float
    confidence: float
    # 1 - confidence: the chance of so clear a peak, with no signal, in a search of all the codes.
    false_alarm: float


class RecordingPlan(NamedTuple):
    """A search that is checked and ready to run. `part` holds the numbers of the samples to read."""

    recording: Recording
    part: range
    modulation: Modulation
    grid: SearchGrid
    notes: list[str]

    @property
    def duration_s(self) -> float:
        return len(self.part) / self.recording.rate_hz


def plan_search(options: AcquireOptions) -> RecordingPlan:
    """Settle the defaults and check everything, reading no samples."""
    recording = options.open(options.file)
    modulation = modulation_of(options, recording.is_audio, "gps:1-32")
    period = modulation.period_s
    if modulation.chips < MIN_CHIPS:
        raise InputError(f"a code of under {MIN_CHIPS} chips has too few timings to tell a peak from noise")
    periods = max(1, round((options.coherent or period) / period))
    wanted = options.duration or max(
        _usual_duration(modulation, recording, options.policy is not None), periods * period
    )
    part = recording.part(options.start, wanted)
    held, notes = len(part) / recording.rate_hz, []
    if held < NEARLY * periods * period:
        cause = "--duration is" if wanted < NEARLY * periods * period else f"{recording.path} is"
        need = f"a period of {next(iter(modulation.codes))}" if periods == 1 else "one coherent sum"
        hint = ""
        if part.stop in recording.breaks and wanted >= NEARLY * periods * period:
            after = part.stop / recording.rate_hz
            hint = f". It has a break at sample {part.stop}: to search after it, give --start {after:.12g}"
        raise InputError(
            f"{cause} too short: {held:.3g} s, where {need} takes {periods * period:.4g} s{hint}"
        )
    if part.stop in recording.breaks and held < NEARLY * wanted:
        notes.append(f"The search stops at sample {part.stop}, where the recording has a break.")
    elif options.duration and held < NEARLY * wanted:
        notes.append(f"The file holds only {held:g} s of the {wanted:g} s asked for.")
    check_chip_rate(modulation, recording.rate_hz)
    check_carrier(modulation.carrier_hz, recording.rate_hz, not recording.is_complex)
    span = _usual_span(modulation, recording) if options.doppler is None else options.doppler
    if span > recording.rate_hz / 2:
        raise InputError(f"--doppler is the span each way, and at most half the sample rate, not {span:g} Hz")
    if options.rf is not None:
        modulation = _sent_on(options.rf, modulation, span)
    # A mixer shifts audio without drift. A radio's spectrum may be inverted, and its drift with it.
    drifts = (modulation.drift, 0.0 if recording.is_audio else -modulation.drift)
    grid = SearchGrid(
        chips=modulation.chips,
        chip_rate_hz=modulation.chip_rate_hz,
        span_hz=span,
        periods=periods,
        shape=modulation.shape,
        bandwidth_hz=recording.rate_hz,
        drifts=drifts,
    )
    _check_work(grid, held, len(part), len(modulation.codes))
    return RecordingPlan(recording, part, modulation, grid, notes)


def run_search(plan: RecordingPlan, options: AcquireOptions) -> tuple[Samples, Findings, list[str]]:
    """The baseband samples, what was found in them, and notes on the recording."""
    recording, carrier = plan.recording, plan.modulation.carrier_hz
    raw, clicks = without_clicks(recording.read(plan.part))
    samples = to_baseband(raw, recording.rate_hz, carrier, plan.grid.rate_hz)
    workers = min(options.workers or math.inf, os.cpu_count() or 1)
    with progress("Searching", 1) as advance:
        findings = find_codes(
            samples, plan.grid, plan.modulation.codes, options.false_alarm, int(workers), advance
        )
    notes = [*recording.notes, *plan.notes]
    if bad := raw.size - np.count_nonzero(np.isfinite(raw)):
        notes.append(f"{bad} of {raw.size} samples are NaN or infinite, and were left out.")
    if clicks:
        notes.append(f"{clicks} of {raw.size} samples stand far above the rest, and were clipped.")
    if any(_has_mirror(signal, plan) for signal in findings.signals):
        notes.append(
            "Real samples do not show the sign of a frequency: the Doppler may be its mirror image's."
        )
    if not samples.any():
        notes.append("This part of the recording is silent.")
    elif not findings.signals and not recording.is_complex and options.carrier is None and not options.preset:
        notes.append(f"The carrier was taken to be {carrier:g} Hz: if it lies elsewhere, give --carrier.")
    if not findings.signals and recording.channels > 1:
        notes.append(f"This was channel {recording.channel} of {recording.channels}: see --channel and --iq.")
    return samples, findings, notes


def detection_of(signal: Signal, plan: RecordingPlan) -> Detection:
    """A signal as results give it: timed in the file's own samples."""
    rate = plan.recording.rate_hz
    # Unfiltered chips show an edge up to half a sample early, hence the uneven rounding.
    early = 0.75
    edge = (signal.start_s * rate + early) % (plan.grid.period_s * rate) - early + plan.part.start
    # With no carrier at all, real samples hold the noise of one phase only.
    one_phase = (
        not plan.recording.is_complex
        and abs(plan.modulation.carrier_hz + signal.doppler_hz) < plan.grid.step_hz / 2
    )
    cn0 = signal.cn0_dbhz - 10 * math.log10(1 + one_phase)
    return Detection(
        code=signal.code,
        start_sample=math.floor(edge + early),
        doppler_hz=signal.doppler_hz,
        cn0_dbhz=cn0,
        start_s=edge / rate,
        confidence=1 - signal.chance,
        false_alarm=signal.chance,
    )


def _sent_on(rf: float, modulation: Modulation, span_hz: float) -> Modulation:
    if 0 < abs(rf) < max(modulation.chip_rate_hz / 2, 10 * span_hz):
        raise InputError(f"rf = {rf:g} is in Hz: 0, or at least half the chip rate and ten times the Doppler")
    return modulation._replace(drift=1 / rf if rf else 0.0)


def _has_mirror(signal: Signal, plan: RecordingPlan) -> bool:
    """Whether the same signal at the negative frequency is another peak within the span."""
    carrier, rate = plan.modulation.carrier_hz, plan.recording.rate_hz
    mirror_hz = math.remainder(-2 * carrier - signal.doppler_hz, rate)
    apart = abs(mirror_hz - signal.doppler_hz) > plan.grid.step_hz
    return not plan.recording.is_complex and apart and abs(mirror_hz) <= plan.grid.span_hz


def _usual_duration(modulation: Modulation, recording: Recording, sequential: bool) -> float:
    """One correlator needs far more signal than the FFT does."""
    if recording.is_audio:
        return max(1.0, 2 * modulation.period_s) * (1 + sequential)
    periods = min(10, 2**22 // modulation.chips)
    return max(
        min(0.5, MAX_SAMPLES / 8 / recording.rate_hz) * sequential, 0.01, periods * modulation.period_s
    )


def _usual_span(modulation: Modulation, recording: Recording) -> float:
    """The default Doppler span each way, in Hz."""
    if recording.is_audio:
        return AUDIO_SPAN * abs(modulation.carrier_hz)
    span = GLONASS_SPAN_HZ if "glonass" in modulation.codes else RADIO_SPAN_HZ
    # A slow or very long code would make thousands of rows of that.
    return min(span, modulation.chip_rate_hz / 8, 100 / modulation.period_s)


def _check_work(grid: SearchGrid, duration_s: float, file_samples: int, codes: int) -> None:
    """Refuse a search that would take too much memory or time."""
    samples = duration_s * grid.rate_hz
    if max(samples, file_samples) > MAX_SAMPLES:
        most = duration_s * MAX_SAMPLES / max(samples, file_samples)
        raise InputError(
            f"at most {MAX_SAMPLES} samples are searched at once: keep --duration under {most:.3g} s"
        )
    stretches = 2 * grid.span_hz * sum(map(abs, grid.drifts)) * samples
    work = samples * ((2 * grid.last_row + 1 + stretches) * codes + STRETCH_COST * stretches)
    if work > MAX_WORK or grid.last_row > 2**16:
        raise InputError(
            f"that search is too large, with {2 * grid.last_row + 1} Doppler rows and about "
            f"{work / WORK_A_SECOND:.0f} s of work: narrow --doppler or --code, or shorten --duration"
        )
