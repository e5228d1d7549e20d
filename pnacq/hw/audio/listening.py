"""Sound that another device played: a long correlation gives the truth, and a front end searches blind."""

import math
from functools import cached_property

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.acquisition import SearchGrid, Signal, find_codes
from pnacq.dsp.baseband import to_baseband
from pnacq.dsp.chips import RootRaisedCosine
from pnacq.dsp.peak import signed
from pnacq.hw.audio.link import Link
from pnacq.hw.audio.receiver import MAX_CN0_OVER_CHIP_RATE
from pnacq.hw.correlator import put_outputs
from pnacq.hw.front_end import STRONG_ENOUGH, TICKS_A_SAMPLE, CellGrid, Dwells, Glitch

CELLS_PER_CHIP = 2
STRETCH_S, COHERENT_S = 0.5, 0.1  # Of one long correlation, if the code is short: a phone in a hand moves.
# Chances of a false alarm in a stretch: to follow its peak, which the windows check, and to believe it.
# An echo makes a short code's peak less clear, so a likely one is believed too if most stretches have it.
FOLLOWED, LIKELY, BELIEVED = 0.1, 1e-3, 1e-6
# The truth holds where the code along it has at least this energy, in windows that should have 50.
WINDOW_D, HELD = 10.0, 12.0
# The echoes are measured at so many steps a chip, up to so many chips each way, in so many windows.
PROFILE_STEPS, PROFILE_CHIPS, PROFILE_WINDOWS = 4, 256, 128


class OutOfSound(Exception):
    """A search has reached the end of what was heard."""


