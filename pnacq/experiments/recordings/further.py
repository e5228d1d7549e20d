"""Where to look when the planned search finds nothing: at other code rates, frequencies and times.

Each such scout is cut to a bounded cost, and needs to find only one signal. The planned search is then
made again, in full, around that signal's clock and from the time at which it begins.
"""

import math
from dataclasses import replace

from pnacq.dsp.acquisition import CLOCK_ERROR, SearchGrid, Signal
from pnacq.experiments.recordings.part import PartSearcher, Searched
from pnacq.experiments.recordings.plan import MAX_WORK, NEARLY, RecordingPlan
from pnacq.hw.recording import MAX_SAMPLES

# Of the false alarms, for the search whose signals are reported. The scouts share the rest.
MAIN_SHARE = 0.8
# Most clocks that are off are within so many spans, and to try that first saves most of the time.
NEAR_SPANS = 5
# A scout is shortened to the first amount of work. If one look takes more than the second, it is narrowed.
SCOUT_WORK, MOST_SCOUT_WORK = 5e8, 5e9
# For all the later parts together.
LATER_WORK, MOST_LATER_PARTS = 4e9, 64
# So that rounding does not choose between a signal and its mirror image.
STRONGER_DB = 0.5
# A pipe may never end. It is waited for so long, or for so many parts if that is longer.
PIPE_S, PIPE_PARTS = 4.0, 2


def scouts(plan: RecordingPlan) -> list[RecordingPlan]:
    """In the order in which they are tried."""
    grid, later = plan.grid, [plan._replace(part=part) for part in _later_parts(plan)]
    free = replace(grid, drifts=(0.0,), rate_error=CLOCK_ERROR, steady=False)
    differs = free.aligned != grid.aligned or CLOCK_ERROR * plan.duration_s * grid.rate_hz > 1
    same_span = [_shortened(plan._replace(grid=free), 3 * plan.work)] if differs else []
    grids = [replace(free, span_hz=min(NEAR_SPANS * grid.span_hz, plan.widest_hz))]
    if plan.widest_hz > grids[0].span_hz:
        grids.append(replace(free, span_hz=plan.widest_hz, steady=grid.steady))
    wider = [_narrowed(_shortened(plan._replace(grid=wide), 0)) for wide in grids]
    wider = [scout for scout in wider if scout.grid.span_hz > grid.span_hz]
    # A signal may begin late in a receiver whose clock is off, too.
    both = [wider[-1]._replace(part=later[-1].part[: len(wider[-1].part)])] if wider and later else []
    return [scout for scout in (*same_span, *wider, *later, *both) if scout.work <= MAX_WORK]


def first_sighting(plans: list[RecordingPlan], searcher: PartSearcher) -> Searched | None:
    for plan in plans:
        sighting = without_images(searcher.search(plan, (1 - MAIN_SHARE) / len(plans), once=True), searcher)
        if sighting.signals:
            return sighting
    return None


def without_images(searched: Searched, searcher: PartSearcher) -> Searched:
    """A signal has weaker images, whole chip rates from its frequency. Put their sources in their place.

    One beyond the widest span is dropped, as it belongs to another channel. GLONASS has such neighbours.
    """
    sources = [_source_of(signal, searched.plan, searcher) for signal in searched.signals]
    edge = searched.plan.widest_hz + searched.plan.grid.step_hz
    pairs = zip(searched.signals, sources, strict=True)
    return searched.with_signals(
        [source for seen, source in pairs if source is seen or abs(source.doppler_hz) < edge]
    )


def around(sighting: Searched, plan: RecordingPlan, searcher: PartSearcher) -> Searched:
    """The search of `plan`, moved to what was sighted. If that fails, the sighting stands."""
    guide, moved = sighting.signals[0], plan._replace(grid=_grid_around(sighting, plan))
    if sighting.plan.part.start > plan.part.start:
        moved = moved._replace(part=_part_with_onset(moved, sighting, searcher))
    if moved.work > MAX_WORK or moved.duration_s * moved.grid.rate_hz > MAX_SAMPLES:
        return sighting
    searched = searcher.search(moved, MAIN_SHARE)
    if guide.code not in {signal.code for signal in searched.signals}:
        return sighting
    # This search was aimed at the guide, so it cannot make that any surer.
    return searched.with_signals(
        [
            signal._replace(chance=max(signal.chance, guide.chance)) if signal.code == guide.code else signal
            for signal in searched.signals
        ]
    )


def from_onset(searched: Searched, plan: RecordingPlan, searcher: PartSearcher) -> Searched:
    """If all the signals begin within their part, the search of a part like `plan`'s that starts there."""
    begins_s = min((signal.begins_s for signal in searched.signals), default=0)
    if not begins_s:
        return searched
    moved = searched.plan._replace(
        part=plan.recording.part(searched.plan.start_s + begins_s, plan.duration_s)
    )
    if moved.duration_s < NEARLY * plan.grid.look_s:
        return searched
    again = searcher.quiet().search(moved, MAIN_SHARE)
    keeps_all = {signal.code for signal in again.signals} >= {signal.code for signal in searched.signals}
    return again._replace(from_onset=True) if keeps_all else searched


