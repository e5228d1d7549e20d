"""Spreading codes, as one period of int8 chips. Bit 0 is the chip +1 and bit 1 is the chip -1."""

from pnacq.dsp.codes.families import barker, glonass, gold, gps_ca, kasami
from pnacq.dsp.codes.names import canonical_name, code_from_name, expand_names, family_names
from pnacq.dsp.codes.register import Chips, is_primitive, m_sequence

__all__ = [
    "Chips",
    "barker",
    "canonical_name",
    "code_from_name",
    "expand_names",
    "family_names",
    "glonass",
    "gold",
    "gps_ca",
    "is_primitive",
    "kasami",
    "m_sequence",
]
