"""One acquisition, dwell by dwell."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
from rich.console import Group, RenderableType

from pnacq.arrays import Floats
from pnacq.dsp.spectra import HERTZ, Spectra
from pnacq.experiments.engine import step
from pnacq.experiments.families.joint import JointFamily
from pnacq.experiments.model.design import Design, Parameters
from pnacq.experiments.results.base import NOT_IN_JSON, Result, footer, shown, table, text
from pnacq.experiments.results.describe import design_report
from pnacq.experiments.results.dwells import Dwell, JointDwell, ParallelDwell
from pnacq.experiments.results.joint_log import History, JointLog, Position
from pnacq.experiments.results.thinned import Thinned
from pnacq.hw.hand_over import HandOver
from pnacq.search.policies import ABSENT, GO_ON

PICTURE_TIMES, PICTURE_CELLS = 400, 1024  # the posterior is kept at up to this many
PICTURE_WORK, FEWEST_PICTURE_TIMES = 2**25, 8  # each time reads every cell, so many cells get fewer times
ROWS_SHOWN = 40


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
        numbers = list(range(len(self.dwells)))
        if len(numbers) > ROWS_SHOWN:
            numbers = numbers[: ROWS_SHOWN // 2] + numbers[-ROWS_SHOWN // 2 :]
        columns = ["dwell", "time, s", *self._columns(), "posterior", ""]
        rows: list[list[object]] = []
        for number in numbers:
            if rows and number != rows[-1][0]:
                rows.append(["...", *[""] * (len(columns) - 1)])
            each = self.dwells[number]
            rows.append([number + 1, each.time_s, *self._entries(each), each.posterior, self._note(each)])
        title = [text(self.title, "bold")] if self.title else []
        return Group(
            *title, design_report(self.design), table(None, columns, rows), footer(self._ending(), self.files)
        )

    def _columns(self) -> list[str]:
        hertz = ["Hz"] if self.design.scenario.parallel else []
        return ["cell", *hertz, "energy", "answer" if self.design.family.evidence.thresholded else "evidence"]

    def _entries(self, dwell: Dwell) -> list[object]:
        """Under `_columns`."""
        where = self._where(dwell)
        hertz = [round(cast(ParallelDwell, dwell).hertz)] if self.design.scenario.parallel else []
        evidence = (
            ("yes" if dwell.llr > 0 else "no") if self.design.family.evidence.thresholded else dwell.llr
        )
        return [
            where if dwell.cells == 1 else f"{where} +{dwell.cells - 1}",
            *hertz,
            dwell.energy,
            evidence if dwell.probe_chips is None else "",
        ]

    def _where(self, dwell: Dwell) -> str:
        return str(dwell.cell)

    def _note(self, dwell: Dwell) -> str:
        if dwell.probe_chips is None:
            return "true cell" if dwell.cell == self.true_cell else ""
        hertz = f", {dwell.probe_hz:.4g} Hz" if self.design.scenario.doppler else ""
        return f"hand-over: {dwell.probe_chips:g} chips{hertz}"

    def _ending(self) -> list[str]:
        where = "" if self.locked_cell is None else f" on cell {self.locked_cell}"
        truth = "There was no signal." if self.true_cell is None else f"The true cell is {self.true_cell}."
        return [f"{self.outcome.capitalize()}{where} after {self._length()}. {truth}"]

    def _length(self) -> str:
        return f"{len(self.dwells)} dwells, {shown(self.time_s)} s"


@dataclass(frozen=True)
class JointTrace(Trace):
    """Of a search that places its correlators freely. Its dwells are `JointDwell`s."""

    lock: Position | None  # both at the end. The cells are those of time 0
    signal: Position | None
    history: History = field(metadata=NOT_IN_JSON, repr=False)

    def _columns(self) -> list[str]:
        return ["chips", *super()._columns()[1:]]

    def _where(self, dwell: Dwell) -> str:
        return f"{cast(JointDwell, dwell).chips:.2f}"

    def _note(self, dwell: Dwell) -> str:
        assert isinstance(dwell, JointDwell)
        signal = self.history.signal_at(dwell.time_s, dwell.chips)
        notes = {
            "hand-over": dwell.probe_chips is not None,
            "check": dwell.checking,
            "hears the signal": signal is not None and abs(signal.chips - dwell.chips) < 1,
        }
        return ", ".join(note for note, holds in notes.items() if holds)

    def _ending(self) -> list[str]:
        where = f" at {self._in_words(self.lock)}" if self.lock else ""
        truth = f"The signal was at {self._in_words(self.signal)}." if self.signal else "There was no signal."
        return [
            "Energy and evidence are of the visit so far. The posterior is of a signal within a chip.",
            f"{self.outcome.capitalize()}{where} after {self._length()}. {truth}",
        ]

    def _in_words(self, point: Position) -> str:
        return f"{point.chips:.2f} chips" + (
            f" and {round(point.hertz)} Hz" if self.design.scenario.doppler else ""
        )


class DwellLog:
    """Watches a trial, and keeps its dwells and a thinned history of the posterior."""

    def __init__(self, design: Design) -> None:
        self.design, self.tick = design, design.tick_s
        self.dwells: list[Dwell] = []
        self.log = JointLog(design) if isinstance(design.family, JointFamily) else _CellLog(design)

    def __call__(self, rig: step.Rig, now: int, verdict: int) -> None:
        if rig.counts[step.DWELLS] > len(self.dwells):
            self.dwells.append(self.log.dwell(rig, now * self.tick))
        elif isinstance(self.log, _CellLog):
            return  # the deadline cut this dwell short, and cells do not move meanwhile
        self.log.take_pictures(rig, now * self.tick, verdict)

    def trace(self, record: Floats, title: str | None, files: list[Path]) -> Trace:
        """The result, given the trial's record."""
        verdict, true_cell = int(record[step.VERDICT]), int(record[step.TRUE_CELL])
        endings = {
            ABSENT: "gave up",
            step.LATE: "reached the deadline",
            step.ENDLESS: "was stopped, unfinished,",
        }
        fields: dict[str, Any] = {
            "policy": self.design.policy,
            "parameters": self.design.parameters,
            "true_cell": true_cell if true_cell >= 0 else None,
            "locked_cell": verdict if verdict >= 0 else None,
            "outcome": endings.get(verdict, "right lock" if record[step.RIGHT] else "false lock"),
            "time_s": record[step.TICKS] * self.tick,
            "dwells": self.dwells,
            "files": files,
            "design": self.design,
            "title": title,
        }
        if isinstance(self.log, _CellLog):
            return Trace(**fields, posteriors=self.log.posteriors.by_time)
        (history, posteriors), lock = self.log.history(fields["true_cell"]), self.log.lock
        signal = history.signal_at(fields["time_s"], lock.chips if lock else None)
        return JointTrace(**fields, posteriors=posteriors, lock=lock, signal=signal, history=history)


