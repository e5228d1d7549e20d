"""Measured figures, each with its 95 % interval."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rich.console import Group, RenderableType
from scipy import special

from pnacq.experiments.catalogue import Parameters
from pnacq.experiments.describe import design_report, losses_db
from pnacq.experiments.design import Design
from pnacq.experiments.engine.assemble import tick_seconds
from pnacq.experiments.exact import NoExactFigures
from pnacq.experiments.exact.figures import Analysis, approximation, obstacle
from pnacq.experiments.exact.searches import Rules
from pnacq.experiments.intervals import Interval, binomial_interval
from pnacq.experiments.options.base import FORMAT_VERSION
from pnacq.experiments.output.result import NOT_IN_JSON, Result, footer, shown, table, text
from pnacq.experiments.predict import QUANTILES, Prediction
from pnacq.experiments.tally import Tally

# Below this C/N0 over the chip rate, a code's sidelobes change no figure measurably.
QUIET_SIDELOBES = 0.003


@dataclass(frozen=True)
class Measurement(Result):
    policy: str
    parameters: Parameters
    engine: str
    level: str
    trials: int
    cells: int
    p_correct: float  # a right lock, or giving up when there is no signal
    p_correct_ci: Interval
    p_wrong: float
    p_wrong_ci: Interval
    p_no_lock: float  # the deadline came, or the search gave up on a signal
    p_no_lock_ci: Interval
    p_wrong_estimate: float | None  # for false locks too rare to count; only where the model is right
    p_wrong_estimate_ci: Interval | None
    mean_posterior: float | None  # of the cell locked on
    p_lock: float  # a right lock, among trials with a signal
    p_lock_ci: Interval
    p_wrong_without_signal: float
    p_wrong_without_signal_ci: Interval
    mean_dwells: float
    mean_dwells_ci: Interval
    mean_energy: float
    mean_energy_ci: Interval
    mean_time_s: float
    mean_time_s_ci: Interval
    time_quantiles_s: dict[str, float]
    time_quantiles_s_ci: dict[str, Interval]
    counts: dict[str, int]
    losses_db: dict[str, float]
    design: Design = field(metadata=NOT_IN_JSON, repr=False)
    tally: Tally = field(metadata=NOT_IN_JSON, repr=False)
    title: str | None = field(default=None, metadata=NOT_IN_JSON)
    files: list[Path] = field(default_factory=list)

    def rows(self) -> list[tuple[str, float, Interval]]:
        rows = [
            ("p_correct", self.p_correct, self.p_correct_ci),
            ("p_wrong, counted", self.p_wrong, self.p_wrong_ci),
        ]
        if self.p_wrong_estimate is not None and self.p_wrong_estimate_ci is not None:
            rows.append(("p_wrong, estimated", self.p_wrong_estimate, self.p_wrong_estimate_ci))
        rows.append(("p_no_lock", self.p_no_lock, self.p_no_lock_ci))
        if self.tally.present < self.trials:
            rows.append(("right lock, with a signal", self.p_lock, self.p_lock_ci))
            rows.append(
                ("false lock, with none", self.p_wrong_without_signal, self.p_wrong_without_signal_ci)
            )
        rows += [
            ("mean dwells", self.mean_dwells, self.mean_dwells_ci),
            ("mean energy (T·L)", self.mean_energy, self.mean_energy_ci),
            ("mean time, s", self.mean_time_s, self.mean_time_s_ci),
        ]
        for level, time in self.time_quantiles_s.items():
            rows.append((f"{float(level):.0%} end within, s", time, self.time_quantiles_s_ci[level]))
        return rows

    def report(self) -> RenderableType:
        rows = [(name, value, f"{shown(low)} to {shown(high)}") for name, value, (low, high) in self.rows()]
        title = f"\n{self.trials} trials, {self.level} level, {self.engine} engine"
        counted = ", ".join(
            f"{count} {name.replace('_', ' ')}" for name, count in self.counts.items() if count
        )
        return Group(
            *([text(self.title, "bold")] if self.title else []),
            design_report(self.design),
            table(title, ["", "measured", "95 % interval"], rows),
            footer([f"Counted: {counted}.", *self._shortfall()], self.files),
        )

    def _shortfall(self) -> list[str]:
        success, scenario = self.design.success, self.design.scenario
        errors = self.tally.wrong + self.tally.missed
        if success is None or binomial_interval(errors, self.trials, 1e-3)[0] <= 1 - success:
            return []
        if self.design.strictness_given:
            cause = "its parameters are not strict enough"
        elif scenario.assumed is not scenario:
            cause = "the design is for another scenario"
        elif scenario.cells_per_chip == 1 and scenario.timing_offset != 0:
            cause = (
                "at one cell a chip, a signal between two cells looks alike in both; use --cells-per-chip 2"
            )
        elif scenario.options.code is None and not scenario.impaired and self.design.correlators == 1:
            cause = "wrong cells hold sidelobes; name the code with --code"
        else:
            cause = "its settings come from a simpler model than this one; tune sets them by counting"
        return [f"This design misses success = {success:.12g}: {cause}."]

    def csv_row(self) -> dict[str, object]:
        row: dict[str, object] = {"policy": self.policy, **self.parameters}
        if "level" in row:  # that column is statistic or waveform, so a Bayesian policy's gets another name
            row["stop_level"] = row.pop("level")
        for name, value in self.to_json().items():
            if name.endswith("_ci") and isinstance(value, list):
                row |= {f"{name[:-3]}_low": value[0], f"{name[:-3]}_high": value[1]}
            elif not isinstance(value, dict | list) and not name.endswith("_ci"):
                row[name] = value
        return (
            row
            | {f"time_{level}_s": time for level, time in self.time_quantiles_s.items()}
            | self.counts
            | {"format_version": FORMAT_VERSION}
        )


def measurement(design: Design, tally: Tally, engine: str, level: str) -> Measurement:
    trials, tick = tally.trials, tick_seconds(design)
    energy = 2 * design.scenario.true_cn0_hz * tick
    locks, correct = tally.right + tally.wrong, tally.right + tally.rightly_absent
    followed = design.kind.bayesian or tally.doubt.total > 0
    estimate = _by_calculation(design, tally, level)
    if estimate is None and followed and model_is_right(design, level):
        estimate = tally.doubt.total / trials, tally.doubt.interval(trials)

    def share(hits: int, among: int = trials) -> tuple[float, Interval]:
        return (hits / among, binomial_interval(hits, among)) if among else (math.nan, (math.nan, math.nan))

    def quantile_interval(level: float) -> Interval:
        margin = 1.96 * math.sqrt(level * (1 - level) / trials)
        low, high = level - margin, level + margin + 1 / trials
        return tick * tally.quantile_ticks(low) if low > 0 else 0.0, tick * tally.quantile_ticks(high)

    names = "right", "wrong", "rightly_absent", "missed", "late", "endless", "false_locks"
    return Measurement(
        design.policy,
        design.parameters,
        engine,
        level,
        trials,
        design.cells,
        *share(correct),
        *share(tally.wrong),
        *share(trials - correct - tally.wrong),
        estimate[0] if estimate else None,
        estimate[1] if estimate else None,
        1 - tally.doubt.total / locks if followed and locks else None,
        *share(tally.right, tally.present),
        *share(tally.wrong_without_signal, trials - tally.present),
        tally.dwells.total / trials,
        tally.dwells.interval(trials),
        energy * tally.air_ticks.total / trials,
        tally.air_ticks.interval(trials, energy),
        tick * tally.ticks.total / trials,
        _time_interval(design, tally),
        {str(level): tick * tally.quantile_ticks(level) for level in QUANTILES},
        {str(level): quantile_interval(level) for level in QUANTILES},
        {name: getattr(tally, name) for name in names},
        losses_db(design),
        design,
        tally,
    )


def _time_interval(design: Design, tally: Tally) -> Interval:
    """Penalties may be too rare to show in a sample's spread, so the exact Poisson limit allows for them."""
    low, high = tally.ticks.interval(tally.trials, tick_seconds(design))
    seen, given = tally.false_locks, design.scenario.options
    unseen = special.gammaincinv(seen + 1, 0.975) - seen - 1.96 * math.sqrt(seen)
    return low, high + min(given.penalty or 0.0, given.deadline or math.inf) * float(unseen) / tally.trials


