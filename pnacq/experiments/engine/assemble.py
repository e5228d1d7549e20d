"""Build the policy and the detector of a design, with fresh state, and put them in a rig."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.dsp import detector as laws
from pnacq.dsp.combined_evidence import Diluted, Shared, new_averaged
from pnacq.dsp.evidence import Detector, Hard, KnownPhase, Pooled, Soft, new_coherent
from pnacq.dsp.information import mutual_information
from pnacq.errors import InputError
from pnacq.experiments.design import UNLIMITED, Design
from pnacq.experiments.engine.step import COLUMNS, ENGINE, NEVER, NOBODY, POLICY, Costs, Rig
from pnacq.experiments.exact.searches import no_llr
from pnacq.experiments.exact.visits import wrong_answer
from pnacq.experiments.own_policy import build_own
from pnacq.hw.front_end import TICKS_A_SAMPLE, Dwells, FrontEnd
from pnacq.kernel import state
from pnacq.search.belief import Belief, new_belief, prior_trees
from pnacq.search.policies import Policy
from pnacq.search.policies.bayes import Stop, new_bayes
from pnacq.search.policies.first_yes import FirstYes
from pnacq.search.policies.group import LOG_ODDS, Group, group_sizes
from pnacq.search.policies.serial import new_serial
from pnacq.search.policies.shortlist import Shortlist

TICKS_A_LOOK = 2**20  # of the shortest, when there are no samples to count
MAX_OUTPUTS = 2**26
_ONE_CELL = prior_trees(np.ones(1))


def tick_seconds(design: Design) -> float:
    if design.sampled:
        return 1 / (design.scenario.sample_rate * TICKS_A_SAMPLE)
    return float(min(stage.seconds for stage in design.stages)) / TICKS_A_LOOK


def dwell_table(design: Design) -> Dwells:
    ticks = np.array([round(stage.seconds / tick_seconds(design)) for stage in design.stages])
    return Dwells(ticks, design.looks, design.kind.search == "group")


def assemble(design: Design, front: FrontEnd, most_dwells: int = NEVER, *, follow: bool = False) -> Rig:
    """With `follow`, the rig's belief is the posterior whether or not the policy keeps one."""
    kind, given, tick = design.kind, design.scenario.options, tick_seconds(design)
    if max(given.switch_time, given.penalty or 0) > 1e9 * design.dwell_seconds.min():
        raise InputError("a switch or a penalty may last up to 1e9 dwells")
    costs = Costs(
        round(given.switch_time / tick),
        -1 if given.penalty is None else round(given.penalty / tick),
        NEVER if given.deadline is None else round(min(given.deadline / tick, NEVER)),
        most_dwells,
    )
    keeper = POLICY if kind.bayesian else ENGINE if follow or design.own else NOBODY
    belief = new_belief(_ONE_CELL if keeper == NOBODY else design.trees, given.p_present or 0.5)
    width = design.cells if kind.search == "group" else design.correlators
    if width * design.looks.max() > MAX_OUTPUTS:
        raise InputError(f"correlators times looks may be up to {MAX_OUTPUTS}")
    spread = width * (2 * design.scenario.cells_per_chip + 1)
    buffers = state(size=spread), state(complex, width * design.looks.max()), state(float, spread)
    parts = _policy(design, belief), _detector(design, width), front, costs, belief, keeper
    notes = state(size=COLUMNS), state(size=3), state(size=design.cells if costs.switch else 1)
    return Rig(*parts, width, len(design.stages), *buffers, *notes)


def _policy(design: Design, belief: Belief) -> Policy:
    given, bank, passes = design.parameters, design.correlators, design.parameters.get("passes")
    match design.kind.search:
        case "first-yes":
            ranking = new_belief(design.trees, summed=False)
            return FirstYes(ranking, no_llr(design), bank, design.patience(passes), state())
        case "serial":
            return new_serial(design.order, design.test, design.cells, bank, design.patience(passes))
        case "shortlist":
            candidates = state(size=min(given["capacity"], design.cells))
            counters = state(), state(), state(), state()
            return Shortlist(design.scan_order, bank, passes or UNLIMITED, candidates, *counters)
        case "own":
            own: Policy = build_own(design.own, design.kind, design.prior, given)
            return own
    stop = Stop(given["level"], given.get("absent_level", 2.0), (design.scenario.cells_per_chip - 1) // 2)
    if design.kind.search == "bayes":
        return new_bayes(belief, stop, given["leave"], bank)
    d, sizes = (
        design.expected_d(design.stages[0]) / math.sqrt(design.sidelobe_rise),
        group_sizes(design.cells),
    )
    sizes = sizes[sizes <= max(d * d, 1)]  # a group seen at d < 1 tells next to nothing
    information = np.array([mutual_information(d / math.sqrt(size), LOG_ODDS) for size in sizes])
    return Group(belief, stop, sizes, np.log(np.maximum(information, 1e-300)))


class Hypothesis(NamedTuple):
    strength: float
    distance: int  # in cells, from the one dwelt on


def _detector(design: Design, width: int) -> Detector:
    scenario, bayesian = design.scenario, design.kind.bayesian
    strengths, scale = scenario.assumed.strengths, design.sidelobe_rise**-0.5

    def at(strength: float) -> Detector:
        if not (
            design.kind.search == "bayes"
            and (scenario.options.cells_per_chip or scenario.options.timing_offset)
        ):
            return _evidence(design, Hypothesis(strength * scale, 0))
        near = (Hypothesis(strength * scale, distance) for distance in range(scenario.cells_per_chip + 1))
        chips = scenario.timings / scenario.cells_per_chip
        circular = (
            scenario.options.code is not None and chips == len(scenario.code) / scenario.samples_per_chip
        )
        detectors = tuple(_evidence(design, hypothesis) for hypothesis in near)
        return Shared(detectors, scenario.timings, circular, state(float, width))

    if bayesian and len(strengths) > 1:
        spread = width * (2 * scenario.cells_per_chip + 1)
        detector: Detector = new_averaged([at(strength) for strength in strengths], design.cells, spread)
    else:
        # Wald's test is set for the weakest signal that it must accept.
        detector = at(1.0 if design.kind.evidence == "hard" else strengths.min())
    return Diluted(detector, scale) if scale < 1 else detector


def _evidence(design: Design, hypothesis: Hypothesis) -> Detector:
    expected = [
        hypothesis.strength * design.expected_d(stage, hypothesis.distance) for stage in design.stages
    ]
    d, evidence = float(expected[0]), design.kind.evidence
    if evidence in ("visit", "held"):
        return new_coherent(
            d, float(design.parameters.get("span", math.inf)), evidence == "held", design.cells
        )
    if evidence != "hard":
        return Soft(d) if evidence == "soft" else KnownPhase(d) if evidence == "known" else Pooled(d)
    arguments = design.cell_gain[:, None] * expected, design.thresholds, design.looks
    alpha = wrong_answer(design, 1.0)
    no = np.log(np.maximum(laws.miss(*arguments), 1e-300)) - np.log1p(-alpha)
    yes = np.log(np.maximum(laws.detection(*arguments), 1e-300) / alpha)
    # A yes must stay positive and a no negative, however little they are worth.
    columns = np.broadcast_arrays(2 * design.thresholds, np.minimum(no, -1e-12), np.maximum(yes, 1e-12))
    return Hard(design.looks, np.ascontiguousarray(np.stack(columns, axis=-1).swapaxes(0, 1)))
