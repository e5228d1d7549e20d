"""Each option of the commands that read, write or play a signal changes the result, or is refused."""

import hashlib
import json
import tempfile
from contextlib import chdir
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import soundfile
from rich.console import Console

import pnacq
from pnacq.experiments.options.base import flag
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.options.scenario import ScenarioOptions

EXEMPT = {
    "workers": "it shares the same work among cores",
    "out": "it says where the same files go",
    "live": "it shows the same search in a window",
}
CARD = {"simulate": True, "trials": 2, "cells": 8, "d": 5}
USUAL = {
    "roc": {},
    "acquire": {"file": "two.wav", "code": "mseq:7", "duration": 0.2},
    "generate": {"file": "new.wav", "code": "mseq:5", "duration": 0.02},
    "reproduce": {"paper": "kulik"},
    "devices": {},
    "loopback": CARD,
    "sweep": CARD | {"level": "audio"},
    "trace": CARD | {"level": "audio", "trials": None},
}
NOISE = {"noise": "two.wav", "code": "mseq:5"}
RAW = {"format": "ri16_le", "sample_rate": 48000}
PACKED = {"format": "ri2", "sample_rate": 48000}
PACKING = {"bit_order": "low", "coding": "offset"}
POLICY = {"policy": "bayes-soft", "cells": 8, "trials": 3}
REPLAY = dict.fromkeys(CARD) | {"replay": "heard.wav"}
LISTEN = dict.fromkeys(CARD) | {"replay": "overheard.wav", "duration": 1, "trials": 2}
LISTENING = {"doppler_search": "parallel", "pull_in": 0.25, "pull_in_hz": 20}
OWN = f"{Path(__file__).parents[2]}/configs/two_in_a_row.py:TwoInARow"
NO_D = {"d": None}


def changes(name, value, **beside):
    return name, value, beside, None


def refused(name, value, words, **beside):
    return name, value, beside, words


def reading(key, **beside):
    """The options that say how to read the recording, which the option `key` names."""
    return [
        changes(key, "code.wav", **beside),
        changes("format", "ri16_be", **beside | RAW | {key: "code.raw"}),
        refused("format", "rf32_le", "states its own format", **beside),
        changes("sample_rate", 47000, **beside | RAW | {key: "code.raw"}),
        refused("sample_rate", 44100, "states its own rate", **beside),
        *(changes(*row, **beside | PACKED | {key: "packed.raw"}) for row in PACKING.items()),
        *(refused(*row, "needs a packed --format", **beside) for row in PACKING.items()),
        changes("channel", 2, **beside),
        refused("channel", 2, "has no channel 2", iq=True, **beside),
        changes("iq", True, chip_rate=8000, **beside),
        refused("iq", True, "is for WAV and FLAC", **beside | RAW | {key: "code.raw"}),
        *(changes(*row, **beside) for row in [("start", 0.1), ("duration", 0.1), ("carrier", 9000)]),
        changes("chip_rate", 7000, **beside),
    ]


