"""Try a doubtful peak again, now that its Doppler is known and its own sidelobes can be taken away."""

import numpy as np
from scipy import fft

from pnacq.arrays import Ints
from pnacq.dsp.acquisition.chance import TESTS, chance_of_peak
from pnacq.dsp.acquisition.fine import Fit
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.acquisition.lines import segments
from pnacq.dsp.acquisition.looks import AlignedLooks, delayed
from pnacq.dsp.acquisition.rate import gains_tried
from pnacq.dsp.baseband import Samples, phasor, stretched

# A longer sum has this many looks, a quarter of a GPS data bit, and at least this many chips.
LONGER_LOOKS, LONGER_CHIPS = 5, 1000


def chance_after_refining(
    samples: Samples, rest: Samples, grid: SearchGrid, replica: Samples, fit: Fit
) -> float:
    """`rest` is `samples` less the fitted signal.

    Longer sums are some 3 dB more sensitive. Single looks are tried too, as data may change with each.
    """
    turn, lag = phasor(-fit.frequency / grid.look_size, samples.size + fit.stretch), round(fit.lag)
    whole, others = (
        AlignedLooks.of(stretched(part, fit.stretch) * turn, lag, grid.size) for part in (samples, rest)
    )
    template = fft.ifft(delayed(grid, replica, np.array([fit.lag - lag])))
    at_peak, count = whole.correlate(template), len(whole.rows)
    # The Doppler and the rate were chosen to suit this peak, so all that could have been chosen count.
    rows = sum(map(len, grid.rows_by_stretch(samples.size).values())) * (2 * grid.slack(samples.size) + 1)
    choices = 2 * rows * (2 * gains_tried(samples.size) if fit.own_rate else 1)
    chances = []
    for looks in (1, max(LONGER_LOOKS, LONGER_CHIPS // (grid.chips * grid.periods))):
        firsts, _ = segments(whole.shares, max(1, round(count / (looks * grid.periods))))
        weights = (1 / np.add.reduceat(whole.shares, firsts)).astype(np.float32)
        sums = fft.ifft(fft.fft(_added(others.rows, firsts)) * replica.conj(), overwrite_x=True)
        energies = np.einsum("s,sl->l", weights, np.abs(sums) ** 2)
        floor = float(np.median(energies))
        energies[0] = weights @ np.abs(_added(at_peak, firsts)[:, 0]) ** 2
        longer = count / firsts.size / grid.periods
        chances.append(choices * longer * chance_of_peak(energies, 0, floor, grid.cells, 1, firsts.size))
    return TESTS * min(chances)


def _added(rows: Samples, firsts: Ints) -> Samples:
    """Each run of rows, from one of `firsts` to the next, as its sum."""
    return rows if firsts.size == len(rows) else np.add.reduceat(rows, firsts)
