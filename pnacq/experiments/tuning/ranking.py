"""The result of tuning."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Group, RenderableType

from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, shown, table, text
from pnacq.experiments.results.describe import design_report, parameter_line, scenario_line
from pnacq.experiments.results.promise import strongest_signal, warnings
from pnacq.experiments.tuning.confirm import OffLevel, Tuned
from pnacq.experiments.tuning.deadline import BankTime


@dataclass(frozen=True)
class Ranking(Result):
    designs: list[Tuned]  # those that meet the goal, fastest first; then the others, nearest first
    misses_success: bool  # even the first does
    warnings: list[str]  # of designs that miss the goal, or are not shown to meet it
    floor: Tuned | None  # bayes-known, where the phase is not known
    success: float
    p_lock: float | None
    cn0_needed_dbhz: float | None
    fewest_correlators: int | None
    time_against_correlators: list[BankTime]
    notes: list[str]
    files: list[Path]
    title: str | None = field(metadata=NOT_IN_JSON)

    @property
    def named(self) -> list[tuple[str, Tuned]]:
        rows = [(each.policy + _mark(each), each) for each in self.designs]
        return rows + ([(f"({self.floor.policy})", self.floor)] if self.floor else [])

    def report(self) -> RenderableType:
        best = self.designs[0]
        times = []
        risks: list[list[object]] = []
        levels: list[list[object]] = []
        coded = best.design.scenario.code_name is not None
        may_not_lock = bool(self.p_lock) or best.design.scenario.p_present < 1
        counted = any(each.worst_count for _, each in self.named)
        for name, each in self.named:
            interval = each.mean_time_s_ci
            margin = f"{(interval[1] - interval[0]) / 2 / each.mean_time_s:.1%}" if interval else "exact"
            row = [name, each.mean_energy, _short(each.mean_time_s), margin, _short(each.time_99_s)]
            times.append([*row, _short(each.speed_up, 3), *([f"{each.p_lock:.4f}"] if may_not_lock else [])])
            counts = [m and f"{m.tally.wrong}/{m.trials}" for m in (each.measured, each.waveform)]
            risks.append([name, _short(each.p_wrong, 2), each.p_wrong_basis, *counts[: 1 + coded]])
            risks[-1] += [each.success_shown and _rounded_down(each.success_shown)] * counted
            levels.append([name, *_beside(each, each.weaker), *_beside(each, each.stronger)])
            levels[-1] += [each.holds_up_to_dbhz] * coded
        columns = [
            "policy",
            "T·L",
            "mean, s",
            "±",
            "99 %, s",
            "speed-up",
            *(["p_lock"] if may_not_lock else []),
        ]
        risk_columns = ["policy", "p_wrong", "basis", "count", *["on samples"] * coded]
        risk_columns += ["success shown"] * counted
        level_columns = ["policy", "-3 dB: time", "p_correct", "+10 dB: time", "p_correct"]
        level_columns += ["holds to, dB-Hz"] * coded
        settings = [(name, parameter_line(each.design)) for name, each in self.named]
        return Group(
            *warnings(self.warnings),
            *([text(self.title, "bold")] if self.title else []),
            table(f"{scenario_line(best.design.truth)}, success {self.success:.12g}", columns, times),
            table("False locks", risk_columns, risks),
            table("A signal 3 dB weaker, and one 10 dB stronger", level_columns, levels),
            table("Parameters", [], settings),
            design_report(best.design),
            footer([*strongest_signal(best.design, best.holds_up_to_dbhz), "", *self.notes], self.files),
        )

    def csv_rows(self) -> list[dict[str, object]]:
        return [csv_row(each, floor=each is self.floor) for _, each in self.named]


def csv_row(each: Tuned, *, floor: bool = False) -> dict[str, object]:
    scalars = {name: value for name, value in vars(each).items() if isinstance(value, str | float | bool)}
    low, high = each.mean_time_s_ci or (None, None)
    off_level = {
        f"{side}_{name}": value
        for side, found in (("weaker", each.weaker), ("stronger", each.stronger))
        if found
        for name, value in vars(found).items()
    }
    counts = {"trials": each.measured.trials, "wrong": each.measured.tally.wrong, "floor": floor}
    return scalars | {"mean_time_s_low": low, "mean_time_s_high": high} | off_level | counts | each.parameters


def headline(each: Tuned) -> str:
    """Of one design, before the others are known."""
    weaker = f", {_beside(each, each.weaker)[0]} at -3 dB" if each.weaker else ""
    verdict = "" if each.meets_goal else ", but it misses the goal"
    return f"T·L {each.mean_energy:.0f}, {_short(each.mean_time_s)} s{weaker}{verdict}"


def warnings_for(designs: list[Tuned]) -> list[str]:
    """What is wrong with each design's `success`, or in doubt."""
    lines = []
    for each in designs:
        if each.misses_success:
            lines.append(f"* {each.policy}: {each.shortfall}")
        elif _unproven(each) and each.success_shown is not None:
            shown_only = f"which shows a success of only {_rounded_down(each.success_shown)}"
            lines.append(f"? {each.policy}: {each.worst_count}, {shown_only}. More --trials may show more.")
    return lines


def _unproven(each: Tuned) -> bool:
    return each.success_shown is not None and each.success_shown < (each.design.success or 0)


def _mark(each: Tuned) -> str:
    return " *" if not each.meets_goal else " ?" if _unproven(each) else ""


def _beside(each: Tuned, other: OffLevel | None) -> list[str]:
    return [f"{_short(other.mean_time_s / each.mean_time_s, 3)}×", other.correct] if other else ["-", "-"]


def _rounded_down(chance: float) -> str:
    """To the second digit of what it lacks of 1, so that it never claims more.

    >>> _rounded_down(0.998157), _rounded_down(0.99899)
    ('0.9981', '0.9989')
    """
    places = 1 - math.floor(math.log10(1 - chance))
    return f"{math.floor(chance * 10**places) / 10**places:.{places}f}"


def _short(value: float, digits: int = 4) -> str:
    return f"{value:.{digits}g}" if value < float("inf") else shown(None)
