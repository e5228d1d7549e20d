"""Extreme values, and searches that do not end, get an answer or one clear line."""

import contextlib
from importlib import import_module
from pathlib import Path

import pytest

import pnacq
from pnacq import InputError
from pnacq.experiments.options.predict import PredictOptions

OWN = {"policy": f"{Path(__file__).parents[2] / 'configs/two_in_a_row.py'}:TwoInARow", "cells": 8}
COMPANIONS = {"jammer_hz": {"jammer_db": 10}, "users_db": {"users": 2, "code": "gps:1"}}


def extremes():
    """The smallest and largest floats, and the stated limits, for each option that is a real number."""
    for name, field in PredictOptions.model_fields.items():
        if "float" in str(field.annotation) and "tuple" not in str(field.annotation):
            limits = [
                getattr(each, end) for each in field.metadata for end in ("ge", "le") if hasattr(each, end)
            ]
            yield pytest.param(name, [-1e300, 5e-324, 1e-300, 1e-12, 1e300, *limits], id=name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "values"), list(extremes()))
def test_an_extreme_value_is_answered_or_refused(name, values, monkeypatch):
    monkeypatch.setattr(import_module("pnacq.experiments.commands.trace"), "MAX_DWELLS", 500)
    for value in values:
        options = {"cells": 8, name: value} | COMPANIONS.get(name, {})
        with contextlib.suppress(InputError):
            assert 0 <= pnacq.predict(**options).p_wrong <= 1
        with contextlib.suppress(InputError):
            assert pnacq.trace(**options, policy="bayes-soft").time_s >= 0


def test_a_trace_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(import_module("pnacq.experiments.commands.trace"), "MAX_DWELLS", 2000)
    traced = pnacq.trace(**OWN, p_present=0)
    assert len(traced.dwells) == 2000 and "unfinished" in traced.outcome


def test_a_trace_that_would_compute_for_minutes_is_refused():
    with pytest.raises(InputError, match="trace allows 20 seconds"):
        pnacq.trace(cells=100_000, looks=100)


def test_a_policy_that_never_gives_up_needs_a_deadline():
    options = OWN | {"p_present": 0.9, "d": 5, "alpha": 1e-6, "engine": "simpy", "trials": 20}
    with pytest.raises(InputError, match=r"neither locks nor gives up .* no signal: give a --deadline"):
        pnacq.simulate(**options)
    assert pnacq.simulate(**options, deadline=0.1).trials == 20
