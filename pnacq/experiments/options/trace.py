from pnacq.experiments.options.base import OutputOptions
from pnacq.experiments.options.card import CardOptions, LevelOrAudio
from pnacq.experiments.options.design import DesignOptions, Engine, SeedOptions, run_option


class TraceOptions(CardOptions, SeedOptions, DesignOptions, OutputOptions):
    engine: Engine = run_option("simpy", "simpy or compiled. One seed gives both the same dwells.")
    level: LevelOrAudio = run_option(
        "statistic", "statistic draws each z; waveform makes and despreads samples; audio uses a sound card."
    )
