"""The options of every command that can run through a sound card."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from pnacq.experiments.families import BUILT_IN, built_in
from pnacq.experiments.options.base import Count, option
from pnacq.experiments.options.config import Config, read_config
from pnacq.experiments.options.scenario import ScenarioOptions, Word
from pnacq.hw.audio.link import PRESETS

Device = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
LevelOrAudio = Annotated[Literal["statistic", "waveform", "audio"], Word]


def card_option(default: Any, text: str, **limits: Any) -> Any:
    return option(default, "Sound card", text, **limits)


def asks_for_phase(policy: object) -> bool:
    """Whether the policy is allowed only by a --phase that holds for longer than the default."""
    family = built_in(policy)
    return family is not None and family.evidence.needs_lasting_phase


class CardOptions(ScenarioOptions):
    preset: Annotated[Literal["cable", "room"], Word] | None = card_option(
        None, "A fixed link: cable or room. Default: one is chosen to fit the path."
    )
    input: Device | None = card_option(None, "A number from `pnacq devices`, or part of a name.")
    output: Device | None = card_option(None, "The same, for the output. Default: the system's.")
    sample_rate: Count | None = card_option(None, "In Hz. Default: the card's own.", ge=8000, le=384_000)
    carrier: float | None = card_option(None, "In Hz. Default: to fit the path.", ge=1000, le=40_000)
    volume: float | None = card_option(None, "RMS, of full scale. Default: 0.1.", ge=0.001, le=0.25)
    no_noise: bool = card_option(False, "Add no noise: C/N0 is what the room's own leaves.")
    simulate: bool = card_option(False, "Use a modelled card, which makes no sound.")

    def unmet_needs(self) -> dict[str, str]:
        needs = super().unmet_needs()
        if getattr(self, "level", None) != "audio":
            own = [name for name in CardOptions.model_fields if name not in ScenarioOptions.model_fields]
            return needs | dict.fromkeys(own, "needs --level audio")
        if "workers" in type(self).model_fields:
            needs["workers"] = "needs a simulation: a sound card runs one trial at a time"
        if getattr(self, "doppler", None) and not getattr(self, "listen", False):
            needs["doppler"] = "needs `pnacq loopback --listen`: otherwise calibration removes the offset"
        if not asks_for_phase(getattr(self, "policy", None)):
            takers = " or ".join(family.name for family in BUILT_IN if family.evidence.needs_lasting_phase)
            needs["phase"] = f"needs --policy {takers}: a sound card's phase is its own"
        if self.simulate:
            needs |= dict.fromkeys(("input", "output"), "needs a real card: leave out --simulate")
        if self.no_noise:
            needs |= dict.fromkeys(("cn0", "true_cn0"), "needs added noise: leave out --no-noise")
        return needs

    @classmethod
    def merge(
        cls, config: Config, given: Mapping[str, Any], passed_over: Set[str] = frozenset()
    ) -> dict[str, Any]:
        """A saved CONFIG spells its preset out, so a new preset replaces those values too."""
        merged = super().merge(config, given, passed_over)
        if config is None or not given.get("preset"):
            return merged
        stored = read_config(Path(config))
        if old := PRESETS.get(str(stored.get("preset"))):
            spelt = {"code": old.code, "cn0": old.cn0_dbhz, "chip_rate": old.chip_rate_hz}
            for name, value in (spelt | {"carrier": old.carrier_hz}).items():
                if stored.get(name) == value and given.get(name) is None:
                    merged.pop(name, None)
        return merged

    @classmethod
    def beside(cls, folder: Path, name: str, value: Any) -> Any:
        sound = name not in ScenarioOptions.paths and isinstance(value, str)
        return str(folder / value) if sound else super().beside(folder, name, value)
