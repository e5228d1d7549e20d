"""A CONFIG that another command saved, as the simulator takes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.options.base import Options, read_config
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.options.design import DWELL_NAMES, DesignOptions
from pnacq.experiments.options.loopback import LoopbackOptions
from pnacq.experiments.options.scenario import ScenarioOptions
from pnacq.experiments.options.sweep import SweepOptions

CARD_KEYS = (CardOptions.model_fields.keys() - ScenarioOptions.model_fields.keys()) | (
    LoopbackOptions.model_fields.keys() - SweepOptions.model_fields.keys()
)


def borrowed(
    model: type[Options], config: Path, named: set[str], values: Mapping[str, Any]
) -> dict[str, Any]:
    """`values` merges the CONFIG with the options given, whose names are `named`."""
    values, stored = dict(values), read_config(config)
    if issubclass(model, DesignOptions):
        # `sweep` and `loopback` save a list, even of one d or none.
        for name in (values.keys() & DWELL_NAMES) - named:
            if isinstance(values[name], list) and len(values[name]) < 2:
                values[name] = next(iter(values[name]), None)
    if model is LoopbackOptions or (issubclass(model, CardOptions) and _is_audio(values)):
        return values
    if _is_audio(values) and "level" not in named:
        del values["level"]
    if "preset" not in stored or not ("listen" in stored or _is_audio(stored)):
        return values
    if (stored.get("no_noise") or stored.get("listen")) and not values.keys() & {"cn0", "cn0_range"}:
        raise InputError(f"{config} is of a run that measured its C/N0: give --cn0, as its result states it")
    values = {name: value for name, value in values.items() if name in named or name not in CARD_KEYS}
    return values | {
        name: value for name, value in _implied(model, config, values).items() if name not in named
    }


def _is_audio(values: Mapping[str, Any]) -> bool:
    return str(values.get("level")).strip().lower() == "audio"


def _implied(model: type[Options], config: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """What a run on a card settles for itself: listening's grid, or a d that spares the processor."""
    from pnacq.experiments.loopback.link import easier_d, plan_link
    from pnacq.experiments.loopback.listen import listening_settings
    from pnacq.hw.audio.listening import CELLS_PER_CHIP

    on_card = LoopbackOptions.check(LoopbackOptions.merge(config, {}))
    if on_card.listen:
        return listening_settings(plan_link(on_card, CELLS_PER_CHIP)) | {"cells_per_chip": CELLS_PER_CHIP}
    if not issubclass(model, DesignOptions):
        return {}
    options = model.check(values)
    has_d = "d" in options.set or any(getattr(options, name) is not None for name in DWELL_NAMES)
    if has_d or options.policy != on_card.policy:
        return {}
    plan = plan_link(on_card.model_copy(update={"cn0": options.cn0}))
    return {"d": easier_d(plan.options, plan.scenario)}
