"""One acquisition, dwell by dwell."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rich.console import Group, RenderableType

from pnacq.arrays import Floats
from pnacq.experiments.engine import step
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, shown, table, text
from pnacq.experiments.results.describe import design_report
from pnacq.hw.hand_over import HandOver
from pnacq.search.policies import ABSENT, GO_ON

PICTURE_TIMES, PICTURE_CELLS = 400, 1024  # the posterior is kept at up to this many
PICTURE_WORK, FEWEST_PICTURE_TIMES = 2**25, 8  # each time reads every cell, so many cells get fewer times
ROWS_SHOWN = 40


@dataclass(frozen=True, slots=True)
class Dwell:
    time_s: float  # at its end
    cell: int  # of several, the one with the most evidence
    cells: int
    stage: int
    energy: float  # over the mean noise energy of one look
    llr: float
    posterior: float  # of that cell, afterwards
    # A hand-over's dwell has the cell of its alarm and no evidence. Its strongest probe lies here:
    probe_chips: float | None = None
    probe_hz: float | None = None


@dataclass(frozen=True)
class Trace(Result):
    policy: str
    parameters: Parameters
    true_cell: int | None
    locked_cell: int | None
    outcome: str
    time_s: float
    dwells: list[Dwell]
    files: list[Path]
    design: Design = field(metadata=NOT_IN_JSON, repr=False)
    posteriors: dict[float, Floats] = field(metadata=NOT_IN_JSON, repr=False)  # by time
    title: str | None = field(metadata=NOT_IN_JSON)

    def report(self) -> RenderableType:
        hard = self.design.family.evidence.thresholded
        numbered = list(enumerate(self.dwells, 1))
        if len(numbered) > ROWS_SHOWN:
            numbered = numbered[: ROWS_SHOWN // 2] + numbered[-ROWS_SHOWN // 2 :]
        rows: list[list[object]] = []
        for number, each in numbered:
            if rows and number - 1 != rows[-1][0]:
                rows.append(["...", *[""] * 6])
            evidence = ("yes" if each.llr > 0 else "no") if hard else each.llr
            cell = each.cell if each.cells == 1 else f"{each.cell} +{each.cells - 1}"
            note = "true cell" if each.cell == self.true_cell else ""
            if each.probe_chips is not None:
                hertz = f", {each.probe_hz:.4g} Hz" if self.design.scenario.doppler else ""
                evidence, note = "", f"hand-over: {each.probe_chips:g} chips{hertz}"
            rows.append([number, each.time_s, cell, each.energy, evidence, each.posterior, note])
        columns = ["dwell", "time, s", "cell", "energy", "answer" if hard else "evidence", "posterior", ""]
        where = "" if self.locked_cell is None else f" on cell {self.locked_cell}"
        truth = "There was no signal." if self.true_cell is None else f"The true cell is {self.true_cell}."
        length = f"{len(self.dwells)} dwells, {shown(self.time_s)} s"
        ending = f"{self.outcome.capitalize()}{where} after {length}. {truth}"
        title = [text(self.title, "bold")] if self.title else []
        return Group(
            *title, design_report(self.design), table(None, columns, rows), footer([ending], self.files)
        )


class DwellLog:
    """Watches a trial, and keeps its dwells and a thinned history of the posterior."""

    def __init__(self, design: Design) -> None:
        self.design, self.tick = design, design.tick_s
        self.dwells: list[Dwell] = []
        self.looks = [stage.looks for stage in design.all_stages]
        self.rows = np.unique(np.linspace(0, design.cells, PICTURE_CELLS, endpoint=False, dtype=int))
        self.posteriors = {0.0: np.maximum.reduceat(design.prior, self.rows)}
        self.stride = 1
        self.most_times = min(max(PICTURE_WORK // design.cells, FEWEST_PICTURE_TIMES), PICTURE_TIMES)

    def __call__(self, rig: step.Rig, now: int, verdict: int) -> None:
        if rig.counts[step.DWELLS] == len(self.dwells):
            return  # the deadline cut this dwell short
        n, stage = rig.chosen[:2].tolist()
        looks = self.looks[stage]
        energies = (np.abs(rig.z[: n * looks]) ** 2).reshape(n, looks).sum(1) / 2
        if isinstance(hand_over := rig.hand_over, HandOver) and stage == hand_over.own_stage:
            index, cell, llr = int(np.argmax(energies)), hand_over.alarm_cell(), 0.0
            probe: tuple[float, ...] = hand_over.last_probe(index)
        else:
            index = int(np.argmax(rig.llr[:n]))
            cell, llr, probe = int(rig.cells[index]), float(rig.llr[index]), ()
        posterior = rig.belief.weight(cell) / rig.belief.total()
        self.dwells.append(
            Dwell(now * self.tick, cell, n, stage, float(energies[index]), llr, posterior, *probe)
        )
        if len(self.dwells) % self.stride == 0 or verdict != GO_ON:
            self.posteriors[now * self.tick] = np.maximum.reduceat(rig.belief.posterior(), self.rows)
        if len(self.posteriors) > self.most_times and verdict == GO_ON:
            self.posteriors = dict(list(self.posteriors.items())[::2])
            self.stride *= 2

    def trace(self, record: Floats, title: str | None, files: list[Path]) -> Trace:
        """The result, given the trial's record."""
        verdict, true_cell = int(record[step.VERDICT]), int(record[step.TRUE_CELL])
        endings = {
            ABSENT: "gave up",
            step.LATE: "reached the deadline",
            step.ENDLESS: "was stopped, unfinished,",
        }
        return Trace(
            policy=self.design.policy,
            parameters=self.design.parameters,
            true_cell=true_cell if true_cell >= 0 else None,
            locked_cell=verdict if verdict >= 0 else None,
            outcome=endings.get(verdict, "right lock" if record[step.RIGHT] else "false lock"),
            time_s=record[step.TICKS] * self.tick,
            dwells=self.dwells,
            files=files,
            design=self.design,
            posteriors=self.posteriors,
            title=title,
        )
