"""From options to the scenario that the receiver assumes, and the truth that it meets."""

import math
from typing import Any

import numpy as np

from pnacq.arrays import Floats
from pnacq.dsp.chips import SIMULATED
from pnacq.dsp.codes.names import radio_frequency
from pnacq.errors import InputError
from pnacq.experiments.families import built_in
from pnacq.experiments.model.impairments import impairments_of
from pnacq.experiments.model.scenario import MAIN_PEAK_PULL_IN, MAIN_PEAK_SAMPLES, USUAL_PULL_IN, Scenario
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.code import NamedCode, one_code, relatives_of
from pnacq.experiments.options.scenario import ScenarioOptions, is_file
from pnacq.experiments.prior_file import read_prior
from pnacq.search import priors
from pnacq.search.priors import MAX_CELLS

DEFAULT_CELLS, DEFAULT_CN0 = 100, 45.0


def truth_from(options: ScenarioOptions, cells_per_chip: int | None = None) -> Truth:
    """Files of weights are read, and the options are checked against each other.

    Impairments that the command does not offer are off. `cells_per_chip` is for one that sets its own.
    """
    values = dict(options)
    per_chip, offset = values.get("cells_per_chip", cells_per_chip), values.get("timing_offset")
    shape, pull_in = SIMULATED[values.get("pulse", "rect")], values.get("pull_in", USUAL_PULL_IN)
    samples = per_chip or 1
    if shape.has_side_peaks:
        per_chip = per_chip or MAIN_PEAK_SAMPLES
        samples = max(math.lcm(per_chip, 2), MAIN_PEAK_SAMPLES)
        pull_in = MAIN_PEAK_PULL_IN if pull_in == USUAL_PULL_IN else pull_in
    doppler, hertz = values.get("doppler") or 0.0, values.get("frequency_offset")
    cell_alpha, cell_beta = (_chances(name, getattr(options, name)) for name in ("cell_alpha", "cell_beta"))
    prior, true_prior = _listed(options.prior), _listed(options.true_prior)
    listed = {"prior": prior, "true-prior": true_prior, "cell-alpha": cell_alpha, "cell-beta": cell_beta}
    code = one_code(options.code) if options.code else None
    cells = _cells(
        options, code, per_chip or 1, {name: len(each) for name, each in listed.items() if each is not None}
    )
    if true_prior is None and options.true_prior is not None:
        true_prior = _named(options.true_prior, cells)
    usual_cn0 = sum(options.cn0_range) / 2 if options.cn0_range else DEFAULT_CN0
    scenario = Scenario(
        prior=_named(options.prior, cells) if prior is None else prior,
        prior_name=str(options.prior) if prior is None else "listed",
        code_name=code.name if code else None,
        chips=code.chips if code else None,
        relatives=relatives_of(code, values.get("users", 0)) if code else (),
        cn0_dbhz=usual_cn0 if options.cn0 is None else options.cn0,
        cn0_range=options.cn0_range,
        chip_rate=options.chip_rate,
        samples_per_chip=options.samples_per_chip or samples,
        shape=shape,
        phase=options.phase,
        correlators=options.correlators,
        switch_time=options.switch_time,
        min_dwell=options.min_dwell,
        penalty=options.penalty,
        deadline=options.deadline,
        p_present=options.p_present,
        cell_alpha=cell_alpha,
        cell_beta=cell_beta,
        cells_per_chip=per_chip or 1,
        between_cells=per_chip is not None,
        timing_offset=0.0 if offset is None and per_chip is None else offset,
        doppler=doppler,
        frequency_offset=0.0 if doppler else hertz or 0.0,
        rf=(values["rf"] or radio_frequency(code.name if code else None)) if "rf" in values else None,
        pull_in=pull_in,
        given_pull_in_hz=values.get("pull_in_hz"),
        parallel=bool(doppler) and _is_parallel(values),
        cfar=values.get("cfar"),
        impairments=impairments_of(values),
    )
    _check(scenario, hertz or 0.0)
    return Truth(scenario, options.true_cn0, true_prior, hertz if doppler else None)


