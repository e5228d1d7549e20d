from pnacq.experiments.options.base import OutputOptions
from pnacq.experiments.options.design import DesignOptions, Engine, Level, RunOptions, run_option


class SimulateOptions(RunOptions, DesignOptions, OutputOptions):
    engine: Engine = run_option("compiled", "compiled or simpy. One seed gives both the same trials.")
    level: Level = run_option("statistic", "statistic draws each z; waveform makes and despreads samples.")
