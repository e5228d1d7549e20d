"""Serial search: an order of the cells, and a test that is run in each."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import Analysis, VisitSummary
from pnacq.experiments.exact.ordered import OrderedAnalysis
from pnacq.experiments.exact.visits import Test
from pnacq.experiments.families.base import Family
from pnacq.experiments.families.evidence import HARD, SOFT, VISIT
from pnacq.experiments.families.parameters import (
    LOOKS,
    PASSES,
    SPAN,
    Parameter,
    Strictness,
    WaldBound,
    alpha,
    dwell,
)
from pnacq.experiments.model.design import Design, Parameters
from pnacq.search import cell_tests, orders
from pnacq.search.belief import Belief
from pnacq.search.policies import Policy
from pnacq.search.policies.serial import new_serial

USUAL_TAIL = 0.2
# Expanding windows pay if the first is at most this share of the cells. An empty search takes them all.
NARROW_WINDOW, NARROW_IF_ABSENT = 1 / 3, 1 / 20
UNRESOLVED_D = 0.6  # under which the first release had too few bins for a dwell's evidence
TAILS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5)  # that `tune` compares
COUNTING_ALPHA = 0.05  # where the solver starts for a test that needs many yeses, each of which may be cheap


@dataclass(frozen=True)
class SerialFamily(Family):
    """Its test leaves at the first no, and accepts when every stage has said yes."""

    quick_when_flat = True

    def test(self, design: Design) -> Test:
        return cell_tests.multiple_dwell(len(design.stages))

    def real_link_starts(self, design: Design) -> Parameters:
        scenario = design.scenario
        fits = scenario.timings * orders.MAX_WINDOWS <= orders.MAX_WINDOW_VISITS
        if scenario.flat or not (fits and scenario.impaired):
            return {}
        first_window = np.count_nonzero(np.cumsum(np.sort(scenario.prior)) > USUAL_TAIL) / scenario.timings
        narrow = first_window <= (NARROW_WINDOW if scenario.p_present == 1 else NARROW_IF_ABSENT)
        return {"order": "expanding"} if narrow else {}

    def defaults(self, design: Design, success: float) -> Parameters:
        tail = {"tail": USUAL_TAIL} if design.parameters["order"] == "expanding" else {}
        return tail | super().defaults(design, success)

    def unmet_needs(self, given: Parameters, p_present: float, *, tuned: bool) -> dict[str, str]:
        order = str(given.get("order", "expanding" if tuned else "straight")).lower()
        return {"tail": "needs --set order=expanding"} if order in ("straight", "z") else {}

    def build(self, design: Design, belief: Belief) -> Policy:
        patience = self.visits_in(design, design.passes)
        return new_serial(design.once(_order), self.test(design), design.cells, design.correlators, patience)

    def sweeps_evenly(self, design: Design) -> bool:
        return bool(design.parameters["order"] != "expanding")

    def visits_in(self, design: Design, passes: int | None) -> int:
        has_lead = passes is not None and design.parameters["order"] != "straight"
        return super().visits_in(design, passes) + (design.once(_order).loop if has_lead else 0)

    def why_not_calculable(self, design: Design) -> str | None:
        return None

    def analysis(self, design: Design) -> Analysis:
        if reason := self.why_not_calculable(design):
            raise NotCalculable(reason)
        return SerialAnalysis(design, self.test(design))

    def choices(self, design: Design, fixed: Collection[str]) -> list[Parameters]:
        given = design.parameters
        if design.scenario.flat and given["order"] != "expanding":
            return []
        each: list[Parameters] = [{"order": "straight"}, {"order": "z"}]
        each += [
            {"order": "expanding", "tail": tail} for tail in ([given["tail"]] if "tail" in fixed else TAILS)
        ]
        return [one for one in each if "order" not in fixed or one["order"] == given["order"]]

    def at_full_size(self, small: Design, full: Design, fixed: Collection[str]) -> Parameters:
        return {} if small.parameters["order"] == "expanding" else {"tail": None}


@dataclass(frozen=True)
class CountingFamily(SerialFamily):
    """A test with two counts, of which the higher is at least `gap` above the lower."""

    counts: ClassVar[tuple[str, str]]
    gap: ClassVar[int]

    def starts(self, given: Parameters) -> Parameters:
        """A count that is given takes the other along."""
        (low, high), starts = self.counts, super().starts(given)
        if given.get(low, 0) + self.gap > given.get(high, math.inf):
            raise InputError(f"{low} should be {'below' if self.gap else 'at most'} {high}")
        starts[high] = max(starts[high], given.get(low, 0) + self.gap)
        starts[low] = min(starts[low], given.get(high, math.inf) - self.gap)
        return starts

    def first_looseness(self, design: Design, success: float) -> float:
        return COUNTING_ALPHA

    def neighbours(self, design: Design, fixed: Collection[str]) -> list[Parameters]:
        (low, high), found = self.counts, []
        for steps in ((0, 1), (0, -1), (1, 1), (-1, -1), (1, 0), (-1, 0), (1, 2)):
            moved = {
                name: design.parameters[name] + step for name, step in zip(self.counts, steps, strict=True)
            }
            allowed = all(
                self.known[name].low <= value <= self.known[name].high for name, value in moved.items()
            )
            free = not any(step and name in fixed for name, step in zip(self.counts, steps, strict=True))
            if allowed and free and moved[low] + self.gap <= moved[high]:
                found.append(moved)
        return found


@dataclass(frozen=True)
class MOfNFamily(CountingFamily):
    counts, gap = ("m", "n"), 0

    def test(self, design: Design) -> Test:
        return cell_tests.m_of_n(design.parameters["m"], design.parameters["n"])


@dataclass(frozen=True)
class TongFamily(CountingFamily):
    counts, gap = ("b", "a"), 1

    def test(self, design: Design) -> Test:
        return cell_tests.tong(design.parameters["a"], design.parameters["b"])


@dataclass(frozen=True)
class SprtFamily(SerialFamily):
    def test(self, design: Design) -> Test:
        return cell_tests.Wald(design.parameters["lower"], design.parameters["upper"])

    def why_not_calculable(self, design: Design) -> str | None:
        if design.scenario.tall_sidelobe:
            return "Wald's test on a code with a tall sidelobe"
        if design.scenario.parallel:
            return "evidence from all the bins of an FFT"
        return "a coherent sum of limited span" if design.span else None

    def was_solved_wrongly(self, design: Design) -> bool:
        return not self.evidence.coherent and design.expected_d(design.stages[0]) < UNRESOLVED_D

    def passes_by_bound(self, design: Design, success: float) -> int | None:
        """A visit misses at most exp(lower) of the time."""
        return design.passes or math.ceil(math.log((1 - success) / 2) / design.parameters["lower"])


class SerialAnalysis(OrderedAnalysis):
    @property
    def goes_round(self) -> bool:
        return bool(self.design.parameters["order"] == "straight")

    def laps(self, design: Design, past_true: Floats, visits: float) -> Iterator[orders.Lap]:
        return orders.cut(design.once(_order).laps(), visits)

    def visit_summary(self) -> VisitSummary:
        each = [(c.true.accept[0], c.wrong.accept[0], c.true.dwells, c.wrong.dwells) for c in self.cases]
        return VisitSummary(*(float(np.mean(column)) for column in zip(*each, strict=True)))


def _order(design: Design) -> orders.Order:
    """With Doppler bins, each timing's turn covers all of them."""
    design.scenario.refuse_if_unlisted()
    name, prior = design.parameters["order"], design.scenario.prior
    if name == "straight":
        return orders.straight(design.cells)
    order = orders.z_order(prior) if name == "z" else orders.expanding(prior, design.parameters["tail"])
    if design.family.evidence.coherent:
        order = order.without_repeats()  # a coherent sum starts afresh only in another cell
    cells = order.cells[:, None] + len(prior) * np.arange(design.bins)
    return orders.Order(cells.ravel(), order.loop * design.bins)


