from pathlib import Path

from pnacq.experiments.options.base import Count, OutputOptions, option
from pnacq.experiments.options.modulation import MAX_HZ, ModulationOptions
from pnacq.experiments.options.recording import RecordingOptions

GROUP = "Search"


class AcquireOptions(RecordingOptions, ModulationOptions, OutputOptions):
    positional = ("file",)
    paths = ("file", "out")

    file: Path = option(..., "Recording", "A WAV, FLAC or SigMF recording, or raw samples.")
    duration: float | None = option(
        None, GROUP, "Seconds of the file to use. Default: 0.01, or 1 in audio; more for a long code.", gt=0
    )
    doppler: float | None = option(
        None,
        GROUP,
        "The span to search each way, in Hz. Default: 5000; 6000 for glonass; 0.25 % of an audio carrier.",
        ge=0,
        le=MAX_HZ,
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
