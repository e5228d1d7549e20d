"""A whole search, given what its visits do."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp import detector
from pnacq.experiments.design import Design
from pnacq.experiments.exact import NoExactFigures
from pnacq.experiments.exact.visits import Case, neighbourhood, true_answers, wrong_answer
from pnacq.experiments.scenario import Scenario
from pnacq.search import first_yes, orders
from pnacq.search.belief import LOG_LIMIT
from pnacq.search.serial_exact import Traffic, log_leave, time_deviation, traffic
from pnacq.search.shortlist_exact import one_pass, shortlist_figures
from pnacq.search.visits import Visit, penalised

# The sums along an order take some 50 ns for each visit that is listed, and 300 bytes for each cell.
MAX_LISTED_VISITS, MAX_SUMMED_CELLS = 2**26, 2**20
LAP_VISITS = 2000  # as many take as long as the NumPy calls of one lap
# Neighbouring cells may be taken as one while the prior still spreads over this many such groups.
FEWEST_GROUPS = 4096
ROUGH_CELLS = 2**16  # past which the solvers' stand-in for a scenario does so
NEGLIGIBLE = 1e-16
# When the true cell and a wrong one say yes in the same dwell, the wrong one is rarely the stronger.
WRONG_WINS_TIE = 0.15


class Outcome(NamedTuple):
    p_right: float
    p_wrong: float
    dwells: float
    air_s: float
    time_s: float
    time_square: float = math.nan


class Rules(NamedTuple):
    visits: float = math.inf  # after which the search ends
    penalty: float | None = None
    spread: bool = False  # work out the second moment of the time too


def serial(design: Design, case: Case, rules: Rules) -> Outcome:
    """Any order and test. The first-yes search is the single dwell in Smith's order."""
    switch = design.scenario.options.switch_time
    true, wrong = case.true, case.wrong
    if rules.penalty is not None:
        wrong = penalised(wrong, rules.penalty)
    alike = wrong.accept.shape[1] == true.accept.shape[1] == 1
    # A sum of chances may round to just over 1.
    alpha, beta, pd = (
        min(max(float(end[0, 0]), 0.0), 1.0) for end in (wrong.accept, true.leave, true.accept)
    )
    scenario, first = design.scenario, design.kind.search == "first-yes"
    straight = scenario.flat if first else design.parameters["order"] == "straight"
    # The closed forms need pd over alpha by more than rounding, and some cells / pd dwells to be a float.
    informed = (
        alike and pd > max(alpha * (1 + 1e-9), 1e-307 * design.cells) and design.true_prior is design.prior
    )
    square = math.nan

    if first and informed and rules.penalty is None and _as_designed(design) and math.isinf(rules.visits):
        figures = first_yes.figures(scenario.sorted_prior, alpha, beta, pd)
        flow = _split(figures, alpha, pd)
        if switch or rules.spread:
            dwell = design.dwell_seconds[0]
            mean, deviation = first_yes.time_moments(scenario.sorted_prior, alpha, beta, dwell, switch, pd)
            flow = flow._replace(switches=(mean - dwell * figures.mean_dwells) / switch if switch else 0.0)
            square = mean * mean + deviation * deviation  # overflows to infinity, where ** would raise
    elif (
        straight
        and scenario.flat
        and informed
        and math.isinf(rules.visits)
        and (not rules.spread or design.cells > MAX_SUMMED_CELLS)
    ):
        flow = _split(first_yes.uniform_figures(design.cells, alpha, beta, pd), alpha, pd)
        flow = flow._replace(switches=flow.true + flow.wrong - 1 if design.cells > 1 else 0.0)
    elif alike and (size := _group_size(design)) > 1:
        flow = _traffic_in_groups(design, size, log_leave(wrong), log_leave(true), rules.visits)
    else:
        laps = partial(_laps, design, no_llr(design) if first else None, log_leave(true), rules.visits)
        flow = traffic(laps(), design.true_prior, log_leave(wrong), log_leave(true))
        if rules.spread:
            mean = np.sum(flow.true * true.seconds + flow.wrong * wrong.seconds) + switch * flow.switches
            deviation = (
                time_deviation(laps(), design.true_prior, wrong, true, switch, mean)
                if mean < 1e100
                else math.nan
            )
            square = np.square([min(mean, 1e100), deviation]).sum()

    def total(of_true: object, of_wrong: object) -> float:
        return float(np.sum(flow.true * of_true + np.maximum(flow.wrong, 0) * of_wrong))

    bank, locks = design.correlators, total(true.accept[0], 0)
    p_right, p_wrong = locks * (1 - case.stray), total(0, wrong.accept[0]) + locks * case.stray
    # Roughly: a bank pays for a miss in shares, and goes on testing wrong cells during the last visit.
    true_seconds = true.accept[1] + true.leave[1] / bank
    switches, dwells = float(flow.switches), total(true.dwells, wrong.dwells / bank)
    if bank > 1:
        switches = _bank_switches(design, wrong, switches + 1, dwells)
        counts = "m" in design.parameters or "a" in design.parameters or "upper" in design.parameters
        extra = np.mean(true.dwells) / np.mean(wrong.dwells) if counts else WRONG_WINS_TIE - 0.5
        more = min(max((bank - 1) * extra * alpha, (WRONG_WINS_TIE - 1) * p_wrong), 1.0) * p_right
        p_right, p_wrong = p_right - more, p_wrong + more
    return Outcome(
        p_right,
        p_wrong,
        dwells,
        total(true_seconds, case.wrong.seconds),
        total(true_seconds, wrong.seconds) + switch * switches,
        square,
    )


