"""What a real channel does to the signal. Each impairment declares its options, its loss and its pace.

To add one, write its class and list it in `IMPAIRMENTS`. If it does something that the simulated channel
cannot yet do, add that to `hw/simulated/channel.py`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp import losses
from pnacq.dsp.codes import Chips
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


class Effect(NamedTuple):
    """What one impairment does. The defaults do nothing."""

    pace_hz: float = 0.0  # how fast it changes the signal: the statistic level slices a look by this
    coherence_s: float = math.inf  # the coherent time at which it costs about 1 dB
    random_strength: bool = False  # a calculation then knows only its mean effect
    motion: Mapping[str, float] = MappingProxyType({})  # its fields of the simulated channel's `Motion`
    echoes: Pairs = ()  # the delay in chips and the power in dB of each path that it adds
    added_power: float = 0.0  # of its interferers, over the signal's
    spread_sources: int = 0  # those of them that the waveform level takes time to make
    sample_bits: int = 0  # to which it quantises the samples


@dataclass(frozen=True)
class Impairment:
    """Its first field turns it on, and the others need that one."""

    @property
    def effect(self) -> Effect:
        raise NotImplementedError

    def check(self, scenario: "Scenario") -> None:
        """Refuse values that this scenario does not allow."""

    def look_shares(self, seconds: float) -> dict[str, float]:
        """The mean share of d^2 that a coherent sum of this length keeps, under the name of the loss."""
        return {}

    def interferers(self, scenario: "Scenario") -> list[Interferer]:
        return []

    def added_density(self, scenario: "Scenario") -> float:
        """Their noise density once despread, over the signal's power, in 1/Hz."""
        return 0.0


@dataclass(frozen=True)
class CodeDrift(Impairment):
    code_drift: float = setting(0.0, "Chips a second by which the timing moves.")

    def check(self, scenario: "Scenario") -> None:
        if abs(self.code_drift) > scenario.chip_rate / 10:
            raise InputError("code-drift is at most a tenth of the chip rate")

    @property
    def effect(self) -> Effect:
        return Effect(pace_hz=abs(self.code_drift), motion={"drift": self.code_drift})


@dataclass(frozen=True)
class PhaseNoise(Impairment):
    linewidth: float = setting(0.0, "Phase noise, as the carrier's width in Hz.", ge=0, le=MAX_RATE_HZ)

    def look_shares(self, seconds: float) -> dict[str, float]:
        return {"phase noise": losses.phase_noise(self.linewidth, seconds)}

    @property
    def effect(self) -> Effect:
        width = self.linewidth
        return Effect(math.pi * width, 1 / (4 * width), random_strength=True, motion={"linewidth_hz": width})


@dataclass(frozen=True)
class DataBits(Impairment):
    bit_rate: float = setting(0.0, "Data bits a second.", ge=0, le=MAX_RATE_HZ)

    def check(self, scenario: "Scenario") -> None:
        if self.bit_rate < LEAST_RATE_HZ:
            raise InputError(f"bit-rate = {self.bit_rate:g}: should be 0, or at least {LEAST_RATE_HZ:g}")

    def look_shares(self, seconds: float) -> dict[str, float]:
        return {"data bits": losses.random_steps(self.bit_rate, seconds)}

    @property
    def effect(self) -> Effect:
        rate = self.bit_rate
        return Effect(rate, 1 / (2 * rate), random_strength=True, motion={"bit_rate": rate})


@dataclass(frozen=True)
class Fading(Impairment):
    fading: float | None = setting(
        None, "Rayleigh fading that holds for this many seconds.", ge=1e-9, le=MAX_WAIT_S
    )

    def look_shares(self, seconds: float) -> dict[str, float]:
        return {"fading": losses.random_steps(self.effect.pace_hz, seconds)}

    @property
    def effect(self) -> Effect:
        rate = 1 / (self.fading or math.inf)
        return Effect(rate, 1 / (2 * rate), random_strength=True, motion={"fade_rate": rate})


@dataclass(frozen=True)
class Multipath(Impairment):
    echo: Pairs = setting((), "CHIPS:DB, a second path's delay and power. May be repeated.", max_length=16)

    def check(self, scenario: "Scenario") -> None:
        if not all(0 < delay <= 1e4 and -100 <= power <= 40 for delay, power in self.echo):
            raise InputError(
                "an echo is CHIPS:DB, with a delay of up to 10000 chips and a power of up to 40 dB"
            )

    @property
    def effect(self) -> Effect:
        return Effect(random_strength=True, echoes=self.echo)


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

    def added_density(self, scenario: "Scenario") -> float:
        chips = scenario.chip_rate, scenario.samples_per_chip, scenario.shape
        return losses.tone_density(self.effect.added_power, self._hertz(scenario), *chips)

    @property
    def effect(self) -> Effect:
        return Effect(added_power=_power(self.jammer_db or 0.0))


