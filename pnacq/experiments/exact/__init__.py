"""Figures by calculation, for every policy that allows it."""
