"""O'Geran, Wynn and Zhigljavsky, "Search": Tables 3 to 5, and the example of a design for bulls and cows."""

from functools import cache
from itertools import zip_longest
from typing import Any

from pnacq.experiments.papers.comparison import Comparison
from pnacq.search import general
from pnacq.search.general.rules import Among, Rule

DIGITS = 8
ALGORITHMS: dict[str, tuple[Rule, Among]] = {
    "1: first consistent": (general.first, "consistent"),
    "2: best consistent": (general.entropy, "consistent"),
    "3: best entropy": (general.entropy, "consistent first"),
}
# By the places of a code, for each algorithm: the targets found in 1, 2, ... guesses, and the mean.
PRINTED = {
    3: [
        ([1, 12, 73, 161, 81, 8], 3.991071),
        ([1, 14, 77, 190, 54], 3.839286),
        ([1, 14, 100, 213, 8], 3.633929),
    ],
    4: [
        ([1, 15, 208, 791, 547, 118], 4.322619),
        ([1, 16, 232, 985, 422, 24], 4.120833),
        ([1, 10, 327, 1031, 307, 4], 3.979167),
    ],
    5: [
        ([1, 17, 311, 1949, 3108, 1227, 105, 2], 4.823958),
        ([1, 17, 339, 2657, 3340, 366], 4.550000),
        ([1, 15, 484, 2825, 3231, 164], 4.452679),
    ],
}
PRINTED_AGREEMENTS = [(18, 8), (20, 12), (26, 48), (32, 24), (34, 6), (36, 10), (44, 8), (46, 3)]
PRINTED_DESIGN_LENGTH = 8


def tables() -> list[Comparison]:
    return [*map(_guesses_table, PRINTED), *_design_tables()]


def figures() -> dict[str, Any]:
    """Axes or a figure, by the name of each file."""
    from pnacq.experiments.figures.general_search import plot_lengths
    from pnacq.experiments.figures.style import new_figure

    figure = new_figure(11, 4)
    for ax, places in zip(figure.subplots(1, len(PRINTED), sharex=True), PRINTED, strict=True):
        printed = [counts for counts, _ in PRINTED[places]]
        ours = {name: frequencies for name, (frequencies, _) in _play(places).items()}
        plot_lengths(ours, printed, f"Table {places}: {places} places, {DIGITS} digits", ax)
    return {"bulls-and-cows": figure}


@cache
def _play(places: int) -> dict[str, tuple[dict[int, int], float]]:
    """For each algorithm: the targets by the guesses that they need, and the mean."""
    game = general.bulls_and_cows(places, DIGITS)
    trees = {name: general.solve(game, rule, among) for name, (rule, among) in ALGORITHMS.items()}
    return {name: (tree.frequencies, tree.mean) for name, tree in trees.items()}


def _guesses_table(places: int) -> Comparison:
    rows: list[dict[str, object]] = []
    lengths = range(1, 1 + max(max(frequencies) for frequencies, _ in _play(places).values()))
    agree = 0
    for (name, (ours, mean)), (counts, printed_mean) in zip(
        _play(places).items(), PRINTED[places], strict=True
    ):
        printed = dict(enumerate(counts, 1))
        agree += ours == printed and round(mean, 6) == printed_mean
        for source, found, average in (("printed", printed, printed_mean), ("ours", ours, mean)):
            by_length = {str(length): found.get(length, 0) for length in lengths}
            rows.append({"algorithm": name, "source": source, **by_length, "mean": average})
    return Comparison(
        f"table-{places}",
        f"Table {places}: bulls and cows, {places} places, {DIGITS} digits. Targets by guesses needed",
        rows,
        f"{agree} of {len(ALGORITHMS)} rows match the print: all counts, and the mean to 6 decimals.",
    )


def _design_tables() -> list[Comparison]:
    game = general.bulls_and_cows(4, 5)
    found, lower = general.agreements(game), general.lower_bounds(game)
    ours = zip(found.values.tolist(), (2 * found.pairs // game.targets).tolist(), strict=True)
    columns = ("k printed", "k ours", "targets printed", "targets ours")
    rows: list[dict[str, object]] = [
        dict(zip(columns, (printed[0], our[0], printed[1], our[1]), strict=True))
        for printed, our in zip_longest(PRINTED_AGREEMENTS, ours, fillvalue=(None, None))
    ]
    length, shortest = found.renyi(), general.shortest_design(game)
    bounds = [
        ("upper bound N*, Theorem 3", PRINTED_DESIGN_LENGTH, length),
        (f"U({length - 1})", None, found.pair_sum(length - 1)),
        (f"U({length})", None, found.pair_sum(length)),
        ("upper bound, Corollary 3", None, found.corollary()),
        *((f"lower bound, {name}", None, bound) for name, bound in lower._asdict().items()),
        ("shortest design", None, len(shortest)),
    ]
    codes = general.secret_codes(4, 5)
    return [
        Comparison("agreements", "Example, 4 places, 5 digits: targets that agree with one in k tests", rows),
        Comparison(
            "design-length",
            "Example: guesses, fixed beforehand, that identify every target",
            [{"what": what, "printed": printed, "ours": value} for what, printed, value in bounds],
            f"A shortest design, by exhaustive search: {', '.join(codes[test] for test in shortest)}.",
        ),
    ]