def is_beyond_span(searched: Searched, plan: RecordingPlan) -> bool:
    """Whether signals were found only outside the rows of `plan`, whose span may be widened."""
    edge = plan.grid.span_hz + plan.grid.step_hz
    return edge < min(plan.widest_hz, min((abs(signal.doppler_hz) for signal in searched.signals), default=0))


def _source_of(signal: Signal, plan: RecordingPlan, searcher: PartSearcher) -> Signal:
    """Go to a stronger signal of this code one or two chip rates away, for as long as there is one."""
    grid = replace(plan.grid, centre_hz=0, span_hz=0, drifts=(0.0,), clock=signal.drift, rate_error=0)
    alone, others = _alone(plan._replace(grid=grid), signal.code), []
    for rates in (-2, -1, 1, 2):
        offset = signal.doppler_hz + rates * grid.chip_rate_hz
        if abs(carrier := plan.modulation.carrier_hz + offset) < plan.recording.rate_hz / 2:
            there = alone._replace(modulation=alone.modulation._replace(carrier_hz=carrier))
            found = searcher.quiet().search(there, 1 - MAIN_SHARE).signals
            others += [other._replace(doppler_hz=other.doppler_hz + offset) for other in found]
    best = max(others, key=lambda other: other.cn0_dbhz, default=signal)
    return _source_of(best, plan, searcher) if best.cn0_dbhz > signal.cn0_dbhz + STRONGER_DB else signal


def _alone(plan: RecordingPlan, code: str) -> RecordingPlan:
    return plan._replace(modulation=plan.modulation._replace(codes={code: plan.modulation.codes[code]}))


def _later_parts(plan: RecordingPlan) -> list[range]:
    """One after another at first. Then the gaps grow, so that the last ends with the file or at its break."""
    if not plan.goes_on:
        return []
    most_s = max(PIPE_S, PIPE_PARTS * plan.duration_s) if plan.recording.pipe else None
    length, rest = len(plan.part), plan.recording.part(plan.start_s, most_s)
    last = math.ceil(len(rest) / length) - 1
    count = min(last, MOST_LATER_PARTS, max(1, int(LATER_WORK / plan.work)))
    numbers = [max(index, round(last ** (index / count))) for index in range(1, count + 1)]
    starts = [min(rest.start + number * length, rest.stop - length) for number in numbers]
    return [range(start, start + length) for start in starts]


def _shortened(plan: RecordingPlan, work: float) -> RecordingPlan:
    """To this work or SCOUT_WORK, whichever is more, but to no less than one look."""
    looks, a_look = round(plan.duration_s / plan.grid.look_s), plan.grid.look_s * plan.recording.rate_hz
    while plan.work > max(work, SCOUT_WORK) and looks > 1:
        looks = looks * 3 // 4
        plan = plan._replace(part=plan.part[: math.ceil(looks * a_look)])
    return plan


def _narrowed(plan: RecordingPlan) -> RecordingPlan:
    while plan.work > MOST_SCOUT_WORK and len(plan.grid.rows) > 1:
        plan = plan._replace(grid=replace(plan.grid, span_hz=0.9 * plan.grid.span_hz))
    return plan


def _grid_around(sighting: Searched, plan: RecordingPlan) -> SearchGrid:
    grid, guide = replace(plan.grid, steady=False), sighting.signals[0]
    dopplers = [signal.doppler_hz for signal in sighting.signals]
    if sighting.plan.grid.span_hz > grid.span_hz or is_beyond_span(sighting, plan):
        # What was sighted may lie at either edge of the span about the receiver's own error.
        low, high = min(dopplers) - 2 * grid.span_hz, max(dopplers) + 2 * grid.span_hz
        grid = replace(grid, centre_hz=round((low + high) / 2), span_hz=round((high - low) / 2))
    off = grid.drift_off(guide.doppler_hz, guide.drift)
    return grid.following(guide.doppler_hz, guide.drift) if off * sighting.samples.size >= 1 else grid


def _part_with_onset(plan: RecordingPlan, sighting: Searched, searcher: PartSearcher) -> range:
    """By bisection: from a part in which the sighted code is not found, to the end of one in which it is."""
    alone, length = _alone(plan, sighting.signals[0].code), len(plan.part)
    absent, present = plan.part.start, sighting.plan.part.start
    while present - absent > length:
        middle = (absent + present) // 2
        if (
            searcher.quiet()
            .search(alone._replace(part=range(middle, middle + length)), 1 - MAIN_SHARE)
            .signals
        ):
            present = middle
        else:
            absent = middle
    return range(absent, present + length)[-MAX_SAMPLES:]