@dataclass(frozen=True)
class OtherUsers(Impairment):
    users: int = setting(0, "Other users of the code's family, or file.", ge=0, le=256)
    users_db: float = setting(0.0, "Each one's power over the signal's, in dB.", ge=-100, le=100)

    def check(self, scenario: "Scenario") -> None:
        if len(scenario.relatives) < self.users:
            raise InputError(
                f"users = {self.users} needs a gold, kasami or gps code with that many relatives, "
                "or a file with that many more codes"
            )

    def interferers(self, scenario: "Scenario") -> list[Interferer]:
        # Each has a frequency of its own: within the Doppler span, or else a fraction of a code line.
        spread = scenario.doppler or scenario.sample_rate / len(scenario.code) / 2
        return [
            Interferer(scenario.samples_of(code), self.users_db, 0.0, spread) for code in scenario.relatives
        ]

    def added_density(self, scenario: "Scenario") -> float:
        return losses.user_density(
            self.effect.added_power, scenario.chip_rate, scenario.samples_per_chip, scenario.shape
        )

    @property
    def effect(self) -> Effect:
        return Effect(added_power=self.users * _power(self.users_db), spread_sources=self.users)


@dataclass(frozen=True)
class Quantiser(Impairment):
    bits: int | None = setting(None, "Quantise the samples to 1 or 2 bits.", ge=1, le=2)

    @property
    def effect(self) -> Effect:
        return Effect(sample_bits=self.bits or 0)


@dataclass(frozen=True)
class DopplerRate(Impairment):
    doppler_rate: float = setting(0.0, "Hz a second by which the frequency moves.", ge=-1e9, le=1e9)

    def look_shares(self, seconds: float) -> dict[str, float]:
        return {"Doppler rate": losses.doppler_rate(self.doppler_rate, seconds)}

    @property
    def effect(self) -> Effect:
        pace = math.sqrt(abs(self.doppler_rate))
        return Effect(pace, 1.4 / pace, motion={"doppler_rate": self.doppler_rate})


# In the order of `--help`, of the losses and of a grid's axes. Stored studies rely on it: add at the end.
IMPAIRMENTS = (CodeDrift, PhaseNoise, DataBits, Fading, Multipath, Jammer, OtherUsers, Quantiser, DopplerRate)


@dataclass(frozen=True)
class Impairments:
    """All that are turned on, and what they do together."""

    each: tuple[Impairment, ...] = ()

    def look_shares(self, seconds: float) -> dict[str, float]:
        return {name: share for one in self.each for name, share in one.look_shares(seconds).items()}

    def look_share(self, seconds: float) -> float:
        """All of those together."""
        return math.prod(self.look_shares(seconds).values())

    @cached_property
    def effect(self) -> Effect:
        effects = [Effect(), *(one.effect for one in self.each)]
        return Effect(
            pace_hz=max(each.pace_hz for each in effects),
            coherence_s=min(each.coherence_s for each in effects),
            random_strength=any(each.random_strength for each in effects),
            motion={name: value for each in effects for name, value in each.motion.items()},
            echoes=tuple(echo for each in effects for echo in each.echoes),
            added_power=sum(each.added_power for each in effects),
            spread_sources=sum(each.spread_sources for each in effects),
            sample_bits=max(each.sample_bits for each in effects),
        )

    @property
    def drift(self) -> float:
        """Chips a second."""
        return self.effect.motion.get("drift", 0.0)

    @property
    def doppler_rate(self) -> float:
        """Hertz a second."""
        return self.effect.motion.get("doppler_rate", 0.0)

    @property
    def bit_rate(self) -> float:
        return self.effect.motion.get("bit_rate", 0.0)

    @property
    def fade_s(self) -> float:
        """For how long a random gain holds; 0 if there is none."""
        return 1 / self.effect.motion.get("fade_rate", math.inf)

    @property
    def paths(self) -> Pairs:
        """The delay in chips and the power in dB of each, the direct one first."""
        return (0.0, 0.0), *self.effect.echoes

    @property
    def delays_and_sizes(self) -> tuple[Floats, Floats]:
        """The same paths, with their amplitudes."""
        delays, decibels = np.array(self.paths).T.copy()
        return delays, 10 ** (decibels / 20)


def impairments_of(values: Mapping[str, Any]) -> Impairments:
    """From options by name. Those that are left out are off."""
    settings: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in values.items()
    }
    active = []
    for kind in IMPAIRMENTS:
        switch = fields(kind)[0]
        if settings.get(switch.name, switch.default) != switch.default:
            active.append(kind(**{each.name: settings[each.name] for each in fields(kind)}))
    return Impairments(tuple(active))
