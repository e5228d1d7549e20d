"""The experiments that run through a card: `loopback`, and `sweep` and `trace` at the audio level."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pnacq.errors import InputError, RunError
from pnacq.experiments.card.bench import Bench, Run, compile_ahead, open_bench
from pnacq.experiments.card.diagnosis import diagnose
from pnacq.experiments.card.link import (
    DEMO_PLACES,
    asked_designs,
    plan_link,
    refuse_if_too_long,
)
from pnacq.experiments.card.onlooker import Onlooker, View
from pnacq.experiments.card.result import Loopback, Racer, audio_measurement, calibrated
from pnacq.experiments.card.view import terminal_views
from pnacq.experiments.engine.clock import Watch
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.options.loopback import SIMULATOR_ONLY, LoopbackOptions
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.options.trace import TraceOptions
from pnacq.experiments.results.moment import Moment
from pnacq.experiments.results.sweep import Point, Sweep
from pnacq.experiments.results.trace import DwellLog, Trace
from pnacq.experiments.store.folder import write_csv
from pnacq.experiments.store.saving import save_lock_chance, save_sweep, saved_trace
from pnacq.experiments.studies.against_d import sweep_designs, sweep_of
from pnacq.hw.audio.tape import RecordingEnded

DEFAULT_TRIALS, DEFAULT_S = 200, 45.0


class Stopped(RunError):
    """The card failed after some trials had finished. `result` has them."""

    def __init__(self, message: str, result: Loopback):
        super().__init__(message)
        self.result = result


def run_loopback(options: LoopbackOptions, sweep: SweepOptions | None = None) -> Loopback:
    """Calibrate, run each design's trials, and report. `sweep` has that command's options, if it calls."""
    plan = plan_link(options)

    def designs_for(options: LoopbackOptions, truth: Truth) -> list[Design]:
        designs = sweep_designs(options, truth)[0] if sweep else asked_designs(options, truth)
        refuse_if_too_long(designs, options.trials)
        return designs if options.rival else list({design.stages[0].d: design for design in designs}.values())

    designs, windows = designs_for(plan.options, plan.truth), _windows(options)
    for design in designs if options.rival else designs[:1]:
        compile_ahead(design)
    count = options.trials or (1 if options.demo else DEFAULT_TRIALS)
    bench, tracer = None, _Tracer()
    runs: list[Run] = []
    try:
        with open_bench(plan, sweep or options) as bench, terminal_views(keep=options.demo) as terminal:
            truth = bench.plan.at(bench.receiver.cn0_dbhz)
            if bench.plan.link != plan.link or truth is not bench.plan.truth:
                designs = designs_for(bench.plan.options, truth)
            runs += (Run(design, design) for design in designs)
            onlooker = Onlooker(bench, windows + terminal, count)
            if options.demo:
                cell = _demo_cell(designs[0], options.seed)
                bench.trials(runs, count, [tracer.watcher, onlooker.watcher], cell=cell)
            else:
                seconds = math.inf if options.trials else DEFAULT_S / len(runs)
                for run in runs:
                    bench.trials([run], count, [onlooker.watcher] if windows or terminal else [], seconds)
    except (RunError, KeyboardInterrupt) as stop:
        if bench is None or not (done := sum(run.tally.trials for run in runs)):
            raise
        cause = "interrupted" if isinstance(stop, KeyboardInterrupt) else str(stop)
        result = _result(bench, runs, bool(sweep), [f"Stopped early: {cause}."])
        if isinstance(stop, RecordingEnded):
            return result
        saved = f"The {done} finished trials are saved in {options.out}." if options.out else ""
        if isinstance(stop, KeyboardInterrupt):
            raise KeyboardInterrupt(saved) from None
        raise Stopped(f"{stop}. {saved}".strip(), result) from None
    if not options.demo:
        return _result(bench, runs, bool(sweep), [])
    tracer.traces(bench, runs)
    late = "The demo hides the code late in the search, so it takes longer than the mean."
    luck = ["One race owes much to chance: repeat it with --trials."] * (len(runs) > 1 and count == 1)
    return _result(bench, runs, False, [late, *luck], onlooker.latest)


def sweep_on_card(options: SweepOptions) -> Sweep:
    """`sweep --level audio`."""
    if options.trials == 0:
        raise InputError("--level audio needs some trials")
    result = run_loopback(_as_loopback(options), options).sweep
    assert result
    return result


def trace_on_card(options: TraceOptions) -> Trace:
    """`trace --level audio`."""
    plan, tracer = plan_link(_as_loopback(options)), _Tracer()

    def design_for(options: LoopbackOptions, truth: Truth) -> Design:
        (design,) = asked_designs(options, truth)
        refuse_if_too_long([design], 1)
        return design

    compile_ahead(design_for(plan.options, plan.truth))
    with open_bench(plan, options) as bench, terminal_views(keep=False) as terminal:
        design = design_for(bench.plan.options, bench.plan.at(bench.receiver.cn0_dbhz))
        runs = [Run(design, design)]
        shown = [Onlooker(bench, terminal, 1).watcher] if terminal else []
        bench.trials(runs, 1, [tracer.watcher, *shown])
    return tracer.traces(bench, runs)[0]


class _Tracer:
    """Keeps the dwells of the latest trial."""

    def watcher(self, runs: Sequence[Run], true_cell: int) -> Sequence[Watch]:
        self._logs = [DwellLog(run.design) for run in runs]
        return self._logs

    def traces(self, bench: Bench, runs: Sequence[Run]) -> list[Trace]:
        options, traces = bench.plan.options, []
        for run, log, name in zip(runs, self._logs, ("trace", "trace-rival"), strict=False):
            assert run.last is not None
            traces.append(
                saved_trace(log.trace(run.last, options.title, bench.connection.files), options.out, name)
            )
        return traces


def _as_loopback(options: CardOptions) -> LoopbackOptions:
    """The options given to `sweep` or `trace`, checked as those of `loopback`."""
    given = {name: getattr(options, name) for name in options.model_fields_set}
    if given.get("engine") == "compiled":
        raise InputError("a sound card runs under SimPy only: leave out --engine")
    wanted = LoopbackOptions.model_fields.keys() | SIMULATOR_ONLY.keys()
    return LoopbackOptions.check(
        {name: value for name, value in given.items() if name in wanted and value is not None}
    )


def _demo_cell(design: Design, seed: int) -> int:
    """A true cell that a search, likeliest first, reaches late."""
    place = np.random.default_rng(seed).uniform(*DEMO_PLACES)
    order = design.likeliest_first
    return int(order[np.searchsorted(np.cumsum(design.true_prior[order]), place)])


def _windows(options: LoopbackOptions) -> list[View]:
    """The one of `--live`, if it is asked for."""
    if not options.live:
        return []
    from pnacq.experiments.figures.demo import open_window

    return [open_window(2 if options.rival else 1).show]


def _result(
    bench: Bench, runs: list[Run], as_sweep: bool, notes: list[str], moment: Moment | None = None
) -> Loopback:
    """Sum up the runs so far, and save their tables and figures if there is a folder."""
    options, files, link = bench.plan.options, bench.connection.files, calibrated(bench)
    measured = [audio_measurement(run) for run in runs if run.tally.trials]
    fits, found = diagnose(bench, measured)
    notes = found + notes + [f"The microphone's audio is in {options.record}."] * bool(options.record)
    points = [Point(each.design.stages[0].d, each.exact, [each], each.design) for each in measured]
    swept = None
    if as_sweep or (len(runs) > 1 and not options.rival):
        counts = [
            f"Locks at d = {point.d:.4g}: {each.counted()}."
            for point, each in zip(points, measured, strict=True)
        ]
        best = sweep_designs(options, measured[0].design.truth)[1]
        swept = sweep_of(options, points, best, [*counts, link.link_line(), *notes], files, options.title)
        if options.out:
            save_sweep(swept, options.out)
    # In a race one that errs, however quick, does not win.
    ranked = sorted(measured, key=lambda each: each.mean_time_s)
    ranked.sort(key=lambda each: bool(options.rival) and (each.misses_success or not each.tally.right))
    race = [Racer(each.policy, each.mean_time_s, each.mean_dwells, each.tally.right) for each in ranked]
    discarded = runs[0].discarded if options.rival else sum(run.discarded for run in runs)
    whole: dict[str, Any] = {"title": options.title, "files": files, "discarded_trials": discarded}
    result = Loopback(
        **vars(ranked[0]) | vars(link) | whole,
        points=points,
        theory_fits=fits,
        notes=notes,
        race=race if options.rival else [],
        sweep=swept,
        moment=moment,
    )
    if options.out:
        from pnacq.experiments.figures.loopback import path_figure
        from pnacq.experiments.figures.style import save

        rows = (replace(result, **vars(each)).csv_row() for each in measured)
        files.append(write_csv(options.out / "loopback.csv", rows))
        files.append(save(path_figure(result), options.out / "response.png"))
        if moment:
            files.append(save(result.demo_figure(), options.out / "demo.png"))
        if not swept and result.trials > 1:
            files.append(save_lock_chance(result, options.out, options.title))
        files.append(options.out / "loopback.json")
        files[-1].write_text(json.dumps(result.to_json(), indent=1), encoding="utf-8")
    return result
