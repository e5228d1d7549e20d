"""A visit's chances and durations, from its cell test seen as an absorbing Markov chain."""

from typing import Any, NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.search.cell_tests import Automaton


class Visit(NamedTuple):
    """Each outcome holds its chance, E[T; outcome] and E[T^2; outcome] along the first axis.

    Any further axes are cells or cases.
    """

    accept: Floats
    leave: Floats
    dwells: Any

    @property
    def seconds(self) -> Any:
        return self.accept[1] + self.leave[1]


def absorbed(moves: Floats, accept: Floats, leave: Floats, seconds: Floats) -> Visit:
    """A chain that starts in state 0. A dwell in state i takes seconds[i], and then moves or ends."""
    # In this direction the elimination never subtracts, so tiny chances keep their digits.
    onward = np.swapaxes(moves, -1, -2)
    gather = np.linalg.inv(np.eye(moves.shape[-1]) - onward)

    def arriving(leaving: Floats) -> Any:
        return (gather @ (onward @ leaving[..., None]))[..., 0]

    dwells = gather[..., 0]
    before = arriving(seconds * dwells)
    square = seconds * (2 * before + seconds * dwells)
    moments = np.stack([dwells, before + seconds * dwells, arriving(square) + square])
    return Visit((moments * accept).sum(-1), (moments * leave).sum(-1), dwells.sum(-1))


def automaton_visit(test: Automaton, yes: Floats, no: Floats, seconds: Floats) -> Visit:
    """`yes`, `no` and `seconds` have an entry for each stage, along their last axis."""
    states = np.arange(len(test.stages))
    # Two more columns take the ends: accepting, and leaving, which is state -1.
    moves = np.zeros((*yes.shape[:-1], len(states), len(states) + 2))
    moves[..., states, test.after[:, 0]] = no[..., test.stages]
    moves[..., states, test.after[:, 1]] = yes[..., test.stages]
    return absorbed(moves[..., :-2], moves[..., -2], moves[..., -1], seconds[test.stages])


def penalised(visit: Visit, penalty: float) -> Visit:
    """A wrong cell's visit when accepting it only costs time."""
    chance, first, second = visit.accept
    delayed = np.array([chance, first + penalty * chance, second + penalty * (2 * first + penalty * chance)])
    return Visit(np.zeros_like(delayed), visit.leave + delayed, visit.dwells)