SHAPING = [
    changes("code", "mseq:6"),
    changes("preset", "cable"),
    changes("pulse", "rect"),
    changes("roll_off", 0.9),
    refused("roll_off", 0.9, "needs --pulse rrc", pulse="rect"),
]
BY_DWELL = {"cells": 9, "prior": "triangular", "success": 0.9, "d": 3, "dwell": 0.004, "set": {"leave": 1}}
BY_DWELL |= {"cn0": 30, "correlators": 2, "switch_time": 0.001, "deadline": 0.001, "trials": 4, "seed": 2}
LINK = {"preset": "room", "sample_rate": 44100, "carrier": 10000, "volume": 0.05, "no_noise": True}
MODEL = {"delay": 0.1, "drift": 50, "response": "room.wav", "gain_db": -6, "hiss": 0.01, "clip": 0.2}
MODEL |= {
    "dropouts": 0.5,
    "interference": "two.wav",
    "band": 8000,
    "auto_gain": True,
    "noise_suppression": True,
}
ON_A_CARD = [
    *(changes(*row) for row in LINK.items() if row[0] != "carrier"),
    changes("carrier", 10000, no_noise=True),  # The added noise moves with the carrier, and hides the rest.
    *(refused(name, "1", "leave out --simulate") for name in ("input", "output")),
    *(refused(name, 30, "leave out --no-noise", no_noise=True) for name in ("cn0", "true_cn0")),
    refused("doppler", 5, "--listen"),
    refused("phase", "search", "needs --policy bayes-held"),
    changes("phase", "search", policy="bayes-held", **NO_D),
]
OFF_A_CARD = [
    refused(name, value, "needs --level audio", level="statistic", simulate=None)
    for name, value in (LINK | {"input": "1", "output": "1", "simulate": True}).items()
]
ROWS = {
    "roc": [
        *(changes(*row) for row in {"d": 3, "snr_db": 3, "dwell": 1e-3, "alpha": 0.1, "beta": 0.2}.items()),
        *(changes(*row) for row in {"false_alarm": 0.1, "threshold": 3, "pd": 0.8, "looks": 2}.items()),
        *(changes(*row) for row in {"cells": 5, "cn0": 30, "cfar": 8, "title": "Mine"}.items()),
        *reading("noise", **NOISE),
        changes("code", "mseq:6", **NOISE),
        *(changes(*row) for row in {"cells_per_chip": 2, "timing_offset": 0.2, "doppler": 5000}.items()),
        changes("pulse", "boc"),
        *(changes(*row) for row in {"frequency_offset": 100, "code_drift": 100, "linewidth": 50}.items()),
        *(changes(*row) for row in {"bit_rate": 50, "fading": 0.01, "jammer_db": 20, "bits": 1}.items()),
        changes("rf", 1e7, doppler=5000),
        changes("doppler_rate", 1e6),
        changes("samples_per_chip", 4, jammer_db=20),
        changes("jammer_hz", 5e5, jammer_db=20, samples_per_chip=4),
        changes("chip_rate", 1e5, jammer_db=20),
        changes("users", 3, code="gps:1", users_db=10, users=2),
        changes("users_db", 10, code="gps:1", users=2),
        refused("users_db", 10, "needs --users"),
        refused("samples_per_chip", 4, "needs --jammer-db"),
        refused("bits", 1, "leave out --noise", **NOISE),
        *(
            refused(name, value, "named with --noise")
            for name, value in (RAW | {"code": "gps:1", "channel": 2, "iq": True, "start": 1}).items()
        ),
        *(refused(name, 1, "named with --noise") for name in ("duration", "carrier", "chip_rate")),
    ],
    "acquire": [
        *reading("file"),
        *SHAPING,
        *(changes(*row) for row in {"doppler": 100, "coherent": 0.03, "false_alarm": 0.1}.items()),
        changes("title", "Mine"),
        changes("policy", "bayes-soft", file="code.wav", code="mseq:7", duration=0.05),
        *(changes(*row, **POLICY) for row in BY_DWELL.items()),
        *(refused(*row, "needs --policy") for row in BY_DWELL.items()),
        refused("set", ["tail=0.1"], "needs --set order=expanding", policy="tong"),
        refused("rf", 1, "is in Hz"),
        refused("every", 0.1, "leave out --policy", **POLICY),  # test_pipes.py has what it changes
        refused("bit_rate", 50, "searches frequency too", **POLICY),
        refused("correlators", 2, "chooses several cells", policy=OWN),
    ],
    "generate": [
        *SHAPING,
        *(changes(*row) for row in {"file": "new.flac", "carrier": 9000, "chip_rate": 7000}.items()),
        *(changes(*row) for row in {"cn0": 30, "doppler": 5, "start_sample": 3, "bit_periods": 1}.items()),
        *(changes(*row) for row in {"no_noise": True, "seed": 2, "format": "rf32_le"}.items()),
        *(changes(*row) for row in {"sample_rate": 44100, "duration": 0.03}.items()),
        *(changes(*row, file="new.bin", **PACKED) for row in PACKING.items()),
        changes("seed", 2, no_noise=True, start_sample=3),
        changes("cn0", [40, 50], no_noise=True, code="gold:5:1,2"),
        refused("cn0", 30, "leave out --no-noise", no_noise=True),
        refused("cn0", [30, 30], "leave out --no-noise", no_noise=True, code="gold:5:1,2"),
    ],
    "reproduce": [changes("paper", "smith"), changes("title", "Mine")],
    "devices": [],
    "loopback": [
        *ON_A_CARD,
        *(changes(*row) for row in {"cells": 9, "prior": "triangular", "code": "mseq:6", "cn0": 30}.items()),
        *(changes(*row) for row in {"chip_rate": 8000, "correlators": 2, "switch_time": 0.01}.items()),
        *(changes(*row) for row in {"min_dwell": 0.02, "penalty": 0.1, "deadline": 0.01}.items()),
        *(changes(*row) for row in {"p_present": 0.5, "true_cn0": 34, "true_prior": "triangular"}.items()),
        *(changes(*row) for row in {"success": 0.9, "set": {"passes": 1}, "policy": "tong", "d": 6}.items()),
        *(changes(*row) for row in {"alpha": 0.01, "threshold": 5, "beta": 0.2, "pd": 0.8}.items()),
        *(changes(*row) for row in {"looks": 2, "seed": 2, "trials": 3, "title": "Mine"}.items()),
        *(changes(*row, **NO_D) for row in {"dwell": 0.01, "snr_db": 13}.items()),
        *(changes(*row) for row in MODEL.items()),
        *(refused(*row, "needs --simulate", **REPLAY) for row in MODEL.items()),
        changes("interference_db", -10, interference="two.wav"),
        refused("interference_db", -10, "needs --interference"),
        changes("demo", True, cn0=33, trials=1),
        changes("rival", "tong", demo=True, cn0=33, trials=1, **NO_D),
        changes("record", "new.wav"),
        changes("replay", "other.wav", **REPLAY),
        changes("seed", 2, **REPLAY),
        *(
            refused(name, value, "leave out --replay", **REPLAY)
            for name, value in {"input": "1", "output": "1", "sample_rate": 44100, "simulate": True}.items()
        ),
        refused("record", "new.wav", "leave out --replay", **REPLAY),
        refused("listen", True, "--simulate does not go with --listen"),
        refused("duration", 2, "needs --listen"),
        *(changes(*row, **LISTEN) for row in LISTENING.items()),
        *(refused(*row, "needs --listen") for row in LISTENING.items()),
        *(changes(*row, **LISTEN) for row in {"duration": 1.5, "doppler": 100, "seed": 2}.items()),
        *(
            refused(name, value, "cannot change", **LISTEN)
            for name, value in {"volume": 0.05, "no_noise": True, "cn0": 30, "p_present": 0.5}.items()
        ),
    ],
    "sweep": [*ON_A_CARD, *OFF_A_CARD, refused("workers", 2, "needs a simulation")],
    "trace": [*ON_A_CARD, *OFF_A_CARD],
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory, overheard):
    """What a command gives, in a folder that holds the files that the rows name."""
    inputs = tmp_path_factory.mktemp("inputs")
    overheard(inputs / "overheard.wav")
    with chdir(inputs):
        for name in ("code.wav", "code.raw"):
            pnacq.generate(name, code="mseq:7", duration=0.3, cn0=38, **RAW)
        pnacq.generate("packed.raw", code="mseq:7", duration=0.3, cn0=38, **PACKED)
        sound = soundfile.read("code.wav")[0]
        soundfile.write("two.wav", np.column_stack([np.roll(sound, 9), sound]), 48000)
        soundfile.write("room.wav", np.r_[0.9, np.zeros(50), 0.2], 48000)
        pnacq.loopback(record="heard.wav", **CARD)
        pnacq.loopback(record="other.wav", delay=0.1, **CARD)

    @cache
    def run(command, options):
        options = json.loads(options)
        for name, value in options.items():
            if isinstance(value, str) and (inputs / value).is_file():
                options[name] = inputs / value
        with chdir(tempfile.mkdtemp(dir=inputs)):
            result = getattr(pnacq, command)(**options)
            if command == "generate":  # Its report repeats the options, whatever the file holds.
                return hashlib.sha256(result.files[0].read_bytes()).hexdigest()
        with (console := Console(width=120)).capture() as report:
            console.print(result.report())
        return json.dumps(result.to_json()), report.get()

    return lambda command, options: run(command, json.dumps(options, sort_keys=True))


