"""What a receiver meets: its scenario, and whatever differs from that unknown to it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp import losses
from pnacq.experiments.model.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Truth:
    """`Truth(scenario)` is a world just as the receiver assumes it.

    Front ends and exact results are made from this. A policy and its detector get only the scenario and
    `efficiency`, which a receiver can measure as its noise floor.
    """

    scenario: Scenario
    other_cn0_dbhz: float | None = None
    other_prior: Floats | None = None
    fixed_doppler_hz: float | None = None  # in a Doppler search, if the signal's frequency is not random
    loss_db: float = 0.0  # by which the signal is weaker still

    def but(self, **changes: Any) -> "Truth":
        """The same differences, from a scenario with other fields."""
        return replace(self, scenario=self.scenario.but(**changes))

    @property
    def is_as_assumed(self) -> bool:
        differences = self.other_cn0_dbhz, self.other_prior, self.fixed_doppler_hz
        return all(each is None for each in differences) and not self.loss_db

    @cached_property
    def _assumed(self) -> "Truth":
        return Truth(self.scenario)

    @property
    def assumed(self) -> "Truth":
        """The world that designs are made for."""
        return self if self.is_as_assumed else self._assumed

    @property
    def for_solvers(self) -> "Truth":
        return replace(self, scenario=self.scenario.for_solvers)

    @property
    def prior(self) -> Floats:
        return self.scenario.prior if self.other_prior is None else self.other_prior

    @property
    def frequency_hz(self) -> float | None:
        """The signal's. None if it is anywhere in the span of a Doppler search."""
        return self.fixed_doppler_hz if self.scenario.doppler else self.scenario.frequency_offset

    @property
    def cn0_hz(self) -> float:
        decibels = self.scenario.cn0_dbhz if self.other_cn0_dbhz is None else self.other_cn0_dbhz
        return float(10 ** ((decibels - self.loss_db) / 10))

    @cached_property
    def strengths(self) -> Floats:
        """The equally likely amplitudes of the signal, over that at the scenario's `cn0_dbhz`."""
        if self.other_cn0_dbhz is None and self.scenario.cn0_range:
            return 10 ** ((self.scenario.levels_db - self.loss_db) / 20)
        return np.array([math.sqrt(self.cn0_hz / self.scenario.cn0_hz)])

    @cached_property
    def noise_rise(self) -> float:
        """Noise and despread interference together, over the noise alone."""
        return 1 + self.cn0_hz * sum(
            one.added_density(self.scenario) for one in self.scenario.impairments.each
        )

    @cached_property
    def input_power(self) -> float:
        """Of all that is in a sample, over the noise's."""
        others = self.scenario.impairments.effect.added_power
        return 1 + (1 + others) * self.cn0_hz / self.scenario.sample_rate

    @cached_property
    def efficiency(self) -> float:
        """The share of d^2 that interference and quantisation leave."""
        bits = self.scenario.impairments.effect.sample_bits
        distortion = self.input_power * (1 / losses.quantiser(bits) - 1) if bits else 0
        return 1 / (self.noise_rise + distortion)
