"""A ring of places, each with a mass. It knows their total, and the free place with most around it."""

from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats, Ints
from pnacq.kernel import out_of_line, state


class Ring(NamedTuple):
    """In both trees node i has children 2i and 2i + 1, and the second half are the leaves."""

    size: int
    window: Floats  # what a mass is worth 0, 1, 2, ... places away
    masses: Floats  # a tree of sums
    worths: Floats  # a tree of maxima. A place that is taken has -1
    takers: Ints

    def wrapped(self, place: int) -> int:
        """For one that is less than a lap outside."""
        return place + self.size if place < 0 else place - self.size if place >= self.size else place

    def total_mass(self) -> float:
        return float(self.masses[1])

    def mass_at(self, place: int) -> float:
        return float(self.masses[(len(self.masses) >> 1) + self.wrapped(place)])

    def put_mass(self, place: int, mass: float) -> None:
        """Call `refit_ring` afterwards."""
        self.masses[(len(self.masses) >> 1) + self.wrapped(place)] = mass

    def worth_at(self, place: int) -> float:
        worth = self.window[0] * self.mass_at(place)
        for apart in range(1, len(self.window)):
            worth += self.window[apart] * (self.mass_at(place - apart) + self.mass_at(place + apart))
        return float(worth)

    def best_place(self) -> int:
        node, leaves = 1, len(self.worths) >> 1
        while node < leaves:
            node = 2 * node + (1 if self.worths[2 * node + 1] > self.worths[2 * node] else 0)
        return node - leaves

    def take_places(self, centre: int, reach: int, takers: int) -> None:
        """With -1, give them back."""
        for place in range(centre - reach, centre + reach + 1):
            self.takers[self.wrapped(place)] += takers
        self.refit_ring(centre, reach)

    @out_of_line
    def refit_ring(self, centre: int, reach: int) -> None:
        """After a change to the masses within reach of this place."""
        count = min(2 * (reach + len(self.window)) - 1, self.size)
        first, leaves = (centre - count // 2) % self.size, len(self.masses) >> 1
        for low, high in ((first, min(first + count, self.size)), (0, first + count - self.size)):
            for place in range(low, high):
                self.worths[leaves + place] = -1.0 if self.takers[place] else self.worth_at(place)
            below, above = (leaves + low) >> 1, (leaves + high - 1) >> 1
            while below and high > low:
                for node in range(below, above + 1):
                    self.masses[node] = self.masses[2 * node] + self.masses[2 * node + 1]
                    self.worths[node] = max(self.worths[2 * node], self.worths[2 * node + 1])
                below, above = below >> 1, above >> 1


def new_ring(size: int, window: Floats) -> Ring:
    nodes = 2 << max((size - 1).bit_length(), 1)
    return Ring(size, window, np.zeros(nodes), np.full(nodes, -1.0), state(size=size))
