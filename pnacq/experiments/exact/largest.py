"""Which cell is the largest of one pass over all, and whether it passes the threshold.

Let F be the distribution of the largest energy among the cells that hold signal, and G that among the
others. With a threshold t, and integrals from t upwards:

    no lock = F(t) G(t),    wrong = integral of F dG,    right = (1 - F(t)) G(t) + integral of (1 - F) dG.

None is taken as what the others leave of 1, so each keeps its digits. The integrals run over the root of
the energy, in which every cell's law is about equally wide, whatever its signal and its looks. With CFAR
they run over the energy that noise of known power would cross as often.
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from pnacq.arrays import Floats
from pnacq.dsp import detector
from pnacq.dsp.cfar import EnergyLaw
from pnacq.dsp.largest_bin import independent_bins, one_bin_chance
from pnacq.experiments.exact.visits import FADING_NODES, neighbourhood, passes_in_a_fade
from pnacq.experiments.model.design import Design
from pnacq.search.maximum_exact import PassChances

# Lengths in the root of the energy, whose standard deviation is 0.5 to 0.71.
PANEL, MOST_PANELS = 0.75, 64
REACH = 7.0  # past a law's centre, where its tail is under 1e-20
UNDERFLOW = 28.0  # likewise, where no float holds it
EXACT_NODES, ROUGH_NODES = 28, 8  # in a panel: good to about 1e-9 and 1e-3
LEVELS = 48  # of amplitude, between which the cells near the signal are interpolated
CFAR_REACH = 20.0
LOG_ZERO = -1000.0


def pass_chances(design: Design, strength: float, pass_s: float) -> list[PassChances]:
    """For each of the signal's equally likely places among its cells. Any cell near it wins rightly."""
    stage, near = design.stages[0], _near_amplitudes(design)
    d = strength * stage.d * near
    lobes, shares = _wrong_cells(design, strength)
    nodes, pairing = _rule(EXACT_NODES if near.size == lobes.size == 1 else ROUGH_NODES)
    edges = _panel_edges(design, float(d.max()), float(lobes.max()))
    law, roots = design.scenario.law, (edges[:-1, None] + np.diff(edges)[:, None] * nodes).ravel()
    if law.reference:  # past here noise has a negligible share of its alpha, and the F law is slow
        roots = np.minimum(roots, math.sqrt(edges[0] ** 2 + CFAR_REACH * math.sqrt(stage.looks)))
    energy = law.like(roots**2, stage.looks) * (1 + strength**2 * design.signal_in_references[0])

    bins = independent_bins(one_bin_chance(stage.alpha, stage.bins), stage.bins)
    others = max(design.cells * bins - near.shape[-1], 0)
    log_g = others * _log_below(law, lobes[:, None], energy, stage.looks, shares)
    # 1 - G is the one that keeps its digits far out, where a strong signal loses.
    weights = (np.expm1(log_g).reshape(-1, len(nodes)) @ pairing).ravel()
    log_f = _log_all_below(law, d, energy, stage.looks)
    below, above, quiet = np.exp(log_f), -np.expm1(log_f), math.exp(log_g[0])
    ends = np.array([above[..., 0] * quiet + above @ weights, below @ weights, below[..., 0] * quiet])
    ends = _over_fades(ends.clip(0, 1), design.scenario.impairments.fade_s / pass_s)
    return [PassChances(*place) for place in (ends / ends.sum(0)).T.tolist()]


def empty_pass(design: Design) -> PassChances:
    """With no signal."""
    log_quiet = design.cells * math.log1p(-design.stages[0].alpha)
    return PassChances(0.0, -math.expm1(log_quiet), math.exp(log_quiet))


def _near_amplitudes(design: Design) -> Floats:
    """[place, fade, cell]. A fade is taken to be the same in all these cells."""
    scenario, fade_s = design.scenario, design.scenario.impairments.fade_s
    near = neighbourhood(design)[:, None, :, 0] if scenario.impaired else np.ones((1, 1, 1))
    if not fade_s:
        return near
    # A dwell averages the powers of the fades that it spans. Within a look they add up to one Rayleigh gain.
    fades = min(max(design.dwell_seconds[0] / fade_s, 1), design.stages[0].looks)
    power: Floats = special.gammaincinv(fades, (np.arange(FADING_NODES) + 0.5) / FADING_NODES) / fades
    return near * np.sqrt(power)[:, None]