def _by_calculation(design: Design, tally: Tally, level: str) -> tuple[float, Interval] | None:
    """False locks are the dwells measured on wrong cells, times a calculated rate (Wald's identity).

    The posterior would serve a serial search badly: its rare large doubts are seldom in a sample.
    """
    scenario, given = design.scenario, design.scenario.options
    unmodelled = (
        level != "statistic"
        and given.code is None
        and scenario.true_cn0_hz > QUIET_SIDELOBES * given.chip_rate
    )
    if obstacle(design) or approximation(design) or unmodelled or given.penalty is not None:
        return None
    if given.deadline and design.policy not in ("first-yes", "single-dwell"):
        return None  # a deadline cuts off just the long visits that end in a lock
    analysis = Analysis(design)
    try:
        exact = analysis.with_signal(Rules())
    except NoExactFigures:
        return None
    # The dwells in the true cell that each right lock stands for.
    own = 1.0
    if design.kind.search != "shortlist":
        true = [case.true for case in analysis.cases]
        own = float(np.mean([np.mean(visit.dwells / np.maximum(visit.accept[0], 1e-300)) for visit in true]))
    by_cell = scenario.cell_alpha is not None or scenario.cell_beta is not None
    if by_cell or not exact.dwells - own * exact.p_right > 1e-6 * exact.dwells:
        return None
    rate, spent = exact.p_wrong / (exact.dwells - own * exact.p_right), own * tally.right / tally.trials
    dwells = tally.dwells.total / tally.trials, *tally.dwells.interval(tally.trials)
    value, low, high = (min(max(rate * (each - spent), 0.0), 1.0) for each in dwells)
    return value, (low, high)


