"""Smith, Technical Report 35 (1969): the worked example, chapter IV, and the eight figures that hold data."""

from typing import Any

from pnacq.dsp.detector import required_d
from pnacq.experiments.exact.smith import best_design, design_at
from pnacq.experiments.papers.comparison import Comparison
from pnacq.search import first_yes

PRIOR, ALPHA, BETA = (0.3, 0.15, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.05, 0.05), 0.05, 0.1
# Chapter IV. The number of cells is inferred: the paper does not state it.
CELLS, SUCCESS, INDICES = 10, 0.999, (4.0, 5.0, 6.0, 7.0)
PRINTED_D, PRINTED_ALPHA, PRINTED_BETA = 5.0, 1.7e-4, 0.11


def tables() -> list[Comparison]:
    return [_worked_example(), _time_against_d(), _minimum()]


def figures() -> dict[str, Any]:
    """Axes or a figure, by the name of each file."""
    from pnacq.experiments.figures import smith

    chapter_four = CELLS, SUCCESS, INDICES
    drawn = {
        "2-1": smith.plot_update(alpha=0.1, beta=0.05),
        "2-2": smith.plot_count_tables(),
        "3-1": smith.plot_p_correct(cells=100),
        "3-2": smith.plot_false_lock(),
        "4-1": smith.plot_detector(INDICES),
        "4-2": smith.plot_dwells_against_alpha(*chapter_four),
        "4-3": smith.plot_p_correct_against_alpha(*chapter_four),
        "4-4": smith.plot_time_against_d(*chapter_four),
    }
    for number, ax in drawn.items():
        ax.set_title(f"Smith's figure {number}: {ax.get_title()}")
    return {f"figure-{number}": ax for number, ax in drawn.items()}


def _worked_example() -> Comparison:
    whole = first_yes.figures(PRIOR, ALPHA, BETA)
    ten, twenty = (first_yes.within(PRIOR, ALPHA, BETA, dwells) for dwells in (10, 20))
    stricter = first_yes.within(PRIOR, 0.005, BETA, 10)
    bound = first_yes.truncation_bounds(PRIOR, ALPHA, BETA, 20).smith_high
    # Printed values are text, as their last digit tells how closely ours should agree.
    rows = [
        ("p_correct within 10 dwells", "0.69843", ten.p_correct),
        ("p_correct within 20 dwells", "0.83646", twenty.p_correct),
        ("bound (3-29) on what 20 dwells leave out", "0.01072", bound),
        ("p_correct", None, whole.p_correct),
        ("any stop within 20 dwells", "0.99603", 1 - twenty.p_no_lock),
        ("mean dwells", "4.161", whole.mean_dwells),
        ("mean dwells at alpha = beta = 0", "3.8", first_yes.figures(PRIOR, 0, 0).mean_dwells),
        ("p_correct within 10 dwells at alpha = 0.005", "0.8506", stricter.p_correct),
        ("false lock within 10 dwells, no signal", "0.40126", first_yes.false_lock(ALPHA, 10)),
        ("the same at alpha = 0.005", "0.05", first_yes.false_lock(0.005, 10)),
        ("p_correct, uniform prior", "0.77086", first_yes.uniform_figures(len(PRIOR), ALPHA, BETA).p_correct),
    ]
    return Comparison(
        "worked-example",
        f"Worked example of chapter III: {len(PRIOR)} cells, alpha = {ALPHA}, beta = {BETA}",
        [
            {
                "quantity": name,
                "printed": printed and float(printed),
                "ours": ours,
                "agrees": _agrees(printed, ours),
            }
            for name, printed, ours in rows
        ],
        "Where the two differ, the printed value does not follow from the paper's own formulas.",
    )


def _agrees(printed: str | None, ours: float) -> str | None:
    """Whether ours rounds to the printed digits; None where nothing is printed."""
    if printed is None:
        return None
    return "yes" if round(ours, len(printed.partition(".")[2])) == float(printed) else "no"


def _time_against_d() -> Comparison:
    designs = sorted([*(design_at(CELLS, d, SUCCESS) for d in INDICES), best_design(CELLS, SUCCESS)])
    return Comparison(
        "time-against-d",
        f"Chapter IV: time against d, {CELLS} cells, success = {SUCCESS}",
        [design._asdict() | {"relative_time": design.mean_energy / INDICES[0] ** 2} for design in designs],
        f"relative_time is T·L, with T = 1 at d = {INDICES[0]:g}. The paper gives these only as a figure.",
    )


def _minimum() -> Comparison:
    best = best_design(CELLS, SUCCESS)
    reached = first_yes.uniform_figures(CELLS, PRINTED_ALPHA, PRINTED_BETA).p_correct
    rows = [
        ("d", PRINTED_D, best.d),
        ("alpha", PRINTED_ALPHA, best.alpha),
        ("beta", PRINTED_BETA, best.beta),
        ("d of the printed alpha and beta", PRINTED_D, required_d(PRINTED_ALPHA, PRINTED_BETA)),
        ("p_correct of the printed alpha and beta", SUCCESS, reached),
    ]
    return Comparison(
        "minimum",
        "Chapter IV: the fastest design",
        [{"quantity": name, "printed": printed, "ours": ours} for name, printed, ours in rows],
        f"The paper does not state the number of cells. {CELLS} is inferred, from the last row.",
    )
