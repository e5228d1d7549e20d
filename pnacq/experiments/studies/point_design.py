"""The design at one point of a grid: its policy's default, or the tuner's."""

from dataclasses import replace
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.families import family_of
from pnacq.experiments.families.own import is_own
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.design import DWELL_NAMES
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.solve import design_at

# For each parameter, the options that fix it.
FIXED_BY = {
    "d": (*DWELL_NAMES, "beta", "pd"),
    "alpha": ("alpha", "threshold", "beta", "pd"),
    "looks": ("looks",),
}
# The fields of a design that a ledger holds. The first release's has the first two.
DECIDED = ("parameters", "sampled", "success", "strictness_given", "hand_over_success")


def is_tuned(options: SweepOptions) -> bool:
    return options.retune and not is_own(options.policy)


def decided_design(truth: Truth, options: SweepOptions) -> dict[str, Any]:
    """A point's design in JSON's types, as a ledger holds it, or the reason why it is refused."""
    try:
        design = _tuned(options, truth) if is_tuned(options) else given_design(options, truth)
    except InputError as reason:
        return {"refused": str(reason)}
    return {name: getattr(design, name) for name in DECIDED}


def given_design(options: SweepOptions, truth: Truth) -> Design:
    """The design that `simulate` would run with these options."""
    return design_at(options, truth, options.only_d(truth.scenario), options.level == "waveform")


def _tuned(options: SweepOptions, truth: Truth) -> Design:
    """The tuner's design. Parameters that options fix stay as they are."""
    # The tuner's optimisers are slow to import.
    from pnacq.experiments.tuning.goal import goal_of
    from pnacq.experiments.tuning.search import tuned

    family = family_of(options.policy)
    fixed = family.spelt(options.set)
    if named := [key for key, names in FIXED_BY.items() if options.asked().intersection(names)]:
        given = given_design(options, truth).parameters
        fixed |= {key: given[key] for key in named}
    goal = goal_of(options, fixed, options.p_lock)
    design = tuned(truth, family, goal)
    if options.level == "waveform" and not design.sampled:
        design = replace(design, sampled=True).but()
        design = goal.strict_enough(design) if design.calculable else design
    return replace(design, success=goal.success if goal.constrained(design) else None).facing(truth)
