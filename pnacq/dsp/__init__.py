"""Codes, waveforms, correlators and detectors. No searching and no I/O."""
