"""A study's folder: resumed, added to, killed, shared, and run on a cluster."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import pnacq
from pnacq import InputError, RunError
from pnacq.experiments.engine import workload
from pnacq.experiments.engine.trials import job
from pnacq.experiments.store import ledger

STORED = Path(__file__).parents[1] / "reference" / "study-v1"
ONE_WAY = {"level": "statistic", "engine": "compiled"}
SMALL = {"cells": [300, 1000], "d": 6}
LONG = 'cells = [1000, 1500]\nd = 6\nprior = "triangular"\nprecision = "0.8%"\n'
POLICY = """
from typing import NamedTuple
import numpy as np
from pnacq.kernel import kernel

@kernel
def after(cell, cells):
    return (cell + 1) % cells

class Scan(NamedTuple):
    count: int
    at: np.ndarray

    @staticmethod
    def build(prior):
        return len(prior), np.zeros(1, np.int64)

    def reset(self):
        self.at[0] = 0

    def choose(self, cells):
        cells[0] = self.at[0]
        return 1, 0

    def observe(self, cells, llr, m):
        self.at[0] = after(self.at[0], self.count)
        return cells[0] if llr[0] > 0 else -1
"""


def numbers(result):
    return (result if isinstance(result, dict) else result.to_json())["points"]


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch, tmp_path):
    """They take longer than these studies do."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pnacq.experiments.figures.grid.save_figures", lambda grid, out: [])


@pytest.fixture
def trials_made(monkeypatch):
    made, real = [], job.block_records

    def counted(job, block, halt=None):
        made.append(block.trials)
        return real(job, block, halt)

    monkeypatch.setattr(job, "block_records", counted)
    return made


@pytest.fixture(scope="module")
def long_study(tmp_path_factory):
    """A CONFIG that takes a few seconds, and its result on one worker."""
    config = tmp_path_factory.mktemp("long") / "long.toml"
    config.write_text(LONG)
    return config, pnacq.sweep(config, workers=1)


@contextmanager
def process(*words, **how):
    child = subprocess.Popen([sys.executable, *map(str, words)], text=True, **how)
    try:
        yield child
    finally:
        child.kill()
        child.communicate()


def wait_for(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.005)


def blocks_in(folder):
    path = Path(folder) / "blocks.jsonl"
    return path.read_bytes().count(b'"block":') if path.exists() else 0


@pytest.mark.parametrize("settings", [SMALL, {"cells": 1000, "d": [6, 7], **ONE_WAY}], ids=["grid", "plain"])
def test_adding_trials_gives_what_one_run_would(settings, trials_made):
    pnacq.sweep(**settings, trials=5000, out="s")
    trials_made.clear()
    added = pnacq.sweep(resume="s", trials=6000)
    assert 2 * 1000 <= sum(trials_made) < 2 * (1000 + 2048)  # and the short blocks that ended the first run
    assert numbers(added) == numbers(pnacq.sweep(**settings, trials=6000))
    trials_made.clear()
    assert numbers(pnacq.sweep(resume="s")) == numbers(added)
    assert not trials_made
    assert list(pd.read_csv("s/sweep.csv").query("source == 'measured'").trials) == [6000, 6000]


def test_a_resume_keeps_its_blocks_when_the_estimate_of_work_changes(monkeypatch):
    expected = pnacq.sweep(**SMALL, trials=6000)
    pnacq.sweep(**SMALL, trials=3000, out="s")
    monkeypatch.setitem(workload.CORRELATION_S, "compiled", 20 * workload.CORRELATION_S["compiled"])
    assert numbers(pnacq.sweep(**SMALL, trials=6000)) != numbers(expected)
    assert numbers(pnacq.sweep(resume="s", trials=6000)) == numbers(expected)


def test_a_resume_does_not_tune_again(monkeypatch):
    first = pnacq.sweep(policy="double-dwell", cells=[10], retune=True, trials=10, out="s")
    monkeypatch.setattr("pnacq.experiments.tuning.search.tuned", None)
    assert pnacq.sweep(resume="s", trials=20).points[0].design.parameters == first.points[0].design.parameters


