import json
from pathlib import Path

import numpy as np
import pytest

from pnacq.experiments.figures import smith as plots
from pnacq.experiments.papers import smith

REFERENCE = json.loads((Path(__file__).parents[2] / "reference/first-yes.json").read_text())
CHAPTER_FOUR = smith.CELLS, smith.SUCCESS, smith.INDICES


def test_tables_hold_the_reference_values():
    example, against_d, minimum = smith.tables()
    for figure in REFERENCE["worked_example"]["figures"]:
        (row,) = (row for row in example.rows if row["printed"] == figure["printed"])
        assert row["ours"] == pytest.approx(figure["value"], rel=1e-9)
    misprints = [row["printed"] for row in example.rows if row["agrees"] == "no"]
    assert misprints == [0.69843, 0.83646, 0.01072, 4.161, 0.8506]
    times = [row["relative_time"] for row in against_d.rows]
    assert times == pytest.approx([22.384, 11.976, 11.701, 12.906, 16.875], abs=5e-4)
    assert round(minimum.rows[0]["ours"], 4) == 5.2835


@pytest.mark.parametrize(
    ("draw", "arguments", "curve", "x", "y"),
    [
        (plots.plot_update, (0.1, 0.05), 0, 0.24497, 0.75503),
        (plots.plot_update, (0.1, 0.05), 1, 0.80926, 0.19074),
        (plots.plot_count_tables, (), 2, 10, 92378),
        (plots.plot_p_correct, (100,), 0, 0.01, 0.631966),
        (plots.plot_p_correct, (100,), 1, 0.01, 0.625917),
        (plots.plot_false_lock, (), 1, 0.05, 0.401263),
        (plots.plot_detector, (smith.INDICES,), 1, 1e-4, 0.792971),
        (plots.plot_dwells_against_alpha, CHAPTER_FOUR, 1, 1e-4, 8.106194),
        (plots.plot_p_correct_against_alpha, CHAPTER_FOUR, 1, 1e-4, 0.999315),
        (plots.plot_time_against_d, CHAPTER_FOUR, 0, 6, 12.906),
    ],
)
def test_each_curve_passes_through_its_check_value(draw, arguments, curve, x, y):
    assert np.interp(x, *draw(*arguments).lines[curve].get_data()) == pytest.approx(y, rel=2e-4)


def test_the_command_draws_eight_figures(cli):
    files = cli("reproduce", "smith", "--json").json["files"]
    assert sum(name.endswith(".png") and Path(name).stat().st_size > 10_000 for name in files) == 8
