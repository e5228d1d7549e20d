"""Optimal search among ordered targets, where a test asks which side of a cut the target is (Section 5)."""

import heapq
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pnacq.arrays import Floats
from pnacq.errors import InputError

MAX_LEAVES = 4096
Nested: TypeAlias = "int | tuple[Nested, Nested]"


class AlphabeticTree(NamedTuple):
    cost: float  # the sum of weight times depth
    depths: list[int]
    tree: Nested  # pairs (left, right), down to the numbers of the leaves
    merge_sums: list[float]  # of Hu and Tucker's first phase, in order


def alphabetic_tree(weights: ArrayLike) -> AlphabeticTree:
    """Hu and Tucker's algorithm: the binary tree of least cost that keeps its leaves in order.

    >>> alphabetic_tree([1, 2, 23, 4, 3, 3, 5, 19])[:2]
    (153.0, [3, 3, 2, 4, 4, 4, 4, 2])
    """
    leaves = _checked(weights, MAX_LEAVES)
    # In exact integers, since a rounded sum can break a tie into depths that no ordered tree has.
    ratios = [weight.as_integer_ratio() for weight in leaves.tolist()]
    scale = max(denominator for _, denominator in ratios)
    row = [numerator * (scale // denominator) for numerator, denominator in ratios]
    below = [[leaf] for leaf in range(leaves.size)]
    depths, sums = np.zeros(leaves.size, int), []
    while len(row) > 1:
        total, i, j = _lightest_pair(row, below)
        row[i], below[i] = total, below[i] + below[j]
        del row[j], below[j]
        depths[below[i]] += 1
        sums.append(total / scale)

    stack: list[tuple[int, Nested]] = []
    for leaf, depth in enumerate(depths.tolist()):
        node: Nested = leaf
        while stack and stack[-1][0] == depth:
            node, depth = (stack.pop()[1], node), depth - 1
        stack.append((depth, node))
    return AlphabeticTree(float(leaves @ depths), depths.tolist(), stack[0][1], sums)


def _lightest_pair(row: list[int], below: list[list[int]]) -> tuple[int, int, int]:
    """The least (sum, i, j) among pairs with no unmerged leaf between them."""
    best, i = (row[0] + row[1], 0, 1), 0
    for j in range(1, len(row)):
        if row[i] + row[j] < best[0]:
            best = (row[i] + row[j], i, j)
        if len(below[j]) == 1 or row[j] < row[i]:
            i = j
    return best


def huffman_cost(weights: ArrayLike) -> float:
    """The least cost of any binary tree, in order or not: a floor for every search by yes and no."""
    heap, cost = sorted(_checked(weights, 2**20).tolist()), 0.0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heap[0]
        heapq.heapreplace(heap, merged)
        cost += merged
    return cost


def three_way_cost(weights: ArrayLike) -> float:
    """The least cost if a probe answers below, hit or above, and a last candidate needs no probe."""
    leaves = _checked(weights, 1024)
    n, totals = leaves.size, np.append(0, leaves.cumsum())
    # The costs of all runs, by [length, first leaf] and by [length, leaf after the last].
    starting, ending = np.zeros((2, n + 1, n + 1))
    for length in range(2, n + 1):
        runs = n - length + 1
        sides = starting[:length, :runs] + ending[length - 1 :: -1, length:]
        starting[length, :runs] = ending[length, length:] = totals[length:] - totals[:runs] + sides.min(0)
    return float(starting[n, 0])


def _checked(weights: ArrayLike, most: int) -> Floats:
    """A row of 1 to `most` numbers, none negative, and none so large that a cost would overflow."""
    try:
        row = np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        raise InputError("the weights must be a row of numbers") from None
    if row.ndim != 1 or not 1 <= row.size <= most:
        raise InputError(f"the weights must be one row of 1 to {most:,} numbers, not of shape {row.shape}")
    if not 0 <= row.min() <= row.max() < 1e290:
        raise InputError("the weights must be numbers from 0 to 1e290")
    return row
