"""Find codes in samples: search every timing and Doppler by FFT, then refine each peak and subtract it."""

from pnacq.dsp.acquisition.chance import MIN_CHIPS
from pnacq.dsp.acquisition.grid import CLOCK_ERROR, SearchGrid
from pnacq.dsp.acquisition.search import Findings, Signal, Surface, find_codes, surface

__all__ = ["CLOCK_ERROR", "MIN_CHIPS", "Findings", "SearchGrid", "Signal", "Surface", "find_codes", "surface"]
