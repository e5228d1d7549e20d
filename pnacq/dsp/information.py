"""How much one dwell's envelope tells, in nats."""

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp.bessel import log_i0_array

_STEP = 0.05


def _envelope_law(centre: float, d: float) -> tuple[Floats, Floats]:
    """The chances of envelopes on a grid when the amplitude is `centre`, and their evidence for d."""
    envelope = np.arange(max(centre - 9, 0) + _STEP / 2, centre + 9, _STEP)
    density = envelope * np.exp(log_i0_array(centre * envelope) - (envelope**2 + centre**2) / 2)
    return density / density.sum(), log_i0_array(d * envelope) - d * d / 2


def mutual_information(d: float, log_odds: Floats) -> Floats:
    """Between the envelope and the signal's presence, at each of the prior log odds of its presence."""
    log_present, log_absent = -np.logaddexp(0, -log_odds)[:, None], -np.logaddexp(0, log_odds)[:, None]
    chance, llr = _envelope_law(d, d)
    present = -np.logaddexp(log_present, log_absent - llr) @ chance
    chance, llr = _envelope_law(0.0, d)
    absent = -np.logaddexp(log_present + llr, log_absent) @ chance
    return np.asarray(np.exp(log_present[:, 0]) * present + np.exp(log_absent[:, 0]) * absent)