def _over_fades(ends: Floats, passes_a_fade: float) -> Floats:
    """[end, place], from [end, place, fade]. A deep fade that lasts takes more than its share of passes."""
    passes = passes_in_a_fade(1 / max(passes_a_fade, 1), ends[0] + ends[1])
    return np.asarray((ends * passes).sum(-1) / passes.sum(-1))


def _wrong_cells(design: Design, strength: float) -> tuple[Floats, Floats]:
    """The d that a wrong cell may hold, and the chance of each. Every dwell is taken to draw its own."""
    stage = design.stages[0]
    if design.sidelobes is None:
        return np.zeros(1), np.ones(1)
    size, chance = design.sidelobes.law(design.samples(stage.d), stage.looks)
    return strength * stage.d * math.sqrt(design.truth.efficiency) * size, chance


def _panel_edges(design: Design, signal_d: float, loudest_wrong_d: float) -> Floats:
    """From the threshold to past where the signal is likeliest to lose: half-way to a wrong cell."""
    stage = design.stages[0]
    signal, wrong = (math.sqrt(stage.looks * (1 + d * d / 2)) for d in (signal_d, loudest_wrong_d))
    low = math.sqrt(detector.threshold_for(one_bin_chance(stage.alpha, stage.bins), stage.looks))
    high = max(low, wrong, min((signal + wrong) / 2, wrong + UNDERFLOW)) + REACH
    return np.linspace(low, high, min(math.ceil((high - low) / PANEL), MOST_PANELS) + 1)


@cache
def _rule(count: int) -> tuple[Floats, Floats]:
    """Chebyshev's nodes from 0 to 1, and the matrix for which g @ matrix @ f is the integral of f dg.

    It is exact for the polynomials through the values at the nodes, and needs no density.
    """
    nodes = -np.cos(np.linspace(0, np.pi, count))
    through_nodes = np.linalg.inv(legendre.legvander(nodes, count - 1))
    points, weights = legendre.leggauss(count)
    slopes = legendre.legval(points, legendre.legder(through_nodes))
    return (nodes + 1) / 2, (slopes * weights) @ legendre.legval(points, through_nodes).T


def _log_below(law: EnergyLaw, d: Floats, energy: Floats, looks: int, shares: Floats | None = None) -> Floats:
    """[d, energy]: the log of the chance that a cell stays below. With `shares`, of a mixture of the d."""
    above = law.detection(d, energy, looks)
    below = 1 - above
    rare = np.nonzero(above > 0.5)
    below[rare] = law.miss(d[rare[0], 0], energy[rare[1]], looks)
    if shares is not None:
        above, below = shares @ above, shares @ below
    with np.errstate(divide="ignore"):
        logs = np.where(above < 0.5, np.log1p(-np.minimum(above, 0.5)), np.log(below))
    return np.asarray(np.maximum(logs, LOG_ZERO))


def _log_all_below(law: EnergyLaw, d: Floats, energy: Floats, looks: int) -> Floats:
    """The same for all the cells along the last axis of `d`, which becomes that of the energy."""
    rows, top = d.reshape(-1, d.shape[-1]), max(float(d.max()), 1e-300)
    lower, share = np.divmod(rows / top * LEVELS, 1)
    cells_at = np.zeros((len(rows), LEVELS + 2))
    for level, part in ((lower, 1 - share), (lower + 1, share)):
        np.add.at(cells_at, (np.arange(len(rows))[:, None], level.astype(int)), part)
    used = np.flatnonzero(cells_at.any(0))
    logs: Floats = cells_at[:, used] @ _log_below(law, top * (used[:, None] / LEVELS), energy, looks)
    return logs.reshape(*d.shape[:-1], -1)
