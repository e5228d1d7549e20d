"""A scenario: the link and the hardware, as the receiver assumes them. Designs are made from it alone."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.dsp import losses
from pnacq.dsp.cfar import EnergyLaw
from pnacq.dsp.chips import RECTANGULAR, SimulatedShape
from pnacq.dsp.codes import Chips, m_sequence
from pnacq.dsp.codes.names import is_built_in
from pnacq.dsp.sidelobes import Sidelobes, sidelobes, whole_period_sizes
from pnacq.errors import InputError
from pnacq.experiments.model.impairments import Impairments
from pnacq.search.first_yes import Prepared, prepare
from pnacq.search.priors import MAX_CELLS

RANGE_STEPS = 5  # the equally likely levels in a range of C/N0
MAX_CODE_SAMPLES = 2**26
SHORTEST_DEGREE = 10  # of the m-sequence that stands for ideal cells at the waveform level
MERGED_PAST = 4096  # timings, past which solvers search on a prior of fewer levels
# Doppler bins lie this far apart, in units of 1 / (coherent time). The worst loss is then 1.65 dB.
BIN_SPACING = 2 / 3
# A Doppler search pays for a longer coherent sum in bins. A sum of this d is within half of the best
# in time, and shorter ones take ever more computing.
WIDEST_USEFUL_D = 1.5
VERIFYING_D, MOST_SLIP = 14.0, 0.1  # of all that verifies a signal together; and chips
PARALLEL_D = 8.0  # the longest useful coherent sum when all frequencies are tested at once
# A partial sum turns by at most this many cycles, which loses 0.07 dB on average, and has at most this d.
PARTIAL_CYCLES, PARTIAL_D = 1 / 8, 0.5
# Of the signal's amplitude: a sidelobe that is more than noise to soft evidence, and one that passes for it.
TALL_SIDELOBE, TOO_TALL_SIDELOBE = 0.2, 0.45
USUAL_PULL_IN = 0.5
# With side peaks: the widest pull-in, which keeps to the main one; and the fewest samples a chip.
MAIN_PEAK_PULL_IN, MAIN_PEAK_SAMPLES = 0.25, 4
PULL_IN_ENERGY = 10  # the usual pull-in frequency turns half a cycle in a look of this d^2


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenario:
    """A field that has an option's name means what that option does. Times are in seconds."""

    prior: Floats  # over timings
    prior_name: str  # for headings
    code_name: str | None  # None for ideal cells
    chips: Chips | None  # one period of that code
    relatives: tuple[Chips, ...] = ()  # the codes of the other users
    cn0_dbhz: float  # which turns d into seconds
    cn0_range: tuple[float, float] | None
    chip_rate: float
    samples_per_chip: int
    shape: SimulatedShape = RECTANGULAR
    phase: str
    correlators: int
    switch_time: float
    min_dwell: float
    penalty: float | None
    deadline: float | None
    p_present: float
    cell_alpha: Floats | None
    cell_beta: Floats | None
    cells_per_chip: int
    between_cells: bool  # the receiver takes the timing to be anywhere in its cell
    timing_offset: float | None  # chips from the true cell to the true timing; None if it is anywhere
    doppler: float
    frequency_offset: float  # whose loss the receiver knows. In a Doppler search it is 0: see `Truth`
    rf: float | None = None  # None if Doppler does not move the code
    pull_in: float = USUAL_PULL_IN
    given_pull_in_hz: float | None = None
    cfar: int | None = None
    parallel: bool = False  # each dwell tests the whole Doppler span
    impairments: Impairments = field(default_factory=Impairments)
    merged_prior: Prepared | None = None  # only in a `for_solvers` copy

    def but(self, **changes: Any) -> "Scenario":
        """A copy with other fields, and none of the tables that this one has worked out."""
        return replace(self, merged_prior=None, **changes)

    @property
    def timings(self) -> int:
        return len(self.prior)

    @cached_property
    def flat(self) -> bool:
        """Whether all timings are equally likely."""
        return self.timings > MAX_CELLS or bool(np.ptp(self.prior) == 0)

    @property
    def law(self) -> EnergyLaw:
        return EnergyLaw(self.cfar)

    @property
    def errors_by_cell(self) -> bool:
        return self.cell_alpha is not None or self.cell_beta is not None

    @property
    def off_cell(self) -> bool:
        """Whether the signal may lie off its cell's timing, and so show in the neighbours."""
        return self.between_cells or bool(self.timing_offset)

    @property
    def impaired(self) -> bool:
        """Whether the signal is anything but a steady tone on one cell in white noise."""
        return bool(self.off_cell or self.doppler or self.frequency_offset or self.impairments.each)

    @property
    def hands_over(self) -> bool:
        """Whether a cell that holds signal may be no right lock, so that a hand-over must find the peak."""
        return bool(self.off_cell or self.doppler or self.drift or len(self.impairments.paths) > 1)

    @property
    def probes_a_chip(self) -> int:
        """The timings on which a hand-over may dwell. The cells may be too far apart to tell peaks apart."""
        return self.samples_per_chip if self.shape.has_side_peaks else self.cells_per_chip

    @property
    def circular(self) -> bool:
        """Whether the timings cover the whole code, so that the last is next to the first."""
        return bool(self.code_name) and self.timings == self.period_chips * self.cells_per_chip

    @property
    def pull_in_hz(self) -> float:
        """The largest frequency error of a right lock. Without a Doppler search only timing counts."""
        return (self.given_pull_in_hz or self.cn0_hz / PULL_IN_ENERGY) if self.doppler else math.inf

    @property
    def chips_a_cycle(self) -> float:
        """By which the code is delayed as the carrier gains a cycle."""
        return -self.chip_rate / self.rf if self.rf else 0.0

    @property
    def drift(self) -> float:
        """Chips a second that no replica follows."""
        return self.impairments.drift + self.chips_a_cycle * self.frequency_offset

    def refuse_if_unlisted(self) -> None:
        """Call this before any work on each cell."""
        if self.timings > MAX_CELLS:
            raise InputError(
                f"past {MAX_CELLS} cells there are only the closed forms of predict, for a straight search"
            )

    def refuse_if_aliased(self, hertz: float) -> None:
        if abs(hertz) > self.sample_rate / 2:
            raise InputError(f"frequencies are at most half the sample rate: {self.sample_rate / 2:g} Hz")

    @cached_property
    def sorted_prior(self) -> Prepared:
        if self.timings > MAX_CELLS:
            return Prepared(np.full(2, 1 / self.timings), np.array([1.0, self.timings - 1]), True)
        return self.merged_prior or prepare(self.prior)

    @cached_property
    def for_solvers(self) -> "Scenario":
        """A quicker stand-in to search on: with many cells, those of nearly equal weight are merged."""
        many = self.timings > MERGED_PAST and not self.flat
        return replace(self, merged_prior=self.sorted_prior.coarse) if many else self

    @property
    def cn0_hz(self) -> float:
        return float(10 ** (self.cn0_dbhz / 10))

    @cached_property
    def levels_db(self) -> Floats:
        """The equally likely strengths of the signal, over `cn0_dbhz`."""
        return np.linspace(*self.cn0_range, RANGE_STEPS) - self.cn0_dbhz if self.cn0_range else np.zeros(1)

    @cached_property
    def strengths(self) -> Floats:
        """The same, as amplitudes."""
        return 10 ** (self.levels_db / 20)

    def seconds(self, d: float) -> float:
        """How long a look of this index lasts."""
        return d * d / (2 * self.cn0_hz)

    def d_of(self, seconds: float) -> float:
        return math.sqrt(2 * self.cn0_hz * seconds)

    def partial_s(self, sampled: bool) -> float:
        """The length of a parallel Doppler search's partial sums."""
        seconds = min(PARTIAL_CYCLES / self.doppler, self.seconds(PARTIAL_D))
        return (
            max(math.floor(seconds * self.sample_rate + 1e-9), 1) / self.sample_rate if sampled else seconds
        )

    def possible_look(self, seconds: float, sampled: bool) -> float:
        """The nearest that is no shorter than the shortest dwell and, on samples, a whole number of them.

        In a parallel Doppler search it is a whole number of partial sums.
        """
        if not (sampled or self.parallel):
            return max(seconds, self.min_dwell)
        rate = 1 / self.partial_s(sampled) if self.parallel else self.sample_rate
        return max(round(seconds * rate), math.ceil(self.min_dwell * rate - 1e-6), 1) / rate

    @property
    def steady_s(self) -> float:
        """The coherent time at which the channel costs about 1 dB."""
        tuned = 1 / (4 * abs(self.frequency_offset)) if self.frequency_offset else math.inf
        return min(tuned, self.impairments.effect.coherence_s)

    @property
    def unbroken_s(self) -> float:
        """The same, for a replica that follows none of a Doppler span's frequencies."""
        slip = abs(self.chips_a_cycle) * self.doppler * self.shape.slope
        return min(self.steady_s, 1 / (2 * slip) if slip else math.inf)

    @property
    def coherence_s(self) -> float:
        """For how long a search's coherent sum is worth making."""
        if not self.doppler:
            return self.steady_s
        if self.parallel:
            return min(self.seconds(PARALLEL_D), self.unbroken_s)
        # The error within a bin must not move the code far while a signal is verified.
        still = abs(self.chips_a_cycle) * BIN_SPACING / 2 * self.seconds(VERIFYING_D) / MOST_SLIP
        still *= self.shape.slope
        widest = max(self.seconds(WIDEST_USEFUL_D), min(still, self.seconds(PARALLEL_D)))
        return min(max(widest, BIN_SPACING / 2 / self.doppler), self.steady_s)

    @property
    def sample_rate(self) -> float:
        return self.chip_rate * self.samples_per_chip

    @cached_property
    def code(self) -> Chips:
        """One period, an entry a sample. Ideal cells get the shortest m-sequence that covers them."""
        self.refuse_if_unlisted()
        degree = max(SHORTEST_DEGREE, math.ceil(self.timings / self.cells_per_chip).bit_length())
        return self.samples_of(m_sequence(degree) if self.chips is None else self.chips)

    def samples_of(self, chips: Chips) -> Chips:
        if len(chips) * self.samples_per_chip > MAX_CODE_SAMPLES:
            raise InputError(f"a code period may have {MAX_CODE_SAMPLES} samples: lower samples-per-chip")
        middles = (np.arange(self.samples_per_chip) + 0.5) / self.samples_per_chip
        return np.outer(chips, self.shape.waveform(np.ones_like, middles).astype(np.int8)).ravel()

    @property
    def period_chips(self) -> int:
        return len(self.code) // self.samples_per_chip

    @cached_property
    def _cells_apart(self) -> Ints:
        """The distances between two cells that lie a chip or more apart, both ways round the code."""
        last = (self.period_chips - 1) * self.cells_per_chip
        return np.arange(self.cells_per_chip, min(self.timings, last + 1))

    @cached_property
    def sidelobes(self) -> Sidelobes | None:
        """Of the named code, as a search meets them that sweeps all cells alike."""
        if self.code_name is None or not len(apart := self._cells_apart):
            return None
        lags = apart * (self.samples_per_chip // self.cells_per_chip)
        return sidelobes(self.code, lags).weighted(self.timings - apart * 1.0)

    @cached_property
    def tall_sidelobe(self) -> float:
        """The tallest among the cells of a user's code, over the weakest signal expected. 0 if it is low."""
        if self.chips is None or is_built_in(self.code_name or ""):
            return 0.0
        size = whole_period_sizes(self.chips)[1 : math.ceil(self.timings / self.cells_per_chip)].max(
            initial=0
        )
        if size < TALL_SIDELOBE:
            return 0.0
        expected = losses.timing(self.cells_per_chip, 0, self.shape) ** 0.5 if self.between_cells else 1
        return float(size * self.strengths.max() / self.strengths.min() / expected)

    @cached_property
    def least_share(self) -> float:
        """Of the power that the best cell keeps, at the worst timing."""
        cells = np.arange(-self.cells_per_chip, self.cells_per_chip + 1)
        errors = (cells - np.linspace(0, 0.5, 17)[:, None]) / self.cells_per_chip
        return float((self.shape.correlation(errors) ** 2).max(1).min())

    @cached_property
    def nearby_sidelobes(self) -> Sidelobes | None:
        """The same for a search that keeps to likely cells, and so to those near the true one."""
        if self.sidelobes is None or self.flat:
            return self.sidelobes
        pairs = np.fft.irfft(np.abs(np.fft.rfft(np.sqrt(self.prior), 2 * self.timings)) ** 2)
        return self.sidelobes.weighted(np.maximum(pairs[self._cells_apart], 1e-15))
