"""The tests that a serial search runs in one cell. A test's state is one number."""

from typing import NamedTuple, Protocol

import numpy as np

from pnacq.arrays import Ints

# A test moves to one of these, or stays between them.
LEAVE, ACCEPT = -np.inf, np.inf


class CellTest(Protocol):
    def stage(self, score: float) -> int:
        """The dwell to use at this score. Every visit starts at 0."""

    def advance(self, score: float, llr: float) -> float: ...


class Automaton(NamedTuple):
    """A test of yes and no answers. The simulation and the exact analysis read the same table."""

    stages: Ints  # for each state
    after: Ints  # [state, answer]: the next state; -1 to leave, or the number of states to accept

    def stage(self, score: float) -> int:
        return int(self.stages[int(score)])

    def advance(self, score: float, llr: float) -> float:
        following = self.after[int(score), 1 if llr > 0 else 0]
        return LEAVE if following < 0 else ACCEPT if following == len(self.stages) else float(following)


class Wald(NamedTuple):
    """The sequential probability ratio test."""

    lower: float
    upper: float

    def stage(self, score: float) -> int:
        return 0

    def advance(self, score: float, llr: float) -> float:
        score += llr
        return LEAVE if score <= self.lower else ACCEPT if score >= self.upper else score


def multiple_dwell(stages: int) -> Automaton:
    """Leave at the first no, and accept when every stage has said yes."""
    return Automaton(np.arange(stages), np.array([[-1, stage + 1] for stage in range(stages)]))


def m_of_n(m: int, n: int) -> Automaton:
    """Accept at m yeses, and leave as soon as m of n is out of reach."""
    states = m * (n - m + 1)  # state = noes * m + yeses
    after = [
        [state + m if state + m < states else -1, state + 1 if (state + 1) % m else states]
        for state in range(states)
    ]
    return Automaton(np.zeros(states, np.int64), np.array(after))


def tong(a: int, b: int) -> Automaton:
    """A counter starts at b, and goes up at a yes and down at a no. Accept at a; leave at 0."""
    counts = [b, *(count for count in range(1, a) if count != b)]
    state = {count: index for index, count in enumerate([*counts, a])} | {0: -1}
    after = [[state[count - 1], state[count + 1]] for count in counts]
    return Automaton(np.zeros(a - 1, np.int64), np.array(after))
