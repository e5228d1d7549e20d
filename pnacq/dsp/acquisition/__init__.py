"""Find codes in samples: search every timing and Doppler by FFT, then refine each peak and subtract it."""

from pnacq.dsp.acquisition.chance import MIN_CHIPS
from pnacq.dsp.acquisition.grid import SearchGrid
from pnacq.dsp.acquisition.search import Findings, Signal, Surface, find_codes, surface

__all__ = ["MIN_CHIPS", "Findings", "SearchGrid", "Signal", "Surface", "find_codes", "surface"]
