"""Try a doubtful peak again, now that its Doppler is known and its own sidelobes can be taken away."""

import numpy as np
from scipy import fft

from pnacq.dsp.acquisition.chance import TESTS, chance_of_peak
from pnacq.dsp.acquisition.coarse import row_energies
from pnacq.dsp.acquisition.fine import Fit
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.baseband import Samples, phasor, stretched

# A longer sum has this many looks, a quarter of a GPS data bit, and at least this many chips.
LONGER_LOOKS, LONGER_CHIPS = 5, 1000


def chance_after_refining(
    samples: Samples, rest: Samples, grid: SearchGrid, replica: Samples, fit: Fit
) -> float:
    """`rest` is `samples` less the fitted signal.

    Longer sums are some 3 dB more sensitive. Single looks are tried too, as data may change with each.
    """
    turn = phasor(-fit.frequency / grid.look_size, samples.size + fit.stretch)
    steady, steady_rest = (stretched(part, fit.stretch) * turn for part in (samples, rest))
    rows = sum(map(len, grid.rows_by_stretch(samples.size).values()))
    lag, chances = round(fit.lag) % grid.size, []
    at_lag = np.roll(fft.ifft(replica), lag)
    for looks in (1, max(LONGER_LOOKS, LONGER_CHIPS // (grid.chips * grid.periods))):
        sums = max(1, round(grid.looks(samples.size) / looks))
        periods = max(1, round(samples.size / grid.size / sums))
        energies = row_energies(fft.fft(_folded(steady_rest, sums, periods, grid.size))[None], replica, [0])[
            0
        ]
        floor = float(np.median(energies))
        energies[lag] = np.sum(np.abs(np.vecdot(at_lag, _folded(steady, sums, periods, grid.size))) ** 2)
        # The Doppler was chosen to suit this peak, so every one that could have been chosen counts.
        dopplers = 2 * rows * periods / grid.periods
        chances.append(dopplers * chance_of_peak(energies, lag, floor, grid.chips, 1, sums))
    return TESTS * min(chances)


def _folded(samples: Samples, sums: int, periods: int, size: int) -> Samples:
    """Shape (sums, size): each row is the sum of `periods` periods."""
    count = sums * periods * size
    if samples.size < count:
        samples = np.pad(samples, (0, count - samples.size))
    return np.asarray(samples[:count].reshape(sums, periods, size).sum(axis=1))
