from pnacq.experiments.options.base import OutputOptions
from pnacq.experiments.options.design import DesignOptions, Engine, Level, SeedOptions, run_option


class TraceOptions(SeedOptions, DesignOptions, OutputOptions):
    engine: Engine = run_option("simpy", "simpy or compiled. One seed gives both the same dwells.")
    level: Level = run_option("statistic", "statistic draws each z; waveform makes and despreads samples.")
