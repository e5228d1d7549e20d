from collections.abc import Mapping, Set
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import model_validator

from pnacq.errors import InputError
from pnacq.experiments.model.scenario import USUAL_PULL_IN
from pnacq.experiments.options.base import Count, OutputOptions, flag, option
from pnacq.experiments.options.card import CardOptions, asks_for_phase, card_option
from pnacq.experiments.options.code import Code
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.design import (
    MAX_DWELLS_LISTED,
    DwellList,
    SnrList,
    ThresholdOptions,
    design_option,
    run_option,
    seed_option,
)
from pnacq.experiments.options.impairments import ImpairmentOptions
from pnacq.experiments.options.scenario import Word
from pnacq.experiments.options.sweep import STUDY_OPTIONS

MODEL = (
    "delay",
    "drift",
    "response",
    "gain_db",
    "hiss",
    "clip",
    "dropouts",
    "interference",
    "interference_db",
    "band",
    "auto_gain",
    "noise_suppression",
)
DESIGN = ("policy", "set", "d", "dwell", "snr_db", "alpha", "threshold", "beta", "pd", "looks")
MODEL_GROUP = "The modelled card (--simulate)"
CLASHES = ("listen", "simulate"), ("listen", "demo"), ("listen", "live"), ("no_noise", "demo")


def _link(text: str, **limits: Any) -> Any:
    return option(None, "Scenario", text, **limits)


def _model(text: str, **limits: Any) -> Any:
    return option(None, MODEL_GROUP, text, **limits)


