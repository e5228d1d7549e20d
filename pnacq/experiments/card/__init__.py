"""Searches through a sound card: real, modelled or recorded."""
