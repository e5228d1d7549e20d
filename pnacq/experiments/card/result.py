"""What came through the card, beside what theory says."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group, RenderableType

from pnacq.arrays import Floats
from pnacq.dsp.detector import miss
from pnacq.errors import InputError
from pnacq.experiments.card.bench import Bench, Run
from pnacq.experiments.engine.intervals import Interval, share_of
from pnacq.experiments.engine.tally import Tally
from pnacq.experiments.exact.visits import wrong_answer
from pnacq.experiments.model.design import Design
from pnacq.experiments.results.base import NOT_IN_JSON, footer, shown, table, text
from pnacq.experiments.results.describe import design_report, scenario_line
from pnacq.experiments.results.measurement import Measurement, measurement
from pnacq.experiments.results.moment import Moment
from pnacq.experiments.results.prediction import Prediction
from pnacq.experiments.results.promise import warnings
from pnacq.experiments.results.sweep import Point, Sweep
from pnacq.hw.audio.band import Band
from pnacq.hw.audio.calibration import EARLY, decibels
from pnacq.hw.audio.front_end import Scores
from pnacq.hw.audio.survey import Processing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class AudioMeasurement(Measurement):
    """One design's trials through a card, with the detector's error rates and the theory's values."""

    exact: Prediction | None
    # Of the first stage, over every cell in every dwell. NaN where there is no threshold.
    measured_alpha: float
    measured_alpha_ci: Interval
    measured_beta: float
    measured_beta_ci: Interval
    exact_alpha: float  # With the code's sidelobes: `exact.alpha` is that of noise alone.
    exact_beta: float
    scores: Scores
    # The two kinds of wrong lock.
    echo_locks: int
    false_locks: int
    discarded_trials: int

    def compared(self) -> RenderableType:
        """A table of measured beside calculated."""
        exact = self.exact
        theory = {"alpha": self.exact_alpha, "beta": self.exact_beta}
        if exact:
            theory |= {
                "p_correct": exact.p_correct,
                "p_wrong, counted": exact.p_wrong,
                "mean dwells": exact.mean_dwells,
                "mean energy (T·L)": exact.mean_energy,
                "mean time, s": exact.mean_time_s,
            }
        rates = [
            ("alpha", self.measured_alpha, self.measured_alpha_ci),
            ("beta", self.measured_beta, self.measured_beta_ci),
        ]
        rows = [
            (name, value, f"{shown(low)} to {shown(high)}", theory.get(name))
            for name, value, (low, high) in (rates if self.scores.true_tests else []) + self.rows()
        ]
        source = "calculated" if exact and exact.approximation else "exact"
        if self.trials == 1:
            rows = [
                (name.removeprefix("mean "), one, "", mean) for name, one, _, mean in rows if "mean" in name
            ]
            return table("\nOne trial", ["", "measured", "", f"{source} mean"], rows)
        return table(f"\n{self.trials} trials", ["", "measured", "95 % interval", source], rows)

    def counted(self) -> str:
        """How the trials ended, in words."""
        others = {name.replace("_", " "): count for name, count in self.counts.items()}
        others["false locks that cost a penalty"] = others.pop("false locks")
        del others["wrong"]
        counts = {"right": others.pop("right"), "on an echo": self.echo_locks, "false": self.false_locks}
        counts |= {name: count for name, count in others.items() if count}
        words = ", ".join(f"{count} {name}" for name, count in counts.items())
        return f"{words}; {self.discarded_trials} discarded"


@dataclass(frozen=True, kw_only=True)
class Calibrated:
    """The link as the first calibration found it, and as it was during the trials."""

    card: str
    sample_rate_hz: int
    latency_s: float
    drift_ppm: float
    gain_db: float  # Of the strongest path.
    strongest_path_share: float  # Of the power of all paths.
    noise_dbfs: float  # The input's own, in the link's band.
    cn0_dbhz: float
    measured_cn0_dbhz: float
    glitches: int
    clipped_samples: int
    preset: str
    carrier_hz: float
    link_band_hz: tuple[float, float]
    band_hz: tuple[float, float]  # That the path carries.
    input_processing: Processing | None
    band: Band = field(metadata=NOT_IN_JSON, repr=False)
    audio_s: float
    # The measured impulse response: seconds after the strongest path, and power over that path's.
    response: tuple[Floats, Floats] = field(metadata=NOT_IN_JSON, repr=False)

    def link_line(self) -> str:
        """All this in a few lines for a report."""
        heard = self.measured_cn0_dbhz  # NaN if no trial had a signal.
        in_trials = "" if math.isnan(heard) else f" and {heard:.2f} in the trials"
        return (
            f"Through {self.card} at {self.sample_rate_hz} Hz: delay {self.latency_s * 1e3:.2f} ms "
            f"({self.latency_s * self.sample_rate_hz:.1f} samples), drift {self.drift_ppm:z.1f} ppm, "
            f"{self.glitches} glitch{'es' * (self.glitches != 1)}.\n"
            f"The strongest path has a gain of {self.gain_db:z.1f} dB and {self.strongest_path_share:.0%} of "
            f"the power. The input's own noise is {self.noise_dbfs:.0f} dBFS.\n"
            f"C/N0 {self.cn0_dbhz:.2f} dB-Hz by calibration{in_trials}. "
            f"It all took {self.audio_s:.1f} s of sound."
        )


