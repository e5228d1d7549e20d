"""What `generate` and `acquire` both need to know of a signal."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator

from pnacq.dsp.chips import SHAPES
from pnacq.experiments.options.base import Options, option
from pnacq.experiments.options.code import Codes

if TYPE_CHECKING:
    Pulse = str
else:
    Pulse = Literal[tuple(SHAPES)]

GROUP = "Signal"
MAX_HZ = 1e12


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


class CarrierOptions(Options):
    carrier: float | None = option(
        None,
        GROUP,
        "Where the signal's centre lies in the recording, in Hz. Default: 0, or 8000 in audio.",
        ge=-MAX_HZ,
        le=MAX_HZ,
    )
    chip_rate: float | None = option(
        None,
        GROUP,
        "Chips a second, in Hz. Default: 1.023e6; 511e3 for glonass; 8000 in audio.",
        ge=1e-3,
        le=MAX_HZ,
    )


class ModulationOptions(CarrierOptions):
    code: Codes = option(
        None,
        GROUP,
        "A code, a list or range such as gps:1-32, or a file of chips: FILE, FILE:3 or FILE:1-36. "
        "Default: gps:1 to generate, gps:1-32 to acquire, and mseq:10 in audio.",
    )
    preset: Annotated[Literal["cable", "room"] | None, BeforeValidator(lower_case)] = option(
        None, GROUP, "The sound card's code, carrier, chip rate and pulse: cable or room."
    )
    pulse: Annotated[Pulse | None, BeforeValidator(lower_case)] = option(
        None,
        GROUP,
        "A chip's shape: rect, boc for sine BOC(1,1), or rrc (root raised cosine). "
        "Default: rect, or rrc in audio.",
    )
    roll_off: float | None = option(None, GROUP, "The roll-off of rrc chips. Default: 0.25.", ge=0.05, le=1)

    def unmet_needs(self) -> dict[str, str]:
        has_none = self.pulse and SHAPES[self.pulse].roll_off is None
        return super().unmet_needs() | ({"roll_off": "needs --pulse rrc"} if has_none else {})