def test_other_settings_are_refused_by_name(cli):
    Path("p.csv").write_text("1\n2\n3\n")
    Path("scan.py").write_text(POLICY)
    config = 'prior = "p.csv"\npolicy = ["first-yes", "scan.py:Scan"]\nengine = "simpy"\nd = 6\n'
    Path("g.toml").write_text(config + "switch_time = 0.001")
    first = cli("sweep", "g.toml", "--trials", 20, "--out", "s", "--json").json
    before = {path: path.read_bytes() for path in Path("s").rglob("*") if path.is_file()}

    def refusal(*words):
        outcome = cli("sweep", *words, "--resume", "s")
        assert outcome.status == 2
        return outcome.err

    assert "seed is 1 there, and 2 here" in refusal("--seed", 2)
    assert "set.looks is not set there, and 2.0 here" in refusal("--set", "looks=2")
    assert "leave out --out" in refusal("--out", "elsewhere")
    assert "--resume" in cli("sweep", "g.toml", "--out", "s").err
    Path("h.toml").write_text(config)
    assert "switch-time is 0.001 there, and 0.0 here" in refusal("h.toml")
    Path("scan.py").write_text(POLICY.replace("cell + 1", "cell + 2"))
    assert "policy is" in refusal()
    Path("scan.py").write_text(POLICY)
    assert numbers(cli("sweep", "g.toml", "--resume", "s", "--workers", 1, "--json").json) == numbers(first)
    Path("p.csv").write_text("3\n2\n1\n")
    assert "prior is a file with" in refusal("g.toml")
    assert {path: path.read_bytes() for path in before} == before
    # The folder has its own copy of the prior, and can be moved.
    Path("s").rename("moved")
    assert numbers(cli("sweep", "--resume", "moved", "--json").json) == numbers(first)


def test_a_class_without_a_file_is_known_by_its_code():
    def defined(source):
        names = {"__name__": "notebook"}
        exec(source, names)
        return {"policy": [names["Scan"]], "cells": 5, "engine": "simpy", "trials": 10}

    first = pnacq.sweep(**defined(POLICY), out="s")
    assert numbers(pnacq.sweep(**defined("\n" + POLICY), resume="s")) == numbers(first)
    with pytest.raises(InputError, match="policy is"):
        pnacq.sweep(**defined(POLICY.replace("cell + 1", "cell + 2")), resume="s")


def test_a_full_disk_loses_no_finished_block(monkeypatch, trials_made):
    real = ledger.Ledger.add

    def add(self, name, block, tally):
        if blocks_in("s") == 5:
            self._file.write(b'{"job":"')
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(self, name, block, tally)

    with monkeypatch.context() as full:
        full.setattr(ledger.Ledger, "add", add)
        with pytest.raises(RunError, match=r"No space left.*pnacq sweep --resume s"):
            pnacq.sweep(**SMALL, trials=8192, out="s", workers=1)
    assert blocks_in("s") == 5
    assert numbers(pnacq.sweep(resume="s")) == numbers(pnacq.sweep(**SMALL, trials=8192))


def test_the_ledger_is_folded_as_it_grows(monkeypatch):
    sizes, real = [], ledger.Ledger.add
    monkeypatch.setattr(ledger, "LEAST_TO_FOLD", 1)
    monkeypatch.setattr(ledger.Ledger, "add", lambda *given: (real(*given), sizes.append(blocks_in("s"))))
    first = pnacq.sweep(cells=[1000], trials=16384, out="s", workers=1)
    assert len(sizes) >= 16 > 2 * max(sizes)
    monkeypatch.setattr(job, "block_records", None)
    assert numbers(pnacq.sweep(resume="s")) == numbers(first)


def test_a_folder_of_version_1_opens(trials_made):
    shutil.copytree(STORED, "s")
    stored = pd.read_csv(STORED / "sweep.csv").query("source == 'measured'")
    measured = [point.measured[0] for point in pnacq.sweep(resume="s").points]
    assert not trials_made
    assert [each.mean_time_s for each in measured] == pytest.approx(list(stored.mean_time_s), rel=1e-12)
    assert [point.measured[0].trials for point in pnacq.sweep(resume="s", trials=6000).points] == [6000] * 2
    assert sum(trials_made) == 2 * (6000 - 4096)

    header = Path("s/study.json")
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="upgrade pnacq"):
        pnacq.sweep(resume="s")
    with pytest.raises(InputError, match="no sweep to resume"):
        pnacq.sweep(resume=".")


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_a_study_that_is_interrupted_and_killed_gives_the_same(long_study, cli):
    config, expected = long_study
    with process("-m", "pnacq", "sweep", config, "--out", "s", stderr=subprocess.PIPE) as first:
        wait_for(lambda: blocks_in("s") >= 3)
        first.send_signal(signal.SIGINT)
        assert first.stderr.read().endswith("Go on with: pnacq sweep --resume s\n")
        assert first.wait() == 1
    done = blocks_in("s")
    with process("-m", "pnacq", "sweep", "--resume", "s") as second:
        wait_for(lambda: blocks_in("s") >= done + 10)
        second.send_signal(signal.SIGSTOP)
        rival = cli("sweep", "--resume", "s")
        assert (rival.status, "another run is using s" in rival.err) == (2, True)
    assert not Path("s/sweep.csv").exists()
    os.truncate("s/blocks.jsonl", Path("s/blocks.jsonl").stat().st_size - 100)
    assert numbers(pnacq.sweep(resume="s", workers=2)) == numbers(expected)


