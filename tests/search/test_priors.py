import math

import numpy as np
import pytest

from pnacq import InputError
from pnacq.search import priors


@pytest.mark.parametrize("cells", [1, 2, 101])
def test_each_kind_is_symmetric_and_sums_to_one(cells):
    for prior in (priors.uniform(cells), priors.gaussian(cells, 7), priors.triangular(cells)):
        assert prior.shape == (cells,)
        assert prior.sum() == pytest.approx(1)
        assert prior.min() > 0
        assert np.array_equal(prior, prior[::-1])


def test_sigma_is_in_cells():
    assert priors.gaussian(201, 7) @ np.arange(-100, 101) ** 2 == pytest.approx(49)


@pytest.mark.filterwarnings("error")
def test_extreme_scales():
    assert priors.gaussian(4, 1e-200).tolist() == [0, 0.5, 0.5, 0]
    assert priors.normalised([1e308, 1e308]).tolist() == priors.normalised([5e-324] * 2).tolist() == [0.5] * 2


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1], "cell 1 is negative"),
        ([math.nan, 1], "cell 0 is not a finite"),
        ([1, math.inf], "not a finite"),
        ([0, 0], "all zero"),
        ([], "1 to"),
        ([[1, 2]], "list of numbers"),
        (["a"], "list of numbers"),
    ],
)
def test_bad_weights(weights, cause):
    with pytest.raises(InputError, match=cause):
        priors.normalised(weights)


@pytest.mark.parametrize("cells", [0, 10**12])
def test_bad_sizes(cells):
    for kind in (priors.uniform, priors.triangular, lambda cells: priors.gaussian(cells, 1)):
        with pytest.raises(InputError, match="cells"):
            kind(cells)