def _is_parallel(values: dict[str, Any]) -> bool:
    """By default only if a policy that is named needs it."""
    if values.get("doppler_search"):
        return bool(values["doppler_search"] == "parallel")
    named = values.get("policy")
    families = map(built_in, named if isinstance(named, list) else [named])
    return any(family and family.needs_all_frequencies for family in families)


def _cells(options: ScenarioOptions, code: NamedCode | None, per_chip: int, sizes: dict[str, int]) -> int:
    """The timings to search. `sizes` are those of the lists that have a value for each."""
    code_cells = len(code.chips) * per_chip if code else 0
    cells = options.cells or next(iter(sizes.values()), code_cells or DEFAULT_CELLS)
    for name, size in sizes.items():
        if size != cells:
            raise InputError(f"{name} has {size} values, but there are {cells} cells")
    if code and cells > code_cells:
        raise InputError(f"{cells} cells are more than the {code_cells} that {code.name} has")
    return cells


def _listed(weights: str | tuple[float, ...] | None) -> Floats | None:
    if isinstance(weights, tuple):
        return priors.normalised(weights)
    return read_prior(weights) if weights is not None and is_file(weights) else None


def _named(name: object, cells: int) -> Floats:
    match str(name).strip().lower().split(":"):
        case ["uniform"]:
            return priors.uniform(cells) if cells <= MAX_CELLS else np.broadcast_to(1 / cells, cells)
        case ["triangular"]:
            return priors.triangular(cells)
        case ["gaussian", sigma]:
            try:
                width = float(sigma)
            except ValueError:
                raise InputError(f"prior {name!r}: SIGMA should be a number of cells") from None
            return priors.gaussian(cells, width)
    raise InputError(f"prior {name!r} should be uniform, gaussian:SIGMA, triangular or a file")


def _chances(name: str, given: str | tuple[float, ...] | None) -> Floats | None:
    if given is None:
        return None
    values = read_prior(given, normalise=False) if isinstance(given, str) else np.array(given)
    outside = np.flatnonzero((values <= 0) | (values >= 1))
    if len(outside):
        cell = outside[0]
        raise InputError(f"{name.replace('_', '-')} of cell {cell} is {values[cell]:g}: not between 0 and 1")
    return values


def _check(scenario: Scenario, frequency_offset: float) -> None:
    if scenario.samples_per_chip % scenario.cells_per_chip:
        raise InputError(
            "samples-per-chip should be a multiple of cells-per-chip, so that cells lie on samples"
        )
    if scenario.shape.has_side_peaks:
        if scenario.samples_per_chip % 2 or scenario.samples_per_chip < MAIN_PEAK_SAMPLES:
            raise InputError(f"boc chips need an even samples-per-chip, of {MAIN_PEAK_SAMPLES} or more")
        if scenario.pull_in > MAIN_PEAK_PULL_IN:
            raise InputError(
                f"with boc chips, pull-in is at most {MAIN_PEAK_PULL_IN}: a lock on a side peak is false"
            )
    if abs(scenario.timing_offset or 0) > 0.5 / scenario.cells_per_chip:
        raise InputError(f"timing-offset is at most half a cell: {0.5 / scenario.cells_per_chip:g} chips")
    if scenario.cn0_range and not -30 <= scenario.cn0_range[0] < scenario.cn0_range[1] <= 150:
        raise InputError("cn0-range should be LOW:HIGH, with -30 <= LOW < HIGH <= 150 dB-Hz")
    scenario.refuse_if_aliased(max(scenario.doppler, abs(frequency_offset)))
    if scenario.rf and scenario.rf < 10 * max(
        scenario.doppler, abs(frequency_offset), scenario.chip_rate / 10
    ):
        raise InputError(f"rf = {scenario.rf:g} is in Hz: at least the chip rate, and ten times the Doppler")
    for impairment in scenario.impairments.each:
        impairment.check(scenario)
    if (scenario.impaired or scenario.cfar) and scenario.errors_by_cell:
        other = "the impairments" if scenario.impaired else "cfar"
        raise InputError(f"cell-alpha and cell-beta already say what each cell does: leave out {other}")
