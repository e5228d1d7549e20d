"""Search one part of a recording on one grid."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pnacq.dsp.acquisition import Findings, Signal, find_codes
from pnacq.dsp.baseband import Samples, to_baseband, without_clicks
from pnacq.experiments.recordings.plan import RecordingPlan


class Searched(NamedTuple):
    """What a plan found, and the baseband samples that it searched."""

    plan: RecordingPlan
    samples: Samples
    findings: Findings
    notes: list[str]
    # Whether the part was chosen to start where the signal begins.
    from_onset: bool = False

    @property
    def signals(self) -> list[Signal]:
        return self.findings.signals

    def with_signals(self, signals: list[Signal]) -> "Searched":
        return self._replace(findings=self.findings._replace(signals=signals))


class PartSearcher(NamedTuple):
    # For all the searches of one recording.
    false_alarm: float
    workers: int
    advance: Callable[[float], None]

    def quiet(self) -> "PartSearcher":
        """For work that the progress bar has not counted on."""
        return self._replace(advance=lambda share: None)

    def search(self, plan: RecordingPlan, share: float, once: bool = False) -> Searched:
        """With this share of the false alarms. The signals' chances are those of all the searches."""
        recording, grid, codes = plan.recording, plan.grid, plan.modulation.codes
        raw, clicks = without_clicks(recording.read(plan.part))
        samples = to_baseband(raw, recording.rate_hz, plan.modulation.carrier_hz, grid.rate_hz)
        findings = find_codes(
            samples, grid, codes, share * self.false_alarm, self.workers, self.advance, once
        )
        notes = []
        if bad := raw.size - np.count_nonzero(np.isfinite(raw)):
            notes.append(f"{bad} of {raw.size} samples are NaN or infinite, and were left out.")
        if clicks:
            notes.append(f"{clicks} of {raw.size} samples stand far above the rest, and were clipped.")
        signals = [signal._replace(chance=signal.chance / share) for signal in findings.signals]
        return Searched(plan, samples, findings, notes).with_signals(signals)
