"""Every command and public function, small and large, as the tables of docs/performance.md.

    uv run --with sdr --with komm --with doppler-dsp python benchmarks/wide.py [SECTION ...]

It takes a few minutes, and two more if nothing is compiled yet. Times are CPU seconds, except in the
column "wall". The exit status is 1 if a target is missed. Needs Linux or macOS.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

import platform
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import wide_functions
from wide_functions import cpu_seconds

import pnacq
from pnacq.experiments.engine.trials import Block, Job, Series, run, run_on
from pnacq.experiments.engine.trials.job import run_blocks
from pnacq.experiments.families import POLICIES
from pnacq.experiments.options.predict import PredictOptions
from pnacq.experiments.solve import design_from
from pnacq.experiments.store.ledger import Ledger

HERE = Path(__file__).resolve().parent
LARGE = 2**20
MOST_MB, MOST_DWELL_RATIO, MOST_FOR_TEN_TIMES, MOST_EXACT_S = 500, 3, 15, 1.5
ONE_WAY = "--level statistic --engine compiled"
COMMANDS = f"""
--help
sweep --help
roc --alpha 1e-6 --pd 0.9
roc --alpha 1e-12 --pd 0.9 --looks 10000 --cfar 64
predict --cells 10
predict --cells {LARGE} --prior gaussian:100000
simulate --cells 10
simulate --cells {LARGE} --policy bayes-soft --trials 10
simulate --cells 10 --trials 1e6
simulate --cells 10 --trials 1e7
trace --cells 10
trace --cells 10000
sweep
sweep --trials 0
sweep --cells {LARGE} --prior gaussian:100000 --trials 10 {ONE_WAY}
sweep grid-of-large.toml
tune --cells 10 --policy double-dwell
tune --cells {LARGE} --policy double-dwell
generate small.sigmf-meta --duration 0.02
generate large.sigmf-meta --duration 2
acquire small.sigmf-meta
acquire large.sigmf-meta --duration 0.2
loopback --simulate --trials 20
reproduce smith
reproduce ogeran
reproduce kulik
"""
missed = []


def table(title, columns, rows):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        cells = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def held_to(limit, value, what):
    if value > limit:
        missed.append(f"{what}: {value:.3g}, against {limit}")
    return value


def commands():
    def row(line):
        start = time.perf_counter()
        child = subprocess.Popen([*launcher, *shlex.split(line)], stdout=subprocess.PIPE, text=True)
        cpu, peak = map(float, child.communicate()[0].split())
        megabytes = peak / (2**20 if sys.platform == "darwin" else 1024)
        if child.returncode:
            sys.exit(f"pnacq {line} failed")
        return f"`pnacq {line}`", time.perf_counter() - start, cpu, round(held_to(MOST_MB, megabytes, line))

    # A child's peak memory includes its parent's at the start, so a small process stands between.
    script = (
        "import resource, subprocess, sys; done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss); "
        "sys.exit(done.returncode)"
    )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    launcher = [sys.executable, "-S", "-c", script, sys.executable, "-m", "pnacq"]
    for policy in ("first-yes", "double-dwell", "bayes-soft"):
        row(f"sweep --policy {policy} --d 5 --trials 1 --engine compiled")  # compiles
    Path("grid-of-large.toml").write_text(
        f'cells = {LARGE}\nprior = "gaussian:1000"\npolicy = "bayes-soft"\ntrials = 100\n'
        "cn0 = {from = 30, to = 49, step = 1}"
    )
    table("Commands", ["command", "wall, s", "CPU, s", "peak MB"], map(row, COMMANDS.strip().splitlines()))


def design_for(level="statistic", **settings):
    return design_from(PredictOptions.check(settings), sampled=level == "waveform")


def dwell_ns(design, engine="compiled", level="statistic", seconds=0.06):
    """Of all the work in a block: building the rig, the trials and their tally."""
    job, trials, times = Job(design, level, engine, 1), 1, []
    repeats, seconds = (3, seconds) if design.cells < LARGE else (1, 4 * seconds)
    if design.cells < LARGE:
        run_blocks(job, [Block(0, 1)])  # compiles
    job.rig()
    while len(times) < repeats:
        start = time.process_time()
        (tally,) = run_blocks(job, [Block(0, trials)])
        spent = time.process_time() - start
        if spent > seconds:
            times.append(1e9 * spent / tally.dwells.total)
        else:
            trials = int(trials * min(max(1.3 * seconds / spent, 2), 30))
    return min(times)


def policies():
    def row(policy):
        design = partial(design_for, policy=policy, phase="known")
        compiled = [dwell_ns(design(cells=cells)) for cells in (10, 1023)]
        start = time.process_time()
        large = design(cells=LARGE)
        solving = time.process_time() - start
        compiled.append(dwell_ns(large))
        first.setdefault("yes", compiled)
        ratios = np.divide(compiled, first["yes"])
        # docs/performance.md gives the reasons for these exceptions.
        bound = ratios[
            : 0 if POLICIES[policy].evidence.pooled else 2 if POLICIES[policy].keeps_posterior else 3
        ]
        held_to(MOST_DWELL_RATIO, bound.max(initial=0), f"{policy}'s dwell over first-yes's")
        sampled = design("waveform", cells=100)
        on_samples = [dwell_ns(sampled, engine, "waveform") / 1e3 for engine in ("compiled", "simpy")]
        return (
            policy,
            *compiled,
            ratios.max(),
            dwell_ns(design(cells=100), "simpy") / 1e3,
            *on_samples,
            solving,
        )

    first = {}
    columns = ["policy", "10 cells, ns", "1023, ns", "2^20, ns", "worst over first-yes", "SimPy, µs"]
    columns += ["waveform, µs", "waveform SimPy, µs", "design at 2^20, s"]
    table("One dwell", columns, map(row, POLICIES))


def priors():
    def row(kind):
        times = []
        for cells in (10, 1023, LARGE):
            weights = np.random.default_rng(1).random(cells)
            prior = {"gaussian": f"gaussian:{cells / 10}", "list": weights, "file": "prior.csv"}.get(
                kind, kind
            )
            if kind == "file":
                np.savetxt(prior, weights)
            times.append(cpu_seconds(partial(pnacq.predict, cells=cells, prior=prior)))
        if kind == "gaussian":
            held_to(MOST_EXACT_S, times[-1], "exact figures of a Gaussian prior")
        others = (partial(pnacq.predict, cells=LARGE, prior=prior, policy=p) for p in ("sprt", "shortlist"))
        return kind, *times, *map(cpu_seconds, others)

    columns = ["prior", "first-yes, 10 cells", "1023", "2^20", "sprt, 2^20", "shortlist, 2^20"]
    rows = map(row, ["uniform", "gaussian", "triangular", "list", "file"])
    table("Exact figures: seconds for `pnacq.predict`, with the design solved", columns, rows)


def scaling():
    simulate = partial(pnacq.simulate, workers=1)
    cases = {
        "trials, from 10^5": (10**5, lambda n: simulate(d=6, trials=n)),
        "cells of first-yes, from 10^5": (10**5, lambda n: simulate(cells=n, d=8, trials=40)),
        "cells of bayes-soft, from 10^5": (
            10**5,
            lambda n: simulate(cells=n, policy="bayes-soft", trials=20),
        ),
        "cells of exact figures, from 10^5": (
            10**5,
            lambda n: pnacq.predict(cells=n, prior=f"gaussian:{n / 10}"),
        ),
        "grid points of 1000 trials, from 100": (
            100,
            lambda n: pnacq.sweep(
                cn0=np.linspace(30, 50, n),
                d=6,
                alpha=1e-5,
                trials=1000,
                workers=1,
                out=tempfile.mkdtemp(dir="."),
            ),
        ),
    }

    def row(name):
        size, job = cases[name]
        job(10)
        small, large = (cpu_seconds(partial(job, count)) for count in (size, 10 * size))
        return name, small, large, held_to(MOST_FOR_TEN_TIMES, large / small, f"ten times the {name}")

    table("Ten times the work", ["of", "before, s", "after, s", "ratio"], map(row, cases))


def blocks():
    """A cluster is as fast as its workers, or as the client and the scheduler that serve them."""
    job = Job(design_for(cells=1023), "statistic", "compiled", 1)
    run(job, 1, 1)
    ledger, rows = Ledger(), []
    ledger.keep_in(Path("blocks.jsonl"))
    task_s, seconds_a_task = _dask_task_seconds()
    for name, number in (("first", 0), ("largest", 1000)):
        block = Block(number, job.layout.size(number))
        work, (tally,) = cpu_seconds(partial(run_blocks, job, [block])), run_blocks(job, [block])
        kept = cpu_seconds(lambda block=block, tally=tally: (ledger.add("job", block, tally), tally + tally))
        served = kept + task_s / np.ceil(seconds_a_task / (block.trials * job.work.seconds("compiled")))
        rows.append((name, block.trials, 1e3 * work, 1e3 * kept, 1e3 * task_s, min(100.0, work / served)))
    ledger.close()
    columns = ["block", "trials", "on a worker, ms", "to store and add, ms", "Dask, ms a task"]
    table("One block of first-yes at 1023 cells", [*columns, "of 100 workers, kept busy"], rows)


def _dask_task_seconds():
    """The client's and the scheduler's CPU time together, with one worker on the loopback address."""
    from distributed import LocalCluster

    from pnacq.experiments.engine.trials.cluster import Cluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(
        n_workers=1, threads_per_worker=2, scheduler_kwargs={"dashboard": False}, **local
    ) as dask:
        cluster, job = (
            Cluster(dask.scheduler_address),
            Job(design_for(cells=1023), "statistic", "compiled", 1),
        )
        cluster.task_s, job = 0, replace(job, kept_layout=job.layout._replace(first_block=64, doublings=0))
        for tasks in (2, 200):
            start = time.process_time()
            run_on(cluster, [Series(job, 64 * tasks)], lambda *_: None)
        spent = (time.process_time() - start) / tasks
        cluster.close()
    return spent, Cluster.task_s


def functions():
    columns = ["function", "size in", "small", "µs", "large", "ms"]
    table("Functions", columns, wide_functions.own_rows())


def peers():
    if absent := [name for name in ("sdr", "komm", "doppler") if not find_spec(name)]:
        missed.append(f"peers: {', '.join(absent)} not installed")
        return
    columns = ["job", "pnacq, µs", "doppler-dsp, µs", "theirs over ours", "our error", "theirs"]
    table("Beside doppler-dsp", columns, wide_functions.doppler_rows())
    for title, script in (
        ("Beside sdr: the detector", "detector.py"),
        ("Beside sdr and komm: codes", "codes.py"),
    ):
        print(f"\n### {title}\n\n```text", flush=True)
        subprocess.run([sys.executable, HERE / script], check=True)
        print("```")


SECTIONS = {each.__name__: each for each in (commands, policies, priors, scaling, blocks, functions, peers)}


def main(names):
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"no section {unknown.pop()!r}: there are {', '.join(SECTIONS)}")
    info = Path("/proc/cpuinfo")
    models = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    cpu = models[0].partition(": ")[2] if models else platform.machine()
    print(f"{cpu}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}, ", end="")
    print(f"pnacq {pnacq.__version__}. Load average at the start: {os.getloadavg()[0]:.1f}.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in names or SECTIONS:
            SECTIONS[name]()
    print("".join(f"\nMissed: {each}" for each in missed))
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
