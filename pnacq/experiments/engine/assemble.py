"""Build the policy and the detector of a design, with fresh state, and put them in a rig."""

import numpy as np

from pnacq.errors import InputError
from pnacq.experiments.engine.step import COLUMNS, ENGINE, NEVER, NOBODY, OWN, POLICY, Costs, Rig
from pnacq.experiments.families.base import trees_of
from pnacq.experiments.families.evidence import outputs_of
from pnacq.experiments.model.design import Design
from pnacq.hw.front_end import Dwells, FrontEnd, Steerable
from pnacq.hw.hand_over import HandOver, NoHandOver, OwnHandOver
from pnacq.hw.steering import FreeSteering
from pnacq.kernel import state
from pnacq.search.belief import new_belief, prior_trees

MAX_OUTPUTS = 2**26
_ONE_CELL = prior_trees(np.ones(1))


def dwell_table(design: Design) -> Dwells:
    """On a real link the last stage is the hand-over's."""
    ticks, looks = np.array(
        [
            (round(each.seconds / each.parts / design.tick_s), each.looks * each.parts)
            for each in design.all_stages
        ]
    ).T.copy()
    return Dwells(ticks, looks, design.family.evidence.pooled)


def assemble(design: Design, front: FrontEnd, most_dwells: int = NEVER, *, follow: bool = False) -> Rig:
    """With `follow`, the rig's belief is the posterior whether or not the policy keeps one."""
    family, scenario, tick = design.family, design.scenario, design.tick_s
    design.refuse_long_waits()
    dwells, plan = dwell_table(design), design.hand_over
    if design.cells_at_once * dwells.looks.max() > MAX_OUTPUTS:
        raise InputError(f"correlators times looks may be up to {MAX_OUTPUTS}")
    costs = Costs(
        switch=round(scenario.switch_time / tick),
        penalty=-1 if scenario.penalty is None else round(scenario.penalty / tick),
        deadline=NEVER if scenario.deadline is None else round(min(scenario.deadline / tick, NEVER)),
        most_dwells=most_dwells,
    )
    # The engine checks a user's choices against its own belief's cells.
    keeper = POLICY if family.keeps_posterior else ENGINE if follow or family.user_class else NOBODY
    keeper = OWN if family.keeps_own_posterior else keeper
    trees = design.once(trees_of) if keeper in (POLICY, ENGINE) else _ONE_CELL
    belief = new_belief(trees, scenario.p_present or 0.5)
    searcher, numbers, stages = family.searcher(design, belief, front), design.cells, len(design.stages)
    hand_over: HandOver | NoHandOver = NoHandOver(stages)
    if isinstance(searcher.steering, FreeSteering):
        numbers, hand_over = searcher.steering.size, OwnHandOver(stages, design.cells + design.correlators)
    return Rig(
        **searcher._asdict(),
        front=front,
        hand_over=plan.on(front.grid, stages) if plan and isinstance(front, Steerable) else hand_over,
        costs=costs,
        belief=belief,
        keeper=keeper,
        correlators=design.cells_at_once,
        dwell_ticks=dwells.ticks * dwells.looks,
        tick_s=tick,
        cells=state(size=outputs_of(design)),
        z=state(complex, design.cells_at_once * dwells.looks.max()),
        llr=state(float, outputs_of(design)),
        counts=state(size=COLUMNS),
        chosen=state(size=3),
        last_dwell=state(size=numbers if costs.switch else 1),
    )
