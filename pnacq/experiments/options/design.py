"""What the receiver does, and how a simulation is run."""

import builtins
from collections.abc import Collection, Mapping
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator

from pnacq.experiments.catalogue import POLICIES, built_in_name, built_in_spelling, is_own
from pnacq.experiments.options.base import SET, Config, Count, option
from pnacq.experiments.options.grid import refuse_grid
from pnacq.experiments.options.scenario import ScenarioOptions, Word

DWELL_NAMES = ("d", "dwell", "snr_db")
THRESHOLD_NAMES = ("alpha", "threshold", "beta", "pd")
SHARED_CONFIG = ("predict", "simulate", "sweep", "trace", "tune")


def _assignments(value: Any) -> Any:
    if isinstance(value, str | list):
        words = [value] if isinstance(value, str) else value
        if not all(isinstance(word, str) and "=" in word for word in words):
            raise ValueError("should be NAME=VALUE")
        value = dict(word.split("=", 1) for word in words)
    if not isinstance(value, Mapping):
        return value
    return {str(key).strip().replace("-", "_"): each for key, each in value.items()}


def _parameters(values: Mapping[str, Any], policies: Any) -> dict[str, Any]:
    """Their `set`. Beside a user's policy the names stay as typed, since N and n may be two of its own."""
    parameters = dict(_assignments(values.get("set") or {}))
    if any(map(is_own, policies if isinstance(policies, list | tuple) else [policies])):
        return parameters
    return {built_in_spelling(key): value for key, value in parameters.items()}


def design_option(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "Design", text, **limits)


class GoalOptions(ScenarioOptions):
    """What predict, simulate, sweep, trace and tune share. One CONFIG serves them all."""

    synonyms = (DWELL_NAMES, ("alpha", "threshold"), ("beta", "pd"), ("cn0", "cn0_range"))

    success: float = design_option(
        0.999, "The wanted chance of ending on the right cell.", gt=0, le=1 - 1e-12
    )
    set: Annotated[dict[str, Any], BeforeValidator(_assignments)] = design_option(
        {}, "NAME=VALUE, a policy's parameter. May be repeated."
    )

    @classmethod
    def other_commands_keys(cls) -> builtins.set[str]:
        modules = {name: import_module(f"pnacq.experiments.options.{name}") for name in SHARED_CONFIG}
        models = [getattr(module, f"{name.title()}Options") for name, module in modules.items()]
        return {key for model in models for key in model.model_fields} - cls.model_fields.keys()

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        refuse_grid(cls, values)
        return super().check(values)

    @classmethod
    def merge(cls, config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
        """Parameters are overridden one by one. A new `success` frees the stored one that it decides."""
        merged, stored = super().merge(config, given), super().merge(config, {})
        named = {name for name, value in given.items() if value is not None}
        try:
            kept, new = (_parameters(values, merged.get("policy")) for values in (stored, given))
        except (TypeError, ValueError):
            return merged  # `check` names the fault
        if "success" in named and (kind := POLICIES.get(built_in_name(merged.get("policy", "first-yes")))):
            kept.pop(kind.strictness, None)
            if kind.strictness == "alpha":
                merged = {
                    key: value for key, value in merged.items() if key in named or key not in THRESHOLD_NAMES
                }
        for names in (*cls.synonyms[:2], ("looks",)):
            if named.intersection(names):
                kept.pop(names[0], None)
            elif names[0] in new:
                merged = {key: value for key, value in merged.items() if key not in names}
        merged["set"] = kept | new
        if config is None:
            return merged
        from pnacq.experiments.options.borrowed import borrowed

        return borrowed(cls, Path(config), named, merged)

    def unmet_needs(self) -> dict[str, str]:
        needs = super().unmet_needs()
        if self.jammer_db is None:
            needs["jammer_hz"] = "needs --jammer-db"
        if not self.users:
            needs["users_db"] = "needs --users"
        return needs

    def needs_of_parameters(self, known: Collection[str], default_order: str) -> dict[str, str]:
        """`unmet_needs` for `--set`, given the built-in parameters that are `known` here."""
        typed = {built_in_spelling(key): key for key in self.set if built_in_spelling(key) in known}
        order = str(self.set[typed["order"]]).lower() if "order" in typed else default_order
        needs = {}
        if "tail" in typed and order in ("straight", "z"):
            needs[SET + typed["tail"]] = "needs --set order=expanding"
        if "absent_level" in typed and self.p_present == 1:
            needs[SET + typed["absent_level"]] = "needs a --p-present below 1"
        return needs


class ThresholdOptions(GoalOptions):
    policy: str | type = design_option("first-yes", f"{', '.join(POLICIES)}, or FILE.py:CLASS.")
    alpha: float | None = design_option(None, "The chance of a false alarm in one dwell.", ge=0, lt=1)
    threshold: float | None = design_option(
        None, "For alpha: energy over one look's mean noise energy.", gt=0
    )
    beta: float | None = design_option(None, "The chance of a miss in one dwell.", ge=0, lt=1)
    pd: float | None = design_option(None, "For beta: 1 - beta.", gt=0, le=1)
    looks: Count | None = design_option(None, "Energies summed in one dwell. Default: 1.", ge=1)

    def unmet_needs(self) -> dict[str, str]:
        from pnacq.experiments.parameters import has_its_own_alpha, uses_one_correlator

        kind = POLICIES.get(built_in_name(self.policy))
        needs = super().unmet_needs() | self.needs_of_parameters(kind.start if kind else (), "straight")
        if self.cell_alpha is not None:
            unused = [] if self.beta or self.pd else ["alpha", "threshold"]  # with those, they give d
            unused += [f"{SET}alpha"] * has_its_own_alpha(self)
            needs |= dict.fromkeys(unused, "needs cells with one alpha: leave out --cell-alpha")
        if self.correlators > 1 and is_own(self.policy) and uses_one_correlator(self):
            needs["correlators"] = "needs a policy that chooses several cells in one dwell"
        return needs


class DesignOptions(ThresholdOptions):
    d: float | None = design_option(
        None, "The index of one look: d^2 = 2 (C/N0) T. Default: a good one.", gt=0
    )
    dwell: float | None = design_option(None, "For d: seconds in one look.", gt=0)
    snr_db: float | None = design_option(None, "For d: 10 log10(d^2 / 2).", ge=-100, le=100)


Engine = Annotated[Literal["compiled", "simpy"], Word]
Level = Annotated[Literal["statistic", "waveform"], Word]


def run_option(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "Simulation", text, **limits)


class SeedOptions(GoalOptions):
    seed: Count = run_option(1, "The same seed gives the same result.", ge=0, lt=2**63)


class RunOptions(SeedOptions):
    trials: Count | None = run_option(
        None, "Searches to run. Default: as many as take a few seconds.", ge=0, le=10**12
    )
    workers: Count | None = run_option(None, "Cores to use. Default: all.", ge=1, le=1024)
