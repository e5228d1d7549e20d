"""Calibration: play noise, and find in the input its delay, drift, gain and echoes, and what else is there.

The probe is noise because the code repeats too soon to show the delay. Since the output is known chip
by chip, the input is fitted as `heard = paths * sent + rest`, with one path a chip.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from pnacq.arrays import Complexes, Floats
from pnacq.errors import RunError
from pnacq.hw.audio.tape import Tape
from pnacq.hw.audio.track import Track
from pnacq.hw.audio.transmitter import Mix
from pnacq.hw.front_end import Glitch

MAX_DELAY_S = 2.0
MAX_DRIFT_PPM = 600
SETTLED_PPM, MOST_REFINEMENTS = 2, 20
ECHO_S = 0.5  # Later echoes count as noise.
EARLY = 256  # Chips by which a path may come before the strongest.
SEARCH_CHIPS, FIT_CHIPS = 4096, 16384
# In units of the noise in a correlation, so that chance passes them with probability exp(-value).
FOUND, PATH = 30.0, 12.0
SLIP = 0.4  # A window has slipped only if its gain is this far from 1, however little noise there is.
SILENT = 10 ** (-90 / 20)


class Timing(NamedTuple):
    """Chip `chip` is heard at `frame`, and the next ones `step` frames apart."""

    chip: int
    frame: float
    step: float

    def frames(self, count: int) -> Floats:
        return self.frame + self.step * np.arange(count)

    def later(self, chips: int = 0, frames: float = 0.0) -> "Timing":
        return Timing(self.chip + chips, self.frame + chips * self.step + frames, self.step)


class Paths(NamedTuple):
    """The gain of each path, one a chip. The strongest is `gains[early]`."""

    gains: Complexes
    early: int

    def apply(self, sent: Track, first: int, count: int) -> Complexes:
        """What is heard of `count` chips from `first`."""
        late = len(self.gains) - 1 - self.early
        chips = sent(first - late, first + count + self.early)
        if len(self.gains) < 64:
            return np.convolve(chips, self.gains, "valid")
        size = fft.next_fast_len(len(chips))
        whole = fft.ifft(fft.fft(chips, size) * fft.fft(self.gains, size))
        return np.asarray(whole[len(self.gains) - 1 : len(chips)])

    @property
    def strongest(self) -> complex:
        return complex(self.gains[self.early])

    @property
    def power(self) -> float:
        return _power(self.gains) * len(self.gains)


class LinkCalibration(NamedTuple):
    """What calibration found. `timing` is that of the first chip after those that it fitted."""

    timing: Timing
    latency_s: float
    drift_ppm: float
    paths: Paths
    cells: Complexes  # The code's gain at each later timing. Paths a whole period apart add up.
    response: Complexes  # As measured, from EARLY chips before the strongest path: noise is left in.
    rest: float  # The power in a chip that the output does not explain.

    @property
    def ripple(self) -> float:
        """The variance of the gain over its square, in the middle of the link's band, line by line."""
        size = 4 * len(self.paths.gains) + 64
        gain = np.abs(fft.fft(self.paths.gains, size))[np.abs(fft.fftfreq(size)) < 1 / 3]
        return float(gain.var() / gain.mean() ** 2)

    def late_share(self, chips: int) -> float:
        """Of the power of all paths, in those that are this far from the strongest or further."""
        far = np.abs(np.arange(len(self.paths.gains)) - self.paths.early) >= chips
        return float(np.sum(np.abs(self.paths.gains[far]) ** 2) / self.paths.power)

    def received(self, mix: Mix) -> tuple[float, float]:
        """The code's power on the strongest path, and all other power. Echoes of the code count as noise."""
        code = np.abs(self.cells * mix.signal) ** 2
        return float(code[0]), float(code[1:].sum()) + self.paths.power * mix.noise**2 + self.rest

    def mix_for(self, ratio: float, volume: float) -> Mix:
        """The mix of this volume whose received signal to noise, in a chip, is nearest to `ratio`."""
        signal, least = self.received(Mix(volume, 0.0))
        _, most = self.received(Mix(0.0, volume))
        share = 1.0 if signal <= ratio * least else ratio * most / (signal + ratio * (most - least))
        return Mix(volume * share**0.5, volume * (1 - share) ** 0.5)


