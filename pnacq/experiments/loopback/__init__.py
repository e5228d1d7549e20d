"""Run the search live through a sound card."""

from typing import Any

from pnacq.experiments.loopback.cards import with_recorded
from pnacq.experiments.loopback.experiment import Stopped, run_loopback
from pnacq.experiments.loopback.listen import Listening, listen
from pnacq.experiments.loopback.result import Loopback
from pnacq.experiments.options.base import Config, without_idle
from pnacq.experiments.options.loopback import LoopbackOptions

__all__ = ["Listening", "Loopback", "Stopped", "loopback"]


def loopback(config: Config = None, **given: Any) -> Loopback | Listening:
    """Play a code buried in noise, search what the input hears, and compare with theory.

    If the card fails after some trials, the error is a `Stopped`, whose `result` has them.
    """
    values = LoopbackOptions.merge(config, given)
    values = with_recorded(values) if values.get("replay") else values
    options = without_idle(LoopbackOptions, LoopbackOptions.check, config, given, values)
    return listen(options) if options.listen else run_loopback(options)
