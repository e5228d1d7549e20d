"""The kinds of evidence: for how long each needs the carrier's phase, and how its detector is built."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pnacq.dsp.combined_evidence import Diluted, Shared, new_averaged
from pnacq.dsp.evidence import Detector, Hard, KnownPhase, Pooled, Soft, new_coherent
from pnacq.dsp.spectra import NoSpectra, Spectra, new_mean_over_bins, new_spectra
from pnacq.experiments.exact.visits import signal_answers, wrong_answer
from pnacq.experiments.model.design import Design
from pnacq.kernel import state


class Evidence(NamedTuple):
    phase: str  # the least `--phase` that allows it
    detector: Callable[[Design, list[float]], Detector]  # for a signal of this d in each stage
    thresholded: bool = False  # a dwell says only yes or no
    pooled: bool = False  # a dwell correlates once, with the sum of its cells' replicas

    @property
    def coherent(self) -> bool:
        """Whether dwells add up in phase, so that short ones cost nothing."""
        return self.phase != "dwell"

    @property
    def knows_phase(self) -> bool:
        return self.phase == "known"

    @property
    def needs_lasting_phase(self) -> bool:
        """Whether the phase must hold between visits, which a real signal's seldom does."""
        return self.phase in ("search", "known")


def _hard(design: Design, expected: list[float]) -> Detector:
    arguments = design.cell_gain[:, None] * expected, design.thresholds_at(1.0)
    alpha, (hit, missed) = wrong_answer(design, 1.0), signal_answers(design, *arguments)
    no = np.log(np.maximum(missed, 1e-300)) - np.log1p(-alpha)
    yes = np.log(np.maximum(hit, 1e-300) / alpha)
    # A yes must stay positive and a no negative, however little they are worth.
    columns = np.broadcast_arrays(2 * design.thresholds, np.minimum(no, -1e-12), np.maximum(yes, 1e-12))
    return Hard(design.looks, np.ascontiguousarray(np.stack(columns, axis=-1).swapaxes(0, 1)))


def _summed(design: Design, expected: list[float], *, held: bool) -> Detector:
    return new_coherent(expected[0], float(design.span or math.inf), held, design.cells)


HARD = Evidence("dwell", _hard, thresholded=True)
SOFT = Evidence("dwell", lambda design, expected: Soft(expected[0]))
VISIT = Evidence("visit", lambda design, expected: _summed(design, expected, held=False))
HELD = Evidence("search", lambda design, expected: _summed(design, expected, held=True))
KNOWN = Evidence("known", lambda design, expected: KnownPhase(expected[0]))
POOLED = Evidence("dwell", lambda design, expected: Pooled(expected[0]), pooled=True)


def outputs_of(design: Design) -> int:
    """The most cells that one dwell is evidence for."""
    return design.cells_at_once * (2 * design.scenario.cells_per_chip + 1)


def spectra_of(design: Design) -> Spectra | NoSpectra:
    """With fresh state."""
    scenario, stages = design.scenario, design.stages
    if not scenario.parallel:
        return NoSpectra()
    return new_spectra(
        [(np.arange(stage.bins) - (stage.bins - 1) / 2) * stage.bin_hz for stage in stages],
        [stage.looks for stage in stages],
        [stage.parts for stage in stages],
        partial_s=scenario.partial_s(design.sampled),
        move_s=scenario.switch_time,
        scale=design.sidelobe_rise**-0.5,
        span=design.span or 1,
        neighbours=scenario.cells_per_chip if design.family.shares_evidence else 0,
        cells=design.cells,
        rows=design.correlators,
    )


def detector_of(design: Design, spectra: Spectra | NoSpectra) -> Detector:
    """With fresh state. It allows for sidelobes, for neighbouring cells and for a range of strengths."""
    scenario, family, scale = design.scenario, design.family, design.sidelobe_rise**-0.5

    def for_signal(strength: float, distance: int) -> Detector:
        expected = [float(strength * scale * design.expected_d(stage, distance)) for stage in design.stages]
        if isinstance(spectra, Spectra) and not family.evidence.thresholded:
            return new_mean_over_bins(expected[0], spectra)
        return family.evidence.detector(design, expected)

    def for_strength(strength: float) -> Detector:
        if not (family.shares_evidence and scenario.off_cell):
            return for_signal(strength, 0)
        near = tuple(for_signal(strength, distance) for distance in range(scenario.cells_per_chip + 1))
        return Shared(near, scenario.timings, scenario.circular, state(float, design.cells_at_once))

    if family.keeps_posterior and len(scenario.strengths) > 1:
        each = [for_strength(strength) for strength in scenario.strengths]
        detector: Detector = new_averaged(each, design.cells, outputs_of(design))
    else:
        # Wald's test is set for the weakest signal that it must accept.
        detector = for_strength(1.0 if family.evidence.thresholded else scenario.strengths.min())
    return Diluted(detector, scale) if scale < 1 and not scenario.parallel else detector
