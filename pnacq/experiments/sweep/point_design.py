"""The design at one point of a grid: its policy's default, or the tuner's."""

from dataclasses import replace
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.design import Design
from pnacq.experiments.exact.figures import obstacle
from pnacq.experiments.options.design import DWELL_NAMES, DesignOptions
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.options.tune import TuneOptions
from pnacq.experiments.parameters import spelt_parameters
from pnacq.experiments.scenario import Scenario
from pnacq.experiments.solve import design_from

# For each parameter, the options that fix it.
FIXED_BY = {
    "d": (*DWELL_NAMES, "beta", "pd"),
    "alpha": ("alpha", "threshold", "beta", "pd"),
    "looks": ("looks",),
}


def is_tuned(options: SweepOptions) -> bool:
    return options.retune and isinstance(options.policy, str)


def decided_design(scenario: Scenario) -> dict[str, Any]:
    """As a ledger holds it. The scenario's options are the point's."""
    options = scenario.options
    assert isinstance(options, SweepOptions)
    try:
        design = _tuned(options, scenario) if is_tuned(options) else given_design(options, scenario)
    except InputError as reason:
        return {"refused": str(reason)}
    return {"parameters": design.parameters, "sampled": design.sampled}


def given_design(options: SweepOptions, scenario: Scenario) -> Design:
    values = {name: getattr(options, name) for name in DesignOptions.model_fields}
    values |= {name: next(iter(values[name]), None) for name in DWELL_NAMES}
    return design_from(DesignOptions.model_construct(**values), options.level == "waveform", scenario)


def _tuned(options: SweepOptions, scenario: Scenario) -> Design:
    from pnacq.experiments.tune import goal_of
    from pnacq.experiments.tune.search import tuned

    fixed = spelt_parameters(options.policy, options.set)
    named = [
        key for key, names in FIXED_BY.items() if any(getattr(options, n) not in (None, []) for n in names)
    ]
    if named:
        given = given_design(options, scenario).parameters
        fixed |= {key: given[key] for key in named}
    values = {name: getattr(options, name) for name in TuneOptions.model_fields if name != "policy"}
    values |= {"set": fixed, "trials": None, "p_lock": options.p_lock if options.deadline else None}
    goal = goal_of(TuneOptions.model_construct(**values))
    design = tuned(scenario, str(options.policy), goal)
    if options.level == "waveform" and not design.sampled:
        design = replace(design, sampled=True).but()
        design = design if obstacle(design) else goal.strict_enough(design)
    return design.but(scenario)
