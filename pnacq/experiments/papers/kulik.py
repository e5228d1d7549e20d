"""Kulik, "Model for Evaluating the Effectiveness of Search Operations": tables 1, 2 and 4, and figure 3."""

from typing import Any, NamedTuple

from pnacq.experiments.papers.comparison import Comparison
from pnacq.search.candidate_list import examiners_for_risk, examiners_needed, mean_length, p_longer


class Printed(NamedTuple):
    objects: int
    alpha: float  # 1 - P2
    tolerance: float  # whole numbers are rounded, and some with two decimals are cut
    lengths: dict[int, float]  # F2, by capacity


PRINTED = {
    1: Printed(1000, 0.3, 0.5,
        {20: 20, 100: 100, 200: 200, 250: 250, 400: 300, 450: 300, 480: 300, 500: 300, 1000: 300}),
    2: Printed(1000, 0.25, 0.5,
        {50: 50, 200: 200, 220: 220, 230: 230, 265: 249, 290: 250, 300: 250, 500: 250, 700: 250, 1000: 250}),
    4: Printed(950, 0.13, 0.01,
        {1: 1, 5: 5, 30: 30, 70: 70, 93: 92.99, 98: 97.98, 104: 103.89, 108: 107.72, 110: 109.56,
         115: 113.83, 117: 115.35, 120: 117.4, 122: 118.58, 126: 120.48, 130: 121.8, 135: 122.77,
         140: 123.23, 145: 123.41, 150: 123.48, 155: 123.5, 160: 123.5, 161: 123.5, 950: 123.5}),
}  # fmt: skip
LONGEST_LIST, PRINTED_EXAMINERS = 25, 5


def tables() -> list[Comparison]:
    return [*map(_length_table, PRINTED), _examiners_table()]


def figures() -> dict[str, Any]:
    """Axes or a figure, by the name of each file."""
    from pnacq.experiments.figures.candidate_list import plot_list_length

    objects, alpha, _, lengths = PRINTED[4]
    title = f"Kulik's figure 3: N = {objects}, P2 = {1 - alpha:g}"
    return {"figure-3": plot_list_length(objects, alpha, 200, lengths, title)}


def _length_table(number: int) -> Comparison:
    objects, alpha, tolerance, printed = PRINTED[number]
    ours = {capacity: mean_length(objects, capacity, alpha) for capacity in printed}
    agree = sum(abs(ours[capacity] - length) <= tolerance for capacity, length in printed.items())
    return Comparison(
        f"table-{number}",
        f"Table {number}: mean length of the list, N = {objects}, P2 = {1 - alpha:g}",
        [{"capacity": size, "printed": printed[size], "ours": ours[size]} for size in printed],
        f"{agree} of {len(printed)} rows agree with the print within {tolerance}.",
    )


def _examiners_table() -> Comparison:
    objects, alpha, _, printed = PRINTED[4]
    scan = objects, objects, alpha
    examiners = examiners_needed(mean_length(*scan), LONGEST_LIST)
    rows = [
        ("mean length of the list", printed[objects], mean_length(*scan)),
        ("examiners for the mean length", PRINTED_EXAMINERS, examiners),
        ("chance that a list overloads them", None, p_longer(*scan, examiners * LONGEST_LIST)),
        ("examiners for 99 % of lists", None, examiners_for_risk(*scan, LONGEST_LIST, 0.01)),
    ]
    return Comparison(
        "examiners",
        f"Section 6: examiners who each take {LONGEST_LIST} entries",
        [{"what": what, "printed": theirs, "ours": ours} for what, theirs, ours in rows],
        "Table 3 and figure 2 are measurements, whose data the paper does not give.",
    )