class LoopbackOptions(CardOptions, ThresholdOptions, OutputOptions):
    paths = (*CardOptions.paths, "record", "replay", "response", "interference", "rival")
    repeatable = ("policy",)

    # As class variables these are no longer options.
    level: ClassVar[str] = "audio"
    samples_per_chip: ClassVar[None] = None  # type: ignore[misc]
    cn0_range: ClassVar[None] = None  # type: ignore[misc]
    cell_alpha: ClassVar[None] = None  # type: ignore[misc]
    cell_beta: ClassVar[None] = None  # type: ignore[misc]

    cells: Count | None = _link("Timings to search. Default: 31, or those of --code.", ge=1, le=2**20)
    code: Code | None = _link("mseq:DEGREE, gps:PRN, ... or a file. Default: mseq:5, or mseq:13 in a room.")
    cn0: float | None = _link(
        "C/N0 at the receiver, in dB-Hz. Default: 33, 24 in a room, less in a narrow band.", ge=0, le=60
    )
    chip_rate: float = _link("Chips a second. Default: to fit the path, 12000 at most.")
    doppler: float | None = _link(
        "With --listen: Hz to search each way. Default: 0.25 % of the carrier.", ge=0
    )
    doppler_search: Annotated[Literal["serial", "parallel"], Word] | None = _link(
        "With --listen: serial, or parallel by an FFT. Default: serial, but for bayes-joint."
    )
    pull_in: float = option(
        USUAL_PULL_IN,
        "Scenario",
        "With --listen: a right lock's largest error, in chips.",
        ge=0.01,
        le=100,
    )
    pull_in_hz: float | None = _link("With --listen: the same in Hz. Default: a tenth of C/N0 in Hz.", gt=0)
    d: DwellList = design_option(
        [],
        "The index of one look: d^2 = 2 (C/N0) T. Repeat it to sweep. Default: a good one.",
        max_length=100,
    )
    dwell: DwellList = design_option([], "For d: seconds in one look.", max_length=MAX_DWELLS_LISTED)
    snr_db: SnrList = design_option([], "For d: 10 log10(d^2 / 2), in dB.", max_length=MAX_DWELLS_LISTED)
    seed: Count = seed_option()
    trials: Count | None = run_option(None, "For each d. Default: 200, or what fits in 45 s.", ge=1, le=10**9)

    demo: bool = card_option(False, "One lock that takes about five seconds.")
    rival: str | type | None = card_option(
        None, "With --demo: a policy to race on the same sound. A second --policy says the same."
    )
    live: bool = card_option(False, "Watch the search in a window too.")
    listen: bool = card_option(False, "Only receive: search, by bayes-soft, for a looped `generate` file.")
    duration: float | None = card_option(
        None, "With --listen: seconds. Default: 10, or 40 for room.", ge=1, le=120
    )
    record: Path | None = card_option(None, "Keep the microphone's audio in this new WAV file.")
    replay: Path | None = card_option(None, "Search a file from --record in place of the card.")

    delay: float | None = _model("Seconds from output to input. Default: 0.05.", ge=0, le=1.9)
    drift: float | None = _model("How much faster the input's clock runs, in ppm.", ge=-600, le=600)
    response: Path | None = _model("A room's impulse response, as a sound file.")
    band: float | None = _model("The highest frequency that passes, in Hz: 8000 for a headset.", ge=3000)
    auto_gain: bool = option(False, MODEL_GROUP, "The input has automatic gain.")
    noise_suppression: bool = option(False, MODEL_GROUP, "The input suppresses steady noise.")
    gain_db: float | None = _model("From output to input. Default: 0.", ge=-200, le=40)
    hiss: float | None = _model("The input's own noise: RMS, of full scale. Default: 1e-4.", ge=0, le=1)
    clip: float | None = _model(
        "Turn the input up until this level is full scale, where it clips.", ge=1e-4, le=1
    )
    dropouts: float | None = _model("Blocks dropped or inserted, a second.", ge=0, le=100)
    interference: Path | None = _model("A sound file that is heard too, in a loop.")
    interference_db: float | None = _model("Its power over the output's. Default: 0.", ge=-100, le=40)

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        for name in sorted(values.keys() & SIMULATOR_ONLY):
            if values[name] not in SIMULATOR_ONLY[name]:
                raise InputError(
                    f"{flag(name)} is for the simulator, not a sound card: `pnacq loopback --simulate` has "
                    "--drift, --response and --interference"
                )
        for name in filter(values.get, STUDY_OPTIONS):
            raise InputError(f"{flag(name)} is for simulations, not a sound card")
        unused = {*SIMULATOR_ONLY, *STUDY_OPTIONS}
        return super().check({name: value for name, value in values.items() if name not in unused})

    @classmethod
    def merge(
        cls, config: Config, given: Mapping[str, Any], passed_over: Set[str] = frozenset()
    ) -> dict[str, Any]:
        """A CONFIG's phase may be meant for the simulator, as in each design that `tune` saves."""
        if isinstance(named := given.get("policy"), list | tuple):
            if not 1 <= len(named) <= 2 - bool(given.get("rival")):
                raise InputError("loopback takes one --policy, or two to race with --demo")
            given = {**given, **dict(zip(("policy", "rival"), named, strict=False))}
        merged = super().merge(config, given, passed_over - SIMULATOR_ONLY.keys())
        needed = any(asks_for_phase(merged.get(name)) for name in ("policy", "rival"))
        if given.get("phase") is None and "policy" in merged and not needed:
            merged.pop("phase", None)
        return merged

    @classmethod
    def beside(cls, folder: Path, name: str, value: Any) -> Any:
        return super().beside(folder, "policy" if name == "rival" else name, value)

    def unmet_needs(self) -> dict[str, str]:
        needs = super().unmet_needs()
        if self.rival:
            needs |= dict.fromkeys(DESIGN[1:], "needs one policy: in a race each has its own design")
        if asks_for_phase(self.rival):
            needs.pop("phase", None)
        if not self.interference:
            needs["interference_db"] = "needs --interference"
        if not self.simulate:
            needs |= dict.fromkeys(MODEL, "needs --simulate")
        if self.replay:
            live = "input", "output", "sample_rate", "simulate", "record"
            needs |= dict.fromkeys(live, "needs a card: leave out --replay")
        if self.listen:
            played = "output", "volume", "no_noise", "cn0", "true_cn0", "p_present"
            needs |= dict.fromkeys(played, "needs pnacq to play the code: leave out --listen")
        else:
            needs |= dict.fromkeys(("duration", "doppler_search", "pull_in", "pull_in_hz"), "needs --listen")
        return needs

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        for name, other in CLASHES:
            if getattr(self, name) and getattr(self, other):
                raise ValueError(f"{flag(other)} does not go with {flag(name)}")
        if self.rival and not self.demo:
            raise ValueError("two policies race only with --demo")
        if (self.demo or self.listen) and len(self.d + self.dwell + self.snr_db) > 1:
            raise ValueError(f"{flag('demo' if self.demo else 'listen')} takes one d")
        return self


# Options of the simulator that a sound card has no use for, and values of them that ask for nothing.
SIMULATOR_ONLY = {
    name: (field.default, 1 if name == "samples_per_chip" else None)
    for name, field in ImpairmentOptions.model_fields.items()
    if name not in LoopbackOptions.model_fields
}
