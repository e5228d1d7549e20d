"""Find codes in a recording."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from rich.console import Group, RenderableType

from pnacq.dsp.acquisition import Findings, Surface, surface
from pnacq.dsp.baseband import Samples
from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.options.config import Config
from pnacq.experiments.recordings.every import TimedSearch, search_along
from pnacq.experiments.recordings.plan import RecordingPlan, plan_search
from pnacq.experiments.recordings.search import Detection, detection_of, run_search
from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, plain, table, text
from pnacq.experiments.store.folder import claim_folder, open_folder, settings_of, write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pnacq.experiments.results.measurement import Measurement

COLUMNS = ("code", "start sample", "timing (chips)", "Doppler (Hz)", "C/N0 (dB-Hz)", "confidence")


@dataclass(frozen=True)
class Acquisition(Result):
    """The codes found in a recording, and the search that found them."""

    # Strongest first.
    detections: list[Detection]
    file: Path
    sample_rate_hz: float
    carrier_hz: float
    chip_rate_hz: float
    # The part and the span that the detections are from. They are moved if those asked for hold nothing.
    start_s: float
    duration_s: float
    coherent_s: float
    doppler_centre_hz: float
    doppler_span_hz: float
    codes: list[str]
    false_alarm_per_search: float
    notes: list[str]
    files: list[Path]
    # With a policy. Its keys, which are those of `simulate`, join the others in JSON.
    measured: "Measurement | None" = field(metadata=NOT_IN_JSON)
    title: str | None = field(metadata=NOT_IN_JSON)
    plan: RecordingPlan = field(metadata=NOT_IN_JSON, repr=False, compare=False)
    samples: Samples = field(metadata=NOT_IN_JSON, repr=False, compare=False)
    findings: Findings = field(metadata=NOT_IN_JSON, repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        return (self.measured.to_json() if self.measured else {}) | super().to_json()

    def report(self) -> RenderableType:
        searched = self.codes[0] if len(self.codes) == 1 else f"{len(self.codes)} codes"
        start = f" from {self.start_s:.6g} s" if self.start_s else ""
        settings = (
            f"Searched {self.duration_s:.4g} s{start} for {searched} at {self.chip_rate_hz:.10g} chips/s, "
            f"on {self.carrier_hz + self.doppler_centre_hz:.10g} ± {self.doppler_span_hz:g} Hz. "
            f"False alarms: {self.false_alarm_per_search:g} per search."
        )
        rows = [
            (
                *(found.code, found.start_sample, f"{self.timing_chips(found):.2f}"),
                *(f"{found.doppler_hz:+z.1f}", f"{found.cn0_dbhz:.1f}", _percent(found.false_alarm)),
            )
            for found in self.detections
        ]
        title = self.title or self.file.name
        head = table(title, COLUMNS, rows) if rows else text(f"{title}: nothing found.", "bold")
        trials = [self.measured.report()] if self.measured else []
        return Group(head, *trials, footer([settings, *self.notes], self.files))

    def timing_chips(self, found: Detection) -> float:
        """From the first sample searched to the start of a period."""
        return (found.start_s - self.start_s) * self.chip_rate_hz

    def surface(self, code: str) -> Surface:
        """The energy of one of `codes` at every timing and Doppler."""
        chips, peak = self.plan.modulation.codes[code], self.findings.peaks[code]
        drifts = {signal.code: signal.drift for signal in self.findings.signals}
        stretch = round(drifts[code] * self.samples.size) if code in drifts else peak.stretch
        return surface(self.samples, self.plan.grid, chips, stretch)

    def figure(self, code: str | None = None) -> "Figure":
        """The surface of `code`, by default the strongest, and the highest peak of each."""
        from pnacq.experiments.figures.surface import search_figure

        heights = {name: peak.energy / (peak.floor or 1) for name, peak in self.findings.peaks.items()}
        found = [detection.code for detection in self.detections]
        code = code or (found[0] if found else max(heights, key=heights.__getitem__))
        return search_figure(self.surface(code), code, heights, found, self.title or self.file.name)


@overload
def acquire(
    file: str | Path | None = None, config: Config = None, *, every: None = None, **given: Any
) -> Acquisition: ...
@overload
def acquire(
    file: str | Path | None = None, config: Config = None, *, every: float, **given: Any
) -> Iterator[TimedSearch]: ...
def acquire(
    file: str | Path | None = None, config: Config = None, **given: Any
) -> Acquisition | Iterator[TimedSearch]:
    """Search every timing and Doppler of a recording for one code or a list.

    With `every`, it returns an iterator that makes each search when it is asked for the next.
    """
    options = AcquireOptions.load(config, given | {"file": file})
    plan = plan_search(options)
    files = _open_folder(options, plan)
    if options.every:
        return search_along(plan, options)
    searched = run_search(plan, options)
    plan, findings, notes = searched.plan, searched.findings, searched.notes
    measured = None
    if options.policy and findings.signals:
        from pnacq.experiments.recordings.policy import run_policy

        measured, remarks = run_policy(options, plan, findings.signals[0])
        notes += remarks
    elif options.policy:
        notes.append("The policy was not run: there is no signal to score it by.")
    result = Acquisition(
        detections=[detection_of(signal, searched) for signal in findings.signals],
        file=plan.recording.path,
        sample_rate_hz=plan.recording.rate_hz,
        carrier_hz=plan.modulation.carrier_hz,
        chip_rate_hz=plan.modulation.chip_rate_hz,
        start_s=plan.start_s,
        duration_s=plan.duration_s,
        coherent_s=plan.grid.look_s,
        doppler_centre_hz=plan.grid.centre_hz,
        doppler_span_hz=plan.grid.span_hz,
        codes=list(plan.modulation.codes),
        false_alarm_per_search=options.false_alarm,
        notes=notes,
        files=files,
        measured=measured,
        title=options.title,
        plan=plan,
        samples=searched.samples,
        findings=findings,
    )
    if options.out:
        from pnacq.experiments.figures.style import save

        files.append(write_csv(options.out / "detections.csv", plain(result.detections)))
        files.append(save(result.figure(), options.out / "surface.png"))
        if measured:
            from pnacq.experiments.store.saving import save_measurement

            files += save_measurement(measured, options.out / "policy.csv", options.title)
    return result


def _open_folder(options: AcquireOptions, plan: RecordingPlan) -> list[Path]:
    """Check a policy's options before the search, and claim `--out`. Returns the files written."""
    if not options.policy:
        return [claim_folder(options.out, settings_of(options))] if options.out else []
    # The engine is slow to import, and the FFT search does not need it.
    from pnacq.experiments.recordings.policy import design_for

    draft = design_for(options, plan, next(iter(plan.modulation.codes)))
    return open_folder(options.out, options, draft.truth)


def _percent(false_alarm: float) -> str:
    return "> 99.9999 %" if false_alarm < 1e-6 else f"{100 * (1 - false_alarm):.4f} %"
