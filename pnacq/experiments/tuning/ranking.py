"""The result of tuning."""

from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Group, RenderableType

from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, shown, table, text
from pnacq.experiments.results.describe import design_report, parameter_line, scenario_line
from pnacq.experiments.tuning.confirm import Tuned
from pnacq.experiments.tuning.deadline import BankTime


@dataclass(frozen=True)
class Ranking(Result):
    designs: list[Tuned]  # those that meet the goal, fastest first; then the others, nearest first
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
        rows = [(each.policy + ("" if each.meets_goal else " *"), each) for each in self.designs]
        return rows + ([(f"({self.floor.policy})", self.floor)] if self.floor else [])

    def report(self) -> RenderableType:
        best = self.designs[0]
        times, risks = [], []
        may_not_lock = bool(self.p_lock) or best.design.scenario.p_present < 1
        for name, each in self.named:
            interval = each.mean_time_s_ci
            margin = f"{(interval[1] - interval[0]) / 2 / each.mean_time_s:.1%}" if interval else "exact"
            row = [name, each.mean_energy, _short(each.mean_time_s), margin, _short(each.time_99_s)]
            times.append([*row, _short(each.speed_up, 3), *([f"{each.p_lock:.4f}"] if may_not_lock else [])])
            counts = [m and f"{m.tally.wrong}/{m.trials}" for m in (each.measured, each.waveform)]
            weaker = each.weaker and [
                f"{each.weaker.mean_time_s / each.mean_time_s:.1f}×",
                each.weaker.correct,
            ]
            coded = counts if best.design.scenario.code_name else counts[:1]
            risks.append([name, _short(each.p_wrong, 2), each.p_wrong_basis, *coded, *(weaker or ["-", "-"])])
        columns = [
            "policy",
            "T·L",
            "mean, s",
            "±",
            "99 %, s",
            "speed-up",
            *(["p_lock"] if may_not_lock else []),
        ]
        on_samples = ["on samples"] if best.design.scenario.code_name else []
        risk_columns = ["policy", "p_wrong", "basis", "count", *on_samples, "-3 dB: time", "p_correct"]
        settings = [(name, parameter_line(each.design)) for name, each in self.named]
        return Group(
            *([text(self.title, "bold")] if self.title else []),
            table(f"{scenario_line(best.design.truth)}, success {self.success:.12g}", columns, times),
            table("False locks, and a signal 3 dB weaker", risk_columns, risks),
            table("Parameters", [], settings),
            design_report(best.design),
            footer(["", *self.notes], self.files),
        )

    def csv_rows(self) -> list[dict[str, object]]:
        rows = []
        for _, each in self.named:
            scalars = {
                name: value for name, value in vars(each).items() if isinstance(value, str | float | bool)
            }
            low, high = each.mean_time_s_ci or (None, None)
            weaker = (
                {f"weaker_{name}": value for name, value in vars(each.weaker).items()} if each.weaker else {}
            )
            counts = {
                "trials": each.measured.trials,
                "wrong": each.measured.tally.wrong,
                "floor": each is self.floor,
            }
            rows.append(
                scalars
                | {"mean_time_s_low": low, "mean_time_s_high": high}
                | weaker
                | counts
                | each.parameters
            )
        return rows


def _short(value: float, digits: int = 4) -> str:
    return f"{value:.{digits}g}" if value < float("inf") else shown(None)