class _CellLog:
    """As `JointLog`, for a search whose posterior is the rig's belief."""

    def __init__(self, design: Design) -> None:
        self.looks, self.parallel = [stage.looks for stage in design.all_stages], design.scenario.parallel
        self.rows = np.unique(np.linspace(0, design.cells, PICTURE_CELLS, endpoint=False, dtype=int))
        most_times = min(max(PICTURE_WORK // design.cells, FEWEST_PICTURE_TIMES), PICTURE_TIMES)
        self.posteriors = Thinned[Floats](most_times)
        self.posteriors.by_time[0.0] = np.maximum.reduceat(design.prior, self.rows)

    def dwell(self, rig: step.Rig, time_s: float) -> Dwell:
        n, stage = rig.chosen[:2].tolist()
        # A parallel search has replaced the partial sums with the looks of its strongest frequency.
        looks = self.looks[stage]
        energies = (np.abs(rig.z[: n * looks]) ** 2).reshape(n, looks).sum(1) / 2
        if isinstance(hand_over := rig.hand_over, HandOver) and stage == hand_over.own_stage:
            index, cell, llr = int(np.argmax(energies)), hand_over.alarm_cell(), 0.0
            probe: tuple[float, ...] = hand_over.last_probe(index)
        else:
            index = int(np.argmax(rig.llr[:n]))
            cell, llr, probe = int(rig.cells[index]), float(rig.llr[index]), ()
        posterior = rig.belief.weight(cell) / rig.belief.total()
        dwell = Dwell(time_s, cell, n, stage, float(energies[index]), llr, posterior, *probe)
        if not self.parallel:
            return dwell
        hertz = probe[1] if probe else float(cast(Spectra, rig.spectra).peaks[cell, HERTZ])
        return ParallelDwell(**asdict(dwell), hertz=hertz)

    def take_pictures(self, rig: step.Rig, time_s: float, verdict: int) -> None:
        self.posteriors.offer(
            time_s, lambda: np.maximum.reduceat(rig.belief.posterior(), self.rows), last=verdict != GO_ON
        )