def _with_order(**parameters: Parameter) -> dict[str, Parameter]:
    order = Parameter("straight", words=orders.ORDERS, unremarkable="straight")
    return parameters | {"order": order, "tail": Parameter(None, 0.001, 0.9), "passes": PASSES}


def _count(start: int, low: int, high: int) -> Parameter:
    return Parameter(start, low, high, whole=True)


def _lower(start: float) -> Parameter:
    return Parameter(start, -50, -1e-6, tuned_up_to=-1e-6)


# The starting values are about those that `tune` finds on the textbook link.
SINGLE_DWELL = SerialFamily(
    "single-dwell", HARD, Strictness("alpha"), _with_order(d=dwell(None), looks=LOOKS)
)
DOUBLE_DWELL = SerialFamily(
    "double-dwell",
    HARD,
    Strictness("alpha2"),
    _with_order(d=dwell(3.0), alpha=alpha(0.07), looks=LOOKS, d2=dwell(6.3), looks2=LOOKS),
)
TRIPLE_DWELL = SerialFamily(
    "triple-dwell",
    HARD,
    Strictness("alpha3"),
    _with_order(
        **{"d": dwell(2.4), "alpha": alpha(0.17), "looks": LOOKS},
        **{"d2": dwell(3.7), "alpha2": alpha(0.09), "looks2": LOOKS},
        **{"d3": dwell(6.3), "looks3": LOOKS},
    ),
)
M_OF_N = MOfNFamily(
    "m-of-n",
    HARD,
    Strictness("alpha"),
    _with_order(d=dwell(3.9), looks=LOOKS, m=_count(6, 1, 32), n=_count(6, 1, 64)),
)
TONG = TongFamily(
    "tong",
    HARD,
    Strictness("alpha"),
    _with_order(d=dwell(2.7), looks=LOOKS, a=_count(8, 2, 256), b=_count(1, 1, 255)),
)
SPRT = SprtFamily("sprt", SOFT, WaldBound("upper"), _with_order(d=dwell(2.4), lower=_lower(-0.5)))
SPRT_VISIT = SprtFamily(
    "sprt-visit", VISIT, WaldBound("upper"), _with_order(d=dwell(0.5), lower=_lower(-1.0), span=SPAN)
)
