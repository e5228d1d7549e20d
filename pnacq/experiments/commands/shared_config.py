"""One CONFIG serves predict, simulate, sweep, trace, tune and loopback: each passes over the others' keys."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pnacq.errors import InputError
from pnacq.experiments.options.base import Options, without_idle
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.options.config import Config, read_config
from pnacq.experiments.options.design import DWELL_NAMES, DesignOptions
from pnacq.experiments.options.loopback import LoopbackOptions
from pnacq.experiments.options.scenario import ScenarioOptions
from pnacq.experiments.options.sweep import SweepOptions
from pnacq.experiments.options.tune import TuneOptions

Model = TypeVar("Model", bound=Options)

# Between them, these two have every option of the simulator's commands.
SIMULATOR_KEYS = SweepOptions.model_fields.keys() | TuneOptions.model_fields.keys()
CARD_KEYS = (CardOptions.model_fields.keys() - ScenarioOptions.model_fields.keys()) | (
    LoopbackOptions.model_fields.keys() - SIMULATOR_KEYS
)
HAS_PROCESS = object()  # among the options given, it says that the command has taken a process
ONLY_UNDER_SIMPY = "a process runs in a simulation under SimPy: leave out engine and level='audio'"


def load(model: type[Model], config: Config, given: Mapping[str, Any]) -> Model:
    """As `model.load`, for a CONFIG that may be another command's."""
    return without_idle(partial(merge, model), model.check, config, given)


def merge(model: type[Options], config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
    """As `model.merge`. A CONFIG that was saved from a sound card is taken without the card."""
    values = model.merge(config, given, SIMULATOR_KEYS - model.model_fields.keys())
    if given.get("process") is HAS_PROCESS:
        del values["process"]
        if _is_audio(given) or (issubclass(model, CardOptions) and _is_audio(values)):
            raise InputError(ONLY_UNDER_SIMPY)
    elif given.get("process") is not None:
        raise InputError("only simulate and trace take a process")
    elif saved := values.get("process"):
        raise InputError(f"{config} is of a run with a process: in Python, give process={saved} again")
    if config is None:
        return values
    named, stored = {name for name, value in given.items() if value is not None}, read_config(Path(config))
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


def process_key(process: object) -> dict[str, str]:
    """What a saved CONFIG says of a user's process, so that it is not run again without it."""
    return {"process": getattr(process, "__name__", "process")} if process else {}


def with_process(given: Mapping[str, Any], process: object) -> Mapping[str, Any]:
    """The options given, for a run with a user's process."""
    if not process:
        return given
    if not callable(process):
        raise InputError("process should be a generator function, which is given each trial")
    if given.get("engine") not in (None, "simpy"):
        raise InputError(ONLY_UNDER_SIMPY)
    return {**given, "engine": "simpy", "process": HAS_PROCESS}


def _is_audio(values: Mapping[str, Any]) -> bool:
    return str(values.get("level")).strip().lower() == "audio"


def _implied(model: type[Options], config: Config, values: Mapping[str, Any]) -> dict[str, Any]:
    """What a run on a card settles for itself: listening's grid, or a d that spares the processor."""
    # The sound card's code is slow to import.
    from pnacq.experiments.card.link import easier_d, plan_link
    from pnacq.experiments.card.listen import listening_settings
    from pnacq.hw.audio.listening import CELLS_PER_CHIP

    on_card = LoopbackOptions.check(merge(LoopbackOptions, config, {}))
    if on_card.listen:
        return listening_settings(plan_link(on_card, CELLS_PER_CHIP)) | {"cells_per_chip": CELLS_PER_CHIP}
    if not issubclass(model, DesignOptions):
        return {}
    options = model.check(values)
    has_d = "d" in options.set or any(getattr(options, name) is not None for name in DWELL_NAMES)
    if has_d or options.policy != on_card.policy:
        return {}
    plan = plan_link(on_card.model_copy(update={"cn0": options.cn0}))
    return {"d": easier_d(plan.options, plan.truth)}
