"""Kulik's two stages: scan until a list of candidates is full, verify them, and go round again."""

from typing import NamedTuple

from pnacq.arrays import Floats, Ints
from pnacq.search.policies import ABSENT, GO_ON

SCAN, VERIFY = 0, 1


class Shortlist(NamedTuple):
    order: Ints
    correlators: int
    patience: int  # rounds after which the signal is taken to be absent
    candidates: Ints  # its length is the capacity
    scanned: Ints
    listed: Ints
    verified: Ints
    rounds: Ints

    def reset(self) -> None:
        self.scanned[0] = self.listed[0] = self.verified[0] = self.rounds[0] = 0

    def scanning(self) -> bool:
        return bool(self.scanned[0] < len(self.order) and self.listed[0] < len(self.candidates))

    def choose(self, cells: Ints) -> tuple[int, int]:
        if self.scanning():
            queue, first, end, stage = self.order, self.scanned[0], len(self.order), SCAN
        else:
            queue, first, end, stage = self.candidates, self.verified[0], self.listed[0], VERIFY
        n = min(self.correlators, end - first)
        for index in range(n):
            cells[index] = queue[first + index]
        return n, stage

    def observe(self, cells: Ints, llr: Floats, m: int) -> int:
        verdict, strongest = GO_ON, 0.0
        if self.scanning():
            self.scanned[0] += m
            for index in range(m):
                if llr[index] > 0 and self.listed[0] < len(self.candidates):
                    self.candidates[self.listed[0]] = cells[index]
                    self.listed[0] += 1
        else:
            self.verified[0] += m
            for index in range(m):
                if llr[index] > strongest:
                    verdict, strongest = cells[index], llr[index]
        if not self.scanning() and self.verified[0] == self.listed[0]:
            self.scanned[0] = self.listed[0] = self.verified[0] = 0
            self.rounds[0] += 1
        return ABSENT if verdict == GO_ON and self.rounds[0] >= self.patience else verdict

    def reject(self, cell: int) -> None:
        """Verification has already moved on."""
