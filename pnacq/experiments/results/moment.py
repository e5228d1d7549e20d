"""A moment of a search through a sound card, as the terminal, the window and the saved figure show it."""

from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints

SPECTRUM_DB = 45  # The range that is shown.


class Lane(NamedTuple):
    """One policy's search."""

    heading: str
    posterior: Floats
    cell: int  # The one dwelt on or, at the end, locked on.
    # For each dwell so far: its end, its energy over one look's mean noise, and its threshold or NaN.
    times: Floats
    energies: Floats
    thresholds: Floats
    probing: np.ndarray  # Whether it was the hand-over's.
    summed: bool  # The energies are those of the visit so far.

    @property
    def floor(self) -> float:
        """The foot of the posterior's bars."""
        return 0.01 / len(self.posterior)

    @property
    def top(self) -> float:
        """Of the energies' scale."""
        return 1.15 * float(np.nanmax(np.append(self.energies, self.thresholds), initial=8))

    @property
    def energy_title(self) -> str:
        if np.isfinite(self.thresholds).any():
            return "Each dwell's energy, and the threshold"
        return f"Each {'visit' if self.summed else 'dwell'}'s energy: no threshold"


class Spectrum(NamedTuple):
    """Power in a hertz, of full scale."""

    hertz: Floats
    heard: Floats
    code: Floats  # Its part of what is heard, by calibration.

    @property
    def range_db(self) -> tuple[float, float]:
        top = 5 * np.ceil(2 * np.log10(self.heard.max() + 1e-30) + 0.5)
        return top - SPECTRUM_DB, top

    def title(self, mark: str = "") -> str:
        """`mark` is the code's in a picture without a legend."""
        if not self.code.any():
            return "Spectrum: the code is off"
        under = 10 * np.log10(max(self.heard[self.code > 0].sum() / self.code.sum() - 1, 1e-9))
        code = f"code ({mark})" if mark else "the code lies"
        return f"Spectrum: {code} {under:.0f} dB under noise" if under > 1 else "Spectrum"


class Correlation(NamedTuple):
    """The correlation over all the sound of a search, at its lock."""

    cells: Ints
    energies: Floats
    locked_cell: int


class Moment(NamedTuple):
    lanes: list[Lane]
    true_cell: int
    spectrum: Spectrum
    peak: Correlation | None  # At the latest lock.
    status: str
