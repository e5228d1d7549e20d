"""Detectors made of others, for a signal that is not quite the one assumed."""

import math
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Complexes, Floats, Ints
from pnacq.dsp.evidence import Detector
from pnacq.kernel import kernel, state


@kernel
def _log_sum(logs: Floats) -> float:
    top = logs[0]
    for value in logs:
        top = max(top, value)
    total = 0.0
    for value in logs:
        total += math.exp(value - top)
    return float(top + math.log(total))


class Diluted(NamedTuple):
    """Counts sidelobes as noise, by scaling z until a wrong cell is no louder than unit noise."""

    detector: Detector
    scale: float

    def forget(self) -> None:
        self.detector.forget()

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        for index in range(n):
            z[index] *= self.scale
        return self.detector.weigh(cells, n, stage, z, llr)


class Averaged(NamedTuple):
    """For a signal of one of several strengths: the mean of each cell's whole likelihood ratio."""

    detectors: tuple[Detector, ...]
    evidence: Floats  # [cell, strength]
    last_search: Ints  # in which each row was used, so that old rows need no clearing
    scratch: Floats  # [strength, output]
    search: Ints

    def forget(self) -> None:
        self.search[0] += 1
        for detector in self.detectors:
            detector.forget()

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        m = n
        for strength in range(len(self.detectors)):
            m = self.detectors[strength].weigh(cells, n, stage, z, self.scratch[strength])
        for index in range(m):
            row = self.evidence[cells[index]]
            if self.last_search[cells[index]] != self.search[0]:
                for strength in range(len(row)):
                    row[strength] = 0.0
            self.last_search[cells[index]] = self.search[0]
            before = _log_sum(row)
            for strength in range(len(row)):
                row[strength] += self.scratch[strength, index]
            llr[index] = _log_sum(row) - before
        return m


def new_averaged(detectors: list[Detector], cells: int, outputs: int) -> Averaged:
    rows = np.zeros((cells, len(detectors))), np.zeros(cells, np.int64)
    return Averaged(tuple(detectors), *rows, np.zeros((len(detectors), outputs)), state())


class Shared(NamedTuple):
    """For timing that falls between cells: a dwell is evidence for its cell's neighbours too."""

    detectors: tuple[Detector, ...]  # for a signal 0, 1, 2, ... cells away
    timings: int  # cells in one Doppler bin
    circular: bool  # they cover the whole code, so the last is next to the first
    scratch: Floats

    def forget(self) -> None:
        for detector in self.detectors:
            detector.forget()

    def weigh(self, cells: Ints, n: int, stage: int, z: Complexes, llr: Floats) -> int:
        m = 0
        for distance in range(len(self.detectors)):
            self.detectors[distance].weigh(cells, n, stage, z, self.scratch)
            for side in range(2 if distance else 1):
                for index in range(n):
                    timing = cells[index] % self.timings
                    neighbour = timing + (2 * side - 1) * distance
                    if self.circular or 0 <= neighbour < self.timings:
                        cells[m] = cells[index] - timing + neighbour % self.timings
                        llr[m] = self.scratch[index]
                        m += 1
        return m
