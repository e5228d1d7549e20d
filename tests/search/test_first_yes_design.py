import json
import math
from pathlib import Path

import pytest

from pnacq import InputError
from pnacq.dsp.detector import operating_point
from pnacq.search.first_yes import uniform_figures
from pnacq.search.first_yes_design import MAX_ALPHA, alpha_for_success, best_d

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/first-yes.json").read_text())


def design(cells, d, success, calls=None):
    def figures(alpha):
        if calls is not None:
            calls.append(alpha)
        point = operating_point(d, alpha)
        return uniform_figures(cells, alpha, point.beta, point.pd)

    alpha = alpha_for_success(lambda alpha: figures(alpha).p_wrong, success)
    found = figures(alpha)
    row = {"d": d, "alpha": alpha, "beta": operating_point(d, alpha).beta, "mean_dwells": found.mean_dwells}
    return row | {"mean_energy": d * d * found.mean_dwells}, found


@pytest.mark.parametrize("case", REFERENCE["time_against_d"])
def test_time_against_d(case):
    for row in [*case["points"], case["minimum"]]:
        calls = []
        assert design(case["cells"], row["d"], case["success"], calls)[0] == pytest.approx(
            row, rel=1e-9, abs=0
        )
        assert len(calls) <= 9
    best = best_d(lambda d: design(case["cells"], d, case["success"])[0]["mean_energy"], 1, 20)
    assert round(best, 4) == case["minimum"]["d"]


@pytest.mark.parametrize("cells", [2, 1023, 10**9])
@pytest.mark.parametrize("d", [1.5, 3, 40])
@pytest.mark.parametrize("success", [0.8, 1 - 1e-12])
def test_success_is_met_far_from_the_usual_designs(cells, d, success):
    assert design(cells, d, success)[1].p_wrong == pytest.approx(1 - success, rel=1e-10, abs=0)


def test_too_weak_a_signal_cannot_meet_success():
    with pytest.raises(InputError, match="cannot be met"):
        design(1023, 0.2, 0.999)


def test_one_cell_meets_any_success():
    assert design(1, 3, 0.999)[0]["alpha"] == MAX_ALPHA


def test_a_step_gives_the_safe_side():
    assert 1e-5 * (1 - 1e-9) < alpha_for_success(lambda alpha: 0.5 * (alpha > 1e-5), 0.999) <= 1e-5


@pytest.mark.parametrize(
    ("cost", "best"),
    [
        (lambda d: d, 1),
        (lambda d: -d, 20),
        (lambda d: d if d > 7.3 else math.inf, 7.3),
        (lambda d: abs(d - 19.9), 19.9),
        (lambda d: (d - 1.01) ** 2, 1.01),
    ],
)
def test_best_d_at_edges_and_kinks(cost, best):
    assert best_d(cost, 1, 20) == pytest.approx(best, rel=1e-5)


def test_nothing_feasible():
    with pytest.raises(InputError, match="no d"):
        best_d(lambda d: math.inf, 1, 20)
    with pytest.raises(InputError, match="cannot be met"):
        alpha_for_success(lambda alpha: alpha, 1)
