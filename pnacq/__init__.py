"""How long a spread-spectrum receiver takes to find its PN code.

Each command is a function here. It takes an optional CONFIG path and the command's options as
keywords, and returns a typed result: `pnacq.predict(cells=1023, d=6.5).mean_time_s`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pnacq.errors import InputError, RunError

if TYPE_CHECKING:
    from pnacq.experiments.commands.acquire import acquire
    from pnacq.experiments.commands.devices import devices
    from pnacq.experiments.commands.generate import generate
    from pnacq.experiments.commands.loopback import loopback
    from pnacq.experiments.commands.predict import predict
    from pnacq.experiments.commands.reproduce import reproduce
    from pnacq.experiments.commands.roc import roc
    from pnacq.experiments.commands.simulate import simulate
    from pnacq.experiments.commands.sweep import sweep
    from pnacq.experiments.commands.trace import trace
    from pnacq.experiments.commands.tune import tune

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "RunError",
    "acquire",
    "devices",
    "generate",
    "loopback",
    "predict",
    "reproduce",
    "roc",
    "simulate",
    "sweep",
    "trace",
    "tune",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    # A job is imported on first use, so that none pays for another's libraries.
    if name not in __all__:
        raise AttributeError(f"module 'pnacq' has no attribute {name!r}")
    return getattr(import_module(f"pnacq.experiments.commands.{name}"), name)