def test_interpreted_blocks_give_the_same_in_processes(monkeypatch):
    settings = {"cells": [3, 4], "engine": "simpy", "trials": 300}
    monkeypatch.setattr("pnacq.experiments.engine.trials.WORTH_PROCESSES_S", 0)
    assert numbers(pnacq.sweep(**settings, workers=2)) == numbers(pnacq.sweep(**settings, workers=1))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers on the loopback address, in a folder with none of the user's files."""
    distributed = pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("workers")
    # Dask always opens an HTTP port for each server, with or without a dashboard.
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    scheduler = {"cls": distributed.Scheduler, "options": local | {"port": 0}}
    with distributed.SpecCluster(scheduler=scheduler, workers={}, silence_logs=50) as running:
        words = ["-m", "distributed.cli.dask_worker", running.scheduler_address, "--host", "127.0.0.1"]
        words += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
        how = {"cwd": folder, "stderr": subprocess.DEVNULL}
        with process(*words, **how) as one, process(*words, **how) as two:
            wait_for(lambda: len(running.scheduler.workers) == 2)
            yield running, [one, two]


def test_workers_need_none_of_the_users_files(cluster, monkeypatch):
    Path("mine.py").write_text(POLICY)
    Path("p.csv").write_text("1\n2\n3\n")
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr("pnacq.experiments.engine.trials.cluster.LARGE_BYTES", 0)
    policies = ["double-dwell", __import__("mine").Scan]
    settings = {"policy": policies, "prior": "p.csv", "retune": True, "trials": 200}
    here = pnacq.sweep(**settings, engine="simpy")
    monkeypatch.setattr(job, "block_records", None)
    monkeypatch.setattr("pnacq.experiments.tuning.search.tuned", None)
    there = pnacq.sweep(**settings, scheduler=cluster[0].scheduler_address)
    assert json.dumps(numbers(there)) == json.dumps(numbers(here)).replace("simpy", "compiled")
    del sys.modules["mine"]


def test_a_cluster_that_loses_a_worker_gives_the_same(cluster, long_study, monkeypatch):
    (running, workers), (config, expected) = cluster, long_study
    real, busy = ledger.Ledger.add, []

    def add(*given):
        real(*given)
        if not busy and all(worker.processing for worker in running.scheduler.workers.values()):
            busy.append(workers[0].kill())

    monkeypatch.setattr(ledger.Ledger, "add", add)
    monkeypatch.setattr(job, "block_records", None)
    assert numbers(pnacq.sweep(config, scheduler=running.scheduler_address, out="s")) == numbers(expected)
    assert busy
    assert workers[0].wait(10) != 0


def test_without_the_option_there_is_no_dask():
    script = "import pnacq, sys; pnacq.sweep(cells=[3], trials=0); sys.exit('distributed' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(("trials", "fewer"), [(200, 50), (10_000, 50), (10_000, 9_999)])
def test_asking_for_fewer_trials_loses_none(tmp_path, trials, fewer):
    first = pnacq.sweep(**SMALL, trials=trials, out=tmp_path / "study")
    assert numbers(pnacq.sweep(resume=tmp_path / "study", trials=fewer, title="Kept")) == numbers(first)
    with pytest.raises(InputError, match="would drop the measurements"):
        pnacq.sweep(resume=tmp_path / "study", trials=0)
    again = pnacq.sweep(resume=tmp_path / "study")
    assert (numbers(again), again.title) == (numbers(first), "Kept")


def test_a_resume_measures_afresh_what_a_correction_has_changed(trials_made):
    """0.1.0 missed some moves of a bank, and ran the user's policy with its default m of 1."""
    shutil.copytree(STORED.with_name("study-v1-corrected"), "s")
    table, blocks = Path("s/sweep.csv").read_bytes(), Path("s/blocks.jsonl").read_text().splitlines()
    resumed = pnacq.sweep(resume="s")
    assert trials_made == [10] * 3  # all but m-of-n on one correlator
    assert "afresh" in resumed.notes[1] and Path("s/sweep-0.1.0.csv").read_bytes() == table
    assert set(blocks) <= set(Path("s/blocks.jsonl").read_text().splitlines())
    assert resumed.points[2].measured[0].mean_dwells == 5
    added, fresh = pnacq.sweep(resume="s", trials=15), pnacq.sweep("s/config.toml", trials=15)
    assert [each.measured[0].mean_time_s for each in added.points] == pytest.approx(
        [each.measured[0].mean_time_s for each in fresh.points]
    )
    assert Path("s/sweep-0.1.0.csv").read_bytes() == table


def test_a_resume_solves_again_what_the_first_release_solved_wrongly():
    """It also holds an option that does nothing, and a first-yes search that never left its first cell."""
    shutil.copytree(STORED.with_name("study-v1-solved"), "s")
    resumed, fresh = pnacq.sweep(resume="s", trials=12), pnacq.sweep("s/config.toml")
    assert "2 of its measurements" in resumed.notes[1]
    assert resumed.points[1].design.parameters["upper"] == pytest.approx(5.74, abs=0.01)
    assert [each.design.parameters for each in resumed.points] == [
        each.design.parameters for each in fresh.points
    ]
