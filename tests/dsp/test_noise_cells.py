import numpy as np
import pytest

from pnacq.dsp.codes import code_from_name
from pnacq.dsp.noise_cells import cell_energies, over_neighbours


@pytest.mark.parametrize("chips", [10, 31, 45])
def test_energies_are_those_of_a_plain_correlator(chips):
    code, looks = code_from_name("mseq:5"), 2
    samples = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32).view(np.complex64)[:, 0]
    energies = cell_energies(samples, code, chips, looks)
    assert energies.shape == (300 // (chips * looks), min(chips, 31))
    for (dwell, cell), energy in np.ndenumerate(energies):
        at = np.arange(dwell * looks * chips, (dwell + 1) * looks * chips).reshape(looks, chips)
        sums = (samples[at] * code[(at + cell) % 31]).sum(axis=1)
        assert energy == pytest.approx((abs(sums) ** 2).sum(), rel=1e-4)


def test_neighbours_leave_out_the_cell_itself():
    energies = np.array([[1.0, 2, 4, 8, 16], [0, 0, 0, 0, 0]])
    assert over_neighbours(energies, 2) == pytest.approx(
        np.array([[1 / 9, 0.8, 0.8, 0.8, 16 / 4.5], [0] * 5])
    )
    assert over_neighbours(energies, 1)[0] == pytest.approx([0.5, 0.5, 0.5, 0.5, 16])
