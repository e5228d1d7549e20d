"""`pnacq roc`: the detector alone."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group, RenderableType

from pnacq.arrays import Floats
from pnacq.dsp import detector
from pnacq.dsp.cfar import EnergyLaw
from pnacq.errors import InputError
from pnacq.experiments.families.operating_point import HIGHEST_D, operating_point, single_dwell
from pnacq.experiments.model.truth import Truth
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.roc import RocOptions
from pnacq.experiments.options.truth import truth_from
from pnacq.experiments.results.base import Result, footer, table
from pnacq.experiments.results.describe import losses_db
from pnacq.experiments.store.folder import claim_folder, settings_of, write_csv
from pnacq.search.first_yes import alpha_for_false_lock, false_lock

if TYPE_CHECKING:
    from pnacq.experiments.recordings.noise import Noise

DEFAULT_ALPHA, DEFAULT_NOISE_ALPHA, DEFAULT_BETA = 1e-6, 1e-3, 0.1
CURVE_POINTS = 61


@dataclass(frozen=True)
class Roc(Result):
    d: float
    expected_d: float  # what the impairments leave of it, as a root mean square
    losses_db: dict[str, float]
    alpha: float  # per cell
    beta: float
    looks: int
    snr_db: float
    threshold: float
    pd: float
    dwell_s: float  # of one look, at cn0_dbhz
    cn0_dbhz: float
    cells: int
    false_alarm: float  # of any false alarm in one pass over the cells
    cfar: int | None
    cfar_loss_db: float | None
    noise: "Noise | None"
    title: str | None
    notes: list[str]
    files: list[Path] = field(default_factory=list)

    @property
    def kept(self) -> float:
        """The share of d that the impairments leave in a look of this length. The curves keep to it."""
        return self.expected_d / self.d if self.d else 1.0

    def pd_against_alpha(self, gain_db: float = 0.0) -> tuple[Floats, Floats]:
        """The receiver operating characteristic at this SNR, or at `gain_db` more."""
        alphas = np.geomspace(max(min(self.alpha / 1000, 1e-6), 1e-300), 1, CURVE_POINTS)
        return alphas, _detection(self.expected_d * 10 ** (gain_db / 20), alphas, self.looks, self.cfar)

    def pd_against_snr(self, *, known_noise: bool = False) -> tuple[Floats, Floats]:
        """SNR in dB, and pd at this alpha. `known_noise` gives the curve that CFAR falls short of."""
        alpha = max(self.alpha, 1e-300)
        rise = detector.snr_db(detector.required_d(alpha, (1 - alpha) / 2, self.looks) / max(self.kept, 1e-4))
        own = self.snr_db if self.d else rise
        high = max(rise + 6 + (self.cfar_loss_db or 0), own + 2)
        snr_db = np.linspace(min(rise - 10, own - 2), high, CURVE_POINTS)
        reference = None if known_noise else self.cfar
        return snr_db, _detection(self.kept * detector.d_from_snr_db(snr_db), alpha, self.looks, reference)

    def alpha_against_threshold(self) -> tuple[Floats, Floats]:
        """The false alarms of white Gaussian noise, over the thresholds that matter here."""
        highest = max(1.2 * self.threshold, self.noise.statistics[-1] if self.noise else 0)
        thresholds = np.linspace(0, highest, 4 * CURVE_POINTS)
        return thresholds, EnergyLaw(self.cfar).false_alarm(thresholds, self.looks)

    def report(self) -> RenderableType:
        unit = f"the noise energy of one look, averaged over {self.cfar} other cells" if self.cfar else ""
        rows: list[tuple[str, object, str]] = [
            ("d", self.d, "of one look"),
            ("SNR", self.snr_db, "dB in one look"),
            ("dwell", self.dwell_s, f"s for one look at {self.cn0_dbhz:g} dB-Hz"),
            ("looks", self.looks, ""),
            ("threshold", self.threshold, f"times {unit or 'the mean noise energy of one look'}"),
            ("alpha", self.alpha, "chance of a false alarm, per cell"),
            ("false alarm", self.false_alarm, f"chance of any, per search: one pass over {self.cells} cells"),
            ("beta", self.beta, "chance of a miss"),
            ("pd", self.pd, "chance of detection"),
        ]
        rows += [(f"{name} loss", loss, "dB, on average") for name, loss in self.losses_db.items()]
        if self.losses_db:
            rows.append(("expected d", self.expected_d, "after the losses, which gives beta"))
        if self.cfar:
            rows.append(("CFAR loss", self.cfar_loss_db, "dB more SNR than with the noise power known"))
        parts = [table(self.title or "Energy detector in white Gaussian noise", [], rows)]
        parts += [table("In the recording", [], _noise_rows(self.noise))] if self.noise else []
        return Group(*parts, footer(self.notes, self.files))


def roc(config: Config = None, **given: Any) -> Roc:
    """Any two of d, alpha and beta give the third. With `noise`, measure a recording's false alarms too.

    >>> round(roc(alpha=1e-6, pd=0.9).snr_db, 2)
    13.18
    """
    options = RocOptions.load(config, given)
    truth = truth_from(link) if (link := options.link) else None
    d, point, notes = _operating_point(options, truth)
    design = single_dwell(truth, d, options.looks) if truth and d else None
    if design and design.bins > 1:
        notes.append(f"A look of this length needs {design.bins} Doppler bins: count them all in --cells.")
    noise = None
    if options.noise:
        from pnacq.experiments.recordings.noise import despread, measure

        noise = measure(despread(options), options, point.alpha, point.threshold)
        notes += _verdict(noise, point.alpha)
    result = Roc(
        **point._replace(d=d)._asdict(),
        expected_d=point.d,
        losses_db=losses_db(design) if design else {},
        snr_db=detector.snr_db(d),
        dwell_s=d**2 / 2 / 10 ** (options.cn0 / 10),
        cn0_dbhz=options.cn0,
        cells=options.cells,
        false_alarm=false_lock(point.alpha, options.cells),
        cfar=options.cfar,
        cfar_loss_db=_loss_db(point) if options.cfar else None,
        noise=noise,
        title=options.title,
        notes=notes,
    )
    if options.out:
        result.files.append(claim_folder(options.out, settings_of(options)))
        result.files.extend(_save(result, options.out))
    return result


def _operating_point(
    options: RocOptions, truth: Truth | None
) -> tuple[float, detector.OperatingPoint, list[str]]:
    """d before any losses, the point that the options fix after them, and a note on each default taken."""
    d, alpha, beta, notes = options.d, options.alpha, options.beta, []
    if options.snr_db is not None:
        d = detector.d_from_snr_db(options.snr_db)
    if options.dwell is not None:
        d = math.sqrt(2 * 10 ** (options.cn0 / 10) * options.dwell)
        if d > HIGHEST_D:
            raise InputError(f"--dwell is in seconds, and {options.dwell:g} s gives d = {d:.3g}, above 1e5")
    if options.false_alarm is not None:
        alpha = alpha_for_false_lock(options.false_alarm, options.cells)
    if options.threshold is not None:
        alpha = EnergyLaw(options.cfar).false_alarm(options.threshold, options.looks)
        if not 1e-300 <= alpha < 1:
            raise InputError(
                f"threshold = {options.threshold:g}: noise {'always' if alpha == 1 else 'never'} crosses it"
            )
    if options.pd is not None:
        beta = 1 - options.pd
    if alpha is None and (d is None or beta is None):
        alpha = DEFAULT_NOISE_ALPHA if options.noise else DEFAULT_ALPHA
        notes.append(f"alpha = {alpha:g} per cell is a default: set --alpha, or --false-alarm per search.")
    if d is None and beta is None:
        beta = DEFAULT_BETA
        notes.append(f"pd = {1 - beta:g} is a default: set --pd, --d or --snr-db.")

    return *operating_point(truth, EnergyLaw(options.cfar), d, alpha, beta, options.looks), notes


def _detection(d: float | Floats, alpha: float | Floats, looks: int, reference: int | None) -> Any:
    law = EnergyLaw(reference)
    return law.detection(d, law.threshold_for(alpha, looks), looks)


def _loss_db(point: detector.OperatingPoint) -> float | None:
    """Undefined with no signal to speak of, or where alpha or beta has underflowed."""
    if min(point.alpha, point.beta) < 1e-300 or point.pd - point.alpha < 1e-12:
        return None
    return 20 * math.log10(point.d / detector.required_d(point.alpha, point.beta, point.looks))


def _noise_rows(noise: "Noise") -> list[tuple[str, object, str]]:
    def span(ends: tuple[float, float] | None) -> str:
        return f"95 % interval {ends[0]:.4g} to {ends[1]:.4g}" if ends else "too short to tell"

    where = f"{noise.chip_rate_hz:g} chips/s, carrier {noise.carrier_hz:g} Hz"
    return [
        ("measured", noise.duration_s, f"s in looks of {noise.dwell_s:.4g} s; {noise.code} at {where}"),
        ("false alarms", noise.false_alarms, f"in {noise.tests} tests at the threshold above"),
        ("measured alpha", noise.measured_alpha, f"per cell; {span(noise.measured_alpha_ci)}"),
        ("threshold for alpha", noise.threshold, span(noise.threshold_ci)),
    ]


def _verdict(noise: "Noise", alpha: float) -> list[str]:
    low, high = noise.measured_alpha_ci
    notes = []
    if noise.dwells_left_out:
        notes.append(f"{noise.dwells_left_out} dwells are silent or hold NaN, and were left out.")
    if alpha < low:
        notes.append("The recording gives more false alarms than white Gaussian noise would.")
    elif alpha > high:
        notes.append("The recording gives fewer false alarms than white Gaussian noise would.")
    if noise.threshold_ci:
        notes.append(
            f"To stay at or below alpha in noise like this, set the threshold to {noise.threshold_ci[1]:.4g}."
        )
    else:
        needed = f"about {noise.duration_needed_s:.2g} s or more"
        notes.append(
            f"The recording is too short to find a threshold for alpha = {alpha:.3g}: that takes {needed}."
        )
    return notes


def _save(result: Roc, folder: Path) -> list[Path]:
    from pnacq.experiments.figures.roc import figure_of_curves, plot_noise
    from pnacq.experiments.figures.style import save

    def csv(name: str, **columns: Floats) -> Path:
        rows = zip(*columns.values(), strict=True)
        return write_csv(folder / name, (dict(zip(columns, row, strict=True)) for row in rows))

    alphas, pd_by_alpha = result.pd_against_alpha()
    snr_db, pd_by_snr = result.pd_against_snr()
    files = [
        csv("roc.csv", alpha=alphas, pd=pd_by_alpha),
        csv("detection.csv", snr_db=snr_db, d=detector.d_from_snr_db(snr_db), pd=pd_by_snr),
        save(figure_of_curves(result), folder / "roc.png"),
    ]
    if result.noise:
        thresholds, white = result.alpha_against_threshold()
        measured = result.noise.rate_above(thresholds)
        files.append(csv("noise.csv", threshold=thresholds, alpha=white, measured_alpha=measured))
        files.append(save(plot_noise(result), folder / "noise.png"))
    return files
