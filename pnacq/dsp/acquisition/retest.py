"""Try a doubtful peak again, now that its Doppler is known and its own sidelobes can be taken away."""

import numpy as np
from scipy import fft

from pnacq.arrays import Floats
from pnacq.dsp.acquisition.chance import LONG_CODE, TESTS, chance_along_a_line, chance_of_peak, middle
from pnacq.dsp.acquisition.fine import Fit
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.acquisition.lines import segments
from pnacq.dsp.acquisition.looks import AlignedLooks, delayed
from pnacq.dsp.acquisition.rate import gains_tried
from pnacq.dsp.baseband import Samples, phasor, stretched

# A longer sum has this many looks, a quarter of a GPS data bit, and at least this many chips.
LONGER_LOOKS, LONGER_CHIPS = 5, 1000
# The line's angle, and the freedom of timing and Doppler between the grid's points, multiply the chance
# by about this. It is from the Euler characteristic of a chi-squared field, at the usual thresholds.
LINES = 64


def chance_after_refining(
    samples: Samples, rest: Samples, grid: SearchGrid, replica: Samples, fit: Fit
) -> float:
    """`rest` is `samples` less the fitted signal.

    Longer sums are the most sensitive. If the sign changes with each look, the carrier's phase still holds.
    Single looks need neither.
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
    sums = fft.ifft(fft.fft(others.rows, overwrite_x=True) * replica.conj(), overwrite_x=True)
    sums[:, :1] = at_peak

    def by_energy(added: Samples) -> float:
        energies = np.sum(np.abs(added) ** 2, axis=0)
        # The longer a sum, the more Dopplers it tells apart.
        finer = count / len(added) / grid.periods
        return choices * finer * chance_of_peak(energies, 0, middle(energies), grid.cells, 1, len(added))

    looks, longer = (
        _added(sums, whole.shares, length * grid.periods)
        for length in (1, max(LONGER_LOOKS, LONGER_CHIPS // (grid.chips * grid.periods)))
    )
    chances = [by_energy(looks), by_energy(longer)]
    if grid.cells >= LONG_CODE:
        guard, independent = 2 * grid.size // grid.cells, 1 / (grid.leakage * grid.periods)
        along = chance_along_a_line(looks[:, 0], looks[:, guard:-guard], independent)
        chances.append(choices * len(looks) * grid.size * LINES * along)
    return TESTS * min(chances)


def _added(sums: Samples, shares: Floats, periods: int) -> Samples:
    """The sums of about so many periods at a time, scaled to have the same noise."""
    firsts, _ = segments(shares, max(1, round(len(sums) / periods)))
    added = (
        sums
        if firsts.size == len(sums)
        else np.stack([run.sum(axis=0) for run in np.split(sums, firsts[1:])])
    )
    return np.asarray(added * np.add.reduceat(shares, firsts).astype(np.float32)[:, None] ** -0.5)
