"""List the sound cards."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from rich.console import Group, RenderableType

from pnacq.experiments.options.config import Config
from pnacq.experiments.options.devices import DevicesOptions
from pnacq.experiments.results.base import Result, footer, table, text
from pnacq.hw.audio.stream import list_devices

# The name is last, so that one which the terminal wraps can still be copied.
COLUMNS = ("number", "in", "out", "Hz", "default", "name")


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
        return self.number, self.inputs, self.outputs, self.sample_rate_hz, default, self.name


@dataclass(frozen=True)
class Devices(Result):
    devices: list[Device]

    def report(self) -> RenderableType:
        if not self.devices:
            return text("No sound card was found. `pnacq loopback --simulate` needs none.")
        tables = (
            table(f"Sound cards through {host_api}", COLUMNS, (device.row for device in devices))
            for host_api, devices in groupby(self.devices, lambda device: device.host_api)
        )
        notes = [
            "In and out count channels, and Hz is the device's own rate.",
            "Give `pnacq loopback` a number, a name or part of one as --input or --output.",
        ]
        return Group(*tables, footer(notes))


def devices(config: Config = None, **given: Any) -> Devices:
    """The inputs and outputs that PortAudio finds now."""
    DevicesOptions.load(config, given)
    return Devices([Device(**device) for device in list_devices()])
