"""What the receiver does, and how a simulation is run."""

import builtins
from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator

from pnacq.experiments.catalogue import POLICIES
from pnacq.experiments.options.base import Config, Count, option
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
    # The first stage's parameters carry no number, but d1 beside d2 is natural.
    return {str(key).strip().lower().replace("-", "_").removesuffix("1"): each for key, each in value.items()}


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
            kept, new = dict(_assignments(stored.get("set", {}))), dict(_assignments(given.get("set") or {}))
        except (TypeError, ValueError):
            return merged  # `check` names the fault
        if "success" in named and (kind := POLICIES.get(str(merged.get("policy", "first-yes")))):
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
        return merged | {"set": kept | new}


class ThresholdOptions(GoalOptions):
    policy: str | type = design_option("first-yes", f"{', '.join(POLICIES)}, or FILE.py:CLASS.")
    alpha: float | None = design_option(None, "The chance of a false alarm in one dwell.", ge=0, lt=1)
    threshold: float | None = design_option(
        None, "For alpha: energy over one look's mean noise energy.", gt=0
    )
    beta: float | None = design_option(None, "The chance of a miss in one dwell.", ge=0, lt=1)
    pd: float | None = design_option(None, "For beta: 1 - beta.", gt=0, le=1)
    looks: Count | None = design_option(None, "Energies summed in one dwell. Default: 1.", ge=1)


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
