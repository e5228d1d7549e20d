"""A user's policy keeps its own names, and is saved so that it runs again."""

import sys
from pathlib import Path

import pytest

import pnacq

SOURCE = """
from typing import NamedTuple
import numpy as np

class Counter(NamedTuple):
    dwells: int
    done: np.ndarray

    @classmethod
    def build(cls, prior, N=1, n=0, k1=0, m=0, order=0):
        return cls(N + 10 * n + 100 * k1 + 1000 * m + 3 * order, np.zeros(1, np.int64))

    def reset(self):
        self.done[0] = 0

    def choose(self, cells):
        cells[0] = 0
        return 1, 0

    def observe(self, cells, llr, m):
        self.done[0] += 1
        return 0 if self.done[0] == self.dwells else -1
"""
RUN = {"engine": "simpy", "trials": 1, "cells": 3}
COUNTER = "counter.py:Counter"


@pytest.fixture(autouse=True)
def _counter(tmp_path, monkeypatch):
    """Its search takes a number of dwells that spells out its parameters."""
    monkeypatch.chdir(tmp_path)
    Path("counter.py").write_text(SOURCE)
    yield
    for name in ("counter", "sub"):
        sys.modules.pop(name, None)


def test_parameters_keep_their_names(cli):
    words = "simulate", "--policy", COUNTER, "--engine", "simpy", "--trials", 1, "--json"
    result = cli(
        *words, "--set", "N=2", "--set", "n=3", "--set", "k1=4", "--set", "D1=5", "--out", "one"
    ).json
    assert (result["mean_dwells"], result["parameters"]["d"]) == (432, 5)
    assert cli("simulate", "one/config.toml", "--set", "N=7", "--json").json["mean_dwells"] == 437
    assert cli(*words, "--set", "K1=1", "--set", "order=2").json["mean_dwells"] == 107
    assert "did you mean 'k1'" in cli(*words, "--set", "k=1").err


def test_a_name_of_the_detectors_is_not_taken_for_the_policys():
    Path("counter.py").write_text(SOURCE.replace("k1", "alpha"))
    with pytest.raises(pnacq.InputError, match="another name"):
        pnacq.simulate(policy=COUNTER, set={"alpha": 0.5}, **RUN)


def test_a_grid_gives_each_policy_the_parameters_that_it_has():
    grid = pnacq.sweep(policy=["m-of-n", "first-yes", COUNTER], set={"m": [2, 3], "N": 5, "k1": 4}, **RUN)
    m_of_n, _, own = grid.points[:2], grid.points[2], grid.points[3:]
    assert [(each.design.parameters["m"], each.design.parameters["n"]) for each in m_of_n] == [(2, 5), (3, 5)]
    assert [each.measured[0].mean_dwells for each in own] == [2405, 3405]
    with pytest.raises(pnacq.InputError, match="none of the policies"):
        pnacq.sweep(policy=["tong", COUNTER], set={"j": 1}, **RUN)


def test_beside_a_users_policy_a_built_in_one_still_takes_any_letter_case():
    grid = pnacq.sweep(policy=["tong", COUNTER], set={"A": [4, 8], "D1": [2, 3]}, **RUN)
    found = {(each.exact.parameters["a"], each.exact.d) for each in grid.points[:4]}
    assert found == {(4, 2), (4, 3), (8, 2), (8, 3)}


@pytest.mark.parametrize("command", ["simulate", "sweep"])
def test_a_subclass_is_saved_by_its_own_file(command, monkeypatch):
    Path("sub.py").write_text("from counter import Counter\n\nclass Sub(Counter):\n    evidence = 'soft'\n")
    with monkeypatch.context() as importing:
        importing.syspath_prepend(".")
        run = getattr(pnacq, command)
        first = run(policy=__import__("sub").Sub, d=3, level="statistic", out="one", **RUN).to_json()
    del sys.modules["counter"], sys.modules["sub"]
    assert run("one/config.toml").to_json() == first | {"files": []}


def test_a_class_without_a_file_is_asked_for_again():
    names = {"__name__": "notebook"}
    exec(SOURCE, names)
    pnacq.simulate(policy=names["Counter"], out="one", **RUN)
    with pytest.raises(pnacq.InputError, match="in Python the class"):
        pnacq.simulate("one/config.toml")
    assert pnacq.simulate("one/config.toml", policy=names["Counter"]).mean_dwells == 1


def test_a_name_that_a_built_in_policy_has_means_nothing_to_the_search():
    Path("counter.py").write_text(SOURCE.replace("order=0", "order=0, **others"))
    options = {
        "policy": COUNTER,
        "doppler": 5000,
        "deadline": 0.02,
        "set": {"span": 50, "d2": 1e-9, "passes": 1, "level": 7},
    }
    plain, named = pnacq.simulate(**options | {"set": {}}, **RUN), pnacq.simulate(**options, **RUN)
    assert (named.cells, named.mean_time_s, named.losses_db) == (
        plain.cells,
        plain.mean_time_s,
        plain.losses_db,
    )
    assert "level=7" in str(named)
