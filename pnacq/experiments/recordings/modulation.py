"""A signal's codes, rates and pulse: those given, then a preset's, then what is usual for audio or radio."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pnacq.dsp.chips import SHAPES, ChipShape, RootRaisedCosine
from pnacq.dsp.codes import Chips
from pnacq.dsp.codes.names import MAX_NAMES
from pnacq.errors import InputError
from pnacq.experiments.options.code import Given, codes_of
from pnacq.experiments.options.modulation import CarrierOptions, ModulationOptions
from pnacq.hw.audio.link import PRESETS

AUDIO_CODE, AUDIO_CARRIER_HZ, AUDIO_CHIP_RATE_HZ = "mseq:10", 8000.0, 8000.0
CHIP_RATE_HZ, GLONASS_CHIP_RATE_HZ = 1.023e6, 511e3
# The L1 carriers on the air, by the kind of code.
RADIO_HZ = {"gps": 1575.42e6, "glonass": 1602e6}
# Code periods between the instants at which their data may change sign. GLONASS sends each bit as two halves.
PERIODS_A_BIT = {"gps": 20, "glonass": 10}
MAX_CHIPS = 2**25


class Modulation(NamedTuple):
    """How the signals of a file are sent. All its codes have one length."""

    codes: dict[str, Chips]
    carrier_hz: float
    chip_rate_hz: float
    shape: ChipShape
    # The share by which the code runs fast, for one hertz of Doppler, or 0 if that is unknown.
    drift: float

    @property
    def chips(self) -> int:
        return next(iter(self.codes.values())).size

    @property
    def period_s(self) -> float:
        return self.chips / self.chip_rate_hz

    def usual_bit_rate(self, code: str) -> float:
        """0 if the code is not known to carry data."""
        return 1 / (PERIODS_A_BIT.get(code.split(":")[0], math.inf) * self.period_s)

    def chip_rate_at(self, doppler_hz: float) -> float:
        return self.chip_rate_hz * (1 + doppler_hz * self.drift)


def carrier_and_chip_rate(options: CarrierOptions, audio: bool, code: str) -> tuple[float, float]:
    """In hertz. `code` is a canonical name."""
    usual = AUDIO_CHIP_RATE_HZ if audio else GLONASS_CHIP_RATE_HZ if code == "glonass" else CHIP_RATE_HZ
    carrier = (AUDIO_CARRIER_HZ if audio else 0.0) if options.carrier is None else options.carrier
    return carrier, options.chip_rate or usual


def modulation_of(options: ModulationOptions, audio: bool, radio_codes: str) -> Modulation:
    """`radio_codes` is the default where the samples are not audio."""
    if options.preset:
        link = PRESETS[options.preset]
        preset = {"code": [link.code], "carrier": link.carrier_hz, "chip_rate": link.chip_rate_hz}
        preset |= {"roll_off": link.roll_off}
        options = options.model_copy(
            update={key: preset[key] for key in preset if getattr(options, key) is None}
        )
    codes = _codes(options.code or [AUDIO_CODE if audio else radio_codes])
    first = next(iter(codes))
    carrier, chip_rate = carrier_and_chip_rate(options, audio, first)
    shape = SHAPES[options.pulse or ("rrc" if audio or options.roll_off else "rect")]
    if shape.roll_off and options.roll_off:
        shape = RootRaisedCosine(options.roll_off)
    # Motion and clock error scale a sound's time, so its own carrier says how fast its code runs.
    on_air = (carrier if abs(carrier) >= chip_rate / 2 else 0) if audio else RADIO_HZ.get(first.split(":")[0])
    return Modulation(codes, carrier, chip_rate, shape, 1 / on_air if on_air else 0.0)


def check_chip_rate(modulation: Modulation, rate_hz: float) -> None:
    if modulation.chip_rate_hz > rate_hz:
        raise InputError(
            f"{rate_hz:.10g} samples/s cannot hold {modulation.chip_rate_hz:.10g} chips/s: "
            "check --sample-rate and --chip-rate, which are in Hz"
        )


def _codes(given: Sequence[Given]) -> dict[str, Chips]:
    codes: dict[str, Chips] = {}
    for name, chips, _ in codes_of(given):
        codes[name] = chips
        if chips.size != codes[first := next(iter(codes))].size:
            raise InputError(f"{first} and {name} differ in length: take one kind of code at a time")
        if len(codes) > (most := min(MAX_CHIPS // chips.size, MAX_NAMES)):
            raise InputError(f"codes of {chips.size} chips are taken at most {most} at a time")
    return codes
