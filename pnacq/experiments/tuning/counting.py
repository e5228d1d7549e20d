"""How rare a count shows a design's failures to be. 0 in 2000 does not show 0.001."""

import math

from pnacq.experiments.exact.analysis import at_each_level
from pnacq.experiments.model.design import Design
from pnacq.experiments.results.measurement import Measurement
from pnacq.experiments.results.promise import NO_SIGNAL, ErrorCount, error_counts
from pnacq.experiments.tuning.goal import CONFIRM, RECOUNT, Effort, Goal

FIRST_COUNT_S, RECOUNT_S = 15.0, 15.0  # for all of a design's counts together
# A recount is so long that `success` would allow this many failures: few, if none has been seen.
ALLOWED_AFTER_NONE, ALLOWED_AFTER_SOME = 20, 200


def failure_counts(seen: Measurement, goal: Goal, *, recount: bool) -> list[ErrorCount]:
    """One for each level of the signal, and one for no signal.

    With `recount`, one that neither shows `success` nor refutes it goes on with more trials, if enough
    are affordable. The limit at either stop errs 2.5 % of the time, so that of the last holds at 95 %.
    """
    design, present, allowed = seen.design, seen.design.scenario.p_present, 1 - goal.success
    levels = at_each_level(design) if present else []
    states = [(level, 1.0) for level in levels] + [(design, 0.0)] * (present < 1)

    def trials(level: Design, p_present: float, seconds: float, most: int) -> int:
        return goal.trials(level.in_scenario(p_present=p_present), Effort(seconds / len(states), most))

    def count(level: Design, p_present: float, trials: int, stream: int) -> ErrorCount:
        kind = f"searches at {10 * math.log10(level.truth.cn0_hz):g} dB-Hz" if p_present else NO_SIGNAL
        return error_counts(goal.tally(level, trials, stream, p_present=p_present))[0]._replace(kind=kind)

    if len(states) == 1:
        counts = error_counts(seen.tally)
    else:
        counts = [count(*state, trials(*state, FIRST_COUNT_S, seen.trials), CONFIRM) for state in states]
    for index, (first, state) in enumerate(zip(counts, states, strict=True)):
        if recount and first.limit > allowed > first.errors / first.among:
            wanted = (ALLOWED_AFTER_SOME if first.errors else ALLOWED_AFTER_NONE) / allowed
            more = trials(*state, RECOUNT_S, math.ceil(wanted))
            if first._replace(among=first.among + more).limit <= allowed:
                errors, among, kind = count(*state, more, RECOUNT)
                counts[index] = ErrorCount(first.errors + errors, first.among + among, kind)
    return counts