def _bank_switches(design: Design, wrong: Visit, visits: float, dwells: float) -> float:
    """Roughly, from the visits to all cells and the bank's dwells. A dwell with any new cell is a move."""
    bank, stages = design.correlators, design.stages
    # Correlators that move together: the last visit falls, on average, in the middle of the bank.
    steps = max(visits - (bank + 1) / 2, 0) / bank
    if bank == design.cells:
        # Every cell is in every dwell, unless a later stage has taken a few apart.
        return steps * first_yes.false_lock(stages[0].alpha, bank) if len(stages) > 1 else 0.0
    each = float(np.mean(wrong.dwells))
    if len(stages) > 1 or each <= 1:
        return steps
    return max(dwells - 1, 0) * (1 - (1 - 1 / each) ** bank)  # each leaves its cell in its own time


def _as_designed(design: Design) -> bool:
    """Whether the detector is the one for which Smith's order was made."""
    scenario = design.scenario
    return design.correlators == 1 and not scenario.impaired and np.array_equal(scenario.strengths, [1])


def _split(figures: first_yes.Figures, alpha: float, pd: float) -> Traffic:
    true = figures.p_correct / pd
    return Traffic(true, figures.p_wrong / alpha if alpha else figures.mean_dwells - true, 0.0, 0.0)


def needs_groups(design: Design) -> bool:
    """Whether there are too many cells to sum one by one, and no closed form."""
    scenario, given = design.scenario, design.scenario.options
    if design.cells <= MAX_SUMMED_CELLS or design.kind.search == "shortlist":
        return False
    if given.true_prior is not None or given.deadline or "passes" in design.parameters:
        return True
    if scenario.flat:
        return bool(design.parameters.get("order", "straight") != "straight")
    return design.kind.search != "first-yes" or given.penalty is not None or not _as_designed(design)


def _group_size(design: Design) -> int:
    scenario = design.scenario
    scenario.refuse_if_unlisted()
    if design.cells <= (MAX_SUMMED_CELLS if scenario.coarse_prior is None else ROUGH_CELLS):
        return 1
    return int(1 / max(scenario.prior.max(), scenario.true_prior.max()) / FEWEST_GROUPS)


def _traffic_in_groups(
    design: Design, size: int, past_wrong: Floats, past_true: Floats, visits: float
) -> Traffic:
    """The same search, with each `size` neighbouring timings as one. Good to about 1 / FEWEST_GROUPS."""
    scenario = design.scenario
    starts = np.arange(0, scenario.timings, size)
    prior, true_prior = (np.add.reduceat(each, starts) for each in (scenario.prior, scenario.true_prior))
    small = design.but(Scenario(scenario.options, prior, true_prior, None, None))
    worth = no_llr(design) if design.kind.search == "first-yes" else None
    laps = _laps(small, worth, past_true, visits / size)
    flow = traffic(laps, small.true_prior, size * past_wrong, (size - 1) * past_wrong + past_true)
    # A visit to a group ends early at a false lock.
    each = np.expm1(size * past_wrong) / np.expm1(past_wrong) if past_wrong else size
    true, wrong = flow.true * each / size, (flow.true + flow.wrong) * each - flow.true * each / size
    return Traffic(true, wrong, np.sum(true + wrong) - 1, flow.unfinished)


