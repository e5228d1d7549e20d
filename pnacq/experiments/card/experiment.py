"""The experiments that run through a card: `loopback`, and `sweep` and `trace` at the audio level."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pnacq.errors import InputError, RunError
from pnacq.experiments.card.bench import Bench, Run, Watcher, compile_ahead, open_bench
from pnacq.experiments.card.cards import DESIGN
from pnacq.experiments.card.diagnosis import diagnose
from pnacq.experiments.card.link import asked_designs, mean_seconds, plan_link, refuse_if_too_long
from pnacq.experiments.card.result import Loopback, audio_measurement, calibrated
from pnacq.experiments.card.view import Moment, watching
from pnacq.experiments.engine.clock import Watch
from pnacq.experiments.engine.step import Rig
from pnacq.experiments.families import family_of
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.options.loopback import SIMULATOR_ONLY, LoopbackOptions
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.options.trace import TraceOptions
from pnacq.experiments.results.sweep import Point, Sweep
from pnacq.experiments.results.trace import DwellLog, Trace
from pnacq.experiments.store.folder import write_csv
from pnacq.experiments.store.saving import save_lock_chance, save_sweep, saved_trace
from pnacq.experiments.studies.against_d import sweep_designs, sweep_of
from pnacq.hw.audio.tape import RecordingEnded

DEFAULT_TRIALS, DEFAULT_S = 200, 45.0
DEMO_S = 5.0
# A search's time goes as 1 / (C/N0), so the demo's C/N0 is scaled from the time at the first of these.
PILOT_CN0_DBHZ, HIGHEST_DEMO_CN0_DBHZ = 20.0, 35
# The demo's code lies this far along the search, so that it lasts. On average it lies half way.
DEMO_PLACES = 0.75, 0.95


class Stopped(RunError):
    """The card failed after some trials had finished. `result` has them."""

    def __init__(self, message: str, result: Loopback):
        super().__init__(message)
        self.result = result


def run_loopback(options: LoopbackOptions, sweep: SweepOptions | None = None) -> Loopback:
    """Calibrate, run each design's trials, and report. `sweep` has that command's options, if it calls."""
    plan = plan_link(_for_demo(options) if options.demo and not options.replay else options)
    options = plan.options

    def designs_for(truth: Truth) -> list[Design]:
        designs = sweep_designs(options, truth)[0] if sweep else asked_designs(options, truth)
        refuse_if_too_long(designs, options.trials)
        return list({design.stages[0].d: design for design in designs}.values())

    designs, window = designs_for(plan.truth), _window(options)
    compile_ahead(designs[0])
    bench, tracer = None, _Tracer()
    runs: list[Run] = []
    try:
        with open_bench(plan, sweep or options) as bench:
            truth = plan.at(bench.receiver.cn0_dbhz)
            runs += map(Run, designs if truth is plan.truth else designs_for(truth))
            count = options.trials or DEFAULT_TRIALS
            seconds = math.inf if options.trials else DEFAULT_S / len(runs)
            with watching(window, count, keep=options.demo) as watcher:
                for run in runs:
                    if options.demo:
                        cell = _demo_cell(run.design, options.seed)
                        bench.trials(run, count, tracer.beside(watcher), cell=cell)
                    else:
                        bench.trials(run, count, watcher, seconds)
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
    notes = []
    if options.demo:
        notes.append("The demo hides the code late in the search, so it takes longer than the mean.")
        tracer.trace(bench, runs[0])
    return _result(bench, runs, bool(sweep), notes)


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

    def design_for(truth: Truth) -> Design:
        (design,) = asked_designs(plan.options, truth)
        refuse_if_too_long([design], 1)
        return design

    compile_ahead(design_for(plan.truth))
    with open_bench(plan, options) as bench, watching(None, 1, keep=False) as watcher:
        run = Run(design_for(plan.at(bench.receiver.cn0_dbhz)))
        bench.trials(run, 1, tracer.beside(watcher))
    return tracer.trace(bench, run)


class _Tracer:
    """Keeps the dwells of the latest trial."""

    recorder: DwellLog

    def beside(self, watcher: Watcher | None) -> Watcher:
        """A watcher that logs each trial's dwells, and then lets `watcher` see them."""

        def both(run: Run, true_cell: int) -> Watch:
            self.recorder, other = DwellLog(run.design), watcher(run, true_cell) if watcher else None

            def watch(rig: Rig, now: int, verdict: int) -> None:
                self.recorder(rig, now, verdict)
                if other:
                    other(rig, now, verdict)

            return watch

        return both

    def trace(self, bench: Bench, run: Run) -> Trace:
        assert run.last is not None
        options = bench.plan.options
        return saved_trace(self.recorder.trace(run.last, options.title, bench.files), options.out)


