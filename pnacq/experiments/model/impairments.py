"""What a real channel does to the signal. Each impairment declares its options, its loss and its pace.

To add one, write its class and list it in `IMPAIRMENTS`. If it does something that the simulated channel
cannot yet do, add that to `hw/simulated/channel.py`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from pnacq.dsp import losses
from pnacq.dsp.codes import Chips, code_from_name, family_names
from pnacq.errors import InputError

if TYPE_CHECKING:
    from pnacq.experiments.model.scenario import Scenario

MAX_RATE_HZ, MAX_WAIT_S, LEAST_RATE_HZ = 1e11, 1e12, 1e-12

Pairs = tuple[tuple[float, float], ...]


def setting(default: Any, text: str, **limits: float) -> Any:
    """A field that is also an option, with its line in `--help`. `limits` are pydantic's, such as ge."""
    return field(default=default, metadata={"text": text, "limits": limits})


def _power(decibels: float) -> float:
    return float(10 ** (decibels / 10))


class Interferer(NamedTuple):
    """Another transmitter, as the waveform level makes it."""

    samples: Chips  # one period
    decibels: float  # over the signal
    centre_hz: float
    spread_hz: float  # each search draws its frequency within this of the centre


@dataclass(frozen=True)
class Impairment:
    """The answers of one that does nothing. Its first field turns it on, and the others need that one."""

    loss_name: ClassVar[str] = ""  # under which `look_share` is listed
    random_strength: ClassVar[bool] = False  # the calculation then knows only its mean effect

    @property
    def active(self) -> bool:
        switch = fields(self)[0]
        return bool(getattr(self, switch.name) != switch.default)

    def check(self, scenario: "Scenario") -> None:
        """Refuse values that this scenario does not allow."""

    def look_share(self, seconds: float) -> float:
        """The mean share of d^2 that a coherent sum of this length keeps."""
        return 1.0

    @property
    def pace_hz(self) -> float:
        """How fast it changes the signal. The statistic level cuts a look into slices by this."""
        return 0.0

    @property
    def coherence_s(self) -> float:
        """The coherent time at which it costs about 1 dB."""
        return math.inf

    @property
    def motion(self) -> dict[str, float]:
        """Its fields of the simulated channel's `Motion`."""
        return {}

    @property
    def echoes(self) -> Pairs:
        """The delay in chips and the power in dB of each path that it adds."""
        return ()

    def interferers(self, scenario: "Scenario") -> list[Interferer]:
        return []

    @property
    def sources(self) -> int:
        """How many spread interferers it adds. Each takes the waveform level time to make."""
        return 0

    @property
    def added_power(self) -> float:
        """Of its interferers, over the signal's."""
        return 0.0

    def added_density(self, scenario: "Scenario") -> float:
        """Their noise density once despread, over the signal's power, in 1/Hz."""
        return 0.0

    @property
    def sample_bits(self) -> int:
        """To which it quantises the samples; 0 if it does not."""
        return 0


@dataclass(frozen=True)
class CodeDrift(Impairment):
    code_drift: float = setting(0.0, "Chips a second by which the timing moves.")

    loss_name = "code drift"

    def check(self, scenario: "Scenario") -> None:
        if abs(self.code_drift) > scenario.chip_rate / 10:
            raise InputError("code-drift is at most a tenth of the chip rate")

    def look_share(self, seconds: float) -> float:
        return losses.code_drift(self.code_drift, seconds)

    @property
    def pace_hz(self) -> float:
        return abs(self.code_drift)

    @property
    def motion(self) -> dict[str, float]:
        return {"drift": self.code_drift}


@dataclass(frozen=True)
class PhaseNoise(Impairment):
    linewidth: float = setting(0.0, "Phase noise, as the carrier's width in Hz.", ge=0, le=MAX_RATE_HZ)

    loss_name, random_strength = "phase noise", True

    def look_share(self, seconds: float) -> float:
        return losses.phase_noise(self.linewidth, seconds)

    @property
    def pace_hz(self) -> float:
        return math.pi * self.linewidth

    @property
    def coherence_s(self) -> float:
        return 1 / (4 * self.linewidth)

    @property
    def motion(self) -> dict[str, float]:
        return {"linewidth_hz": self.linewidth}


@dataclass(frozen=True)
class DataBits(Impairment):
    bit_rate: float = setting(0.0, "Data bits a second.", ge=0, le=MAX_RATE_HZ)

    loss_name, random_strength = "data bits", True

    def check(self, scenario: "Scenario") -> None:
        if self.bit_rate < LEAST_RATE_HZ:
            raise InputError(f"bit-rate = {self.bit_rate:g}: should be 0, or at least {LEAST_RATE_HZ:g}")

    def look_share(self, seconds: float) -> float:
        return losses.random_steps(self.bit_rate, seconds)

    @property
    def pace_hz(self) -> float:
        return self.bit_rate

    @property
    def coherence_s(self) -> float:
        return 1 / (2 * self.bit_rate)

    @property
    def motion(self) -> dict[str, float]:
        return {"bit_rate": self.bit_rate}