def _laps(design: Design, no_worth: Floats | None, past_true: Floats, visits: float) -> Iterator[orders.Lap]:
    """The design's own order or, given what a no is worth, Smith's."""
    design.scenario.refuse_if_unlisted()
    if design.cells > MAX_SUMMED_CELLS:
        raise NoExactFigures(f"over {MAX_SUMMED_CELLS} cells with a narrow prior, or with errors by cell")
    if no_worth is None:
        return orders.cut(design.order.laps(), visits)
    prior, true_prior, fall = design.prior, design.true_prior, -no_worth
    # Follow the order until the chance of being still on it is negligible: to this depth of log weight.
    possible = prior > 0
    behind, chances = -np.log(prior[possible] / prior.max()), np.maximum(true_prior[possible], 1e-300)
    fall, past_true = (each if each.size == 1 else each[possible] for each in (fall, past_true))
    needed = np.log(NEGLIGIBLE / chances) / np.minimum(past_true, -1e-200)
    depth = np.max(behind + needed * fall, where=needed > 0, initial=0.0)
    last = min(visits * fall.max(), behind.max() + (visits / len(behind) + 1) * fall.max())
    unexpected = true_prior[~possible].sum() > NEGLIGIBLE
    if unexpected and last >= LOG_LIMIT:  # by then the search does turn to cells of no weight
        raise NoExactFigures("a first-yes search whose prior rules out cells where the signal may be")
    depth = last if unexpected else min(depth, last)
    if np.ptp(fall) == 0:
        joins = np.unique(behind[behind <= depth] // fall[0])
        listed = len(joins) * (design.cells + LAP_VISITS)
    else:
        listed = 4 * depth * np.sum(1 / fall)  # these visits must be sorted too
    if listed > MAX_LISTED_VISITS:
        raise NoExactFigures(f"a first-yes order that does not repeat within {MAX_LISTED_VISITS} visits")
    reach = np.sum(np.maximum((depth - behind) // fall + 1, 0))
    return orders.cut(orders.likeliest_first(prior, no_worth), min(visits, reach))


def no_llr(design: Design) -> np.ndarray:
    """What the receiver takes a no of the first stage to be worth, in all cells or in each."""
    stage, thresholds = design.stages[0], design.thresholds[:, 0]
    beta = detector.miss(design.expected_d(stage) * design.cell_gain, thresholds, stage.looks)
    worth = np.log(np.maximum(beta, 1e-300)) - np.log1p(-detector.false_alarm(thresholds, stage.looks))
    return np.asarray(np.minimum(worth, -1e-12))  # as in the detector, a no always counts against its cell


def serial_without_signal(design: Design, empty: Case, rules: Rules) -> Outcome:
    """Every visit is to an empty cell."""
    accept, bank = float(np.mean(empty.wrong.accept[0])), design.correlators
    p_wrong = first_yes.false_lock(accept, rules.visits) if rules.penalty is None else 0.0
    made = p_wrong / accept if p_wrong else rules.visits
    air = made * float(np.mean(empty.wrong.seconds))
    dwells = made * float(np.mean(empty.wrong.dwells)) / bank
    switches = _bank_switches(design, empty.wrong, made, dwells) if bank > 1 else max(made - 1, 0)
    waits = design.scenario.options.switch_time * switches + (rules.penalty or 0) * accept * made
    return Outcome(0.0, p_wrong, dwells, air, air + waits)


def shortlist(design: Design, strength: float, rules: Rules) -> Outcome:
    """Rounds without end. With a strength of 0 there is no signal, and `rules.visits` counts rounds."""
    capacity, (alpha, alpha2) = design.parameters["capacity"], wrong_answer(design, strength)[0]
    pd, pd2 = shortlist_detection(design, strength)
    stops = alpha2 if rules.penalty is None else 0.0
    if strength:
        found = shortlist_figures(design.true_prior[design.scan_order], capacity, alpha, pd, stops, pd2)
        p_right, p_wrong, scans, checks = found[:4]
    else:
        each = [float(np.mean(field)) for field in one_pass(design.cells, capacity, alpha, pd, stops, stops)]
        lock = each[0] + each[1]
        p_right, p_wrong = 0.0, first_yes.false_lock(lock, rules.visits)
        scans, checks = (count * (p_wrong / lock if lock else rules.visits) for count in each[2:4])
    penalties = rules.penalty * alpha2 * (checks - p_right / pd2) if rules.penalty else 0.0
    switches = found.mean_switches if strength else scans + checks - 1
    bank = design.correlators
    # A bank that holds every cell moves only to start another round.
    switches = max(scans / bank - 1, 0) if 1 < bank == design.cells else switches / bank
    scans, checks = scans / bank, max(checks / min(bank, capacity), min(checks, 1))
    air = float(design.dwell_seconds @ [scans, checks])
    switch = design.scenario.options.switch_time
    time = air + (switch * switches if switch else 0.0) + penalties
    return Outcome(p_right, p_wrong, scans + checks, air, time)


def shortlist_detection(design: Design, strength: float) -> tuple[float, float]:
    """Of the scan and of the verification. With impairments, in the best cell."""
    amplitude = neighbourhood(design).amplitude.max(1) if design.scenario.impaired else np.ones((1, 1))
    scan, check = true_answers(design, strength * amplitude)[0].mean(0)
    return scan, check
