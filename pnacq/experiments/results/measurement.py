"""What a design does, as measured, each value with its 95 % interval."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from scipy import special

from pnacq.experiments.engine.intervals import Interval, binomial_interval, share_of
from pnacq.experiments.engine.tally import Tally, error_quantile
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import EXACT_WITHIN, Rules
from pnacq.experiments.families.base import Demands
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.options.config import FORMAT_VERSION
from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, shown, table, text
from pnacq.experiments.results.describe import design_report, losses_db
from pnacq.experiments.results.prediction import QUANTILES, Prediction
from pnacq.experiments.results.promise import error_counts, shortfall, strongest_signal, warnings

# Below this C/N0 over the chip rate, a code's sidelobes change no result measurably.
QUIET_SIDELOBES = 0.003
FEW_SEARCHES = 4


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
    # The sizes that these shares of a hand-over's errors do not exceed, to 4 %. None where there is none.
    timing_error_chips: dict[str, float] | None
    frequency_error_hz: dict[str, float] | None
    counts: dict[str, int]
    losses_db: dict[str, float]
    hardware: Demands | None
    misses_success: bool  # by more than chance
    shortfall: str | None  # by how much, and why
    design: Design = field(metadata=NOT_IN_JSON, repr=False)
    tally: Tally = field(metadata=NOT_IN_JSON, repr=False)
    holds_up_to_dbhz: float | None = None  # with a named code; not worked out in a sweep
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
        notes = [
            f"Counted: {counted}.",
            *self._errors_handed_over(),
            *strongest_signal(self.design, self.holds_up_to_dbhz),
        ]
        return Group(
            *warnings([self.shortfall]),
            *([text(self.title, "bold")] if self.title else []),
            design_report(self.design),
            table(title, ["", "measured", "95 % interval"], rows),
            footer(notes, self.files),
        )

    def _errors_handed_over(self) -> list[str]:
        shares = ", ".join(f"{level:.0%}" for level in QUANTILES)
        sizes = [
            f"{', '.join(f'{size:.3g}' for size in errors.values())} {unit}"
            for errors, unit in ((self.timing_error_chips, "chips"), (self.frequency_error_hz, "Hz"))
            if errors
        ]
        return [f"Of the locks handed over, {shares} are within {' and '.join(sizes)}."] if sizes else []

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
            | {f"timing_error_{level}_chips": size for level, size in (self.timing_error_chips or {}).items()}
            | {f"frequency_error_{level}_hz": size for level, size in (self.frequency_error_hz or {}).items()}
            | self.counts
            | {"format_version": FORMAT_VERSION}
        )


def measurement(
    design: Design, tally: Tally, engine: str, level: str, *, as_modelled: bool = True
) -> Measurement:
    """Without `as_modelled` the signal was not the design's own model, so false locks are only counted."""
    trials, tick = tally.trials, design.tick_s
    energy = 2 * design.truth.cn0_hz * tick
    locks, correct = tally.right + tally.wrong, tally.right + tally.rightly_absent
    followed = design.family.keeps_posterior or (as_modelled and tally.doubt.total > 0)
    estimate = _by_calculation(design, tally, level) if as_modelled else None
    if estimate is None and followed and as_modelled and model_is_right(design, level):
        estimate = tally.doubt.total / trials, tally.doubt.interval(trials)

    def quantile_interval(level: float) -> Interval:
        margin = 1.96 * math.sqrt(level * (1 - level) / trials)
        low, high = level - margin, level + margin + 1 / trials
        return tick * tally.quantile_ticks(low) if low > 0 else 0.0, tick * tally.quantile_ticks(high)

    names = "right", "wrong", "rightly_absent", "missed", "late", "endless", "false_locks"
    vain = {"vain_hand_overs": tally.vain_hand_overs} if design.hand_over else {}
    shares = {
        "p_correct": (correct, trials),
        "p_wrong": (tally.wrong, trials),
        "p_no_lock": (trials - correct - tally.wrong, trials),
        "p_lock": (tally.right, tally.present),
        "p_wrong_without_signal": (tally.wrong_without_signal, trials - tally.present),
    }
    counted: dict[str, Any] = {}
    for name, counts in shares.items():
        counted[name], counted[f"{name}_ci"] = share_of(*counts)
    missed = _shortfall(design, tally, estimate)
    return Measurement(
        policy=design.policy,
        parameters=design.parameters,
        engine=engine,
        level=level,
        trials=trials,
        cells=design.cells,
        **counted,
        p_wrong_estimate=estimate[0] if estimate else None,
        p_wrong_estimate_ci=estimate[1] if estimate else None,
        mean_posterior=1 - tally.doubt.total / locks if followed and locks and not design.hand_over else None,
        mean_dwells=tally.dwells.total / trials,
        mean_dwells_ci=tally.dwells.interval(trials),
        mean_energy=energy * tally.air_ticks.total / trials,
        mean_energy_ci=tally.air_ticks.interval(trials, energy),
        mean_time_s=tick * tally.ticks.total / trials,
        mean_time_s_ci=_time_interval(design, tally),
        time_quantiles_s={str(level): tick * tally.quantile_ticks(level) for level in QUANTILES},
        time_quantiles_s_ci={str(level): quantile_interval(level) for level in QUANTILES},
        timing_error_chips=_error_quantiles(tally.timing_errors),
        frequency_error_hz=_error_quantiles(tally.frequency_errors) if design.scenario.doppler else None,
        counts={name: getattr(tally, name) for name in names} | vain,
        losses_db=losses_db(design),
        hardware=design.family.demands(design),
        misses_success=missed is not None,
        shortfall=missed,
        design=design,
        tally=tally,
    )


