"""The band that the path from output to input carries, and a link that fits it."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from pnacq.arrays import Floats
from pnacq.hw.audio.calibration import FIT_CHIPS, LinkCalibration
from pnacq.hw.audio.link import CHIP_RATES_HZ, Link
from pnacq.hw.audio.tape import Tape

STEP_HZ = 250
TOGETHER = 6  # Neighbouring lines of a spectrum, about a hertz apart, that share one gain.
PROBED = 0.01  # Of the probe's highest density. Where it has less, the gain is unknown.
# Steps, as wide as the narrowest link. The highest median gain of so many is the path's level.
SUSTAINED = 10
MISSING, FAINT = 0.01, 0.25  # Of that level.
ERRORS = 3  # Standard errors that make a gain sure.
# A link is flat if this share of a chip's power reaches other chips, so that none of them is an echo.
SMEAR = 0.01
LOST = 0.05  # Of a link's power. With more of it in a missing band, the link does not fit.
RATE_STEP_HZ = 400
NARROWEST = 0.6  # Of the widest link that is heard, down to which a flat one is worth its lower rate.


class Band(NamedTuple):
    """The path's gain in power, with all its echoes, wherever the probe had sound."""

    hertz: Floats
    gain: Floats
    missing: np.ndarray  # At each frequency, whether it lies outside all that the path carries.

    @property
    def edges_hz(self) -> tuple[float, float]:
        carried = self.hertz[~self.missing]
        return float(carried[0] - STEP_HZ / 2), float(carried[-1] + STEP_HZ / 2)

    def lost(self, link: Link) -> float:
        """The share of the link's power that lies where the path is not known to carry sound."""
        return 1 - float(link.spectrum(self.hertz[~self.missing]).sum() * STEP_HZ / link.chip_rate_hz)

    def lacks(self, link: Link) -> bool:
        return self.lost(link) > LOST

    def smear(self, link: Link) -> float:
        """The power that uneven gain moves from a chip into others, over what it leaves.

        Chips see the spectrum folded at their rate, and stay apart if that is flat (Nyquist's criterion).
        """
        hertz = link.carrier_hz + link.chip_rate_hz * np.linspace(-1, 1, 128, endpoint=False)
        heard = link.spectrum(hertz) * np.sqrt(np.interp(hertz, self.hertz, self.gain))
        folded = heard.reshape(2, -1).sum(axis=0)
        return float(folded.var() / (folded.mean() ** 2 + 1e-60))

    def in_words(self) -> str:
        return "{:.1f} to {:.1f} kHz".format(*np.divide(self.edges_hz, 1000))


def measured_band(tape: Tape, found: LinkCalibration) -> Band:
    """From the sound of a calibration that has just ended.

    Products of neighbouring lines of the cross-spectrum give the power of the gain, and no noise adds to it.
    """
    begin = found.timing.later(-FIT_CHIPS)
    sent_at, count = round(begin.chip * tape.frames_per_chip), round(FIT_CHIPS * tape.frames_per_chip)
    played = fft.rfft(tape.played(sent_at, sent_at + count).astype(float))
    # Each spectrum spans the same chips by its own clock, so their lines match whatever the drift.
    heard = fft.rfft(tape.heard(round(begin.frame), round(found.timing.frame)).astype(float))
    groups = min(len(played), len(heard)) // TOGETHER
    played, heard = (each[: groups * TOGETHER].reshape(groups, TOGETHER) for each in (played, heard))
    products, weights = (
        np.abs(lines.sum(axis=1)) ** 2 - np.sum(np.abs(lines) ** 2, axis=1)
        for lines in (heard * played.conj(), np.abs(played) ** 2)
    )
    steps = ((np.arange(groups) + 0.5) * TOGETHER * tape.rate / count / STEP_HZ).astype(int)
    weight = np.bincount(steps, weights) + 1e-60
    gain = np.bincount(steps, products) / weight
    error = np.sqrt(np.bincount(steps, (products - gain[steps] * weights) ** 2)) / weight

    hertz = (np.arange(len(gain)) + 0.5) * STEP_HZ
    probed = tape.link.spectrum(hertz) > PROBED
    hertz, gain, error = hertz[probed], gain[probed], error[probed]
    return Band(hertz, np.maximum(gain, 0), _missing(gain, error))


def _missing(gain: Floats, error: Floats) -> np.ndarray:
    """The steps beyond the outermost that are surely heard, three in a row: a room's notch is no edge.

    A step that is not surely heard may only be drowned. So all beyond an edge must surely be faint together.
    """
    level = np.median(sliding_window_view(gain, min(SUSTAINED, len(gain))), axis=1).max()
    heard = np.flatnonzero(
        np.convolve(gain > np.maximum(MISSING * level, ERRORS * error), np.ones(3), "valid") == 3
    )
    missing = np.zeros(len(gain), bool)
    for beyond in (slice(heard[0]), slice(heard[-1] + 3, None)) if len(heard) else ():
        if len(gain[beyond]):
            missing[beyond] = (
                gain[beyond].mean() + ERRORS * np.hypot.reduce(error[beyond]) / len(gain[beyond])
                < FAINT * level
            )
    return missing


def fitted(usual: Link, band: Band, sample_rate_hz: int, *, keep_carrier: bool, keep_rate: bool) -> Link:
    """The usual link if the path carries it. Otherwise the widest that it does, on the nearest carrier."""
    rates = np.arange(usual.chip_rate_hz, CHIP_RATES_HZ[0] - 1, -RATE_STEP_HZ)[: 1 if keep_rate else None]
    carriers = [usual.carrier_hz] if keep_carrier else np.arange(STEP_HZ, sample_rate_hz / 2, STEP_HZ)
    nearest_first = sorted(carriers, key=lambda each: abs(each - usual.carrier_hz))
    links = [
        usual._replace(chip_rate_hz=float(rate), carrier_hz=float(carrier))
        for rate in rates
        for carrier in nearest_first
    ]
    links = [link for link in links if link.fits(sample_rate_hz)]
    low, high = band.edges_hz
    inside = [link for link in links if low <= link.band_hz[0] and link.band_hz[1] <= high]
    if not inside:
        slowest = usual._replace(chip_rate_hz=float(rates[-1]))
        return min(links, key=lambda link: (round(band.lost(link), 2), band.smear(link)), default=slowest)
    wide = (link for link in inside if link.chip_rate_hz >= NARROWEST * inside[0].chip_rate_hz)
    return next((link for link in wide if band.smear(link) <= SMEAR), inside[0])
