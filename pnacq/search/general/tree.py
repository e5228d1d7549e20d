"""A sequential algorithm, followed to its end for every target (Sections 5 and 12)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pnacq.arrays import Ints
from pnacq.errors import InputError
from pnacq.search.arguments import whole
from pnacq.search.general.matrix import Search, check_comparisons
from pnacq.search.general.rules import Among, Rule, choose, entropy

MAX_WORK = 2**31  # entries of the matrix that a whole tree may read: some seconds


@dataclass(eq=False)
class Node:
    consistent: Ints
    test: int | None = None  # None at a leaf
    branches: dict[Any, "Node"] = field(default_factory=dict, repr=False)  # by answer


@dataclass(frozen=True, eq=False)
class Tree:
    search: Search
    root: Node = field(repr=False)
    lengths: Ints  # the number of tests for each target in `search.consistent`
    last_tests: Ints = field(repr=False)  # for the same targets; -1 if there was none
    separating: bool  # every leaf holds one target

    @property
    def mean(self) -> float:
        return float(self.search.belief @ self.lengths)

    @property
    def frequencies(self) -> dict[int, int]:
        """How many targets take each number of tests."""
        return {length: int(count) for length, count in enumerate(np.bincount(self.lengths)) if count}

    @property
    def mean_with_naming_guess(self) -> float:
        """In a guessing game: with one guess more wherever the last was not the target itself."""
        return self.mean + float(self.search.belief @ (self.last_tests != self.search.consistent))

    def trace(self, target: int) -> list[tuple[int, Any]]:
        """The tests and their answers, if `target` is true."""
        if whole("target", target, 0, self.search.targets - 1) not in self.search.consistent:
            raise InputError(f"target {target} was ruled out before this tree began")
        node, steps = self.root, []
        while node.test is not None:
            steps.append((node.test, self.search.answer(node.test, target)))
            node = node.branches[steps[-1][1]]
        return steps


def solve(
    search: Search,
    rule: Rule = entropy,
    among: Among = "all",
    tie: float = 1e-9,
    stop: Callable[[Search], bool] | None = None,
) -> Tree:
    """Apply `choose` on every branch, until one target is left, no test helps, or `stop` says so."""
    if stop is None and search.tests * search.consistent.size**2 > MAX_WORK:
        _refuse_if_deep(search)
    root, work, separating = Node(search.consistent), 0, True
    lengths, last_tests = np.zeros((2, search.targets), np.int64)
    pending = [(root, 0, -1)]
    while pending:
        node, depth, last = pending.pop()
        if node.consistent.size > 1 or node is root:
            here = search.within(node.consistent)
            node.test = None if stop and stop(here) else choose(here, rule, among, tie)
            work += here.live.size
            check_comparisons(work, "the tree so far", MAX_WORK)
        if node.test is None:
            lengths[node.consistent], last_tests[node.consistent] = depth, last
            separating &= node.consistent.size == 1
        else:
            node.branches = {answer: Node(block) for answer, block in here.blocks(node.test).items()}
            pending += [(child, depth + 1, node.test) for child in node.branches.values()]
    return Tree(search, root, lengths[search.consistent], last_tests[search.consistent], separating)


def _refuse_if_deep(search: Search) -> None:
    """If no test splits off more than a few targets, the tree is sure to be long: say so at once."""
    live = search.live
    unlike_first, unlike_last = ((live != row).sum(axis=0, dtype=np.int32) for row in (live[0], live[-1]))
    split_off = np.minimum(unlike_first, unlike_last)
    if split_off.any():
        depth = min(len(live) / split_off.max(), np.count_nonzero(split_off))
        check_comparisons(live.size * depth / 2, f"a tree some {depth:.0f} tests deep", MAX_WORK)