def _as_loopback(options: CardOptions) -> LoopbackOptions:
    """The options given to `sweep` or `trace`, checked as those of `loopback`."""
    given = {name: getattr(options, name) for name in options.model_fields_set}
    if given.get("engine") == "compiled":
        raise InputError("a sound card runs under SimPy only: leave out --engine")
    wanted = LoopbackOptions.model_fields.keys() | SIMULATOR_ONLY.keys()
    return LoopbackOptions.check(
        {name: value for name, value in given.items() if name in wanted and value is not None}
    )


def _for_demo(options: LoopbackOptions) -> LoopbackOptions:
    """One trial, at the C/N0 that makes it last, with dwells that seldom miss."""
    changes: dict[str, object] = {"trials": options.trials or 1}
    designed = any(getattr(options, name) for name in DESIGN if name != "policy")
    if (d := family_of(options.policy).demo_d) and not designed:
        changes["d"] = [d]
    if options.cn0 is None:
        trial = plan_link(options.model_copy(update=changes | {"cn0": PILOT_CN0_DBHZ}))
        seconds = mean_seconds(*asked_designs(trial.options, trial.truth)) * sum(DEMO_PLACES)
        cn0 = PILOT_CN0_DBHZ + 10 * math.log10(seconds / DEMO_S)
        changes["cn0"] = round(min(max(cn0, 0), HIGHEST_DEMO_CN0_DBHZ), 1)
    return options.model_copy(update=changes)


def _demo_cell(design: Design, seed: int) -> int:
    """A true cell that a search, likeliest first, reaches late."""
    place = np.random.default_rng(seed).uniform(*DEMO_PLACES)
    order = design.likeliest_first
    return int(order[np.searchsorted(np.cumsum(design.true_prior[order]), place)])


def _window(options: LoopbackOptions) -> Callable[[Moment], None] | None:
    """What shows the search in a window, with `--live`."""
    if not options.live:
        return None
    from pnacq.experiments.figures.loopback import open_window

    return open_window().show


def _result(bench: Bench, runs: list[Run], as_sweep: bool, notes: list[str]) -> Loopback:
    """Sum up the runs so far, and save their tables and figures if there is a folder."""
    plan = bench.plan
    options, files, link = plan.options, bench.files, calibrated(bench.receiver)
    measured = [audio_measurement(run) for run in runs if run.tally.trials]
    fits, found = diagnose(plan, bench.receiver, measured)
    notes = found + notes + [f"The microphone's audio is in {options.record}."] * bool(options.record)
    points = [Point(each.design.stages[0].d, each.exact, [each], each.design) for each in measured]
    swept = None
    if as_sweep or len(runs) > 1:
        counts = [
            f"Locks at d = {point.d:.4g}: {each.counted()}."
            for point, each in zip(points, measured, strict=True)
        ]
        best = sweep_designs(options, measured[0].design.truth)[1]
        swept = sweep_of(options, points, best, [*counts, link.link_line(), *notes], files, options.title)
        if options.out:
            save_sweep(swept, options.out)
    fastest = min(measured, key=lambda each: each.mean_time_s)
    discarded = sum(run.discarded for run in runs)
    whole: dict[str, Any] = {"title": options.title, "files": files, "discarded_trials": discarded}
    result = Loopback(
        **vars(fastest) | vars(link) | whole, points=points, theory_fits=fits, notes=notes, sweep=swept
    )
    if options.out:
        from pnacq.experiments.figures.style import save

        rows = (replace(result, **vars(each)).csv_row() for each in measured)
        files.append(write_csv(options.out / "loopback.csv", rows))
        files.append(save(result.plot_response(), options.out / "response.png"))
        if not swept and result.trials > 1:
            files.append(save_lock_chance(result, options.out, options.title))
        files.append(options.out / "loopback.json")
        files[-1].write_text(json.dumps(result.to_json(), indent=1), encoding="utf-8")
    return result
