"""General search theory, after O'Geran, Wynn and Zhigljavsky, "Search". Section numbers are theirs."""

from pnacq.search.general.alphabetic import alphabetic_tree, huffman_cost, three_way_cost
from pnacq.search.general.bounds import agreements, lower_bounds, p_separated, proposition_6, shortest_design
from pnacq.search.general.group_testing import (
    additive_tests,
    entropy_bound,
    entropy_group_size,
    entropy_non_mixing,
    entropy_unrestricted,
    halving_size,
    optimal_non_mixing,
    power_of_two_split,
)
from pnacq.search.general.matrix import Search, from_matrix
from pnacq.search.general.minima import fibonacci_minimum, golden_minimum, grid_minimum
from pnacq.search.general.problems import (
    bad_penny,
    bulls_and_cows,
    chip_reading,
    defective_units,
    known_defectives,
    secret_codes,
    unit_beliefs,
    weighings,
)
from pnacq.search.general.roots import bracketed_root, noisy_bisection
from pnacq.search.general.rules import bayes, bayes_with_loss, choose, costs, declare, entropy, first, minimax
from pnacq.search.general.tree import Tree, solve

__all__ = [
    "Search",
    "Tree",
    "additive_tests",
    "agreements",
    "alphabetic_tree",
    "bad_penny",
    "bayes",
    "bayes_with_loss",
    "bracketed_root",
    "bulls_and_cows",
    "chip_reading",
    "choose",
    "costs",
    "declare",
    "defective_units",
    "entropy",
    "entropy_bound",
    "entropy_group_size",
    "entropy_non_mixing",
    "entropy_unrestricted",
    "fibonacci_minimum",
    "first",
    "from_matrix",
    "golden_minimum",
    "grid_minimum",
    "halving_size",
    "huffman_cost",
    "known_defectives",
    "lower_bounds",
    "minimax",
    "noisy_bisection",
    "optimal_non_mixing",
    "p_separated",
    "power_of_two_split",
    "proposition_6",
    "secret_codes",
    "shortest_design",
    "solve",
    "three_way_cost",
    "unit_beliefs",
    "weighings",
]
