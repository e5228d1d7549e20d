"""A recording for a policy that steers its correlators, and is told neither the timing nor the frequency.

It compiles, since such a policy's dwells last a few chips each.
"""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.acquisition.symbols import PLACES_A_CHIP, Filtered
from pnacq.dsp.codes import Chips
from pnacq.hw.front_end import TICKS_A_SAMPLE, CellGrid, Dwells

# Of a trial: the recording's chip at which it began, the delay of cell 0, and the chips that have passed.
FIRST, ORIGIN, PASSED = range(3)


class Sighting(NamedTuple):
    """Where another search saw the signal. It places the window and scores the lock, and no dwell uses it."""

    start_chips: float  # when a period begins
    drift: float  # the share by which the code runs fast
    doppler_hz: float

    def delay_by(self, chip: float) -> float:
        return self.start_chips - self.drift * (chip - self.start_chips)


class SteeredRecording(NamedTuple):
    """Replicas run at the nominal chip rate and at 0 Hz. A trial never goes round from end to start."""

    grid: CellGrid
    dwells: Dwells
    filtered: Filtered
    code: Chips
    chip_rate: float
    latest_start: int  # the chip from which the recording just lasts until a trial's deadline
    sighting: Sighting
    trial: Floats

    def hide(self, cell: int, rng: np.random.Generator) -> None:
        """The window is placed so that the signal lies anywhere in this cell."""
        first = math.floor(rng.random() * (self.latest_start + 1))
        within = (rng.random() - 0.5) / self.grid.cells_per_chip
        self.trial[FIRST], self.trial[PASSED] = first, 0.0
        self.trial[ORIGIN] = self.sighting.delay_by(first) - self.grid.chips(cell, 0.0) - within

    def dwell(self, cells: Ints, n: int, stage: int, now: int, z: Complexes, rng: np.random.Generator) -> int:
        looks, length = self.dwells.looks[stage], self.dwells.ticks[stage] // TICKS_A_SAMPLE
        passed = now // TICKS_A_SAMPLE
        first, self.trial[PASSED] = int(self.trial[FIRST]) + passed, passed + looks * length
        # A dwell that runs off the end is past the deadline too, and is never judged.
        if first + looks * length <= self.filtered.whole_chips():
            for index in range(n):
                delay = self.trial[ORIGIN] + self.grid.chips(cells[index], passed / self.chip_rate)
                self.put_partial_sums(z[index * looks : (index + 1) * looks], first, length, delay)
        return int(self.dwells.ticks[stage] * looks)

    def put_partial_sums(self, sums: Complexes, first: int, length: int, delay: float) -> None:
        """Each over `length` chips, from the `first` on."""
        whole, step = divmod(math.floor(delay * PLACES_A_CHIP), PLACES_A_CHIP)
        early, late = self.filtered.weights_between(delay * PLACES_A_CHIP % 1)
        values, code, scale = self.filtered.outputs, self.code, 1 / math.sqrt(length)
        place, chip = first * PLACES_A_CHIP + step, (first - whole) % len(code)
        for part in range(len(sums)):
            before = after = 0j
            for _ in range(length):
                before, after = before + code[chip] * values[place], after + code[chip] * values[place + 1]
                place, chip = place + PLACES_A_CHIP, chip + 1 if chip + 1 < len(code) else 0
            sums[part] = scale * (early * before + late * after)

    def errors(self, cell: int) -> tuple[float, float]:
        passed = self.trial[PASSED]
        delay = self.trial[ORIGIN] + self.grid.chips(cell, passed / self.chip_rate)
        late = delay - self.sighting.delay_by(self.trial[FIRST] + passed)
        return self.grid.apart(late), self.grid.hertz(cell) - self.sighting.doppler_hz

    def is_right(self, cell: int) -> bool:
        return self.grid.pulls_in(self.errors(cell))
