"""How long a design, a set of tests fixed beforehand, must be and need be (Sections 7 and 12)."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Bools, Floats, Ints
from pnacq.errors import InputError
from pnacq.search.arguments import number, whole
from pnacq.search.general.matrix import Search, check_comparisons
from pnacq.search.general.rules import costs, entropy


@dataclass(frozen=True, eq=False)
class Agreements:
    """The counts k_ij of tests to which two targets give one answer, and Renyi's bounds from them."""

    tests: int
    values: Ints  # the distinct k_ij
    pairs: Ints  # how many pairs i < j have each
    rivals: Floats  # how many other targets have each with the true one, on average over the belief

    def pair_sum(self, n: int) -> float:
        """U(n): n tests drawn at random fail to separate some pair with at most this chance."""
        return float(self.pairs @ (self.values / self.tests) ** whole("n", n, 0))

    def renyi(self) -> int:
        """Theorem 3: some design of this length, the least n with U(n) < 1, separates all targets."""

        def enough(n: int) -> bool:
            if abs(self.pair_sum(n) - 1) > 1e-9:
                return self.pair_sum(n) < 1
            terms = zip(self.pairs.tolist(), self.values.tolist(), strict=True)
            return bool(sum(pairs * k**n for pairs, k in terms) < self.tests**n)  # too close for floats

        return _least(enough)

    def corollary(self) -> int:
        """Corollary 3: the same, as if every pair agreed as often as the closest."""
        return Agreements(self.tests, self.values[-1:], self.pairs.sum(keepdims=True), self.rivals).renyi()

    def weak(self, gamma: float) -> int:
        """Some design of this length identifies the target with a chance of at least 1 - gamma."""
        gamma = number("gamma", gamma, 0, 1)
        return _least(lambda n: float(self.rivals @ (self.values / self.tests) ** n) <= gamma)


def agreements(search: Search) -> Agreements:
    _check_solvable(search)
    live, belief = search.live, search.belief
    if not search.symmetric:
        check_comparisons(len(live) * max(live.size, 16 * len(live)) / 2, "comparing every pair of targets")
    pairs, rivals = np.zeros(search.tests, np.int64), np.zeros(search.tests)
    for i in range(1 if search.symmetric else len(live) - 1):
        k = (live[i + 1 :] == live[i]).sum(axis=1, dtype=np.int32)
        pairs += np.bincount(k, minlength=search.tests)
        rivals += np.bincount(k, belief[i] + belief[i + 1 :], search.tests)
    if search.symmetric:
        pairs, rivals = pairs * len(live) // 2, pairs.astype(float)
    return Agreements(search.tests, np.flatnonzero(pairs), pairs[pairs > 0], rivals[pairs > 0])


class LowerBounds(NamedTuple):
    """No shorter design separates all targets. L is the most answers that a test has."""

    counting: int  # L^N >= M
    refined: int  # (L - s)^N >= M - N K, where the s rarest answers of any test cover at most K targets
    entropy: int  # N >= the entropy of the belief over the largest entropy of an answer


def lower_bounds(search: Search, rare_answers: int = 1) -> LowerBounds:
    _check_solvable(search)
    targets, belief = search.consistent.size, search.belief

    def block_sizes(search: Search, tests: Ints) -> Floats:
        return search.block_table(np.ones(targets), tests)

    answers = int(costs(search, lambda *given: (block_sizes(*given) > 0).sum(axis=1)).max())
    common = answers - whole("rare_answers", rare_answers, 0, answers - 1)
    covered = targets - costs(search, lambda *given: np.sort(block_sizes(*given))[:, -common:].sum(1)).min()
    bits, most_bits = -float(belief @ np.log2(belief)), -float(costs(search, entropy).min())
    return LowerBounds(
        _least(lambda n: answers**n >= targets),
        _least(lambda n: common**n >= targets - n * int(covered)),
        _least(lambda n: n * most_bits >= bits - 1e-9),
    )


def p_separated(search: Search, design: Sequence[int]) -> float:
    """The chance that the design identifies the target: it is gamma-separating for 1 - this."""
    return float(search.belief[np.isin(search.consistent, search.achievable(design))].sum())


def shortest_design(search: Search) -> list[int]:
    """The first of the shortest designs that separate all targets, by exhaustive search."""
    whole("the number of targets in an exhaustive search", search.consistent.size, 1, 256)
    whole("the number of tests in an exhaustive search", search.tests, 1, 1024)
    length = max(lower_bounds(search))
    left, right = np.triu_indices(search.consistent.size, 1)
    alike = search.live[left] == search.live[right]
    # As bit sets: the pairs that each test leaves together, and the tests that part each pair.
    together, parting = [_bits(column) for column in alike.T], [_bits(row) for row in ~alike]

    def extend(pairs: int, start: int, length: int) -> list[int] | None:
        if length == 1:
            tests = -1 << start
            while pairs and tests:
                pair = pairs.bit_length() - 1
                pairs, tests = pairs ^ 1 << pair, tests & parting[pair]
            return [(tests & -tests).bit_length() - 1] if tests else None
        for test in range(start, search.tests - length + 1):
            if rest := extend(pairs & together[test], test + 1, length - 1):
                return [test, *rest]
        return None

    while True:
        check_comparisons(math.comb(search.tests + 1, length - 1), f"trying all designs of {length}", 10**7)
        if design := extend((1 << left.size) - 1, 0, length):
            return design
        length += 1


class Derandomised(NamedTuple):
    repeats: int  # of the randomised algorithm, after which one fixed set of draws suits every target
    chi: float
    bound: float  # on N_0, the length of the best deterministic algorithm


def proposition_6(n_gamma: int, gamma: float, targets: int) -> Derandomised:
    """N_0 <= (N_gamma + 1) chi, if a randomised algorithm of length N_gamma fails with chance gamma."""
    log_gamma = math.log(number("gamma", gamma, 0, 1))
    if gamma > 1 / math.e:
        raise InputError(f"Proposition 6 needs gamma <= 1/e = 0.3679, not {gamma}")
    log_targets = math.log(whole("targets", targets, 1))
    chi = 1 - (log_targets + 1 - math.log(1 - 1 / log_gamma)) / log_gamma
    repeats = math.floor(log_targets / -log_gamma + 1e-12) + 1
    return Derandomised(repeats, chi, (whole("n_gamma", n_gamma, 1) + 1) * chi)


def _check_solvable(search: Search) -> None:
    if search.consistent.size < 2:
        raise InputError("the target is already known, so there is nothing for a design to separate")
    if not search.solvable():
        twin = np.setdiff1d(search.consistent, search.achievable())[0]
        raise InputError(f"no design separates the targets: another gives the same answers as target {twin}")


def _least(enough: Callable[[int], bool]) -> int:
    """The least n >= 1 that is enough, given that more is never worse."""
    high = next(2**power for power in count() if enough(2**power))
    return bisect_left(range(high), True, lo=1, key=enough)


def _bits(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
