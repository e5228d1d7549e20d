"""Try a doubtful peak again, now that its Doppler is known and its own sidelobes can be taken away."""

import numpy as np
from scipy import fft

from pnacq.dsp.acquisition.chance import TESTS, chance_of_peak
from pnacq.dsp.acquisition.coarse import Energies, row_energies
from pnacq.dsp.acquisition.fine import Fit
from pnacq.dsp.acquisition.grid import Grid
from pnacq.dsp.baseband import Samples, phasor, stretched

# A longer sum has this many looks, a quarter of a GPS data bit, and at least this many chips.
LONGER_LOOKS, LONGER_CHIPS = 5, 1000


def chance_after_refining(samples: Samples, rest: Samples, grid: Grid, replica: Samples, fit: Fit) -> float:
    """`rest` is `samples` less the fitted signal.

    Longer sums are some 3 dB more sensitive. Single looks are tried too, as data may change with each.
    """
    turn = phasor(-fit.frequency / grid.look_size, samples.size + fit.stretch)
    steady, steady_rest = (stretched(part, fit.stretch) * turn for part in (samples, rest))
    rows = sum(map(len, grid.rows_by_stretch(samples.size).values()))
    lag, chances = round(fit.lag) % grid.size, []
    for looks in (1, max(LONGER_LOOKS, LONGER_CHIPS // (grid.chips * grid.periods))):
        sums = max(1, round(grid.looks(samples.size) / looks))
        periods = max(1, round(samples.size / grid.size / sums))
        energies = _energies(steady_rest, replica, sums, periods)
        floor = float(np.median(energies))
        energies[lag] = _energies(steady, replica, sums, periods)[lag]
        # The Doppler was chosen to suit this peak, so every one that could have been chosen counts.
        dopplers = 2 * rows * periods / grid.periods
        chances.append(dopplers * chance_of_peak(energies, lag, floor, grid.chips, 1))
    return TESTS * min(chances)


def _energies(samples: Samples, replica: Samples, sums: int, periods: int) -> Energies:
    """At each lag, of `sums` coherent sums of `periods` each."""
    size = sums * periods * replica.size
    folded = np.pad(samples[:size], (0, max(0, size - samples.size))).reshape(sums, periods, -1).sum(axis=1)
    return np.asarray(row_energies(fft.fft(folded)[None], replica, [0])[0])