def calibrate(tape: Tape, volume: float) -> LinkCalibration:
    """Raises Glitch if the input slips meanwhile, and RunError if it does not hear the output."""
    start = tape.change(Mix(0.0, volume))
    late = int(ECHO_S * tape.link.chip_rate_hz)
    timing = _find_probe(tape, start, volume)
    sent = tape.sent_chips(timing.chip - late - EARLY)

    # Drift smears a long correlation, so each length removes enough of it for the next.
    paths = Paths(np.ones(1, complex), 0)
    for count in (SEARCH_CHIPS // 2, SEARCH_CHIPS, 2 * SEARCH_CHIPS):
        timing = _centred(tape, sent, _without_drift(tape, sent, timing, paths, count), count)
    for _ in range(2):
        timing = _centred(tape, sent, _without_drift(tape, sent, timing, paths, FIT_CHIPS), FIT_CHIPS)
        paths, response, rest = _fit_paths(tape, sent, timing, late)
        # The search may have settled on a path that is nearly the strongest.
        if shift := int(np.argmax(np.abs(response))) - EARLY:
            timing = _centred(tape, sent, timing.later(frames=shift * timing.step), FIT_CHIPS)
            paths, response, rest = _fit_paths(tape, sent, timing, late)

    tape.check(timing.chip * tape.frames_per_chip, timing.later(FIT_CHIPS).frame)
    faint = abs(paths.strongest * volume) ** 2 * FIT_CHIPS < FOUND * rest
    if faint or not _held_throughout(tape, sent, timing, paths):
        raise Glitch
    latency_s = (timing.frame - timing.chip * tape.frames_per_chip) / tape.rate
    drift_ppm = (timing.step / tape.frames_per_chip - 1) * 1e6
    cells = np.zeros(len(tape.link.chips()), complex)
    np.add.at(cells, (np.arange(len(paths.gains)) - paths.early) % len(cells), paths.gains)
    return LinkCalibration(timing.later(FIT_CHIPS), latency_s, drift_ppm, paths, cells, response, rest)


def decibels(power: float) -> float:
    return 10 * math.log10(max(power, 1e-30))


def silence(tape: Tape) -> RunError:
    """The error for an input that hears nothing at all."""
    return RunError(
        f"the input of {tape.card.name} is silent: unmute it, let this terminal use the microphone in "
        "the system's privacy settings, or choose another --input"
    )


def agreement(heard: Complexes, expected: Complexes, window: int) -> tuple[Complexes, Floats]:
    """For each window, the factor from `expected` to `heard`, and its variance."""
    heard, expected = heard.reshape(-1, window), expected.reshape(-1, window)
    # The floor stands for an output that is silent: then nothing can be told.
    energy = np.vecdot(expected, expected).real + 1e-30
    factor = np.vecdot(expected, heard) / energy
    unexplained = np.vecdot(heard, heard).real - np.abs(factor) ** 2 * energy + 1e-20
    return factor, np.abs(unexplained) / (window * energy)


def has_slipped(heard: Complexes, expected: Complexes, window: int) -> bool:
    """Whether some window is far from what was expected, and further than its noise explains."""
    factor, variance = agreement(heard, expected, window)
    miss = np.abs(factor - 1) ** 2
    if not np.any(miss > np.maximum(SLIP**2, FOUND * variance)):
        return False
    # Noise moves the factor further if it crowds into the same frequencies, as in a room that rings.
    rest = heard.reshape(-1, window) - factor[:, None] * expected.reshape(-1, window)
    ours, theirs = (
        np.mean(np.abs(fft.fft(part.reshape(-1, window))) ** 2, axis=0) for part in (expected, rest)
    )
    crowding = max(np.mean(ours * theirs) / (ours.mean() * theirs.mean() + 1e-60), 1.0)
    return bool(np.any(miss > np.maximum(SLIP**2, FOUND * variance * crowding)))


def _find_probe(tape: Tape, start: int, volume: float) -> Timing:
    """Correlate each new stretch of input with the probe so far, at every half chip and likely drift."""
    link, step = tape.link, tape.frames_per_chip
    sent, reach = tape.sent_chips(start), int(MAX_DELAY_S * link.chip_rate_hz)
    size = fft.next_fast_len(reach + SEARCH_CHIPS + EARLY)
    turns = MAX_DRIFT_PPM * 1e-6 * link.carrier_hz * SEARCH_CHIPS / link.chip_rate_hz
    halves = np.arange(-np.ceil(2 * turns), np.ceil(2 * turns) + 1)
    spins = np.exp(1j * np.pi * np.outer(halves, np.arange(SEARCH_CHIPS) / SEARCH_CHIPS))
    loudest = 0.0
    for first in range(start, start + reach + 2 * SEARCH_CHIPS, SEARCH_CHIPS):
        probe = fft.fft(sent(first - reach, first + SEARCH_CHIPS + EARLY) / volume, size)
        best, found = FOUND, None
        for offset in (0.0, 0.5):
            heard = tape.heard_chips(first, Timing(first, (first + offset) * step, step).frames(SEARCH_CHIPS))
            loudest = max(loudest, _power(heard))
            lags = fft.ifft(probe * fft.fft(heard * spins, size).conj())[:, : reach + EARLY]
            score = np.max(np.abs(lags) ** 2, axis=0) / (SEARCH_CHIPS * _power(heard) + 1e-30)
            if score.max() > best:
                best, chip = score.max(), first - reach + int(np.argmax(score))
                found = Timing(chip, (first + offset) * step, step)
        if found:
            return found.later(max(start - found.chip, 0))
    if loudest < SILENT**2:
        raise silence(tape)
    raise RunError(
        f"the input of {tape.card.name} does not hear the output: join them with a cable, or unplug the "
        "headphones and turn up the speaker; turn off echo cancelling; check --input and --output"
    )


def _without_drift(tape: Tape, sent: Track, timing: Timing, paths: Paths, count: int) -> Timing:
    """If the path leaves only the foot of the band, that turns slowly, and one step goes part of the way."""
    timing = _less_drift(tape, sent, timing, paths, count)
    for _ in range(MOST_REFINEMENTS):
        better = _less_drift(tape, sent, timing, paths, count)
        if abs(better.step / timing.step - 1) * 1e6 < SETTLED_PPM * FIT_CHIPS / count:
            break
        timing = better
    return timing


def _less_drift(tape: Tape, sent: Track, timing: Timing, paths: Paths, count: int) -> Timing:
    """A clock offset turns the carrier, which shows it far more finely than the chips do."""
    heard = tape.heard_chips(timing.chip, timing.frames(count))
    products = (heard * paths.apply(sent, timing.chip, count).conj()).reshape(-1, 64).sum(axis=1)
    cycles_per_chip = fft.fftfreq(2**16, 64)[np.argmax(np.abs(fft.fft(products, 2**16)))]
    drift = -cycles_per_chip * tape.link.chip_rate_hz / tape.link.carrier_hz
    return timing._replace(step=timing.step * (1 + drift)).later(frames=-timing.step * drift * count / 2)


def _centred(tape: Tape, sent: Track, timing: Timing, count: int) -> Timing:
    """Climb to the top of the correlation peak, between samples."""
    for spread in timing.step * np.array([0.4, 0.2]):
        tries = [timing.later(frames=side * spread).frames(count) for side in (-1, 0, 1)]
        heard = np.array([tape.heard_chips(timing.chip, frames) for frames in tries])
        before, here, after = np.abs((heard * sent(timing.chip, timing.chip + count).conj()).sum(axis=1))
        move = (after - before) / 2 / max(2 * here - before - after, abs(after - before) / 2, 1e-30)
        timing = timing.later(frames=move * spread)
    return timing


def _fit_paths(tape: Tape, sent: Track, timing: Timing, late: int) -> tuple[Paths, Complexes, float]:
    """Correlate what is unexplained with the probe, keep the paths that stand out, and repeat.

    One correlation would bury weak paths under the strong ones' sidelobes.
    """
    rest = heard = tape.heard_chips(timing.chip, timing.frames(FIT_CHIPS))
    probe = sent(timing.chip - late, timing.chip + FIT_CHIPS + EARLY)
    size, energy = fft.next_fast_len(len(probe)), _power(probe[late:-EARLY]) * FIT_CHIPS
    spectrum = fft.fft(probe, size).conj()
    gains = np.zeros(EARLY + 1 + late, complex)
    for _ in range(5):
        lags = fft.ifft(fft.fft(rest, size) * spectrum)
        response = gains + lags[np.arange(len(gains)) - EARLY - late] / energy
        power = np.abs(response) ** 2
        stands_out = power > max(PATH * _power(rest) / energy, 1e-5 * power.max())
        stands_out[EARLY] = True
        gains = response * stands_out
        first, last = np.flatnonzero(stands_out)[[0, -1]]
        paths = Paths(gains[first : last + 1], int(EARLY - first))
        rest = heard - paths.apply(sent, timing.chip, FIT_CHIPS)
    return paths, response, max(_power(rest), 1e-12 * _power(heard))


def _held_throughout(tape: Tape, sent: Track, timing: Timing, paths: Paths) -> bool:
    """A slip is fitted as two paths, of which each is there for only a part of the time."""
    heard = tape.heard_chips(timing.chip, timing.frames(FIT_CHIPS))
    expected = paths.apply(sent, timing.chip, FIT_CHIPS)
    strongest = paths.strongest * sent(timing.chip, timing.chip + FIT_CHIPS)
    alone = heard - expected + strongest
    return not has_slipped(heard, expected, 256) and not any(
        has_slipped(alone, strongest, window) for window in (1024, 4096)
    )


def _power(values: Complexes) -> float:
    # Not a dot product: at this length BLAS wakes its threads, which costs far more than it saves.
    return float(np.mean(values.real**2 + values.imag**2))
