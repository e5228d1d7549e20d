"""Whether the theory fits what was measured, and what on the link may be why not."""

import math

import numpy as np

from pnacq.experiments.card.link import CardPlan
from pnacq.experiments.card.result import AudioMeasurement
from pnacq.experiments.engine.intervals import binomial_interval
from pnacq.experiments.results.base import shown
from pnacq.experiments.results.measurement import departures
from pnacq.experiments.results.sweep import FALSE_NOTE_CHANCE
from pnacq.hw.audio.front_end import ECHO
from pnacq.hw.audio.receiver import Receiver

UNSTEADY = 1.6  # Steady noise stays under this many times its mean in every hop: 13 standard deviations.
# From where a cause is worth naming. These are judgements, and decide only which notes are printed.
OFF_DB, TOO_QUIET_DB = 0.5, 3  # The noise's distance from its calibrated level.
LATE_SHARE = 0.05  # Of the paths' power, in echoes that come over a period late.
MANY_DISCARDED = 0.02  # Of the trials.


def diagnose(
    plan: CardPlan, receiver: Receiver, measured: list[AudioMeasurement]
) -> tuple[bool | None, list[str]]:
    """Whether the theory fits, if there is any to compare with, and notes for the user."""
    misfits = []
    for each in measured:
        if found := _misfits(each, FALSE_NOTE_CHANCE / (4 * len(measured))):
            where = f" at d = {each.design.stages[0].d:.4g}" * (len(measured) > 1)
            misfits.append(f"The theory does not fit{where}: {'; '.join(found)}.")
    causes = _causes(receiver, measured)
    comparable = any(each.exact or each.scores.true_tests for each in measured)
    if misfits:
        causes = [f"Likely cause: {cause}" for cause in causes or [_last_cause(measured[0])]]
    else:
        causes = [f"Beware: {cause}" for cause in causes]
        if comparable and measured[0].trials > 1:
            causes.insert(0, "Measurement and theory agree within sampling error.")
    if not plan.options.no_noise and receiver.cn0_dbhz < plan.link.cn0_dbhz - 0.01:
        causes.append(
            f"Noise and echoes allow only {receiver.cn0_dbhz:.1f} of the {plan.link.cn0_dbhz:g} dB-Hz asked "
            "for, even with no noise added: turn the speaker up, or bring the microphone closer."
        )
    return False if misfits else comparable or None, misfits + causes


def _misfits(measured: AudioMeasurement, chance: float) -> list[str]:
    """In words, what lies further from theory than `chance` allows."""
    exact, scores, found = measured.exact, measured.scores, []
    rates = [
        ("alpha", scores.false_alarms, scores.wrong_tests, measured.exact_alpha),
        ("beta", scores.misses, scores.true_tests, measured.exact_beta),
    ]
    for name, hits, tests, expected in rates:
        low, high = binomial_interval(hits, tests, chance / 2)
        if tests and not low <= expected <= high:
            found.append(f"{name} is {shown(hits / tests)}, not {shown(expected)}")
    if exact:
        return found + departures(measured, exact, chance)
    design = measured.design
    if design.family.keeps_posterior and design.scenario.p_present == 1:
        promised = design.looseness
        if binomial_interval(measured.tally.wrong, measured.trials, chance)[0] > promised:
            found.append(f"p_wrong is {shown(measured.p_wrong)}, where the level allows {shown(promised)}")
    return found


def _causes(receiver: Receiver, measured: list[AudioMeasurement]) -> list[str]:
    """In words, what the link did that the theory does not allow for."""
    found, levels, tape, causes = receiver.first_calibration, receiver.levels, receiver.tape, []
    if tape.clipped:
        causes.append(
            f"the input clipped in {tape.clipped} samples ({tape.clipped / tape.frames:.2%}). "
            "Lower --volume or the input's gain."
        )
    cells = measured[0].cells
    others = np.unique(np.arange(1 - cells, cells) % len(found.cells))[1:]
    gains = np.abs(found.cells[others] / found.cells[0])
    if echoes := np.count_nonzero(gains >= ECHO):
        late = found.paths.gains[found.paths.early + len(found.cells) :]
        wraps = np.sum(np.abs(late) ** 2) > LATE_SHARE * found.paths.power
        causes.append(
            f"echoes. {echoes} other timings in reach hold the code, the strongest at "
            f"{20 * math.log10(gains.max()):z.1f} dB, and the theory has it in one cell alone. "
            + ("They outlast the code: use --preset room." if wraps else "Bring the microphone closer.")
        )
    if levels.loudest_noise > UNSTEADY * levels.noise:
        causes.append(
            f"the noise is not steady. It rose {10 * math.log10(levels.loudest_noise / 2):.1f} dB over its "
            "calibrated level at times, as speech or music makes it."
        )
    elif levels.chips and abs(off := 10 * math.log10(max(levels.noise, 1e-12) / 2)) > OFF_DB:
        causes.append(
            f"the noise was {abs(off):.1f} dB {'over' if off > 0 else 'under'} what the threshold assumes. "
            + (
                "Keep the room and the input's gain as they were in calibration."
                if off > -TOO_QUIET_DB
                else _TOO_QUIET
            )
        )
    discarded = sum(each.discarded_trials for each in measured)
    if discarded > MANY_DISCARDED * sum(each.trials for each in measured):
        causes.append(f"discarded trials ({discarded}). Long ones are hit most, so the mean time is low.")
    return causes


_TOO_QUIET = "The link is too clean for its code: leave out --no-noise, or lower --volume."


def _last_cause(measured: AudioMeasurement) -> str:
    """What to say of a misfit when the link shows no cause."""
    if measured.exact and measured.exact.approximation:
        return f"the calculation only approximates {measured.exact.approximation}."
    return "none shows on the link. Chance does this in one run of a thousand: try another --seed."
