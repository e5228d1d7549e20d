"""The rows of a trace. Their fields are its JSON keys and CSV columns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Dwell:
    time_s: float  # at its end
    cell: int  # of several, the one with the most evidence
    cells: int
    stage: int
    energy: float  # over the mean noise energy of one look
    llr: float
    posterior: float  # of that cell, afterwards
    # A hand-over's dwell has the cell of its alarm and no evidence. Its strongest probe lies here:
    probe_chips: float | None = None
    probe_hz: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ParallelDwell(Dwell):
    """In a parallel Doppler search. `energy` is the strongest frequency's, in the coherent sum so far."""

    hertz: float  # the strongest in the visit so far


@dataclass(frozen=True, slots=True, kw_only=True)
class JointDwell(ParallelDwell):
    """In a joint search. `cell` is the nearest, and `llr` is that of the visit so far.

    `posterior` is the chance that the signal lies less than a chip away. It changes when a visit ends.
    In a hand-over it is the alarm's.
    """

    chips: float  # the correlator's delay
    checking: bool  # a peak, whose visits have a fixed length