def model_is_right(design: Design, level: str) -> bool:
    """Whether the likelihoods that the search is given are the true ones, and so its posterior."""
    scenario, given = design.scenario, design.scenario.options
    coded = given.code is not None or level != "statistic"
    return not (
        scenario.impaired
        or scenario.assumed is not scenario
        or (coded and scenario.cn0_hz > QUIET_SIDELOBES * given.chip_rate)
        or (given.cn0_range and not design.kind.bayesian)
        or (design.correlators > 1 and design.kind.evidence == "hard" and not design.kind.bayesian)
        or given.penalty is not None
        or given.p_present == 0
    )


def departures(measured: Measurement, exact: Prediction, chance: float) -> list[str]:
    """The figures that differ from exact ones by more than happens with this chance."""
    found, trials = [], measured.trials
    low, high = binomial_interval(measured.tally.wrong, trials, chance / 2)
    if not low <= exact.p_wrong <= high:
        found.append(f"p_wrong is {shown(measured.p_wrong)}, not {shown(exact.p_wrong)}")
    # A mean of skewed times is nearer a gamma law than a normal one.
    spread = exact.std_time_s / exact.mean_time_s if math.isfinite(exact.std_time_s) else 1.0
    shape = trials / max(spread, 1e-3) ** 2
    below = special.gammainc(shape, shape * measured.mean_time_s / exact.mean_time_s)
    if min(below, 1 - below) < chance / 2:
        found.append(f"the mean time is {shown(measured.mean_time_s)} s, not {shown(exact.mean_time_s)}")
    return found
