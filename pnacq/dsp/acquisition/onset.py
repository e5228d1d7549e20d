"""When a signal begins, if it is not there from the first sample."""

import math

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.dsp.acquisition.looks import AlignedLooks
from pnacq.dsp.baseband import Samples

# A signal that misses a smaller share of the samples counts as present throughout. Their edge may be faded.
LEAST_ABSENCE = 0.05
# By this many standard deviations the earlier looks must lack energy.
DEVIATIONS = 5.5
# At most this share of its later power may be there before. A signal that only fades has not ended.
FAINT = 0.1


def onset(looks: AlignedLooks, pieces: Samples, firsts: Ints, noise: float) -> int:
    """The sample at which it begins, or 0. `noise` is the energy of a look without the signal.

    `pieces` and `firsts` are from `looks.pieces`. Each piece is tried as the first that holds the signal.
    """
    count, look_size = looks.rows.shape
    starts = np.arange(count)[:, None] * look_size - looks.lead
    begins = (starts + firsts).clip(0, looks.size)
    tails = np.cumsum(pieces[:, ::-1], axis=1)[:, ::-1]
    after = _excess(tails, ((starts + look_size).clip(0, looks.size) - begins) / look_size, noise)
    whole = after[:, 0].copy()
    after += (whole.sum() - np.cumsum(whole))[:, None]
    remaining = (looks.size - begins) / look_size
    look, piece = np.unravel_index((after / np.sqrt(remaining + 1)).argmax(), after.shape)
    begin, later, present = int(begins[look, piece]), after[look, piece], remaining[look, piece]
    if begin < LEAST_ABSENCE * looks.size or later <= 0:
        return 0
    head = _excess(tails[look, 0] - tails[look, piece], (begin - begins[look, 0]) / look_size, noise)
    earlier, absent = whole[:look].sum() + head, begin / look_size
    # If the signal were steady, a look would have this excess, and its energy this variance.
    steady = max(earlier + later, 0) / (absent + present)
    variance = noise * (noise + 2 * steady)
    lacks = steady * absent - earlier > DEVIATIONS * math.sqrt(variance / (1 / absent + 1 / present))
    faint = earlier < FAINT * later / present * absent + 3 * noise * math.sqrt(look + 1)
    return begin if lacks and faint else 0


def _excess(sums: Samples, shares: Floats, noise: float) -> Floats:
    """The energy over the noise, of sums that last these shares of a look."""
    return np.where(shares > 0, np.abs(sums) ** 2 / np.maximum(shares, 1e-9) - noise, 0)