def _error_quantiles(errors: Counter[int]) -> dict[str, float] | None:
    return {str(level): error_quantile(errors, level) for level in QUANTILES} if errors else None


def _shortfall(design: Design, tally: Tally, estimate: tuple[float, Interval] | None) -> str | None:
    """If a count or the estimate shows that the design misses its `success`."""
    if design.success is None:
        return None
    scenario, allowed = design.scenario, 1 - design.success
    evidence = [str(count) for count in error_counts(tally) if count.shows_more_than(allowed)]
    if estimate is not None:
        value, (low, _) = estimate
        # Twice the 95 % margin, so that chance blames a design as rarely as in a count.
        if value - 2 * (value - low) > (1 + EXACT_WITHIN) * allowed:
            evidence.append(f"A false lock has an estimated chance of {value:.3g}")
    if not evidence:
        return None
    if tally.endless > tally.wrong:
        cause = f"its searches do not end, {f'as {design.way_out}' if design.way_out else 'so raise d'}"
    elif scenario.code_name is None and not scenario.impaired and design.correlators == 1:
        cause = "wrong cells hold sidelobes, so name the code with --code"
    else:
        cause = "its settings come from a simpler model than this one, and tune sets them by counting"
    gives_up = tally.missed > tally.wrong and design.family.patience in design.parameters
    return shortfall(design, evidence[0], gives_up=gives_up, otherwise=cause)


def _time_interval(design: Design, tally: Tally) -> Interval:
    """Penalties may be too rare to show in a sample's spread, so the exact Poisson limit allows for them."""
    low, high = tally.ticks.interval(tally.trials, design.tick_s)
    seen, scenario = tally.false_locks, design.scenario
    unseen = special.gammaincinv(seen + 1, 0.975) - seen - 1.96 * math.sqrt(seen)
    return low, high + min(scenario.penalty or 0.0, scenario.deadline or math.inf) * float(
        unseen
    ) / tally.trials


def _by_calculation(design: Design, tally: Tally, level: str) -> tuple[float, Interval] | None:
    """False locks are the dwells measured on wrong cells, times a calculated rate (Wald's identity).

    The posterior would serve a serial search badly: its rare large doubts are seldom in a sample.
    """
    scenario, loud = design.scenario, design.truth.cn0_hz > QUIET_SIDELOBES * design.scenario.chip_rate
    unmodelled = level != "statistic" and scenario.code_name is None and loud
    if unmodelled or scenario.penalty is not None or scenario.errors_by_cell:
        return None
    try:
        analysis = design.family.analysis(design)
        # A deadline cuts off just the long visits that end in a lock.
        if analysis.approximation or (scenario.deadline and not analysis.one_dwell_a_visit):
            return None
        exact = analysis.with_signal(Rules())
    except NotCalculable:
        return None
    own = analysis.true_dwells_a_lock()
    if not exact.dwells - own * exact.p_right > 1e-6 * exact.dwells:
        return None
    rate, spent = exact.p_wrong / (exact.dwells - own * exact.p_right), own * tally.right / tally.trials
    dwells = tally.dwells.total / tally.trials, *tally.dwells.interval(tally.trials)
    value, low, high = (min(max(rate * (each - spent), 0.0), 1.0) for each in dwells)
    return value, (low, high)


def model_is_right(design: Design, level: str) -> bool:
    """Whether the likelihoods that the search is given are the true ones, and so its posterior."""
    scenario, family = design.scenario, design.family
    coded = scenario.code_name is not None or level != "statistic"
    simplified = scenario.cn0_range or family.picks_strongest_yes(design)
    return not (
        scenario.impaired
        or not design.truth.is_as_assumed
        or (coded and scenario.cn0_hz > QUIET_SIDELOBES * scenario.chip_rate)
        or (simplified and not family.keeps_posterior)
        or scenario.penalty is not None
        or scenario.p_present == 0
    )


def departures(measured: Measurement, exact: Prediction, chance: float) -> list[str]:
    """The results that differ from exact ones by more than happens with this chance."""
    found, trials = [], measured.trials
    low, high = binomial_interval(measured.tally.wrong, trials, chance / 2)
    if not low <= exact.p_wrong <= high:
        found.append(f"p_wrong is {shown(measured.p_wrong)}, not {shown(exact.p_wrong)}")
    # A mean of skewed times is nearer a gamma law than a normal one.
    spread = exact.std_time_s / exact.mean_time_s if math.isfinite(exact.std_time_s) else 1.0
    shape = trials / max(spread, 1e-3) ** 2
    # Where nearly all searches take equally long, a few longer ones are no surprise.
    ratio = measured.mean_time_s / exact.mean_time_s
    below = special.gammainc(shape, shape * min(ratio, max(ratio - FEW_SEARCHES / trials, 1)))
    if min(below, 1 - below) < chance / 2:
        found.append(f"the mean time is {shown(measured.mean_time_s)} s, not {shown(exact.mean_time_s)}")
    return found
