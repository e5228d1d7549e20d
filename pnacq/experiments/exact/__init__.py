"""Figures by calculation, for every policy that allows it."""


class NoExactFigures(Exception):
    """The message says what stands in the way."""
