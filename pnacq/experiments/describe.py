"""A design in a receiver's terms, and as a CONFIG."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from pnacq.dsp import detector, losses
from pnacq.experiments.catalogue import is_own
from pnacq.experiments.design import Design, Stage
from pnacq.experiments.options.base import Options
from pnacq.experiments.options.scenario import is_file
from pnacq.experiments.output.folder import claim_folder, settings_of
from pnacq.experiments.output.result import shown, table, text
from pnacq.experiments.own_policy import stored_name
from pnacq.experiments.scenario import Scenario

PHASE_WORDS = {
    "dwell": ", phase steady for a dwell",
    "visit": "",
    "search": ", phase steady for the search",
    "known": ", phase known",
}


@dataclass(frozen=True)
class StageFigures:
    d: float
    looks: int
    dwell_s: float  # all its looks
    dwell_samples: int
    snr_db: float
    alpha: float
    beta: float
    threshold: float


def stage_figures(design: Design) -> list[StageFigures]:
    def figures(stage: Stage) -> StageFigures:
        hard = math.isfinite(stage.threshold)
        beta = detector.miss(design.expected_d(stage), stage.threshold, stage.looks) if hard else math.nan
        length = stage.looks * stage.seconds, stage.looks * design.samples(stage.d)
        return StageFigures(
            stage.d, stage.looks, *length, detector.snr_db(stage.d), stage.alpha, beta, stage.threshold
        )

    return [figures(stage) for stage in design.stages]


def losses_db(design: Design) -> dict[str, float]:
    """What each impairment takes from the mean signal-to-noise ratio of the longest coherent sum."""
    scenario, seconds = design.scenario, design.coherent_seconds
    offset = scenario.timing_offset
    shares = {
        "timing": losses.timing(scenario.cells_per_chip) if offset is None else (1 - abs(offset)) ** 2,
        "frequency": design.frequency_share(seconds),
        **design.changing_shares(seconds),
        "interference": 1 / scenario.noise_rise,
        "quantisation": scenario.efficiency * scenario.noise_rise,
    }
    return {name: -10 * math.log10(max(share, 1e-30)) for name, share in shares.items() if share < 1 - 1e-12}


def scenario_line(scenario: Scenario) -> str:
    given = scenario.options
    prior = given.prior if isinstance(given.prior, str) and not is_file(given.prior) else "listed"
    code = f" of {given.code}" if given.code else ""
    strength = "{:g} to {:g}".format(*given.cn0_range) if given.cn0_range else f"{scenario.cn0_dbhz:g}"
    truly = "" if given.true_cn0 is None else f" (truly {given.true_cn0:g})"
    correlators = given.correlators if given.doppler else min(given.correlators, scenario.timings)
    bank = f", {correlators} correlators" if correlators > 1 else ""
    phase = PHASE_WORDS[given.phase]
    return f"{scenario.timings} cells{code}, {prior} prior, C/N0 {strength} dB-Hz{truly}{bank}{phase}"


def parameter_line(parameters: Mapping[str, Any]) -> str:
    """Levels near 1 keep the digits that matter."""

    def digits(name: str, value: Any) -> str:
        return (
            f"1-{1 - value:.3g}"
            if name.endswith("level")
            else f"{value:.4g}"
            if isinstance(value, float)
            else value
        )

    plain = {"looks": 1, "looks2": 1, "looks3": 1, "order": "straight", "leave": 0}
    return " ".join(
        f"{name}={digits(name, value)}" for name, value in parameters.items() if plain.get(name) != value
    )


def design_report(design: Design) -> RenderableType:
    """Ready to set a receiver by."""
    rows = [list(vars(stage).values()) for stage in stage_figures(design)]
    columns = ["d", "looks", "dwell, s", "samples", "SNR, dB", "alpha", "beta", "threshold"]
    lines = [f"Samples are at {design.scenario.sample_rate:.10g} a second; d and SNR are of one look."]
    if design.kind.evidence == "hard":
        lines.append("The threshold is in mean noise energies of one look, and alpha is per cell and dwell.")
    else:
        columns, rows = columns[:5], [row[:5] for row in rows]
    if design.strictness_given:
        lines.append(f"Its strictness is given, so success = {design.success:.12g} only judges it.")
    if design.bins > 1:
        lines.append(f"{design.bins} Doppler bins of {shown(design.bin_hz)} Hz make {design.cells} cells.")
    if lost := losses_db(design):
        lines.append(
            "Mean losses: " + ", ".join(f"{name} {loss:.2f} dB" for name, loss in lost.items()) + "."
        )
    heading = f"{design.policy}: {parameter_line(design.parameters)}\n{scenario_line(design.scenario)}"
    return Group(text(heading, "bold"), table(None, columns, rows), text("\n".join(lines)))


def stored_settings(options: Options, scenario: Scenario) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The options as a CONFIG holds them, and the files of weights that go beside it."""
    settings, files = settings_of(options), {}
    for name in ("prior", "true_prior", "cell_alpha", "cell_beta"):
        if is_file(settings.get(name)) or (isinstance(settings.get(name), tuple) and scenario.timings > 100):
            settings[name] = f"{name}.csv"
            files[settings[name]] = getattr(scenario, name)
    if is_own(policy := settings.get("policy")) and not isinstance(policy, list):
        settings["policy"] = stored_name(settings["policy"])
    return settings | {"cells": scenario.timings}, files


def open_folder(out: Path | None, options: Options, scenario: Scenario, **settled: Any) -> list[Path]:
    """Claim `out` with all that is needed to run the job again. Returns the files written."""
    if out is None:
        return []
    settings, weights = stored_settings(options, scenario)
    files = [claim_folder(out, settings | settled)]
    for name, values in weights.items():
        files.append(out / name)
        files[-1].write_text("".join(f"{value!r}\n" for value in values.tolist()), encoding="utf-8")
    return files
