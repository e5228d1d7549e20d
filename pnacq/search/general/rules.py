"""One-step rules for choosing a test (Section 9). A rule gives each test a cost, and the least wins."""

from collections.abc import Callable
from functools import reduce
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from pnacq.arrays import Floats, Ints
from pnacq.errors import InputError
from pnacq.search.arguments import number
from pnacq.search.general.matrix import Search, check_comparisons, slices

Rule = Callable[[Search, Ints], Floats]
# The last two are for guessing games, in which test i is the guess that target i is true.
Among = Literal["all", "consistent", "consistent first"]


def entropy(search: Search, tests: Ints) -> Floats:
    """Minus the entropy of the answer, in bits."""
    mass = search.block_table(search.belief, tests)
    return np.asarray(np.einsum("ij,ij->i", mass, np.log2(np.maximum(mass, 1e-300))))


def minimax(search: Search, tests: Ints) -> Floats:
    """The number of targets in the largest block."""
    return np.asarray(search.block_table(np.ones(search.consistent.size), tests).max(axis=1))


def bayes(search: Search, tests: Ints) -> Floats:
    """The chance of being wrong, if the likeliest target is declared after the test."""
    return np.asarray(1 - search.block_table(search.belief, tests, np.maximum).sum(axis=1))


def first(search: Search, tests: Ints) -> Floats:
    """No preference: the first test that is not predictable wins."""
    return np.zeros(tests.size)


def bayes_with_loss(loss: ArrayLike) -> Rule:
    """The Bayes rule where declaring i costs `loss[i][j]` if target j is true."""

    def risk(search: Search, tests: Ints) -> Floats:
        losses = _expected_losses(search, loss)
        check_comparisons(losses.size * search.tests, "weighing every declaration after every test", 2**28)
        return np.asarray(reduce(np.minimum, (search.block_table(row, tests) for row in losses)).sum(axis=1))

    return risk


def declare(search: Search, loss: ArrayLike | None = None) -> int:
    """The likeliest target or, given a loss, the declaration of least risk."""
    if loss is None:
        return int(search.consistent[search.belief.argmax()])
    return int(_expected_losses(search, loss).sum(axis=1).argmin())


def costs(search: Search, rule: Rule) -> Floats:
    """The rule's cost of each test."""
    return _costs(search, rule, np.arange(search.tests))


def _costs(search: Search, rule: Rule, tests: Ints) -> Floats:
    if not callable(rule):
        raise InputError(f"a rule is a function, such as entropy, minimax or bayes, not {rule!r:.40}")
    widest = min(search.labels.size, search.targets)  # of a block table, which must stay small
    batches = [tests[part] for part in slices(tests.size, 2**21 // widest)]
    found = [np.asarray(rule(search, batch), float) for batch in batches]
    if any(c.shape != batch.shape or np.isnan(c).any() for c, batch in zip(found, batches, strict=True)):
        raise InputError("a rule must return one number for each test that it is given, and no NaN")
    return np.concatenate(found)


def choose(search: Search, rule: Rule = entropy, among: Among = "all", tie: float = 1e-9) -> int | None:
    """The test of least cost that is not predictable, or None if all are.

    Costs within `tie` of the least are tied, and the first of them wins. `among` may allow only guesses
    that could be right ("consistent"), or let those win a tie ("consistent first").
    """
    if among not in get_args(Among):
        raise InputError(f"among must be one of {get_args(Among)}, not {among!r:.40}")
    if among != "all" and search.tests != search.targets:
        raise InputError(f"among={among!r} needs a square matrix, in which test i guesses target i")
    tie = number("tie", tie, 0, 1, ends=True)
    guesses = search.consistent
    if among == "consistent" or (among != "all" and rule in (entropy, minimax, bayes) and _settles(search)):
        tests, answers = guesses, search.live.take(guesses, axis=1)
    else:
        tests, answers = np.arange(search.tests), search.live
    splits = (answers != answers[0]).any(axis=0)
    if not splits.any():
        return None
    cost = _costs(search, rule, tests)
    tied = tests[splits & (cost <= cost[splits].min() + tie)]
    preferred = tied[np.isin(tied, guesses)] if among != "all" and tests is not guesses else tied
    return int(preferred[0] if preferred.size else tied[0])


def _settles(search: Search) -> bool:
    """Does a consistent guess tell all consistent targets apart? Then no other test need be scored."""
    if search.consistent.size > search.labels.size:
        return False
    answers = np.sort(search.live.take(search.consistent, axis=1), axis=0)
    return bool((answers[1:] != answers[:-1]).all(axis=0).any())


def _expected_losses(search: Search, loss: ArrayLike) -> Floats:
    """[declaration, consistent target]: the loss times the target's probability."""
    try:
        table = np.asarray(loss, float)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.shape[1:] != (search.targets,) or not table.size or not np.isfinite(table).all():
        raise InputError(f"a loss has a row for each declaration, of {search.targets} finite numbers")
    return np.asarray(table[:, search.consistent] * search.belief)
