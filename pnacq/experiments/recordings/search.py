"""Run the FFT search of a recording, and say what it found."""

import math
import os
from dataclasses import dataclass

from pnacq.dsp.acquisition import SearchGrid, Signal
from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.recordings import further
from pnacq.experiments.recordings.part import PartSearcher, Searched
from pnacq.experiments.recordings.plan import RecordingPlan
from pnacq.experiments.results.progress import progress

# A code whose own rate is off by a smaller share gets no note: a satellite's motion may be the cause.
NOTEWORTHY_DRIFT = 1e-5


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
    # By how many millionths the code runs fast.
    chip_rate_ppm: float
    # From the start of the file. None if the signal is there from the first sample that was asked for.
    begins_s: float | None


def run_search(plan: RecordingPlan, options: AcquireOptions, only: SearchGrid | None = None) -> Searched:
    """The result's own plan says which part and span it is of, as the search may have gone further.

    With `only`, it searches that grid in place of the plan's, and goes no further.
    """
    workers = int(min(options.workers or math.inf, os.cpu_count() or 1))
    with progress("Searching", 1) as advance:
        searcher = PartSearcher(options.false_alarm, workers, advance)
        searched = searcher.search(plan._replace(grid=only or plan.grid), further.MAIN_SHARE)
    if plan.widest_hz > max(plan.grid.span_hz, plan.grid.chip_rate_hz - plan.grid.span_hz):
        searched = further.without_images(searched, searcher)
    scouts = [] if searched.signals or only else further.scouts(plan)
    if scouts or (not only and further.is_beyond_span(searched, plan)):
        with progress("Searching further", len(scouts) + 1) as advance:
            searcher = searcher._replace(advance=advance)
            sighting = searched if searched.signals else further.first_sighting(scouts, searcher)
            searched = further.around(sighting, plan, searcher) if sighting else searched
    if plan.goes_on:
        searched = further.from_onset(searched, plan, searcher)
    notes = _notes_on(searched, plan) if searched.signals else _notes_on_nothing(searched, scouts, options)
    return searched._replace(notes=[*plan.recording.notes, *plan.notes, *searched.notes, *notes])


def detection_of(signal: Signal, searched: Searched) -> Detection:
    """A signal as results give it: timed in the file's own samples."""
    plan, rate = searched.plan, searched.plan.recording.rate_hz
    # The first sample after the edge is wanted. Noise must not push an edge that lies on a sample past it,
    # so the rounding leaves a margin, which is smaller for the sharper peak of BOC.
    early, period = 1 - 0.5 / plan.grid.samples_a_chip, plan.grid.period_s * rate / (1 + signal.drift)
    edge = (signal.start_s * rate + early) % period - early + plan.part.start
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
        chip_rate_ppm=1e6 * signal.drift,
        begins_s=_begins_s(signal, searched),
    )


def _begins_s(signal: Signal, searched: Searched) -> float | None:
    return searched.plan.start_s + signal.begins_s if signal.begins_s or searched.from_onset else None


def _notes_on(searched: Searched, asked: RecordingPlan) -> list[str]:
    plan, strongest, notes = searched.plan, searched.signals[0], []
    if plan.grid.reach_hz > asked.grid.span_hz and abs(strongest.doppler_hz) > asked.grid.span_hz:
        notes.append(
            f"Nothing lay within ±{asked.grid.span_hz:g} Hz, so the search was widened. The receiver's clock "
            f"may be off: --carrier {plan.modulation.carrier_hz + strongest.doppler_hz:.0f} saves that time."
        )
    # A drift of under half a sample in the part searched does not show, whatever the Doppler.
    if abs(asked.unexplained_drift(strongest)) > max(NOTEWORTHY_DRIFT, 0.5 / searched.samples.size):
        notes.append(
            f"{strongest.code} runs {1e6 * abs(strongest.drift):.0f} ppm "
            f"{'fast' if strongest.drift > 0 else 'slow'}, which its Doppler does not explain."
        )
    begins = {signal.code: _begins_s(signal, searched) for signal in searched.signals}
    if late := [f"{code} begins at {seconds:.4f} s" for code, seconds in begins.items() if seconds]:
        notes.append(f"Counted from the start of the file, {', '.join(late)}.")
    elif plan.part.start > asked.part.start:
        notes.append(f"Nothing was found before {plan.start_s:.4g} s. The signal has no clear beginning.")
    if any(_has_mirror(signal, plan) for signal in searched.signals):
        notes.append(
            "Real samples do not show the sign of a frequency: the Doppler may be its mirror image's."
        )
    return notes


def _notes_on_nothing(searched: Searched, scouts: list[RecordingPlan], options: AcquireOptions) -> list[str]:
    plan, recording, notes = searched.plan, searched.plan.recording, []
    widest = max(scouts, key=lambda scout: scout.grid.span_hz, default=plan)
    if widest.grid.span_hz > plan.grid.span_hz:
        notes.append(
            f"Nor was anything found within ±{widest.grid.span_hz:.0f} Hz, in {widest.duration_s:.3g} s."
        )
    if later := {scout.part.start for scout in scouts} - {plan.part.start}:
        end = max(later) + len(plan.part)
        whole = (1 + len(later)) * len(plan.part) >= end - plan.part.start
        notes.append(
            f"The search went on to {end / recording.rate_hz:.6g} s"
            + ("." if whole else f", in {len(later)} parts with growing gaps: --every leaves none.")
            + (
                " The recording has a break there: --start searches after it."
                if end in recording.breaks
                else ""
            )
        )
    if not searched.samples.any():
        notes.append(
            "The first part searched is silent." if later else "This part of the recording is silent."
        )
    elif not recording.is_complex and options.carrier is None and not options.preset:
        notes.append(
            f"The carrier was taken to be {plan.modulation.carrier_hz:g} Hz: "
            "if it lies elsewhere, give --carrier."
        )
    if recording.channels > 1:
        notes.append(f"This was channel {recording.channel} of {recording.channels}: see --channel and --iq.")
    return notes


def _has_mirror(signal: Signal, plan: RecordingPlan) -> bool:
    """Whether the same signal at the negative frequency is another peak within the span."""
    carrier, rate = plan.modulation.carrier_hz, plan.recording.rate_hz
    mirror_hz = math.remainder(-2 * carrier - signal.doppler_hz, rate)
    apart = abs(mirror_hz - signal.doppler_hz) > plan.grid.step_hz
    return not plan.recording.is_complex and apart and abs(mirror_hz) <= plan.grid.reach_hz
