import json
import math
from fractions import Fraction
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pytest import approx

from pnacq import InputError
from pnacq.search.shortlist_exact import one_pass, shortlist_figures

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/candidate-list.json").read_text())


@pytest.mark.parametrize("row", REFERENCE["shortlist"])
def test_one_pass(row):
    found = one_pass(row["cells"], row["L"], row["alpha"], 1 - row["beta"], row["alpha2"], 1 - row["beta2"])
    want = [row[key] for key in ("p_correct", "p_wrong", "mean_scan_dwells", "mean_verifications")]
    assert [figure.mean() for figure in found[:4]] == approx(want, rel=1e-10, abs=0)


def enumerated(cells, true, capacity, *chances):
    """Every way that a pass can go, in exact fractions."""
    alpha, pd, alpha2, pd2 = map(Fraction, chances)
    total = np.zeros(5, object)
    for answers in product([0, 1], repeat=cells):
        yes = [pd if cell == true else alpha for cell in range(cells)]
        chance = math.prod(p if answer else 1 - p for p, answer in zip(yes, answers, strict=True))
        listed = [cell for cell in range(cells) if answers[cell]][:capacity]
        scanned = list(range(listed[-1] + 1 if len(listed) == capacity else cells))
        for count, cell in enumerate([*listed, None], 1):
            holds = 1 if cell is None else pd2 if cell == true else alpha2
            path = scanned + listed[:count] + [0] * (cell is None)  # on to the next pass
            moves = sum(a != b for a, b in pairwise(path))
            outcome = cell == true, cell not in (true, None), len(scanned), len(listed[:count]), moves
            total += chance * holds * np.array(outcome, object)
            chance *= 1 - holds
    return (total / (total[0] + total[1])).astype(float)


@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=5),
    st.integers(1, 6),
    st.sampled_from([0, 1e-9, 0.3, 0.95]),
    st.sampled_from([0.2, 0.9, 1]),
    st.sampled_from([0, 1e-30, 0.1, 1]),
    st.sampled_from([0.3, 1]),
)
@example([5, 1, 1, 3], 1, 0.3, 0.6, 0.1, 0.7)
@example([5, 1, 1, 3], 2, 0.3, 0.6, 0.1, 0.7)
@example([5, 1], 2, 0.3, 0.6, 0.1, 0.7)
@example([5, 1, 2], 2, 1, 0.6, 1, 0.7)
@example([5, 1, 2], 2, 1, 0.6, 0.1, 0.7)
def test_against_enumeration(prior, capacity, alpha, pd, alpha2, pd2):
    design = capacity, alpha, pd, alpha2, pd2
    want = np.average([enumerated(len(prior), true, *design) for true in range(len(prior))], 0, prior)
    found = shortlist_figures(prior, *design)
    assert found[:4] == approx(want[:4], rel=1e-11, abs=0)
    assert found.mean_switches == approx(want[4], rel=1e-11)


@pytest.mark.parametrize("capacity", [1, 3])
def test_against_simulation(capacity):
    rng, prior, trials = np.random.default_rng(1), np.arange(12, 0, -1) / 78, []
    for true in rng.choice(12, size=6000, p=prior).tolist():
        path, scans, lock = [], 0, None
        while lock is None:
            listed = []
            for cell in range(12):
                path.append(cell)
                scans += 1
                listed += [cell] * (rng.random() < (0.6 if cell == true else 0.2))
                if len(listed) == capacity:
                    break
            for cell in listed:
                path.append(cell)
                if rng.random() < (0.7 if cell == true else 0.05):
                    lock = cell
                    break
        trials.append((lock == true, lock != true, scans, len(path) - scans, np.count_nonzero(np.diff(path))))
    error = np.mean(trials, axis=0) - shortlist_figures(prior, capacity, 0.2, 0.6, 0.05, 0.7)
    assert (abs(error) < 4.5 * np.std(trials, axis=0) / math.sqrt(len(trials))).all()


def test_a_million_cells_and_a_list_that_never_fills():
    """Each false cell is then an independent trial, and the figures have closed forms."""
    cells, alpha, pd, alpha2, pd2 = 2**20, 0.005, 0.9, 1e-22, 0.99
    found = shortlist_figures(np.ones(cells), 8000, alpha, pd, alpha2, pd2)
    passes = 1 / (pd * pd2)
    false = alpha * (cells - 1) * (passes - 0.5)
    want = 1, false * alpha2, cells * passes, false + 1 / pd2, cells * passes + false + 1 / pd2 - 1
    assert found == approx(want, rel=1e-10, abs=0)


def test_a_million_cells_and_a_list_of_one():
    """The scan reaches cell n with chance (1 - alpha)^n, which underflows long before the last."""
    cells, alpha, pd, alpha2, pd2 = 2**20, 0.005, 0.9, 1e-9, 0.99
    reached = np.exp(np.arange(cells) * math.log1p(-alpha))
    right, wrong = reached * pd * pd2, (1 - reached * pd) * alpha2
    found = shortlist_figures(np.ones(cells), 1, alpha, pd, alpha2, pd2)
    assert found.p_correct == approx(np.mean(right / (right + wrong)), rel=1e-10)
    assert found.p_correct + found.p_wrong == approx(1, abs=1e-12)
    assert found.mean_verifications == approx(np.mean(1 / (right + wrong)), rel=1e-10)


def test_a_search_that_may_never_end():
    assert shortlist_figures([1, 1], 1, 1, 1, 0, 1) == (0.5, 0, math.inf, math.inf, math.inf)
    assert shortlist_figures([1, 0], 1, 1, 1, 0, 1) == (1, 0, 1, 1, 0)
    assert shortlist_figures([1, 1], 1, 0, 0, 0, 1) == (0, 0, math.inf, 0, math.inf)


@pytest.mark.parametrize(
    "given",
    [([], 1, 0.1), ([0, 0], 1, 0.1), ([1, math.nan], 1, 0.1), ([1], 0, 0.1), ([1], 1.5, 0.1), ([1], 1, 2)],
)
def test_refusals(given):
    with pytest.raises(InputError):
        shortlist_figures(*given, 0.9, 0.01, 0.9)
