"""Open the card that the options ask for: real, modelled or recorded."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.card.link import plan_link
from pnacq.experiments.families.own import is_own
from pnacq.experiments.options.base import flag
from pnacq.experiments.options.code import is_own_code
from pnacq.experiments.options.loopback import DESIGN, LoopbackOptions
from pnacq.experiments.options.scenario import is_file
from pnacq.experiments.results.base import plain
from pnacq.hw.audio.card import Card
from pnacq.hw.audio.link import DEFAULT_VOLUME
from pnacq.hw.audio.model import MAX_RESPONSE_S, Model, ModelledCard, random_dropouts, resampled
from pnacq.hw.audio.stream import SoundCard
from pnacq.hw.audio.tape import RecordedCard
from pnacq.hw.recording import open_recording

MAX_INTERFERENCE_S = 60
MAX_NOTES = 2000  # Characters that libsndfile reads of a WAV file's comment.

# A recording keeps these options. The first decided its sound, so a replay cannot change them.
SOUND = (
    *("preset", "code", "chip_rate", "carrier", "cn0", "true_cn0"),
    *("volume", "no_noise", "p_present", "listen"),
)
KEPT = (
    *(*SOUND, *DESIGN, "success", "cells", "prior", "true_prior", "phase", "correlators", "switch_time"),
    *("min_dwell", "penalty", "deadline", "seed", "trials", "demo", "duration", "doppler"),
    *("doppler_search", "pull_in", "pull_in_hz", "rival"),
)
FILE, HANDS_OVER = "a file", "hands_over"


def open_card(options: LoopbackOptions) -> Card:
    if options.replay:
        return RecordedCard(options.replay)
    if options.simulate:
        return ModelledCard(options.seed, _model(options))
    return SoundCard(options.seed, options.input, options.output, options.sample_rate, not options.listen)


def hands_over(card: Card) -> bool:
    """A replay's searches end where the recorded ones did, and 0.1.0's ended at their alarms."""
    return not isinstance(card, RecordedCard) or HANDS_OVER in json.loads(card.notes)


def recording_notes(options: LoopbackOptions) -> str:
    """The options that a replay needs. It never opens a file on a recording's word, so none is named."""
    kept = {name: getattr(options, name) for name in options.model_fields_set & {*KEPT}}
    kept = {name: FILE if _names_a_file(name, value) else value for name, value in kept.items()}
    notes = json.dumps(plain(kept) | {HANDS_OVER: True}, sort_keys=True)
    if len(notes) > MAX_NOTES:
        raise InputError("a recording has no room for so many settings: give fewer --d")
    return notes


def with_recorded(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a replay: those given, over those of the recording."""
    card = RecordedCard(Path(given["replay"]))
    card.close(at_once=True)
    try:
        notes = json.loads(card.notes).items()
    except (ValueError, AttributeError):
        raise InputError(f"{card.name} has lost the settings that --record put in it") from None
    stored = {name: value for name, value in notes if name in KEPT and value is not None}
    files = {name for name, value in stored.items() if value == FILE or _names_a_file(name, value)}
    for name in sorted(files - given.keys()):
        raise InputError(f"{card.name} was made with a {flag(name)} of your own: give it again")
    stored |= {name: given[name] for name in files}
    given = {name: value for name, value in given.items() if name != "set" or value}
    before, asked = LoopbackOptions.check(stored), LoopbackOptions.check(stored | given)
    if before.p_present < 1 and asked.cells and not before.cells:
        # A saved CONFIG spells out the cells that the code has.
        before = before.model_copy(update={"cells": plan_link(before).truth.scenario.timings})
    changed = [name for name in KEPT if getattr(before, name) != getattr(asked, name) and name != "trials"]
    for name in changed:
        # With --p-present, the code went on and off where the recorded searches ended.
        if name in SOUND or before.p_present < 1:
            raise InputError(f"a replay cannot change {flag(name)}: the recorded sound depends on it")
    # Another policy starts afresh. For the same one, a value replaces the recording's under any name.
    dropped = {name for names in LoopbackOptions.synonyms[:3] if {*names} & {*changed} for name in names}
    dropped |= {*DESIGN, "rival"} if "policy" in changed else set()
    return {name: value for name, value in stored.items() if name not in dropped} | given


def _names_a_file(name: str, value: Any) -> bool:
    """Whether this option's value is a file, or a class or list that a recording cannot hold."""
    if name in ("policy", "rival"):
        return is_own(value)
    if name == "code":
        return is_own_code(value)
    return name.endswith("prior") and (is_file(value) or isinstance(value, tuple))


def _model(options: LoopbackOptions) -> Model:
    """The room and card that `--simulate` and its options describe."""
    usual = Model()
    rate = options.sample_rate or usual.sample_rate_hz
    interference = None
    if options.interference:
        interference = _sound(options.interference, rate, MAX_INTERFERENCE_S)
        level = (options.volume or DEFAULT_VOLUME) * 10 ** ((options.interference_db or 0) / 20)
        interference *= level / np.sqrt(np.mean(interference**2))
    return Model(
        sample_rate_hz=rate,
        response=_sound(options.response, rate, MAX_RESPONSE_S) if options.response else None,
        band_hz=options.band,
        noise_suppression=options.noise_suppression,
        auto_gain=options.auto_gain,
        delay_s=usual.delay_s if options.delay is None else options.delay,
        drift_ppm=options.drift or 0.0,
        gain=10 ** ((options.gain_db or 0) / 20),
        interference=interference,
        hiss=usual.hiss if options.hiss is None else options.hiss,
        clip=options.clip or usual.clip,
        dropouts=random_dropouts(options.dropouts or 0.0, np.random.default_rng([options.seed, 2])),
        real_time=options.demo or options.live,
    )


def _sound(path: Path, rate: int, most_s: float) -> Floats:
    """The start of a sound file's first channel."""
    recording = open_recording(path)
    if not recording.is_audio or recording.rate_hz < 1000:
        raise InputError(f"{path} is not sound")
    sound = recording.read(recording.part(0, most_s)).astype(np.float64)
    if not np.isfinite(sound).all():
        raise InputError(f"{path} holds samples that are not numbers")
    if not sound.any():
        raise InputError(f"{path} is silent")
    return resampled(sound / np.abs(sound).max(), recording.rate_hz, rate)
