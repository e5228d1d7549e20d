"""What has been corrected since the first release, so that a resume mixes nothing of the two."""

from pnacq.experiments.model.design import Design


def changed_trials(design: Design) -> list[str]:
    """How this design's trials differ from the first release's. That is part of its blocks' name."""
    moves = design.cells_at_once > 1 and design.scenario.switch_time
    changes = {"a move is to any new cell": moves, "a hand-over follows": design.hand_over}
    return [change for change, applies in changes.items() if applies] + design.family.changed_trials(design)


def was_solved_wrongly(design: Design) -> bool:
    """Whether the first release gave such a design parameters that it does not get now."""
    scenario = design.scenario
    return bool(scenario.impaired or scenario.cn0_range or design.family.was_solved_wrongly(design))
