"""A design in a receiver's terms."""

import math
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.filesize import decimal

from pnacq.dsp import detector, losses
from pnacq.experiments.families.parameters import Parameter
from pnacq.experiments.model.design import Design, Stage
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.results.base import shown, table, text

PHASE_WORDS = {
    "dwell": ", phase steady for a dwell",
    "visit": "",
    "search": ", phase steady for the search",
    "known": ", phase known",
}


@dataclass(frozen=True)
class StageSummary:
    """One kind of dwell, as a receiver is set by it."""

    d: float
    looks: int
    dwell_s: float  # all its looks
    dwell_samples: int
    snr_db: float
    alpha: float
    beta: float
    threshold: float


def stage_summaries(design: Design) -> list[StageSummary]:
    def summary(stage: Stage) -> StageSummary:
        hard = math.isfinite(stage.threshold)
        beta = (
            design.scenario.law.miss(design.expected_d(stage), stage.threshold, stage.looks)
            if hard
            else math.nan
        )
        return StageSummary(
            d=stage.d,
            looks=stage.looks,
            dwell_s=stage.looks * stage.seconds,
            dwell_samples=stage.looks * design.samples(stage.d),
            snr_db=detector.snr_db(stage.d),
            alpha=stage.alpha,
            beta=beta,
            threshold=stage.threshold,
        )

    return [summary(stage) for stage in design.stages]


def losses_db(design: Design) -> dict[str, float]:
    """What each impairment takes from the mean signal-to-noise ratio of the longest coherent sum."""
    scenario, truth, seconds = design.scenario, design.truth, design.coherent_seconds
    shape, offset = scenario.shape, scenario.timing_offset
    shares = {
        "timing": losses.timing(scenario.cells_per_chip, 0, shape)
        if offset is None
        else shape.correlation(offset) ** 2,
        "frequency": design.frequency_share(seconds),
        "code drift": min(
            losses.code_drift(design.drift, stage.seconds * (design.span or 1), stage.looks, shape)
            for stage in design.stages
        ),
        **scenario.impairments.look_shares(seconds),
        "interference": 1 / truth.noise_rise,
        "quantisation": truth.efficiency * truth.noise_rise,
    }
    return {name: -10 * math.log10(max(share, 1e-30)) for name, share in shares.items() if share < 1 - 1e-12}


def scenario_line(truth: Truth) -> str:
    scenario = truth.scenario
    code = f" of {scenario.code_name}" if scenario.code_name else ""
    code += " with BOC chips" * scenario.shape.has_side_peaks
    strength = "{:g} to {:g}".format(*scenario.cn0_range) if scenario.cn0_range else f"{scenario.cn0_dbhz:g}"
    truly = "" if truth.other_cn0_dbhz is None else f" (truly {truth.other_cn0_dbhz:g})"
    correlators = scenario.correlators if scenario.doppler else min(scenario.correlators, scenario.timings)
    bank = f", {correlators} correlators" if correlators > 1 else ""
    link = f"C/N0 {strength} dB-Hz{truly}{bank}{PHASE_WORDS[scenario.phase]}"
    if scenario.cfar:
        link += f", CFAR on {scenario.cfar} cells"
    if scenario.doppler:
        drift = f"at {scenario.rf:g} Hz" if scenario.rf else "that does not move the code (no --rf)"
        link += f", Doppler of ±{scenario.doppler:g} Hz {drift}{', searched in parallel' * scenario.parallel}"
    return f"{scenario.timings} cells{code}, {scenario.prior_name} prior, {link}"


def parameter_line(design: Design) -> str:
    """Levels near 1 keep the digits that matter."""
    words = []
    for name, value in design.parameters.items():
        parameter = design.family.known.get(name, Parameter(None))
        if value != parameter.unremarkable:
            digits = f"{value:.4g}" if isinstance(value, float) else value
            words.append(f"{name}=1-{1 - value:.3g}" if parameter.near_one else f"{name}={digits}")
    return " ".join(words)


def _hand_over_lines(design: Design) -> list[str]:
    scenario, plan = design.scenario, design.hand_over
    if not plan:
        return []
    looks = f"{plan.looks} looks" if plan.looks > 1 else "one look"
    pull_in = f"{scenario.pull_in:g} chips" + (
        f" and {shown(scenario.pull_in_hz)} Hz" if scenario.doppler else ""
    )
    lines = [f"The hand-over finds the peak to {pull_in}, in dwells of {looks} of {plan.seconds:.3g} s."]
    if scenario.doppler and scenario.rf and not scenario.parallel:
        fastest = abs(scenario.chips_a_cycle) * scenario.doppler
        lines.append(
            f"Doppler moves the code by up to {fastest:.3g} chips a second, and each replica follows its bin."
        )
    return lines


def design_report(design: Design) -> RenderableType:
    """Ready to set a receiver by."""
    rows = [list(vars(stage).values()) for stage in stage_summaries(design)]
    columns = ["d", "looks", "dwell, s", "samples", "SNR, dB", "alpha", "beta", "threshold"]
    lines = [f"Samples are at {design.scenario.sample_rate:.10g} a second; d and SNR are of one look."]
    if design.family.evidence.thresholded:
        lines.append("The threshold is in mean noise energies of one look, and alpha is per cell and dwell.")
        if count := design.scenario.cfar:
            lines.append(f"Each dwell estimates that energy afresh, with {count} more correlators.")
    else:
        columns, rows = columns[:5], [row[:5] for row in rows]
    if design.strictness_given:
        lines.append(f"Its strictness is given, so success = {design.success:.12g} only judges it.")
    if design.bins > 1:
        lines.append(f"{design.bins} Doppler bins of {shown(design.bin_hz)} Hz make {design.cells} cells.")
    if design.scenario.parallel:
        bins = ", then ".join(f"{stage.bins} bins of {stage.bin_hz:.4g} Hz" for stage in design.stages)
        partial_s = design.scenario.partial_s(design.sampled)
        lines.append(f"An FFT of partial sums of {partial_s:.3g} s tests {bins}.")
    if demands := design.family.demands(design):
        lines.append(
            f"Its {demands.weights} weights take {decimal(demands.memory_bytes)} of memory, and about "
            f"{demands.operations_a_second:.1e} operations a second."
        )
    lines += _hand_over_lines(design)
    if lost := losses_db(design):
        lines.append(
            "Mean losses: " + ", ".join(f"{name} {loss:.2f} dB" for name, loss in lost.items()) + "."
        )
    heading = f"{design.policy}: {parameter_line(design)}\n{scenario_line(design.truth)}"
    return Group(text(heading, "bold"), table(None, columns, rows), text("\n".join(lines)))
