"""Exact figures for one design."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from pnacq.errors import InputError
from pnacq.experiments.catalogue import Parameters
from pnacq.experiments.describe import StageFigures, design_report, losses_db, stage_figures
from pnacq.experiments.design import Design
from pnacq.experiments.exact import NoExactFigures
from pnacq.experiments.exact.figures import Analysis, approximation
from pnacq.experiments.options.base import Config
from pnacq.experiments.options.predict import PredictOptions
from pnacq.experiments.output.result import NOT_IN_JSON, Result, footer, table, text
from pnacq.experiments.solve import design_from
from pnacq.search import first_yes

QUANTILES = (0.5, 0.9, 0.99)


@dataclass(frozen=True)
class VisitFigures:
    """One visit of a serial search, as textbooks list it."""

    p_detection: float
    p_false_alarm: float
    mean_dwells_true: float
    mean_dwells_wrong: float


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
    stages: list[StageFigures]
    visit: VisitFigures | None
    losses_db: dict[str, float]
    approximation: str | None  # what makes the figures less than exact
    design: Design = field(metadata=NOT_IN_JSON, repr=False)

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
            [f"These figures approximate {self.approximation}: simulate measures."]
            if self.approximation
            else []
        )
        if self.design.strictness_given and self.p_wrong > 1.001 * (1 - (self.design.success or 0)):
            notes.append(f"This design misses success = {self.design.success:.12g}.")
        limit = text(
            f"{self.policy}: alpha={self.alpha:g} beta={self.beta:g}, which takes an endless dwell", "bold"
        )
        return Group(
            limit if self.design.perfect else design_report(self.design), table(None, [], rows), footer(notes)
        )


def predict(config: Config = None, **given: Any) -> Prediction:
    """Calculate what a design does.

    >>> round(predict(cells=10, d=5).mean_energy, 3)
    191.622
    """
    design = design_from(PredictOptions.load(config, given))
    try:
        return prediction(design, quantiles=True)
    except NoExactFigures as reason:
        raise InputError(f"there are no exact figures for {reason}: use simulate") from None


def prediction(design: Design, *, quantiles: bool = False) -> Prediction:
    analysis = Analysis(design)
    figures, stages = analysis.figures(), stage_figures(design)
    found = Prediction(
        design.policy,
        design.parameters,
        design.cells,
        **vars(stages[0]),
        p_correct=figures.p_correct,
        p_wrong=figures.p_wrong,
        mean_dwells=figures.mean_dwells,
        mean_energy=2 * design.scenario.true_cn0_hz * figures.mean_air_s,
        mean_time_s=figures.mean_time_s,
        std_time_s=figures.std_time_s,
        time_quantiles_s=_quantiles(analysis) if quantiles else None,
        stages=stages,
        visit=_visit(analysis) if design.kind.search == "serial" else None,
        losses_db=losses_db(design),
        approximation=approximation(design),
        design=design,
    )
    return _at_endless_dwell(found) if design.perfect else found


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
    except NoExactFigures:
        return None


def _visit(analysis: Analysis) -> VisitFigures:
    each = [(c.true.accept[0], c.wrong.accept[0], c.true.dwells, c.wrong.dwells) for c in analysis.cases]
    return VisitFigures(*(float(np.mean(column)) for column in zip(*each, strict=True)))


def _quantiles(analysis: Analysis) -> dict[str, float] | None:
    """Known for Smith's own search, in which time is dwells."""
    design, given = analysis.design, analysis.given
    others = "switch_time", "deadline", "true_prior", "true_cn0", "cn0_range", "cell_alpha", "cell_beta"
    plain = (
        given.p_present == 1 and given.penalty is None and not any(getattr(given, name) for name in others)
    )
    if design.policy != "first-yes" or not plain or approximation(design) or "passes" in design.parameters:
        return None
    wrong, true, _ = analysis.cases[0]
    alpha, beta, pd = wrong.accept[0, 0], true.leave[0, 0], true.accept[0, 0]
    if not pd > alpha or math.isclose(pd, alpha):
        return None
    dwells = first_yes.quantiles(design.scenario.sorted_prior, alpha, beta, QUANTILES, pd)
    return {
        str(level): count * float(design.dwell_seconds[0])
        for level, count in zip(QUANTILES, dwells, strict=True)
    }
