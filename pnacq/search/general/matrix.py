"""A finite search problem as a matrix of answers, and what is known of its target (Sections 2 to 6)."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pnacq.arrays import Bools, Floats, Ints
from pnacq.errors import InputError
from pnacq.search.arguments import distribution, whole

MAX_SIDE = 2**16  # tests, and targets
MAX_ENTRIES = 2**26
MAX_COMPARISONS = 10**10  # of entries, where all pairs of rows or of columns meet
CHUNK = 2**16  # entries worked on at once, so that they stay in the cache

Codes = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """A problem and the answers so far. Make one with `from_matrix`. Tests and targets count from 0."""

    labels: NDArray[Any]  # the distinct answers
    codes: Codes  # [target, test]: which of the labels
    prior: Floats
    consistent: Ints  # the targets that are still possible
    symmetric: bool = False  # each target agrees with the others as any other does (Proposition 5)

    def __repr__(self) -> str:
        return f"<Search: {self.tests} tests, {self.consistent.size} of {self.targets} targets consistent>"

    @property
    def targets(self) -> int:
        return int(self.codes.shape[0])

    @property
    def tests(self) -> int:
        return int(self.codes.shape[1])

    @cached_property
    def live(self) -> Codes:
        """The rows of `codes` that belong to consistent targets."""
        return self.codes if self.consistent.size == self.targets else self.codes[self.consistent]

    @property
    def belief(self) -> Floats:
        """The posterior probability of each target in `consistent`."""
        mass = self.prior[self.consistent]
        return mass / float(mass.sum())

    def answer(self, test: int, target: int) -> Any:
        row, column = whole("target", target, 0, self.targets - 1), whole("test", test, 0, self.tests - 1)
        return self.labels.item(self.codes[row, column])

    def blocks(self, test: int) -> dict[Any, Ints]:
        """The consistent targets, by the answer that each would give to `test`."""
        codes = self.live[:, whole("test", test, 0, self.tests - 1)]
        order = codes.argsort(kind="stable")
        codes, targets = codes[order], self.consistent[order]
        cuts = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), codes.size]
        return {self.labels.item(codes[a]): targets[a:b] for a, b in pairwise(cuts)}

    def after(self, test: int, answer: object) -> "Search":
        """Bayes's update: the search once `test` has given `answer`."""
        blocks = self.blocks(test)
        if not isinstance(answer, Hashable) or answer not in blocks:
            raise InputError(f"test {test} can only answer {list(blocks)!r:.60} here, not {answer!r:.40}")
        return self.within(blocks[answer])

    def within(self, block: Ints) -> "Search":
        return replace(self, consistent=block, symmetric=False)

    def verdict(self, statement: ArrayLike) -> bool | None:
        """Whether a statement, true or false of each target, holds. None while that is undecided."""
        holds = np.asarray(statement)
        if holds.shape != (self.targets,) or holds.dtype != bool:
            raise InputError(f"a statement is {self.targets} values of True or False, one for each target")
        holds = holds[self.consistent]
        return bool(holds[0]) if holds.all() == holds.any() else None

    def achievable(self, design: Sequence[int] | None = None) -> Ints:
        """The consistent targets that the tests of `design` (default: all) tell from every other."""
        tests = slice(None) if design is None else [whole("test", t, 0, self.tests - 1) for t in design]
        columns = [column.tobytes() for column in self.live[:, tests]]
        seen = Counter(columns)
        return self.consistent[[seen[column] == 1 for column in columns]]

    def solvable(self, design: Sequence[int] | None = None) -> bool:
        """Proposition 1 or, for a design, Proposition 3: it is strongly separating."""
        return self.achievable(design).size == self.consistent.size

    def predictable(self) -> Bools:
        """For each test: do all consistent targets give it one answer?"""
        return np.asarray((self.live == self.live[0]).all(axis=0))

    def inadmissible(self, weakly: bool = False) -> Bools:
        """For each test: does another split the consistent targets more finely or, if `weakly`, as finely?"""
        check_comparisons(self.tests**2 * self.consistent.size, "comparing every pair of tests")
        finer, as_fine = np.zeros(self.tests, bool), np.zeros(self.tests, bool)
        sizes = np.array([np.unique(answers).size for answers in self.live.T])
        for test in range(self.tests):
            # A test refines those that are constant on each of its blocks.
            refined = (self.live[leaders(self.live[:, [test]])[:, 0]] == self.live).all(axis=0)
            refined[test] = False
            as_fine |= refined
            finer |= refined & (sizes < sizes[test])
        return as_fine if weakly else finer

    def block_table(self, values: Floats, tests: Ints, combine: np.ufunc = np.add) -> Floats:
        """[test, block]: `values`, one for each consistent target, combined in each block. 0 if empty."""
        codes = self.live if np.array_equal(tests, np.arange(self.tests)) else self.live.take(tests, axis=1)
        width = self.labels.size
        if width > max(32, len(codes)):  # the table would be mostly empty
            codes, width = leaders(codes), len(codes)
        table, offsets = np.zeros(tests.size * width), np.arange(tests.size) * width
        for rows in slices(len(codes), CHUNK // tests.size):
            combine.at(table, (codes[rows] + offsets).ravel(), values[rows].repeat(tests.size))
        return table.reshape(tests.size, width)


def from_matrix(matrix: ArrayLike, prior: ArrayLike | None = None) -> Search:
    """`matrix[i][j]` is the answer of test i if target j is true: a number, a word, True or False.

    `prior` weighs the targets (default: equally). A weight of 0 rules a target out.

    >>> from_matrix([[0, 0, 1], ["a", "b", "b"]]).after(1, "b").consistent
    array([1, 2])
    """
    try:
        answers = np.asarray(matrix)
    except ValueError:
        raise InputError("the rows of a search matrix must all have one length") from None
    if answers.ndim != 2 or not answers.size:
        raise InputError(f"a search matrix has a row a test and a column a target, not shape {answers.shape}")
    check_size(*answers.shape)
    belief = distribution(prior, answers.shape[1])
    labels, codes = _encode(answers.T)
    return Search(labels, codes, belief, np.flatnonzero(belief))


def _encode(answers: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    parts = slices(len(answers), CHUNK // answers.shape[1])
    if answers.dtype == np.uint8:  # large matrices come as bytes, which need no sorting
        used = np.any([np.bincount(answers[rows].ravel("K"), minlength=256) for rows in parts], axis=0)
        labels, encode = np.flatnonzero(used), (used.cumsum() - 1).astype(np.uint8).take
    else:
        try:
            labels = np.unique(answers)
        except TypeError:
            raise InputError("a search matrix must hold only numbers or only words, with no gaps") from None
        if (labels != labels).any() or labels[0] is None:
            raise InputError("the search matrix has a missing answer (NaN or None)")
        encode = labels.searchsorted
    codes = np.empty(answers.shape, np.min_scalar_type(labels.size - 1))
    for rows in parts:
        codes[rows] = encode(answers[rows])
    return labels, codes


def leaders(codes: Codes) -> Ints:
    """For each entry, the first row that holds the same code in its column."""
    order = codes.argsort(axis=0, kind="stable")
    ranked = np.take_along_axis(codes, order, axis=0)
    starts = np.zeros_like(order)
    starts[1:] = (ranked[1:] != ranked[:-1]) * np.arange(1, len(codes))[:, None]
    first = np.empty_like(order)
    np.put_along_axis(first, order, np.take_along_axis(order, np.maximum.accumulate(starts), axis=0), axis=0)
    return first


def slices(count: int, step: int) -> list[slice]:
    return [slice(start, start + max(step, 1)) for start in range(0, count, max(step, 1))]


def check_size(tests: int, targets: int) -> None:
    if max(tests, targets) > MAX_SIDE or tests * targets > MAX_ENTRIES:
        raise InputError(
            f"{tests:,} tests by {targets:,} targets is too large: "
            f"the limits are {MAX_SIDE:,} of each and {MAX_ENTRIES:,} entries"
        )


def check_comparisons(count: float, job: str, limit: float = MAX_COMPARISONS) -> None:
    if count > limit:
        raise InputError(f"the problem is too large: {job} takes {count:.2g} steps; the limit is {limit:.2g}")
