"""What the architecture promises, where import-linter cannot hold it."""

import ast
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import pnacq
from pnacq.experiments import families
from pnacq.experiments.engine.assemble import assemble
from pnacq.experiments.families.parameters import Parameter
from pnacq.experiments.families.serial import DOUBLE_DWELL, SerialFamily
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.solve import design_from
from pnacq.search import cell_tests
from tests.agreement import assert_exact

PACKAGE = Path(pnacq.__file__).parent


def test_no_two_classes_share_a_name():
    """Numba tells NamedTuples apart by name, and so do readers."""
    nodes = (node for file in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("family", families.BUILT_IN, ids=lambda family: family.name)
def test_a_policy_and_its_detector_owe_nothing_to_the_truth(family):
    options = {"policy": family.name, "phase": "known", "cells": 6, "prior": "triangular", "code": "mseq:5"}
    design = design_from(DesignOptions.load(None, options))
    other = design.facing(Truth(design.scenario, 51.0, np.eye(6)[0], None, 2.0))
    np.testing.assert_equal(assemble(design, None)[:2], assemble(other, None)[:2])


def test_a_new_policy_is_its_family_and_a_line_in_the_list(monkeypatch):
    """Its parameter has a name of M of N's, which must not make it that."""

    @dataclass(frozen=True)
    class Repeated(SerialFamily):
        def test(self, design):
            """The second stage must say yes m times running."""
            m = design.parameters["m"]
            return cell_tests.multiple_dwell(1 + m)._replace(stages=np.array([0] + [1] * m))

    parameters = DOUBLE_DWELL.parameters | {"m": Parameter(2, 1, 9, whole=True)}
    family = Repeated(**vars(replace(DOUBLE_DWELL, name="repeated", parameters=parameters)))
    monkeypatch.setitem(families.POLICIES, "repeated", family)
    options = {"policy": "repeated", "cells": 8, "success": 0.99, "set": {"m": 3}}
    exact = pnacq.predict(**options)
    assert exact.visit.p_false_alarm == pytest.approx(exact.alpha * exact.parameters["alpha2"] ** 3)
    assert_exact(pnacq.simulate(**options), exact)
    assert pnacq.tune(**options, trials=100).designs[0].mean_time_s < exact.mean_time_s
