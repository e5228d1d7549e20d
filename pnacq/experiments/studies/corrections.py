"""What has been corrected since the first release, so that a resume mixes nothing of the two."""

from pnacq.experiments.model.design import Design


def changed_trials(design: Design) -> list[str]:
    """How this design's trials differ from the first release's. That is part of its blocks' name."""
    moves = design.cells_at_once > 1 and design.scenario.switch_time
    return ["a move is to any new cell"] * bool(moves) + design.family.changed_trials(design)


def was_solved_wrongly(design: Design) -> bool:
    """Whether the first release gave such a design parameters that it does not get now."""
    return design.family.was_solved_wrongly(design)
