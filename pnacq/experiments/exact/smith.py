"""Smith's chapter IV: the first-yes search of equally likely cells with the ideal energy detector."""

from typing import NamedTuple

from pnacq.dsp.detector import operating_point
from pnacq.search.first_yes import Figures, uniform_figures
from pnacq.search.first_yes_design import alpha_for_success, best_d


class SmithDesign(NamedTuple):
    d: float
    alpha: float
    beta: float
    mean_dwells: float
    mean_energy: float


def figures_at(cells: int, d: float, alpha: float) -> Figures:
    point = operating_point(d, alpha)
    return uniform_figures(cells, alpha, point.beta, point.pd)


def design_at(cells: int, d: float, success: float) -> SmithDesign:
    alpha = alpha_for_success(lambda alpha: figures_at(cells, d, alpha).p_wrong, success)
    dwells = figures_at(cells, d, alpha).mean_dwells
    return SmithDesign(d, alpha, operating_point(d, alpha).beta, dwells, d * d * dwells)


def best_design(cells: int, success: float) -> SmithDesign:
    return design_at(cells, best_d(lambda d: design_at(cells, d, success).mean_energy, 2.5, 12), success)
