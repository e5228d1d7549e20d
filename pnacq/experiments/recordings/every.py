"""Repeat the FFT search along a recording or a pipe, and keep nothing of the searches before."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

from rich.console import RenderableType

from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.recordings.plan import NEARLY, RecordingPlan
from pnacq.experiments.recordings.search import Detection, detection_of, run_search
from pnacq.experiments.results.base import Result, plain, text
from pnacq.experiments.results.progress import news
from pnacq.experiments.store.folder import write_csv

# To look for a clock that is off takes seconds, which a radio cannot spare often. So while nothing is found,
# it is done in these searches, as a radio may need time to settle, and then once in so many seconds.
FURTHER_IN, FURTHER_EVERY_S = (1, 8), 60.0


@dataclass(frozen=True)
class TimedSearch(Result):
    """One of the searches of `--every`."""

    # Where its part begins, counted from the start of the recording.
    time_s: float
    duration_s: float
    # Strongest first.
    detections: list[Detection]
    notes: list[str]

    def report(self) -> RenderableType:
        found = [
            f"{one.code} at sample {one.start_sample}, {one.doppler_hz:+z.1f} Hz, {one.cn0_dbhz:.1f} dB-Hz"
            + (f", from {one.begins_s:.4f} s" if one.begins_s else "")
            for one in self.detections
        ]
        return text(f"{self.time_s:.10g} s: {'; '.join(found) or 'nothing found'}")

    def __str__(self) -> str:
        return str(self.report())


def search_along(plan: RecordingPlan, options: AcquireOptions) -> Iterator[TimedSearch]:
    """Each search is made when the last has been taken, and is in the result folder before it is given."""
    if plan.recording.pipe:
        plan.recording.pipe.read_ahead()
    if options.out:
        news.info(text(f"Saving in {options.out}: detections.csv"))
    told: set[str] = set()
    for search in _searches(plan, options):
        if options.out:
            _save(options.out / "detections.csv", search)
        for note in search.notes:
            if (kind := re.sub(r"[-+.\d]", "", note)) not in told:
                told.add(kind)
                news.info(text(f"At {search.time_s:.10g} s: {note}"))
        yield search


def _searches(plan: RecordingPlan, options: AcquireOptions) -> Iterator[TimedSearch]:
    """A receiver's clock stays as far off as it was, so searches keep to the span that last held signals."""
    grid, found, due_s = plan.grid, False, plan.start_s + FURTHER_EVERY_S
    for number, part in enumerate(_parts(plan, options), 1):
        now = plan._replace(part=part, notes=[])
        if further := not found and (number in FURTHER_IN or now.start_s >= due_s):
            due_s = now.start_s + FURTHER_EVERY_S
        searched = run_search(now, options, only=None if further else grid)
        if found := bool(searched.signals):
            grid = searched.plan.grid
        detections = [detection_of(signal, searched) for signal in searched.signals]
        yield TimedSearch(searched.plan.start_s, searched.plan.duration_s, detections, searched.notes)


def _parts(plan: RecordingPlan, options: AcquireOptions) -> Iterator[range]:
    """The last may be short, but holds a coherent sum. One that a break leaves less starts at the break."""
    assert options.every is not None
    recording, rate = plan.recording, plan.recording.rate_hz
    least, last = NEARLY * plan.grid.look_s * rate, range(0)
    for step in itertools.count():
        start_s = options.start + step * options.every
        recording.forget(start_s)
        # Parts that overlap end with the first to reach the end.
        next_sample = max(round(min(start_s * rate, recording.samples)), last.stop)
        if recording.held(next_sample + 1) <= next_sample:
            return
        part = recording.part(start_s, plan.wanted_s)
        while len(part) < least and part.stop in recording.breaks and part.stop < recording.samples:
            part = recording.part(part.stop / rate, plan.wanted_s)
        if len(part) >= least and part.stop > last.stop:
            yield part
            last = part


def _save(path: Path, search: TimedSearch) -> None:
    """A row for each detection, or one with only the time."""
    nothing = dict.fromkeys(field.name for field in fields(Detection))
    rows = [{"time_s": search.time_s} | row for row in plain(search.detections) or [nothing]]
    write_csv(path, rows, append=True)
