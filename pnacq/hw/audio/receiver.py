"""The receiver: turns the input into one sample a chip, follows the clocks' drift, and notices slips."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pnacq.arrays import Complexes, Floats
from pnacq.errors import RunError
from pnacq.hw.audio.calibration import LinkCalibration, agreement, calibrate, has_slipped
from pnacq.hw.audio.tape import Tape
from pnacq.hw.audio.track import Track
from pnacq.hw.front_end import Glitch

MIN_HOP, MAX_HOP, WINDOW = 512, 4096, 64  # In chips. Each hop is checked whole, and in windows.
HOP_SNR = 150  # A hop is long enough for the output to stand so far, 22 dB, above the rest in it.
KEPT_CHIPS = 2**17  # For a search that lags behind its rival by a dwell, and to draw the peak.
MAX_CALIBRATIONS = 8  # In a row.
# With no noise added, a clean link would put nothing but sidelobes in the wrong cells.
MAX_CN0_OVER_CHIP_RATE = 0.25
# The tracking loop's gains, per hop: damped a little more than critically.
TIMING_GAIN, DRIFT_GAIN = 0.3, 0.02
DROWNED = 0.02  # A hop counts half if its gain has this variance: three times what HOP_SNR leaves.


@dataclass
class Levels:
    """What the chips held while the code was on, measured directly. The noise should have a power of 2."""

    chips: int = 0
    amplitude_sum: float = 0.0
    noise_sum: float = 0.0
    loudest_noise: float = 0.0

    def add(self, despread: Complexes) -> None:
        mean = despread.mean()
        noise = float(np.vecdot(despread, despread).real - len(despread) * abs(mean) ** 2)
        noise /= len(despread) - 1
        self.chips += len(despread)
        self.amplitude_sum += mean.real * len(despread)
        self.noise_sum += noise * len(despread)
        self.loudest_noise = max(self.loudest_noise, noise)

    @property
    def signal(self) -> float:
        return (self.amplitude_sum / self.chips) ** 2 if self.chips else math.nan

    @property
    def noise(self) -> float:
        return self.noise_sum / self.chips if self.chips else math.nan


def clean_calibration(tape: Tape, volume: float) -> tuple[LinkCalibration, int]:
    """The first that no glitch spoils, and the number before it."""
    for spoilt in range(MAX_CALIBRATIONS):
        with suppress(Glitch):
            return calibrate(tape, volume), spoilt
    raise RunError(
        f"the sound broke up in {MAX_CALIBRATIONS} calibrations in a row: close other programs, turn off "
        "the input's automatic gain and noise suppression, and keep the microphone still"
    )


class Receiver:
    """Calibrates when made. Chips are numbered as they were sent, on the strongest path.

    They are scaled so that the noise has unit variance in each part, and the code a phase of zero.
    `cn0_dbhz` is what the first calibration could reach: the link's, unless the room is too loud.
    """

    _on: bool | None  # The code; None during the probe.
    _on_from: float
    _unused: int

    def __init__(self, tape: Tape, volume: float, add_noise: bool = True):
        self.tape, self.link, self.code = tape, tape.link, tape.link.chips()
        self.levels, self.glitches = Levels(), 0
        self._volume, self._add_noise = volume, add_noise
        self._ratio = 10 ** (self.link.cn0_dbhz / 10) / self.link.chip_rate_hz
        if not add_noise:
            self._ratio = MAX_CN0_OVER_CHIP_RATE
        self._calibrate()
        self.first_calibration = self.calibration
        signal, noise = self.calibration.received(self._mix)
        self._ratio = min(self._ratio, signal / noise)
        self.cn0_dbhz = round(10 * math.log10(self._ratio * self.link.chip_rate_hz), 9)

    def recover(self) -> None:
        """Call after a Glitch."""
        self.glitches += 1
        self._calibrate()

    def switch(self, on: bool) -> int:
        """Turn the code on or off. Returns the first unused chip that is heard so."""
        if on != self._on:
            self._on, self._on_from = on, math.inf
            self.tape.play(self._mix if on else self._mix._replace(signal=0.0))
            while (begins := self.tape.mix_begins()) is None:
                self._chips(self._chips.end, self._chips.end + 1)
            # Echoes of the last mix must die away too.
            self._unused = max(self._unused, begins + len(self.calibration.paths.gains))
            self._on_from = self._unused if on else math.inf
        return self._unused

    def chips(self, first: int, count: int) -> Complexes:
        """Raises Glitch unless the input kept its place up to a hop beyond these chips."""
        self._unused = max(self._unused, first + count)
        return self._chips(first, first + count + self._hop)[:count]

    def latest(self, since: int) -> tuple[int, int]:
        """The first and the number of the chips given out from this one on, as far as they are kept."""
        first = max(since, self._unused - KEPT_CHIPS)
        return first, self._unused - first

    def code_density(self, hertz: Floats) -> Floats:
        """Of the code as it is played: power in a hertz."""
        return self._mix.signal**2 * bool(self._on) * self.link.spectrum(hertz) / self.link.chip_rate_hz

    @property
    def seconds(self) -> float:
        """Of sound, from the opening of the card to the last chip given out."""
        return self._unused / self.link.chip_rate_hz

    @property
    def drift_ppm(self) -> float:
        """Since the last calibration began."""
        chips = self._timing.chip - self.calibration.timing.chip
        if chips < self.link.chip_rate_hz:
            return self.calibration.drift_ppm
        frames = self._timing.frame - self.calibration.timing.frame
        return (frames / chips / self.tape.frames_per_chip - 1) * 1e6

    def _calibrate(self) -> None:
        """Calibrate, and set the mix, the scale and the hop by what was found."""
        found, spoilt = clean_calibration(self.tape, self._volume)
        self.calibration, self.glitches = found, self.glitches + spoilt
        self._mix = found.mix_for(self._ratio if self._add_noise else math.inf, self._volume)
        signal, noise = found.received(self._mix)
        turn = np.exp(-1j * np.angle(found.cells[0]))
        self._scale = turn * math.sqrt(2 / max(noise, signal / self._ratio))
        needed = HOP_SNR * found.rest / (found.paths.power * self._volume**2)
        self._hop = min(max(MIN_HOP, math.ceil(needed / WINDOW) * WINDOW), MAX_HOP)
        self._timing = found.timing
        self._sent = self.tape.sent_chips(found.timing.chip - len(found.paths.gains))
        self._chips = Track(self._next_hop, KEPT_CHIPS + 4 * self._hop, np.complex128, found.timing.chip)
        self._on, self._on_from, self._unused = None, math.inf, found.timing.chip

    def _next_hop(self, first: int) -> Complexes:
        """The next hop of chips, checked against what was sent. It also steers the timing."""
        timing, hop = self._timing, self._hop
        heard = self.tape.heard_chips(first, timing.frames(hop))
        expected = self.calibration.paths.apply(self._sent, first, hop)
        self.tape.check(timing.frame, timing.later(hop).frame)
        if has_slipped(heard, expected, hop) or has_slipped(heard, expected, WINDOW):
            raise Glitch
        # Carrier and chips share a clock, so the carrier's phase tells how late the chips are.
        (factor,), (variance,) = agreement(heard, expected, hop)
        late = -np.angle(factor) * self.tape.rate / (2 * np.pi * self.link.carrier_hz)
        late /= 1 + variance / DROWNED
        self._timing = timing.later(hop, TIMING_GAIN * late)._replace(
            step=timing.step + DRIFT_GAIN * late / hop
        )
        heard *= self._scale
        if first >= self._on_from:
            self.levels.add(heard * self.code[np.arange(first, first + hop) % len(self.code)])
        return heard
