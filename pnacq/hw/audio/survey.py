"""Before a link is chosen: the band that the path carries, its echoes, and what the input does to sound."""

import math
from typing import Literal, NamedTuple

import numpy as np

from pnacq.hw.audio.band import Band, measured_band
from pnacq.hw.audio.calibration import FIT_CHIPS, LinkCalibration, agreement
from pnacq.hw.audio.card import Card
from pnacq.hw.audio.link import PRESETS, Link
from pnacq.hw.audio.receiver import clean_calibration
from pnacq.hw.audio.tape import CLIPPED, Tape
from pnacq.hw.audio.transmitter import SETTLING_CHIPS, Mix

PROBE_HZ = 100, 17_500
NEAR_NYQUIST = 0.49  # Of the sample rate.
LATE_SHARE = 0.05  # Of the paths' power. With more of it a period away, a code is too short for the room.
QUIET, QUIET_S, WINDOW_S = 0.25, 0.5, 0.2  # The probe drops to this amplitude for so long, at least.
CHANGE_DB, CHANGE_ERRORS = 1.0, 6  # A gain has changed if it moved by so much, and by so many errors.
CLIPPING = 0.01  # Of the samples.
SLIPPED = 0.5  # Radians. Neither kind of processing turns the phase.

Processing = Literal["automatic gain", "noise suppression"]


class Survey(NamedTuple):
    band: Band
    echoing: bool  # For longer than the cable's code lasts.
    processing: Processing | None
    glitches: int


def probe_tape(card: Card, wanted: Link) -> Tape:
    """Tunes the card to a link that covers the presets and the wanted one. It will play only noise."""
    low, high = PROBE_HZ[0], max(PROBE_HZ[1], wanted.band_hz[1])
    high = min(high, NEAR_NYQUIST * card.sample_rate_hz)
    link = PRESETS["cable"]._replace(carrier_hz=(low + high) / 2)
    link = link._replace(chip_rate_hz=(high - low) / (1 + link.roll_off))
    card.tune(link)
    return Tape(card, link)


def survey(tape: Tape, volume: float) -> Survey:
    (found, glitches), cable = clean_calibration(tape, volume), PRESETS["cable"]
    period = len(cable.chips()) * tape.link.chip_rate_hz / cable.chip_rate_hz
    band, echoing = measured_band(tape, found), found.late_share(math.ceil(period)) > LATE_SHARE
    return Survey(band, echoing, _processing(tape, found, volume), glitches)


def _processing(tape: Tape, found: LinkCalibration, volume: float) -> Processing | None:
    """Turn the probe down and up again, and watch the path's gain, which should not move.

    Automatic gain rises in the quiet. Noise suppression does not: it lets a new or louder noise through
    and then learns it, or shuts out a quiet one.
    """
    window, fitted = int(WINDOW_S * tape.link.chip_rate_hz), found.timing.chip
    sent = tape.sent_chips(fitted - FIT_CHIPS - len(found.paths.gains))

    def gain(first: int) -> tuple[complex, float]:
        """Over the calibrated one, in the window from this chip; and its variance."""
        heard = tape.heard_chips(first, found.timing.later(first - fitted).frames(window))
        (factor,), (variance,) = agreement(heard, found.paths.apply(sent, first, window), window)
        return factor, variance

    at_first, settled = gain(fitted - FIT_CHIPS), gain(fitted - window)
    clips = (
        np.mean(np.abs(tape.heard(tape.frames - int(WINDOW_S * tape.rate), tape.frames)) >= CLIPPED)
        > CLIPPING
    )
    tape.change(Mix(0.0, QUIET * volume))
    tape.wait(QUIET_S)
    rise = tape.change(Mix(0.0, volume))
    quiet, risen = gain(rise - SETTLING_CHIPS - window), gain(rise)
    if abs(np.angle(risen[0])) > SLIPPED or abs(risen[0]) ** 2 < CHANGE_ERRORS**2 * risen[1]:
        return None  # The input slipped meanwhile, and nothing can be told.
    if _higher(quiet, settled):
        return None if clips else "automatic gain"  # Clipping lowers a loud sound's gain too.
    learns = _higher(at_first, settled) or _higher(risen, settled) or _higher(settled, quiet)
    return "noise suppression" if learns else None


def _higher(one: tuple[complex, float], other: tuple[complex, float]) -> bool:
    error = math.sqrt((one[1] + other[1]) / 2)
    return bool(
        abs(one[0]) > max(10 ** (CHANGE_DB / 20) * abs(other[0]), abs(other[0]) + CHANGE_ERRORS * error)
    )
