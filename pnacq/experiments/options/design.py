"""What the receiver does, and how a simulation is run."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat

from pnacq.dsp.detector import d_from_snr_db
from pnacq.errors import InputError
from pnacq.experiments.families import POLICIES, built_in, family_of
from pnacq.experiments.families.base import Family
from pnacq.experiments.families.first_yes import FIRST_YES
from pnacq.experiments.families.own import is_own, own_family
from pnacq.experiments.families.parameters import built_in_spelling
from pnacq.experiments.model.scenario import Scenario
from pnacq.experiments.options.base import SET, Count, OneOrMore, option
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.grid import refuse_grid
from pnacq.experiments.options.impairments import ImpairmentOptions
from pnacq.experiments.options.scenario import ScenarioOptions, Word
from pnacq.experiments.options.truth import truth_from

DWELL_NAMES = ("d", "dwell", "snr_db")
THRESHOLD_NAMES = ("alpha", "threshold", "beta", "pd")
MAX_DWELLS_LISTED = 10_000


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
    """What is wanted of a design, and its parameters."""

    synonyms = (DWELL_NAMES, ("alpha", "threshold"), ("beta", "pd"), ("cn0", "cn0_range"))

    success: float = design_option(
        0.999, "The wanted chance of ending on the right cell.", gt=0, le=1 - 1e-12
    )
    set: Annotated[dict[str, Any], BeforeValidator(_assignments)] = design_option(
        {}, "NAME=VALUE, a policy's parameter. May be repeated."
    )

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        refuse_grid(cls, values)
        return super().check(values)

    @classmethod
    def merge(
        cls, config: Config, given: Mapping[str, Any], passed_over: Set[str] = frozenset()
    ) -> dict[str, Any]:
        """Parameters are overridden one by one. A new `success` frees the stored one that it decides."""
        merged, stored = super().merge(config, given, passed_over), super().merge(config, {}, passed_over)
        named = {name for name, value in given.items() if value is not None}
        try:
            kept, new = (_parameters(values, merged.get("policy")) for values in (stored, given))
        except (TypeError, ValueError):
            return merged  # `check` names the fault
        family = built_in(merged.get("policy", FIRST_YES.name))
        if "success" in named and family and family.strictness:
            kept.pop(family.strictness.name, None)
            if family.is_strict_by_threshold:
                merged = {
                    key: value for key, value in merged.items() if key in named or key not in THRESHOLD_NAMES
                }
        for names in (*cls.synonyms[:2], ("looks",)):
            if named.intersection(names):
                kept.pop(names[0], None)
            elif names[0] in new:
                merged = {key: value for key, value in merged.items() if key not in names}
        return merged | {"set": kept | new}

    def needs_of_parameters(self, families: Collection[Family], *, tuned: bool) -> dict[str, str]:
        """`unmet_needs` for `--set`: the parameters that none of these policies has a use for."""
        needs: dict[str, str] = {}
        used = set()
        for family in families:
            names = {key: name for key in self.set if (name := family.spelling(key))}
            unmet = family.unmet_needs(
                {names[key]: self.set[key] for key in names}, self.p_present, tuned=tuned
            )
            needs |= {SET + key: unmet[name] for key, name in names.items() if name in unmet}
            used |= {SET + key for key, name in names.items() if name not in unmet}
        return {name: need for name, need in needs.items() if name not in used}


class ThresholdOptions(GoalOptions):
    """A policy and its first threshold. A command adds `d`, `dwell` and `snr_db`, as values or lists."""

    policy: str | type = design_option(FIRST_YES.name, f"{', '.join(POLICIES)}, or FILE.py:CLASS.")
    alpha: float | None = design_option(None, "The chance of a false alarm in one dwell.", ge=0, lt=1)
    threshold: float | None = design_option(
        None, "For alpha: energy over one look's mean noise energy.", gt=0
    )
    beta: float | None = design_option(None, "The chance of a miss in one dwell.", ge=0, lt=1)
    pd: float | None = design_option(None, "For beta: 1 - beta.", gt=0, le=1)
    looks: Count | None = design_option(None, "Energies summed in one dwell. Default: 1.", ge=1)

    def refuse_synonyms(self, names: Sequence[str], parameters: Collection[str]) -> None:
        """Only one of these names for a quantity may be given. `--set` may hold the first."""
        used = [name for name in names if getattr(self, name) not in (None, [])]
        used += [f"set {names[0]}"] * (names[0] in parameters)
        if len(used) > 1:
            raise InputError(f"{' and '.join(used)} say the same thing: give one".replace("_", "-"))

    def asked_ds(self, scenario: Scenario) -> list[float]:
        """The first stage's d, from the command's `d`, `dwell` and `snr_db`, which may be lists."""
        ds: list[float] = []
        converters: list[Callable[[float], float]] = [float, scenario.d_of, d_from_snr_db]
        for name, to_d in zip(DWELL_NAMES, converters, strict=True):
            value = getattr(self, name)
            ds += map(to_d, value if isinstance(value, list) else [] if value is None else [value])
        return list(dict.fromkeys(ds))

    def only_d(self, scenario: Scenario) -> float | None:
        """The same, where there is one design."""
        self.refuse_synonyms(DWELL_NAMES, family_of(self.policy).spelt(self.set))
        return next(iter(self.asked_ds(scenario)), None)

    def unmet_needs(self) -> dict[str, str]:
        family = built_in(self.policy)
        needs = super().unmet_needs() | self.needs_of_parameters([family] if family else [], tuned=False)
        if self.cell_alpha is not None:
            unused = [] if self.beta or self.pd else ["alpha", "threshold"]  # with those, they give d
            unused += [f"{SET}alpha"] * self._sets_another_alpha()
            needs |= dict.fromkeys(unused, "needs cells with one alpha: leave out --cell-alpha")
        if self.correlators > 1 and is_own(self.policy) and self._uses_one_correlator():
            needs["correlators"] = "needs a policy that chooses several cells in one dwell"
        return needs

    def _sets_another_alpha(self) -> bool:
        """Than the mean of `--cell-alpha`, which is what a saved design shows."""
        with suppress(KeyError, TypeError, ValueError):
            alpha, by_cell = float(self.set["alpha"]), truth_from(self).scenario.cell_alpha
            return by_cell is not None and not math.isclose(alpha, by_cell.mean())
        return False

    def _uses_one_correlator(self) -> bool:
        with suppress(Exception):  # a user's policy that does not run is left to fail where it is built
            family = own_family(self.policy)
            return not family.uses_a_bank(
                truth_from(self).scenario.prior, family.checked(family.spelt(self.set))
            )
        return False


class DesignOptions(ThresholdOptions, ImpairmentOptions):
    """One design in a simulated scenario."""

    d: float | None = design_option(
        None, "The index of one look: d^2 = 2 (C/N0) T. Default: a good one.", gt=0
    )
    dwell: float | None = design_option(None, "For d: seconds in one look.", gt=0)
    snr_db: float | None = design_option(None, "For d: 10 log10(d^2 / 2).", ge=-100, le=100)


# Where a command takes several dwells.
DwellList = Annotated[list[PositiveFloat], OneOrMore]
SnrList = Annotated[list[Annotated[float, Field(ge=-100, le=100)]], OneOrMore]
Engine = Annotated[Literal["compiled", "simpy"], Word]
Level = Annotated[Literal["statistic", "waveform"], Word]


def run_option(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "Simulation", text, **limits)


def seed_option() -> Any:
    return run_option(1, "The same seed gives the same result.", ge=0, lt=2**63)


class RunOptions(GoalOptions, ImpairmentOptions):
    """How many trials a simulation makes, and where."""

    seed: Count = seed_option()
    trials: Count | None = run_option(
        None, "Searches to run. Default: as many as take a few seconds.", ge=0, le=10**12
    )
    workers: Count | None = run_option(None, "Cores to use. Default: all.", ge=1, le=1024)
