"""List the sound cards."""

from dataclasses import dataclass
from typing import Any

from rich.console import Group, RenderableType

from pnacq.experiments.options.config import Config
from pnacq.experiments.options.devices import DevicesOptions
from pnacq.experiments.results.base import Result, footer, table, text
from pnacq.hw.audio.stream import list_devices

COLUMNS = ("number", "name", "host API", "inputs", "outputs", "own rate (Hz)", "default")


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    host_api: str
    inputs: int
    outputs: int
    sample_rate_hz: int
    default_input: bool
    default_output: bool

    @property
    def row(self) -> tuple[object, ...]:
        default = ", ".join(["input"] * self.default_input + ["output"] * self.default_output)
        return self.number, self.name, self.host_api, self.inputs, self.outputs, self.sample_rate_hz, default


@dataclass(frozen=True)
class Devices(Result):
    devices: list[Device]

    def report(self) -> RenderableType:
        if not self.devices:
            return text("No sound card was found. `pnacq loopback --simulate` needs none.")
        hint = "Give `pnacq loopback` a number, or part of a name, as --input and --output."
        return Group(table("Sound cards", COLUMNS, (device.row for device in self.devices)), footer([hint]))


def devices(config: Config = None, **given: Any) -> Devices:
    """The inputs and outputs that PortAudio finds now."""
    DevicesOptions.load(config, given)
    return Devices([Device(**device) for device in list_devices()])
