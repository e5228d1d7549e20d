"""Plots. Each function takes and returns matplotlib axes, or returns a figure of several."""
