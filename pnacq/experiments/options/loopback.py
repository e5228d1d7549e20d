import builtins
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import PositiveFloat, model_validator

from pnacq.errors import InputError
from pnacq.experiments.options.base import Config, Count, OneOrMore, flag, option
from pnacq.experiments.options.card import asks_for_phase, card_option
from pnacq.experiments.options.design import design_option, run_option
from pnacq.experiments.options.sweep import STUDY_OPTIONS, SweepOptions

# Options of the simulator that a sound card has no use for, and values of them that ask for nothing.
IDLE = {
    name: (field.default, 1 if name == "samples_per_chip" else None)
    for name, field in SweepOptions.model_fields.items()
    if (field.title == "Impairments" and name != "doppler")
    or name in ("samples_per_chip", "cn0_range", "cell_alpha", "cell_beta")
}
HOW_TO_SIMULATE = ("engine", "level", "workers")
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
)
CLASHES = ("listen", "simulate"), ("listen", "demo"), ("listen", "live"), ("no_noise", "demo")

if TYPE_CHECKING:
    _Base = SweepOptions
else:
    # As class variables they keep their defaults, but are no longer options.
    _gone = {
        name: SweepOptions.model_fields[name].default for name in (*IDLE, *STUDY_OPTIONS, *HOW_TO_SIMULATE)
    }
    _gone["level"] = "audio"
    _names = {"__module__": __name__, "__annotations__": dict.fromkeys(_gone, ClassVar[Any])}
    _Base = type("_Base", (SweepOptions,), _names | _gone)


def _link(text: str, **limits: Any) -> Any:
    return option(None, "Scenario", text, **limits)


def _model(text: str, **limits: Any) -> Any:
    return option(None, "The modelled card (--simulate)", text, **limits)


class LoopbackOptions(_Base):
    paths = (*SweepOptions.paths, "record", "replay", "response", "interference")

    cells: Count | None = _link("Timings to search. Default: 31, or those of --code.", ge=1, le=2**20)
    code: str | None = _link("mseq:DEGREE, gps:PRN, ... Default: mseq:5, or mseq:13 for room.")
    cn0: float | None = _link("C/N0 at the receiver, in dB-Hz. Default: 33, or 24 for room.", ge=0, le=60)
    chip_rate: float = _link("Chips a second. Default: 12000, or 8000 for room.")
    doppler: float = _link("With --listen: Hz to search each way. Default: 0.25 % of the carrier.", ge=0)
    d: Annotated[list[PositiveFloat], OneOrMore] = design_option(
        [],
        "The index of one look: d^2 = 2 (C/N0) T. Repeat it to sweep. Default: a good one.",
        max_length=100,
    )
    trials: Count | None = run_option(None, "For each d. Default: 200, or what fits in 45 s.", ge=1, le=10**9)

    demo: bool = card_option(False, "One lock that takes about five seconds.")
    live: bool = card_option(False, "Watch the search in a window too.")
    listen: bool = card_option(False, "Only receive: search, by bayes-soft, for a looped `generate` file.")
    duration: float | None = card_option(
        None, "With --listen: seconds. Default: 10, or 40 for room.", ge=1, le=120
    )
    record: Path | None = card_option(None, "Keep the microphone's audio in this new WAV file.")
    replay: Path | None = card_option(None, "Search a file from --record in place of the card.")

    delay: float | None = _model("Seconds from output to input. Default: 0.05.", ge=0, le=1.9)
    drift: float | None = _model("How much faster the input's clock runs, in ppm.", ge=-300, le=300)
    response: Path | None = _model("A room's impulse response, as a sound file. Makes room the preset.")
    gain_db: float | None = _model("From output to input, in the link's band. Default: 0.", ge=-200, le=40)
    hiss: float | None = _model("The input's own noise: RMS, of full scale. Default: 1e-4.", ge=0, le=1)
    clip: float | None = _model(
        "Turn the input up until this level is full scale, where it clips.", ge=1e-4, le=1
    )
    dropouts: float | None = _model("Blocks dropped or inserted, a second.", ge=0, le=100)
    interference: Path | None = _model("A sound file that is heard too, in a loop.")
    interference_db: float | None = _model("Its power over the output's. Default: 0.", ge=-100, le=40)

    @classmethod
    def other_commands_keys(cls) -> builtins.set[str]:
        return super().other_commands_keys() - IDLE.keys()

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> Self:
        for name in sorted(values.keys() & IDLE):
            if values[name] not in IDLE[name]:
                raise InputError(
                    f"{flag(name)} is for the simulator, not a sound card: `pnacq loopback --simulate` has "
                    "--drift, --response and --interference"
                )
        for name in filter(values.get, STUDY_OPTIONS):
            raise InputError(f"{flag(name)} is for simulations, not a sound card")
        unused = {*IDLE, *STUDY_OPTIONS}
        return super().check({name: value for name, value in values.items() if name not in unused})

    @classmethod
    def merge(cls, config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
        """A CONFIG's phase may be meant for the simulator, as in each design that `tune` saves."""
        merged = super().merge(config, given)
        if given.get("phase") is None and "policy" in merged and not asks_for_phase(merged["policy"]):
            merged.pop("phase", None)
        return merged

    def unmet_needs(self) -> dict[str, str]:
        needs = super().unmet_needs()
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
            needs["duration"] = "needs --listen"
        return needs

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        for name, other in CLASHES:
            if getattr(self, name) and getattr(self, other):
                raise ValueError(f"{flag(other)} does not go with {flag(name)}")
        if (self.demo or self.listen) and len(self.d + self.dwell + self.snr_db) > 1:
            raise ValueError(f"{flag('demo' if self.demo else 'listen')} takes one d")
        return self
