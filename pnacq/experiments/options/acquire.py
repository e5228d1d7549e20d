"""The options of `pnacq acquire`."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Annotated, Any, Literal

from pnacq.experiments.families import built_in
from pnacq.experiments.options.base import Count, OneOrMore, OutputOptions, option
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.design import DesignOptions
from pnacq.experiments.options.modulation import MAX_HZ, ModulationOptions
from pnacq.experiments.options.recording import RecordingOptions
from pnacq.experiments.options.scenario import ScenarioOptions, Weights

GROUP, POLICY = "Search", "Dwell by dwell, with --policy"


class AcquireOptions(RecordingOptions, ModulationOptions, OutputOptions):
    positional = ("file",)
    paths = ("file", "out", "prior", "policy")
    synonyms = (("d", "dwell"),)

    file: Path | Literal["-"] = option(
        ..., "Recording", "A sound file, a SigMF recording or raw samples; - for raw samples from a pipe."
    )
    duration: float | None = option(
        None,
        GROUP,
        "Seconds of the file to use. Default: 0.01, or 1 in audio; more for a long code or --policy. "
        "If that holds nothing, later parts are tried.",
        gt=0,
    )
    every: float | None = option(
        None,
        GROUP,
        "Repeat the search every so many seconds of the file or pipe, with a line for each.",
        gt=0,
    )
    doppler: float | None = option(
        None,
        GROUP,
        "The span to search each way, in Hz. Default: 5000; 6000 for glonass; 0.25 % of an audio carrier. "
        "If that holds nothing, a radio's is widened.",
        ge=0,
        le=MAX_HZ,
    )
    rf: float | None = option(
        None,
        GROUP,
        "Hz on the air, by which Doppler moves the code: negative if the spectrum is inverted, 0 for no "
        "drift. Default: that of gps or glonass, or an audio carrier.",
    )
    coherent: float | None = option(
        None,
        GROUP,
        "Seconds in one coherent sum, rounded to whole code periods. Default: one period.",
        gt=0,
        le=1e6,
    )
    false_alarm: float = option(
        1e-3, GROUP, "The chance of reporting what is not there, per search of all the codes.", gt=0, le=0.1
    )
    workers: Count | None = option(None, GROUP, "Cores to use. Default: all.", ge=1, le=1024)

    policy: str | type | None = option(
        None,
        POLICY,
        "Also run this policy for the strongest code found. All but bayes-joint are given its Doppler.",
    )
    cells: Count | None = option(
        None, POLICY, "Timings to search, a chip apart. Default: all, or the preset's."
    )
    prior: Weights | None = option(None, POLICY, "uniform, gaussian:SIGMA (in cells), triangular, or a file.")
    success: float | None = option(
        None, POLICY, "The wanted chance of ending on the right cell. Default: 0.999."
    )
    d: float | None = option(None, POLICY, "The index of one look: d^2 = 2 (C/N0) T. Default: a good one.")
    dwell: float | None = option(None, POLICY, "For d: seconds in one look.")
    set: Annotated[list[str] | dict[str, Any] | None, OneOrMore] = option(
        None, POLICY, "NAME=VALUE, a policy's parameter. May be repeated."
    )
    cn0: float | None = option(None, POLICY, "The C/N0 to design for, in dB-Hz. Default: as measured.")
    bit_rate: float | None = option(
        None, POLICY, "Data bits a second, for bayes-joint. Default: 50 for gps, 100 for glonass, else 0."
    )
    correlators: Count | None = option(None, POLICY, "Cells tested at once. Default: 1.")
    switch_time: float | None = option(None, POLICY, "Seconds for each move to another cell.")
    deadline: float | None = option(None, POLICY, "Seconds after which a search ends without a lock.")
    trials: Count | None = option(
        None, POLICY, "Searches, from random starts. Default: up to 500.", ge=1, le=10**6
    )
    seed: Count = option(1, POLICY, "The same seed gives the same result.", ge=0, lt=2**63)

    @classmethod
    def _policy_keys(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if field.title == POLICY]

    def unmet_needs(self) -> dict[str, str]:
        needs = super().unmet_needs()
        if self.policy is not None:
            needs["every"] = "repeats only the FFT search: leave out --policy"
        if self.policy is None:
            needs |= dict.fromkeys(self._policy_keys(), "needs --policy")
        elif not ((family := built_in(self.policy)) and family.needs_all_frequencies):
            needs["bit_rate"] = "needs a policy that searches frequency too, as bayes-joint does"
        return needs

    def idle(self) -> dict[str, str]:
        return super().idle() | (self.design_options().idle() if self.policy else {})

    def design_options(self, **usual: Any) -> DesignOptions:
        """Those of `simulate`, whose model checks them. `usual` has the values for what was not given."""
        keys = {*self._policy_keys()} - {"trials", "seed"}
        return DesignOptions.check(usual | self.model_dump(include=keys, exclude_none=True))

    @classmethod
    def merge(
        cls, config: Config, given: Mapping[str, Any], passed_over: Set[str] = frozenset()
    ) -> dict[str, Any]:
        """The parameters are spelt as `simulate` spells them."""
        merged = super().merge(config, given, passed_over)
        if "set" in merged:
            merged["set"] = DesignOptions.merge(None, merged)["set"]
        return merged

    @classmethod
    def beside(cls, folder: Path, name: str, value: Any) -> Any:
        # A prior or a policy may be a name rather than a file.
        if name == "file":
            return value if value == "-" else super().beside(folder, name, value)
        return ScenarioOptions.beside(folder, name, value)
