"""Exact figures of a search that repeats one pass, of fixed length, until a pass ends in a lock.

Inside, a move is charged before every dwell. The first needs none, so the clock starts one move early.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pnacq.arrays import Floats

NEGLIGIBLE = 1e-16
ON_TIME = 1e-7  # of a dwell: rounding must not make one that ends on the deadline late


class PassChances(NamedTuple):
    """Of how one pass ends. They add to 1, and each keeps its digits when it is tiny."""

    right: float
    wrong: float
    no_lock: float


class PassCosts(NamedTuple):
    dwells: int
    dwell_s: float
    move_s: float  # between two dwells
    penalty_s: float | None = None  # None if a false lock ends the search

    @property
    def step_s(self) -> float:
        return self.move_s + self.dwell_s

    @property
    def pass_s(self) -> float:
        return self.dwells * self.step_s


class Ends(NamedTuple):
    """Sums over some of the ways in which a search may end, each weighted by its chance."""

    p_right: float = 0.0
    p_wrong: float = 0.0
    dwells: float = 0.0
    air_s: float = 0.0
    time_s: float = 0.0
    time_square: float = 0.0
    p_gives_up: float = 0.0


def repeated_passes(
    chances: PassChances, costs: PassCosts, passes: float = math.inf, deadline: float = math.inf
) -> Ends:
    """The search gives up after `passes`; if the last ends in a penalty, one dwell later.

    A deadline with a penalty takes time in the square of `passes_that_matter`.

    >>> ends = repeated_passes(PassChances(0.5, 0.0, 0.5), PassCosts(dwells=10, dwell_s=0.1, move_s=0.0))
    >>> ends.p_right, ends.dwells, ends.time_s
    (1.0, 20.0, 2.0)
    """
    if deadline == math.inf:
        return _unhurried(chances, costs, passes)
    if costs.penalty_s is not None:
        return _pass_by_pass(chances, costs, passes, deadline)
    in_time = _dwells_within(deadline + costs.move_s, costs) // costs.dwells
    if passes <= in_time:
        return _unhurried(chances, costs, passes)
    locks, running = _locks(chances, costs, in_time)
    late = _late(running[0], in_time * costs.dwells, in_time * costs.pass_s, costs, deadline)
    return _total([locks, late])


def passes_that_matter(chances: PassChances, costs: PassCosts, passes: float, deadline: float) -> float:
    """With a penalty: after so many the search has all but surely ended."""
    by_chance = math.log(NEGLIGIBLE) / math.log1p(-min(max(chances.right, 1e-300), 1 - NEGLIGIBLE))
    return min(passes, deadline / costs.pass_s + 2, by_chance + 1)


def _unhurried(chances: PassChances, costs: PassCosts, passes: float) -> Ends:
    if passes == math.inf:
        return _without_end(chances, costs)
    if costs.penalty_s is None:
        locks, running = _locks(chances, costs, passes)
        return _total([locks, _given_up(running, passes * costs.dwells, costs)])
    before_last = _locks(chances, costs, passes - 1)[1]
    quiet = _delay(chances.no_lock, costs.pass_s) @ before_last
    fooled = _delay(chances.wrong, costs.pass_s + costs.penalty_s + costs.step_s) @ before_last
    dwells = passes * costs.dwells
    locks = _locks(chances, costs, passes)[0]
    return _total([locks, _given_up(quiet, dwells, costs), _given_up(fooled, dwells + 1, costs)])


def _without_end(chances: PassChances, costs: PassCosts) -> Ends:
    """The passes are geometric, and each but the last lasts as long as one that fails."""
    wrong = chances.wrong if costs.penalty_s is None else 0.0
    if not (lock := chances.right + wrong):
        return Ends(0.0, 0.0, math.inf, math.inf, math.inf, math.inf)
    _, first, second, _ = (float(moment) / lock for moment in _going_on(chances, costs)[:, 0])
    time, dwells = costs.pass_s - costs.move_s + first, costs.dwells / lock
    variance = second + first * first
    return Ends(
        chances.right / lock, wrong / lock, dwells, dwells * costs.dwell_s, time, variance + time * time
    )


# Moments are E[1], E[T], E[T^2] and E[passes], over the searches that have come a certain way.


def _delay(chance: float, seconds: float) -> Floats:
    """The matrix that takes moments through a pass which has this chance and this length."""
    square = seconds * seconds
    rows = [[1, 0, 0, 0], [seconds, 1, 0, 0], [square, 2 * seconds, 1, 0], [1, 0, 0, 1]]
    return np.asarray(chance * np.array(rows))


def _going_on(chances: PassChances, costs: PassCosts) -> Floats:
    quiet = _delay(chances.no_lock, costs.pass_s)
    return quiet if costs.penalty_s is None else quiet + _delay(chances.wrong, costs.pass_s + costs.penalty_s)


def _locks(chances: PassChances, costs: PassCosts, passes: float) -> tuple[Ends, Floats]:
    """The searches that lock within so many passes, and the moments of the others."""
    # The lower half sums the powers of the upper, with no subtraction.
    both = np.block([[_going_on(chances, costs), np.zeros((4, 4))], [np.eye(4), np.eye(4)]])
    start = np.array([1, -costs.move_s, costs.move_s**2, 0])
    running, begun = np.split(np.linalg.matrix_power(both, int(passes))[:, :4] @ start, 2)
    wrong = chances.wrong if costs.penalty_s is None else 0.0
    _, time, square, made = _delay(chances.right + wrong, costs.pass_s) @ begun
    dwells = made * costs.dwells
    ends = Ends(chances.right * begun[0], wrong * begun[0], dwells, dwells * costs.dwell_s, time, square)
    return ends, running


def _ended(moments: Floats, dwells: float, costs: PassCosts) -> Ends:
    """Only the costs, of searches that end after so many dwells."""
    chance, time, square = moments[:3]
    return Ends(0.0, 0.0, chance * dwells, chance * dwells * costs.dwell_s, time, square)


def _given_up(moments: Floats, dwells: float, costs: PassCosts) -> Ends:
    return _ended(moments, dwells, costs)._replace(p_gives_up=moments[0])


def _pass_by_pass(chances: PassChances, costs: PassCosts, passes: float, deadline: float) -> Ends:
    """What fits before the deadline depends on the penalties paid, so their number is followed."""
    assert costs.penalty_s is not None
    penalty, parts = costs.penalty_s, []

    def finishing(running: Floats, made: int, dwells: int) -> tuple[Floats, Floats]:
        """Those that make so many more dwells in time, and when they have. The others are late."""
        spent = made * costs.pass_s + penalty * np.arange(len(running))
        fits = _dwells_within(deadline + costs.move_s - spent, costs) >= dwells
        parts.append(_late(running[~fits], made * costs.dwells, spent[~fits], costs, deadline))
        return running * fits, spent + dwells * costs.step_s - costs.move_s

    def moments(chance: Floats, time: Floats) -> Floats:
        return np.array([chance.sum(), chance @ time, chance @ time**2])

    running = np.ones(1)  # by the number of penalties
    for made in range(int(passes_that_matter(chances, costs, passes, deadline))):
        running, time = finishing(running, made, costs.dwells)
        dwells = (made + 1) * costs.dwells
        locked = moments(chances.right * running, time)
        parts.append(_ended(locked, dwells, costs)._replace(p_right=locked[0]))
        if made + 1 == passes:
            parts.append(_given_up(moments(chances.no_lock * running, time), dwells, costs))
            fooled = finishing(np.append(0.0, chances.wrong * running), made + 1, 1)
            parts.append(_given_up(moments(*fooled), dwells + 1, costs))
        running = np.convolve(running, [chances.no_lock, chances.wrong])
    return _total(parts)


def _dwells_within(seconds: Any, costs: PassCosts) -> Any:
    return np.floor((np.maximum(seconds, 0) + ON_TIME * costs.dwell_s) / costs.step_s)


def _late(chance: Any, dwells: float, spent: Any, costs: PassCosts, deadline: float) -> Ends:
    """Searches that have made these dwells in this time, and go on until the deadline cuts one short."""
    left = deadline + costs.move_s - spent
    more = _dwells_within(left, costs)
    air = (dwells + more) * costs.dwell_s + np.maximum(left - more * costs.step_s - costs.move_s, 0)
    sums = (np.sum(chance * each) for each in (dwells + more, air, deadline, deadline * deadline))
    return Ends(0.0, 0.0, *sums)


def _total(parts: list[Ends]) -> Ends:
    return Ends(*np.sum(parts, axis=0).tolist())