class Overheard:
    """The sound as chips by the card's own clock. Times and lags are in those chips."""

    def __init__(self, sound: Floats, rate_hz: int, link: Link, span_hz: float):
        self.link, self.code = link, link.chips()
        self.chips = int(len(sound) / rate_hz * link.chip_rate_hz)
        count = max(int(self.chips / max(STRETCH_S * link.chip_rate_hz, 2 * len(self.code))), 1)
        self._stretch = self.chips / count
        # Two clocks that differ move code and carrier together. A frequency shift moves the carrier alone.
        drifts = 1 / link.carrier_hz, 0.0
        periods = math.ceil(COHERENT_S * link.chip_rate_hz / len(self.code))
        grid = SearchGrid(
            len(self.code),
            link.chip_rate_hz,
            span_hz,
            periods,
            RootRaisedCosine(link.roll_off),
            rate_hz,
            drifts,
            steady=True,
        )
        self.signals: list[Signal | None] = []
        for index in range(count):
            first, last = (
                round(edge * self._stretch / link.chip_rate_hz * rate_hz) for edge in (index, index + 1)
            )
            samples = to_baseband(sound[first:last], rate_hz, link.carrier_hz, grid.rate_hz)
            found = find_codes(samples, grid, {link.code: self.code}, FOLLOWED).signals
            self.signals.append(
                found[0]._replace(start_s=found[0].start_s + first / rate_hz) if found else None
            )
        likely = [signal for signal in self.signals if signal and signal.chance < LIKELY]
        lasts = 2 * len(likely) > max(count, 2)
        self.found = [signal for signal in likely if lasts or signal.chance < BELIEVED]
        if self.found:
            self._match(sound, rate_hz)

    def looks(self, first: int, length: int, count: int, lag: float, hz: float) -> Complexes:
        """`count` looks of `length` chips, at any delay of the code. Noise has unit variance in each part."""
        last, whole = first + count * length, math.floor(lag)
        if last > self.chips:
            raise OutOfSound
        numbers = np.arange(first, last)
        chips = self._matched(np.add(numbers, lag - whole)) * self.code[(numbers - whole) % len(self.code)]
        if hz:
            chips *= np.exp(-2j * np.pi * hz / self.link.chip_rate_hz * numbers)
        return np.asarray(chips.reshape(count, length).sum(axis=1) * (self._gain / math.sqrt(length)))

    def truth(self, chip: float) -> tuple[float, float]:
        """The code's lag and frequency then. Raises Glitch if the long correlation found none."""
        signal = self.signals[min(int(chip / self._stretch), len(self.signals) - 1)]
        if signal is None:
            raise Glitch
        start = signal.start_s * self.link.chip_rate_hz + 0.5  # The centre of the first chip.
        return start - signal.drift * (chip - start), signal.doppler_hz

    @cached_property
    def profile(self) -> Floats:
        """The code's d in one chip, at each later timing by which two cells may lie apart.

        Earlier timings wrap round to its end. It is 0 out of reach.
        """
        reach = min(math.ceil(self.link.cells / CELLS_PER_CHIP), PROFILE_CHIPS, len(self.code) // 2 + 1)
        starts = np.flatnonzero(self._held) * self._window
        steps, energies = np.arange(-reach * PROFILE_STEPS, reach * PROFILE_STEPS), []
        for first in starts[:: len(starts) // PROFILE_WINDOWS + 1].tolist():
            lag, hz = self.truth(first + self._window / 2)
            numbers = first - math.floor(lag) + np.arange(self._window)
            replica = self.code[numbers % len(self.code)] * np.exp(
                2j * np.pi * hz / self.link.chip_rate_hz * numbers
            )
            chips = np.arange(steps[0], (reach + self._window - 1) * PROFILE_STEPS) / PROFILE_STEPS
            phases = self._matched(chips + numbers[0] + lag).reshape(-1, PROFILE_STEPS).T
            energies.append(np.abs([np.correlate(each, replica) for each in phases]).T.ravel() ** 2)
        sizes = np.zeros(min(len(self.code), 4 * reach) * PROFILE_STEPS)
        if energies:
            sizes[steps] = np.sqrt(np.maximum(np.mean(energies, 0) * self._gain**2 / self._window - 2, 0))
        return sizes / math.sqrt(self._window)

    def paths(self, least: float) -> Ints:
        """The steps of the truth, and of the peaks with this share of its height, from the highest."""
        sizes = self.profile
        peaks = np.flatnonzero(
            (sizes >= least * sizes[0]) & (sizes > np.roll(sizes, 1)) & (sizes >= np.roll(sizes, -1))
        )
        peaks = signed(peaks, len(sizes))
        peaks = peaks[np.abs(peaks) >= PROFILE_STEPS // 2]
        return np.append(0, peaks[np.argsort(-sizes[peaks])])

    def next_held(self, chip: int) -> int:
        """The first chip from this one at which the truth holds."""
        ahead = np.flatnonzero(self._held[chip // self._window :])
        if not len(ahead):
            raise OutOfSound
        return max(chip, int(chip // self._window + ahead[0]) * self._window)

    def is_held(self, first: int, last: int) -> bool:
        return bool(self._held[first // self._window : last // self._window + 1].all())

    def _matched(self, times: Floats) -> Complexes:
        """The matched filter's output."""
        return self.link.demodulate(
            lambda first, last: self._padded[self._margin + first : self._margin + last],
            self._rate_hz,
            times,
            times * self._rate_hz / self.link.chip_rate_hz,
        )

    def _match(self, sound: Floats, rate_hz: int) -> None:
        link, self._rate_hz, self._margin = self.link, rate_hz, rate_hz // 4
        self._padded = np.pad(sound, self._margin)
        halves = self._matched(np.arange(2 * self.chips) / 2)
        self.cn0_dbhz = float(np.median([signal.cn0_dbhz for signal in self.found]))
        ratio = 10 ** (self.cn0_dbhz / 10) / link.chip_rate_hz
        powers = [np.mean(np.abs(part) ** 2) for part in np.array_split(halves, len(self.signals))]
        total = np.median(
            [power for power, signal in zip(powers, self.signals, strict=True) if signal in self.found]
        )
        # As in calibration, a very clean signal is searched as if it had some noise.
        self.ratio = min(ratio, MAX_CN0_OVER_CHIP_RATE)
        noise = total * ratio / (1 + ratio) / self.ratio
        self._gain = math.sqrt(2 / noise)
        self._window = min(math.ceil(WINDOW_D**2 / (2 * self.ratio)), self.chips)
        self.chips -= self.chips % self._window
        self._held = np.array([self._holds(first) for first in range(0, self.chips, self._window)])
        self.gaps = int(np.count_nonzero(np.diff(self._held.astype(int)) > 0)) - (not self._held[0])

    def _holds(self, first: int) -> bool:
        try:
            lag, hz = self.truth(first + self._window / 2)
            return bool(abs(self.looks(first, self._window, 1, round(2 * lag) / 2, hz)[0]) ** 2 / 2 > HELD)
        except (Glitch, OutOfSound):
            return False


class ListeningFrontEnd:
    """Cells are fixed by the card's clock, half a chip apart, so the code drifts through them.

    A probe may lie anywhere between them. The truth only places the window of timings, at random around
    the code, and scores the lock. A dwell raises Glitch where the truth does not hold, as in a loop's gap.
    """

    def __init__(self, heard: Overheard, grid: CellGrid, dwells: Dwells):
        self._heard, self.grid, self._dwells = heard, grid, dwells
        self._start = self._end = self._origin = 0
        self._right = heard.paths(STRONG_ENOUGH) / PROFILE_STEPS

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        self._start = self._end = self._heard.next_held(self._end)
        self._origin = round(2 * self._heard.truth(self._start)[0]) - cell % self.grid.timings

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        # The design has a sample for each cell of a chip. A look is rounded up to whole chips.
        ticks = CELLS_PER_CHIP * TICKS_A_SAMPLE
        length, looks = math.ceil(self._dwells.ticks[stage] / ticks), int(self._dwells.looks[stage])
        first = self._start + math.ceil(now / ticks)
        self._end = first + looks * length
        middle = (first + self._end) / 2
        outputs = [
            self._heard.looks(first, length, looks, self._lag(cell, middle), self.grid.hertz(cell))
            for cell in cells[:n]
        ]
        put_outputs(z, np.array(outputs).T, self._dwells)
        if not self._heard.is_held(first, self._end):
            raise Glitch
        return int(looks * length * ticks)

    def errors(self, cell: int) -> tuple[float, float]:
        lag, hz = self._heard.truth(self._end)
        late = (self.grid.apart(self._lag(cell, self._end) - lag - path) for path in self._right)
        return min(late, key=abs), self.grid.hertz(cell) - hz

    def is_right(self, cell: int) -> bool:
        return self.grid.pulls_in(self.errors(cell))

    def _lag(self, cell: int, chip: float) -> float:
        """Of this cell's or probe's replica, then."""
        seconds = (chip - self._start) / self._heard.link.chip_rate_hz
        return self._origin / CELLS_PER_CHIP + self.grid.chips(cell, seconds)
