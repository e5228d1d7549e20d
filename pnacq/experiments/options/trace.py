from pnacq.experiments.options.base import Count, OutputOptions
from pnacq.experiments.options.card import CardOptions, LevelOrAudio
from pnacq.experiments.options.design import DesignOptions, Engine, run_option, seed_option


class TraceOptions(CardOptions, DesignOptions, OutputOptions):
    seed: Count = seed_option()
    engine: Engine = run_option("simpy", "simpy or compiled. One seed gives both the same dwells.")
    level: LevelOrAudio = run_option(
        "statistic", "statistic draws each z; waveform makes and despreads samples; audio uses a sound card."
    )