@dataclass(frozen=True)
class Fading(Impairment):
    fading: float | None = setting(
        None, "Rayleigh fading that holds for this many seconds.", ge=1e-9, le=MAX_WAIT_S
    )

    loss_name, random_strength = "fading", True

    def look_share(self, seconds: float) -> float:
        return losses.random_steps(self.pace_hz, seconds)

    @property
    def pace_hz(self) -> float:
        return 1 / (self.fading or math.inf)

    @property
    def coherence_s(self) -> float:
        return 1 / (2 * self.pace_hz)

    @property
    def motion(self) -> dict[str, float]:
        return {"fade_rate": self.pace_hz}


@dataclass(frozen=True)
class Multipath(Impairment):
    echo: Pairs = setting((), "CHIPS:DB, a second path's delay and power. May be repeated.", max_length=16)

    random_strength = True

    def check(self, scenario: "Scenario") -> None:
        if not all(0 < delay <= 1e4 and -100 <= power <= 40 for delay, power in self.echo):
            raise InputError(
                "an echo is CHIPS:DB, with a delay of up to 10000 chips and a power of up to 40 dB"
            )

    @property
    def echoes(self) -> Pairs:
        return self.echo


@dataclass(frozen=True)
class Jammer(Impairment):
    jammer_db: float | None = setting(None, "A tone's power over the signal's, in dB.", ge=-100, le=100)
    jammer_hz: float | None = setting(None, "The tone's frequency. Default: a tenth of the chip rate.")

    def _hertz(self, scenario: "Scenario") -> float:
        return scenario.chip_rate / 10 if self.jammer_hz is None else self.jammer_hz

    def check(self, scenario: "Scenario") -> None:
        scenario.refuse_if_aliased(self._hertz(scenario))

    def interferers(self, scenario: "Scenario") -> list[Interferer]:
        return [Interferer(np.ones_like(scenario.code), self.jammer_db or 0.0, self._hertz(scenario), 0.0)]

    @property
    def added_power(self) -> float:
        return _power(self.jammer_db or 0.0)

    def added_density(self, scenario: "Scenario") -> float:
        rates = scenario.chip_rate, scenario.samples_per_chip
        return losses.tone_density(self.added_power, self._hertz(scenario), *rates)


@dataclass(frozen=True)
class OtherUsers(Impairment):
    users: int = setting(0, "Other users of the code's family.", ge=0, le=256)
    users_db: float = setting(0.0, "Each one's power over the signal's, in dB.", ge=-100, le=100)

    def _names(self, scenario: "Scenario") -> list[str]:
        return family_names(scenario.code_name, self.users) if scenario.code_name else []

    def check(self, scenario: "Scenario") -> None:
        if len(self._names(scenario)) < self.users:
            raise InputError(
                f"users = {self.users} needs a gold, kasami or gps code with that many relatives"
            )

    def interferers(self, scenario: "Scenario") -> list[Interferer]:
        # Each has a frequency of its own: within the Doppler span, or else a fraction of a code line.
        spread = scenario.doppler or scenario.sample_rate / len(scenario.code) / 2
        codes = (np.repeat(code_from_name(name), scenario.samples_per_chip) for name in self._names(scenario))
        return [Interferer(code, self.users_db, 0.0, spread) for code in codes]

    @property
    def sources(self) -> int:
        return self.users

    @property
    def added_power(self) -> float:
        return self.users * _power(self.users_db)

    def added_density(self, scenario: "Scenario") -> float:
        return losses.user_density(self.added_power, scenario.chip_rate, scenario.samples_per_chip)


@dataclass(frozen=True)
class Quantiser(Impairment):
    bits: int | None = setting(None, "Quantise the samples to 1 or 2 bits.", ge=1, le=2)

    @property
    def sample_bits(self) -> int:
        return self.bits or 0


# In the order of `--help`, of the losses and of a grid's axes. Stored studies rely on it: add at the end.
IMPAIRMENTS = (CodeDrift, PhaseNoise, DataBits, Fading, Multipath, Jammer, OtherUsers, Quantiser)


@dataclass(frozen=True)
class Impairments:
    """All that are turned on, and what they do together."""

    each: tuple[Impairment, ...] = ()

    def look_shares(self, seconds: float) -> dict[str, float]:
        return {one.loss_name: one.look_share(seconds) for one in self.each if one.loss_name}

    @property
    def pace_hz(self) -> float:
        return max((one.pace_hz for one in self.each), default=0.0)

    @property
    def coherence_s(self) -> float:
        return min((one.coherence_s for one in self.each), default=math.inf)

    @property
    def random_strength(self) -> bool:
        return any(one.random_strength for one in self.each)

    @cached_property
    def motion(self) -> dict[str, float]:
        return {name: value for one in self.each for name, value in one.motion.items()}

    @property
    def drift(self) -> float:
        """Chips a second."""
        return self.motion.get("drift", 0.0)

    @property
    def fade_s(self) -> float:
        """For how long a random gain holds; 0 if there is none."""
        return 1 / self.motion.get("fade_rate", math.inf)

    @property
    def paths(self) -> Pairs:
        """The delay in chips and the power in dB of each, the direct one first."""
        return (0.0, 0.0), *(echo for one in self.each for echo in one.echoes)

    @property
    def sample_bits(self) -> int:
        return max((one.sample_bits for one in self.each), default=0)


def impairments_of(values: Mapping[str, Any]) -> Impairments:
    """From options by name. Those that are left out are off."""
    settings: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in values.items()
    }
    every = (
        kind(**{each.name: settings[each.name] for each in fields(kind) if each.name in settings})
        for kind in IMPAIRMENTS
    )
    return Impairments(tuple(one for one in every if one.active))
