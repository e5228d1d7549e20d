"""Sweeps against d or over a grid, kept in a folder so that they can be resumed."""
