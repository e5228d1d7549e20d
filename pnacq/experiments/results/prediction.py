"""What a design does, by calculation."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from rich.console import Group, RenderableType

from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import EXACT_WITHIN, Expectation, VisitSummary
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, table, text
from pnacq.experiments.results.describe import StageSummary, design_report, losses_db, stage_summaries
from pnacq.experiments.results.promise import shortfall, strongest_signal, warnings

QUANTILES = (0.5, 0.9, 0.99)


@dataclass(frozen=True)
class Prediction(Result):
    policy: str
    parameters: Parameters
    cells: int
    d: float
    looks: int
    dwell_s: float
    dwell_samples: int
    snr_db: float
    alpha: float
    beta: float
    threshold: float
    p_correct: float
    p_wrong: float
    mean_dwells: float
    mean_energy: float
    mean_time_s: float
    std_time_s: float
    time_quantiles_s: dict[str, float] | None
    stages: list[StageSummary]
    visit: VisitSummary | None
    losses_db: dict[str, float]
    approximation: str | None  # what makes the calculation less than exact
    misses_success: bool  # with a signal at any level of a range, or without one
    shortfall: str | None  # by how much, and why
    design: Design = field(metadata=NOT_IN_JSON, repr=False)
    holds_up_to_dbhz: float | None = None  # with a named code; not worked out in a sweep

    def report(self) -> RenderableType:
        rows: list[tuple[str, object]] = [
            ("p_correct", f"{self.p_correct:.10g}"),
            ("p_wrong", self.p_wrong),
            ("mean dwells", self.mean_dwells),
            ("mean energy (T·L)", self.mean_energy),
            ("mean time, s", self.mean_time_s),
            ("standard deviation, s", self.std_time_s),
        ]
        rows += [
            (f"{float(level):.0%} end within, s", time)
            for level, time in (self.time_quantiles_s or {}).items()
        ]
        if self.visit:
            rows += [
                ("a visit's chance of detection", self.visit.p_detection),
                ("a visit's chance of false alarm", self.visit.p_false_alarm),
                ("mean dwells in the true cell", self.visit.mean_dwells_true),
                ("mean dwells in a wrong cell", self.visit.mean_dwells_wrong),
            ]
        notes = (
            [f"These results approximate {self.approximation}: simulate measures."]
            if self.approximation
            else []
        )
        if self.design.hand_over and self.design.scenario.penalty is None:
            notes.append("p_wrong is mostly the hand-over's errors, and good to a factor of about 3.")
        limit = text(
            f"{self.policy}: alpha={self.alpha:g} beta={self.beta:g}, which takes an endless dwell", "bold"
        )
        return Group(
            *warnings([self.shortfall]),
            limit if self.design.perfect else design_report(self.design),
            table(None, [], rows),
            footer([*strongest_signal(self.design, self.holds_up_to_dbhz), *notes]),
        )


def prediction(design: Design, *, quantiles: bool = False) -> Prediction:
    """Raises NotCalculable where there is none."""
    analysis = design.family.analysis(design)
    expected, stages = analysis.expectation(), stage_summaries(design)
    times = analysis.time_quantiles(QUANTILES) if quantiles else None
    missed = _shortfall(design, expected)
    found = Prediction(
        policy=design.policy,
        parameters=design.parameters,
        cells=design.cells,
        **vars(stages[0]),
        p_correct=expected.p_correct,
        p_wrong=expected.p_wrong,
        mean_dwells=expected.mean_dwells,
        mean_energy=2 * design.truth.cn0_hz * expected.mean_air_s,
        mean_time_s=expected.mean_time_s,
        std_time_s=expected.std_time_s,
        time_quantiles_s=dict(zip(map(str, QUANTILES), times, strict=True)) if times else None,
        stages=stages,
        visit=analysis.visit_summary(),
        losses_db=losses_db(design),
        approximation=analysis.approximation,
        misses_success=missed is not None,
        shortfall=missed,
        design=design,
    )
    return _at_endless_dwell(found) if design.perfect else found


def _shortfall(design: Design, expected: Expectation) -> str | None:
    if design.success is None or not expected.p_failure > (1 + EXACT_WITHIN) * (1 - design.success):
        return None
    varies = len(design.truth.strengths) > 1 or 0 < design.scenario.p_present < 1
    evidence = f"{'At worst, a' if varies else 'A'} search fails with chance {expected.p_failure:.3g}"
    rough = "its strictness comes from a rougher calculation than this one"
    return shortfall(design, evidence, gives_up=expected.gives_up, otherwise=rough)


def _at_endless_dwell(found: Prediction) -> Prediction:
    """With an alpha or beta of 0 the chances and the dwells have their limits, and all times are infinite."""
    endless = "d", "dwell_s", "dwell_samples", "snr_db", "mean_energy", "mean_time_s", "std_time_s"
    changes: dict[str, Any] = dict.fromkeys(endless, math.inf) | dict.fromkeys(found.design.perfect, 0.0)
    if "alpha" in changes:
        changes |= {"p_wrong": 0.0, "threshold": math.inf}
    parameters = {name: changes.get(name, value) for name, value in found.parameters.items()}
    return replace(found, **changes, parameters=parameters, stages=[], time_quantiles_s=None)


def prediction_or_none(design: Design) -> Prediction | None:
    try:
        return prediction(design)
    except NotCalculable:
        return None
