"""`pnacq loopback`: run the search live through a sound card."""

from collections.abc import Mapping
from typing import Any

from pnacq.experiments.card.cards import with_recorded
from pnacq.experiments.card.experiment import run_loopback
from pnacq.experiments.card.listen import Listening, listen
from pnacq.experiments.card.result import Loopback
from pnacq.experiments.commands import shared_config
from pnacq.experiments.options.base import without_idle
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.loopback import LoopbackOptions


def loopback(config: Config = None, **given: Any) -> Loopback | Listening:
    """Play a code buried in noise, search what the input hears, and compare with theory.

    If the card fails after some trials, the error is a `Stopped`, whose `result` has them.
    """
    options = without_idle(_merge, LoopbackOptions.check, config, given)
    return listen(options) if options.listen else run_loopback(options)


def _merge(config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
    """The CONFIG's values and those given, over those of a recording that is replayed."""
    values = shared_config.merge(LoopbackOptions, config, given)
    return with_recorded(values) if values.get("replay") else values
