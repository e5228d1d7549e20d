"""Simulated front ends, at the statistic and the waveform level, with ideal or impaired signals."""