@dataclass(frozen=True)
class Racer:
    policy: str
    mean_time_s: float
    mean_dwells: float
    right: int


@dataclass(frozen=True, kw_only=True)
class Loopback(AudioMeasurement, Calibrated):
    """With several d, the values at the top are those of the fastest, and `points` has them all.

    So it is in a race.
    """

    points: list[Point]
    theory_fits: bool | None  # None where there is nothing to compare with.
    notes: list[str]
    race: list[Racer]  # Empty unless two policies raced. The winner comes first.
    sweep: Sweep | None = field(metadata=NOT_IN_JSON, repr=False)
    moment: Moment | None = field(metadata=NOT_IN_JSON, repr=False, compare=False)  # The demo's last.

    def report(self) -> RenderableType:
        if self.sweep:
            return self.sweep.report()
        return Group(
            *warnings([self.shortfall]),
            *([text(self.title, "bold")] if self.title else []),
            *(
                self._race()
                if self.race
                else [design_report(self.design), self.compared(), text(f"Locks: {self.counted()}.")]
            ),
            footer([self.link_line(), *self.notes], self.files),
        )

    def _race(self) -> list[RenderableType]:
        first, second = self.race
        rows = [
            (each.policy, each.mean_time_s, each.mean_dwells, f"{each.right} of {self.trials}")
            for each in self.race
        ]
        share = first.mean_time_s / second.mean_time_s
        how = f"in {share:.0%} of the time" if share <= 1 else f"since {second.policy} errs too often"
        verdict = f"{first.policy} wins, {how}"
        return [
            text(scenario_line(self.design.truth), "bold"),
            table(None, ["policy", "time, s", "dwells", "right"], rows),
            text(
                f"{verdict if first.right else 'Neither locked rightly'}; {self.discarded_trials} discarded."
            ),
        ]

    def demo_figure(self) -> "Figure":
        """The posterior, the energies, the spectrum and the peak, at the end of a demo."""
        from pnacq.experiments.figures.demo import demo_figure

        if self.moment is None:
            raise InputError("only a demo has this figure: give demo=True")
        return demo_figure(self.moment)

    def plot_band(self, ax: "Axes | None" = None) -> "Axes":
        """The path's gain against frequency."""
        from pnacq.experiments.figures.loopback import plot_band

        return plot_band(self, ax)

    def plot_response(self, ax: "Axes | None" = None) -> "Axes":
        """The measured impulse response."""
        from pnacq.experiments.figures.loopback import plot_response

        return plot_response(self, ax)


def on_card(design: Design, tally: Tally) -> dict[str, Any]:
    """The fields of a Measurement. Nothing vouches for the model of a real link, nor so for the posterior."""
    return dict(vars(measurement(design, tally, "simpy", "audio", as_modelled=False)))


def audio_measurement(run: Run) -> AudioMeasurement:
    design, scores = run.design, run.scores
    alpha, alpha_ci = share_of(scores.false_alarms, scores.wrong_tests)
    beta, beta_ci = share_of(scores.misses, scores.true_tests)
    stage, strength, exact = design.stages[0], design.truth.strengths[0], (math.nan, math.nan)
    if math.isfinite(stage.threshold):
        exact = wrong_answer(design, strength)[0, 0], miss(stage.d * strength, stage.threshold, stage.looks)
    return AudioMeasurement(
        **on_card(design, run.tally),
        exact=run.exact,
        measured_alpha=alpha,
        measured_alpha_ci=alpha_ci,
        measured_beta=beta,
        measured_beta_ci=beta_ci,
        exact_alpha=float(exact[0]),
        exact_beta=float(exact[1]),
        scores=scores,
        echo_locks=run.echo_locks,
        false_locks=run.tally.wrong - run.echo_locks,
        discarded_trials=run.discarded,
    )


def calibrated(bench: Bench) -> Calibrated:
    receiver, connection = bench.receiver, bench.connection
    assert connection.band
    found, tape, levels = receiver.first_calibration, receiver.tape, receiver.levels
    strongest, chip_rate = abs(found.paths.strongest) ** 2, tape.link.chip_rate_hz
    return Calibrated(
        card=tape.card.name,
        sample_rate_hz=tape.rate,
        latency_s=found.latency_s,
        drift_ppm=receiver.drift_ppm,
        gain_db=decibels(strongest),
        strongest_path_share=strongest / found.paths.power,
        noise_dbfs=decibels(found.rest),
        cn0_dbhz=receiver.cn0_dbhz,
        measured_cn0_dbhz=decibels(levels.signal / levels.noise * chip_rate),
        glitches=receiver.glitches + (connection.path.glitches if connection.path else 0),
        clipped_samples=connection.clipped,
        audio_s=receiver.seconds,
        preset=str(bench.plan.options.preset),
        carrier_hz=tape.link.carrier_hz,
        link_band_hz=tape.link.band_hz,
        band_hz=connection.band.edges_hz,
        input_processing=connection.processing,
        band=connection.band,
        response=(
            (np.arange(len(found.response)) - EARLY) / chip_rate,
            np.abs(found.response) ** 2 / strongest,
        ),
    )
