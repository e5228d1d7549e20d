"""What a family answers for each of its policies. The answers here are those of the plainest one."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

from pnacq.dsp.evidence import Detector
from pnacq.dsp.spectra import NoSpectra, Spectra
from pnacq.errors import InputError, suggestion
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.analysis import Analysis
from pnacq.experiments.families.evidence import Evidence, detector_of, spectra_of
from pnacq.experiments.families.parameters import Parameter, Strictness, built_in_spelling
from pnacq.experiments.model.design import STAGE_SUFFIXES, Design, Parameters
from pnacq.experiments.model.scenario import TOO_TALL_SIDELOBE, Scenario
from pnacq.hw.front_end import FrontEnd
from pnacq.hw.simulated.transmitter import PHASES
from pnacq.hw.steering import FreeSteering, OnCells
from pnacq.search.belief import Belief, Trees, prior_trees
from pnacq.search.policies import Policy

UNLIMITED = 2**62  # a count that no search reaches


class Doubting(Protocol):
    def doubt(self, cell: int) -> float:
        """1 - the posterior of a lock."""


@dataclass(frozen=True)
class Demands:
    """What a policy asks of the hardware, beside its correlators."""

    weights: int
    memory_bytes: int
    operations_a_second: float


class Searcher(NamedTuple):
    policy: Policy
    detector: Detector
    spectra: Spectra | NoSpectra
    steering: FreeSteering | OnCells
    doubting: Doubting


@dataclass(frozen=True)
class Family:
    """An instance is one policy. `d`, `alpha`, `looks`, `span` and `passes` mean the same in all."""

    name: str
    evidence: Evidence
    strictness: Strictness | None
    parameters: Mapping[str, Parameter]  # but for the strictness, in the order in which results list them

    keeps_posterior: ClassVar[bool] = False  # the policy updates the belief that `build` is given
    shares_evidence: ClassVar[bool] = False  # it can take a dwell's evidence for the neighbours too
    quick_when_flat: ClassVar[bool] = False  # its calculation has closed forms for a flat prior
    solves_on_merged_prior: ClassVar[bool] = False  # first, and only then on all the cells
    keeps_own_posterior: ClassVar[bool] = False  # over more than the cells, in place of that belief
    needs_all_frequencies: ClassVar[bool] = False  # its Doppler search must be parallel
    patience: ClassVar[str] = "passes"  # the parameter that decides when it gives up
    demo_d: ClassVar[float | None] = None  # for one search that is shown, if its best d misses too often

    @property
    def user_class(self) -> type | None:
        """If it is a user's own."""
        return None

    # Its parameters.

    @cached_property
    def known(self) -> dict[str, Parameter]:
        """All that are built in, with the strictness."""
        return {
            **self.parameters,
            **({self.strictness.name: self.strictness.parameter} if self.strictness else {}),
        }

    @property
    def names(self) -> list[str]:
        """All that `--set` takes."""
        return list(self.known)

    @cached_property
    def dwell_names(self) -> tuple[str, ...]:
        """The d of each stage."""
        return tuple(f"d{suffix}" for suffix in STAGE_SUFFIXES if f"d{suffix}" in self.parameters)

    @property
    def finds_its_d(self) -> bool:
        """Whether the solver seeks the fastest d, as no one value is good for all scenarios."""
        return self.parameters["d"].start is None

    @property
    def is_strict_by_threshold(self) -> bool:
        """Whether `--alpha` and its like set the strictness."""
        return self.strictness is not None and self.strictness.name == "alpha"

    def spelling(self, key: str) -> str | None:
        """The name under which it takes `--set KEY`; None if it does not."""
        return name if (name := built_in_spelling(key)) in self.known else None

    def spelt(self, typed: Mapping[str, Any]) -> Parameters:
        """`typed`, under its own names."""
        for key in typed:
            if self.spelling(key) is None:
                hint = suggestion(key, self.names) or f"; it has {', '.join(self.names)}"
                raise InputError(f"{self.name} has no parameter {key!r}{hint}")
        return {str(self.spelling(key)): value for key, value in typed.items()}

    def checked(self, given: Parameters) -> Parameters:
        """Parameters under its own names, each in its range."""
        return {name: self.known[name].checked(name, value) for name, value in given.items()}

    def starts(self, given: Parameters) -> Parameters:
        """A value for each parameter, or None, that goes with those that are given."""
        return {name: parameter.start for name, parameter in self.parameters.items()}

    def real_link_starts(self, design: Design) -> Parameters:
        """Changes to those, beside the dwells, on a link that is not the textbook's."""
        return {}

    def defaults(self, design: Design, success: float) -> Parameters:
        """The values that follow from the scenario."""
        if "span" in self.parameters and (seconds := design.scenario.coherence_s) < math.inf:
            return {"span": max(math.floor(seconds / design.stages[0].seconds + 1e-9), 1)}
        return {}

    def unmet_needs(self, given: Parameters, p_present: float, *, tuned: bool) -> dict[str, str]:
        """As `Options.unmet_needs`, for its parameters. `tuned` says that `tune` may try other choices."""
        return {}

    def refusal(self, scenario: Scenario) -> str | None:
        """Why the scenario does not allow it, as the rest of a sentence that begins with its name."""
        coarse = scenario.shape.has_side_peaks and scenario.cells_per_chip == 1 and not scenario.circular
        if coarse and scenario.timing_offset is None and not self.needs_all_frequencies:
            return "needs 2 or more --cells-per-chip with boc chips: at a window's edge it may hear nothing"
        if PHASES.index(scenario.phase) < PHASES.index(phase := self.evidence.phase):
            return f"needs a carrier phase that holds for longer: give --phase {phase}, if yours does"
        if scenario.parallel and self.evidence.needs_lasting_phase:
            return "needs a phase that no bin of an FFT keeps: leave out --doppler-search"
        if scenario.doppler and self.evidence.knows_phase:
            return "needs the phase, which turns at an unknown rate in a Doppler search: use bayes-held"
        if scenario.cfar and not self.evidence.thresholded:
            return "has no threshold for --cfar to set"
        if not self.evidence.thresholded and scenario.tall_sidelobe > TOO_TALL_SIDELOBE:
            return "would take this code's tallest sidelobe for the signal: use a policy with a threshold"
        if scenario.errors_by_cell and (not self.evidence.thresholded or len(self.dwell_names) > 1):
            return "has no single alpha and beta to differ by cell"
        return None

    # Its search.

    def build(self, design: Design, belief: Belief) -> Policy:
        """The policy, with fresh state."""
        raise NotImplementedError

    def searcher(self, design: Design, belief: Belief, front: FrontEnd) -> Searcher:
        """The policy and all that serves it, with fresh state."""
        spectra = spectra_of(design)
        return Searcher(self.build(design, belief), detector_of(design, spectra), spectra, OnCells(), belief)

    def demands(self, design: Design) -> Demands | None:
        """Where they are large enough to matter."""
        return None

    def finds_the_peak(self, scenario: Scenario) -> bool:
        """Whether it needs no hand-over there."""
        return False

    def sweeps_evenly(self, design: Design) -> bool:
        """Whether it visits all cells alike, whatever the prior."""
        return False

    def picks_strongest_yes(self, design: Design) -> bool:
        """Whether it compares yeses, so that it knows more than a posterior kept from yes and no alone."""
        return design.correlators > 1 and self.evidence.thresholded

    def visits_in(self, design: Design, passes: int | None) -> int:
        """The visits in that many passes over all cells."""
        return UNLIMITED if passes is None else passes * design.cells

    # Its calculation, and its strictness where there is none.

    def why_not_calculable(self, design: Design) -> str | None:
        """What rules out even an approximate calculation."""
        return f"the policy {self.name}"

    def waiting_s(self, design: Design) -> float:
        """The longest time from a cell's dwell to the next use of it, if the policy goes elsewhere first."""
        return 0.0

    def analysis(self, design: Design) -> Analysis:
        raise NotCalculable(self.why_not_calculable(design))

    def first_looseness(self, design: Design, success: float) -> float:
        """Where the solver starts."""
        return (1 - success) / design.cells

    def chances_to_err(self, design: Design) -> float:
        """A bound on a search's false locks, over the looseness. It makes under two passes on average."""
        return 2 * design.cells

    def passes_by_bound(self, design: Design, success: float) -> int | None:
        """Enough to find the signal, if a bound says so where the calculation fails."""
        return None

    # What a study that the first release began must know.

    def changed_trials(self, design: Design) -> list[str]:
        """How the search itself has changed since then."""
        return []

    def was_solved_wrongly(self, design: Design) -> bool:
        return False

    # What `tune` may vary, beside the parameters that it turns by factors. `fixed` are the user's.

    def tuning_start(self, design: Design) -> Parameters:
        """Changes that put it in reach of those turns."""
        return {}

    def choices(self, design: Design, fixed: Collection[str]) -> list[Parameters]:
        """Settings to compare outright."""
        return []

    def neighbours(self, design: Design, fixed: Collection[str]) -> list[Parameters]:
        """Settings one step away, at each of which all else is fitted again."""
        return []

    def at_full_size(self, small: Design, full: Design, fixed: Collection[str]) -> Parameters:
        """Changes to parameters that were tuned on fewer cells."""
        return {}

    def more_patient(self, design: Design) -> Design:
        """The design that gives up half as late again."""
        return design.but(passes=math.ceil(1.5 * design.parameters["passes"]))


def trees_of(design: Design) -> Trees:
    """The prior as a `Belief` starts from it. Ask with `design.once`."""
    return prior_trees(design.prior)
