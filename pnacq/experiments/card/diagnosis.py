"""Whether the theory fits what was measured, and what on the link may be why not."""

import math

import numpy as np

from pnacq.experiments.card.bench import Bench
from pnacq.experiments.card.echoes import echoes_in_reach
from pnacq.experiments.card.link import CardPlan
from pnacq.experiments.card.result import AudioMeasurement
from pnacq.experiments.engine.intervals import binomial_interval
from pnacq.experiments.results.base import shown
from pnacq.experiments.results.measurement import departures
from pnacq.experiments.results.sweep import FALSE_NOTE_CHANCE
from pnacq.hw.audio.band import SMEAR, Band
from pnacq.hw.audio.link import PRESETS
from pnacq.hw.audio.receiver import Receiver
from pnacq.hw.audio.survey import LATE_SHARE, Survey

UNSTEADY = 1.6  # Steady noise stays under this many times its mean in every hop: 13 standard deviations.
# From where a cause is worth naming. These are judgements, and decide only which notes are printed.
OFF_DB, TOO_QUIET_DB = 0.5, 3  # The noise's distance from its calibrated level.
RIPPLE = 0.05  # Of the other paths' power. An echo makes ten times as much.
SMEARED_CHIPS = 3  # As far as an uneven band spreads a chip.
MANY_CLIPPED = 1e-4  # Of the samples.
MANY_DISCARDED = 0.02  # Of the trials.


def diagnose(bench: Bench, measured: list[AudioMeasurement]) -> tuple[bool | None, list[str]]:
    """Whether the theory fits, if there is any to compare with, and notes for the user."""
    plan, receiver, band, misfits = bench.plan, bench.receiver, bench.connection.band, []
    assert band
    for each in measured:
        if found := _misfits(each, FALSE_NOTE_CHANCE / (4 * len(measured))):
            where = (
                f" {each.policy}"
                if plan.options.rival
                else f" at d = {each.design.stages[0].d:.4g}" * (len(measured) > 1)
            )
            misfits.append(f"The theory does not fit{where}: {'; '.join(found)}.")
    causes = bench.connection.faults() + _echoes(plan, receiver, band) + _causes(bench, measured)
    comparable = any(each.exact or each.scores.true_tests for each in measured)
    if misfits:
        causes = [f"Likely cause: {cause}" for cause in causes or [_last_cause(measured[0])]]
    else:
        causes = [f"Beware: {cause}" for cause in causes]
        if comparable and measured[0].trials > 1:
            causes.insert(0, "Measurement and theory agree within sampling error.")
    if not plan.options.no_noise and receiver.cn0_dbhz < plan.link.cn0_dbhz - 0.01:
        reached = f"only {receiver.cn0_dbhz:.1f} of the {plan.link.cn0_dbhz:g} dB-Hz asked for"
        causes.append(
            f"The missing band allows {reached}."
            if band.lacks(plan.link)
            else f"Noise and echoes allow {reached}, even with no noise added: turn the speaker up, or bring "
            "the microphone closer."
        )
    surveyed = [_path_and_link(plan, path)] if (path := bench.connection.path) else []
    return False if misfits else comparable or None, surveyed + misfits + causes


def _path_and_link(plan: CardPlan, path: Survey) -> str:
    link, usual = plan.link, PRESETS[str(plan.options.preset)]
    moved = ", on another band" * (link.band_hz != usual.band_hz)
    level = f", at {link.cn0_dbhz:g} dB-Hz" * (not plan.options.no_noise)
    return (
        f"The path carries {path.band.in_words()}{', and has long echoes' * path.echoing}. "
        f"The link is {plan.options.preset}{moved}: {link.code} at {link.chip_rate_hz:g} chips/s on "
        f"{link.carrier_hz:g} Hz{level}."
    )


def _echoes(plan: CardPlan, receiver: Receiver, band: Band) -> list[str]:
    """A missing or uneven band spreads the code over its neighbours too, but that is no echo."""
    found, link = receiver.first_calibration, receiver.link
    delays, sizes = (each[1:] for each in echoes_in_reach(found, link.cells))
    wraps = found.late_share(len(found.cells)) > LATE_SHARE
    if not len(delays) or (band.lacks(link) and not wraps):
        return []
    others = (
        f"Other timings in reach hold the code ({len(delays)}, the strongest at "
        f"{20 * math.log10(sizes[0]):z.1f} dB), and the theory has it in one cell alone."
    )
    # Echoes ripple the gain. A filter, such as that which splits the band in voice processing, need not.
    if not wraps and found.ripple < RIPPLE * min(float(sizes @ sizes), 1):
        return [f"a filter in the sound system. {others} Turn off the input's and the output's enhancements."]
    if not wraps and np.abs(delays).max() <= SMEARED_CHIPS and band.smear(link) > SMEAR:
        return [f"the path's gain is uneven across the link's band. {others} Lower --chip-rate."]
    longer = "--preset room" if plan.options.preset == "cable" else "a longer --code"
    advice = f"They outlast the code: use {longer}." if wraps else "Bring the microphone closer."
    return [f"echoes. {others} {advice}"]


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


def _causes(bench: Bench, measured: list[AudioMeasurement]) -> list[str]:
    """In words, what the link did that the theory does not allow for."""
    levels, causes = bench.receiver.levels, []
    clipped, frames = bench.connection.clipped, bench.connection.tape.frames
    if clipped > MANY_CLIPPED * frames:
        causes.append(
            f"the input clipped in {clipped} samples ({clipped / frames:.2%}). "
            "Lower --volume or the input's gain."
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
