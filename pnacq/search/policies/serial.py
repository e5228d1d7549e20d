"""Serial search: an order combined with a cell test."""

from typing import NamedTuple

from pnacq.arrays import Bools, Floats, Ints
from pnacq.kernel import state
from pnacq.search.cell_tests import ACCEPT, LEAVE, CellTest
from pnacq.search.orders import Order
from pnacq.search.policies import ABSENT, GO_ON


class Serial(NamedTuple):
    """Each correlator runs the test in a cell of its own, and then takes the order's next cell.

    All share one dwell, so while any is at a later stage the free ones wait.
    """

    order: Ints
    loop: int
    test: CellTest
    patience: int  # visits after which the signal is taken to be absent
    bank: Ints  # the cells under test are bank[:busy]
    score: Floats
    under_test: Bools  # for each cell
    busy: Ints
    position: Ints
    visits: Ints

    def reset(self) -> None:
        for slot in range(self.busy[0]):
            self.under_test[self.bank[slot]] = False
        self.busy[0] = self.position[0] = self.visits[0] = 0

    def choose(self, cells: Ints) -> tuple[int, int]:
        stage = self.test.stage(self.score[0]) if self.busy[0] else 0
        while stage == 0 and self.busy[0] < len(self.bank):
            cell = self.order[self.position[0]]
            self.position[0] = self.position[0] + 1 if self.position[0] + 1 < len(self.order) else self.loop
            if not self.under_test[cell]:
                self.under_test[cell] = True
                self.bank[self.busy[0]], self.score[self.busy[0]] = cell, 0.0
                self.busy[0] += 1
        for slot in range(self.busy[0]):
            cells[slot] = self.bank[slot]
        return self.busy[0], stage

    def observe(self, cells: Ints, llr: Floats, m: int) -> int:
        verdict, strongest, kept = GO_ON, LEAVE, 0
        for slot in range(m):
            score = self.test.advance(self.score[slot], llr[slot])
            if LEAVE < score < ACCEPT:
                self.bank[kept], self.score[kept] = cells[slot], score
                kept += 1
                continue
            self.under_test[cells[slot]] = False
            self.visits[0] += 1
            if score == ACCEPT and llr[slot] > strongest:
                verdict, strongest = cells[slot], llr[slot]
        self.busy[0] = kept
        return ABSENT if verdict == GO_ON and self.visits[0] >= self.patience else verdict

    def reject(self, cell: int) -> None:
        """The order has already moved on."""


def new_serial(order: Order, test: CellTest, cells: int, correlators: int, patience: int) -> Serial:
    bank = state(size=correlators), state(float, correlators), state(bool, cells)
    return Serial(order.cells, order.loop, test, patience, *bank, state(), state(), state())