@pytest.mark.parametrize("command", ROWS)
def test_every_option_has_a_row(command):
    model = getattr(import_module(f"pnacq.experiments.options.{command}"), f"{command.title()}Options")
    names = model.model_fields.keys()
    if command in ("sweep", "trace"):
        names = CardOptions.model_fields.keys() - ScenarioOptions.model_fields.keys()
    assert not names - EXEMPT.keys() - {row[0] for row in ROWS[command]}


@pytest.mark.parametrize(
    ("command", "name", "value", "beside", "words"),
    [pytest.param(command, *row, id=f"{command}-{row[0]}") for command in ROWS for row in ROWS[command]],
)
def test_an_option_changes_the_result_or_is_refused(outcome, command, name, value, beside, words):
    without = USUAL[command] | beside
    if words:
        with pytest.raises(pnacq.InputError, match=words):
            outcome(command, without | {name: value})
        return
    changed = outcome(command, without | {name: value})
    try:
        assert changed != outcome(command, without)
    except pnacq.InputError as refusal:
        assert f"give {flag(name)}" in str(refusal)


@pytest.mark.parametrize(
    "given", [{"output": "1"}, {"volume": 0.05}, {"no_noise": True}, {"cn0": 30}, {"p_present": 0.5}]
)
def test_listening_plays_nothing(monkeypatch, given):
    monkeypatch.delattr("pnacq.experiments.card.cards.SoundCard")
    with pytest.raises(pnacq.InputError, match=f"{flag(*given)} does nothing here: .* leave out --listen"):
        pnacq.loopback(listen=True, **given)


def test_the_same_options_give_the_same_outcome(outcome):
    """Otherwise every option would seem to change it."""
    for command in ROWS.keys() - {"devices"}:
        assert outcome(command, USUAL[command]) == outcome(command, USUAL[command] | {"config": None})
