"""Build the simulated front end of a design, with fresh state."""

import math

import numpy as np

from pnacq.dsp import losses
from pnacq.dsp.waveform import amplitude_for
from pnacq.experiments.engine.assemble import dwell_table
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.scenario import Scenario
from pnacq.experiments.model.truth import Truth
from pnacq.hw.front_end import CellGrid, FrontEnd
from pnacq.hw.simulated.channel import Channel, Motion, new_channel
from pnacq.hw.simulated.impaired_statistic import MAX_SLICES, ImpairedStatistic
from pnacq.hw.simulated.impaired_waveform import ImpairedWaveform, Interferers
from pnacq.hw.simulated.noise_floor import EstimatedFloor, Floor, KnownFloor
from pnacq.hw.simulated.statistic import CodedStatistic, Statistic
from pnacq.hw.simulated.transmitter import CHUNK, Code, Transmitter, new_code, new_transmitter
from pnacq.hw.simulated.waveform import Waveform
from pnacq.kernel import state


def simulated_front(design: Design, level: str) -> FrontEnd:
    looks = max(stage.looks * stage.parts for stage in design.all_stages)
    transmitter = new_transmitter(design.scenario.phase, design.truth.strengths, design.cell_gain, looks)
    return (_statistic if level == "statistic" else _waveform)(design, transmitter)


def _statistic(design: Design, transmitter: Transmitter) -> FrontEnd:
    scenario, dwells = design.scenario, dwell_table(design)
    each_d = [stage.d / math.sqrt(stage.parts) for stage in design.all_stages]
    d = np.array(each_d) * math.sqrt(design.truth.efficiency)
    if not scenario.impaired:
        coded = scenario.code_name is not None
        return (
            CodedStatistic(transmitter, dwells, _floor(design), d, _code(scenario))
            if coded
            else Statistic(transmitter, dwells, _floor(design), d)
        )
    lobes = design.sidelobes
    power = [lobes.power(design.samples(each)) if lobes else 0.0 for each in each_d]
    return ImpairedStatistic(
        channel=_channel(design, transmitter, coded=scenario.code_name is not None),
        dwells=dwells,
        floor=_floor(design),
        parts=np.array([stage.parts for stage in design.all_stages]),
        d=d,
        sidelobe=d * np.sqrt(power),
        tick_s=design.tick_s,
        pace_hz=max(scenario.impairments.effect.pace_hz, design.drift * scenario.shape.slope),
        gains=state(complex, MAX_SLICES),
        ended=state(float),
    )


def _waveform(design: Design, transmitter: Transmitter) -> FrontEnd:
    scenario, truth, dwells = design.scenario, design.truth, dwell_table(design)
    amplitude = amplitude_for(scenario.cn0_hz, scenario.sample_rate)
    if not scenario.impaired:
        return Waveform(
            transmitter,
            dwells,
            _floor(design),
            amplitude,
            _code(scenario),
            state(complex, CHUNK),
            state(float, CHUNK),
        )
    input_rms, noise_rms = math.sqrt(truth.input_power), truth.efficiency**-0.5
    if bits := scenario.impairments.effect.sample_bits:
        noise_rms *= math.sqrt(losses.quantiser(bits) * losses.quantiser_power(bits)) / input_rms
    return ImpairedWaveform(
        channel=_channel(design, transmitter, coded=True),
        dwells=dwells,
        floor=_floor(design),
        parts=np.array([stage.parts for stage in design.all_stages]),
        amplitude=amplitude,
        code=_code(scenario),
        sample_rate=scenario.sample_rate,
        interferers=_interferers(truth),
        bits=bits,
        input_rms=input_rms,
        noise_rms=noise_rms,
        gains=state(complex, CHUNK),
        added=state(complex, CHUNK),
        samples=state(complex, CHUNK),
        mixed=state(complex, CHUNK),
        ended=state(float),
    )


def _floor(design: Design) -> Floor:
    scenario = design.scenario
    if not scenario.cfar:
        return KnownFloor()
    backwards = new_code(scenario.code[::-1], scenario.samples_per_chip)
    return EstimatedFloor(
        backwards, design.looks, design.signal_in_references, state(complex, scenario.cfar), state(float)
    )


def _code(scenario: Scenario) -> Code:
    return new_code(scenario.code, scenario.samples_per_chip // scenario.cells_per_chip)


def cell_grid(design: Design, period_chips: float) -> CellGrid:
    return CellGrid(
        timings=design.scenario.timings,
        cells_per_chip=design.scenario.cells_per_chip,
        period_chips=period_chips,
        bins=design.bins,
        bin_hz=design.bin_hz,
        chips_a_cycle=design.scenario.chips_a_cycle,
        spreading=design.spreading,
        pull_in=design.scenario.pull_in,
        pull_in_hz=design.scenario.pull_in_hz,
        probes=np.zeros((design.correlators + 1, 3)),
    )


def _channel(design: Design, transmitter: Transmitter, coded: bool) -> Channel:
    scenario, hertz = design.scenario, design.truth.frequency_hz
    motion = Motion(
        timing_offset=math.nan if scenario.timing_offset is None else scenario.timing_offset,
        frequency_hz=math.nan if hertz is None else hertz,
        **scenario.impairments.effect.motion,
    )
    grid = cell_grid(design, float(scenario.period_chips) if coded else math.inf)
    return new_channel(transmitter, grid, scenario.shape, motion, *scenario.impairments.delays_and_sizes)


def _interferers(truth: Truth) -> Interferers:
    scenario = truth.scenario
    # Their order decides which random numbers each gets, and so a seed's trials.
    sources = [source for one in reversed(scenario.impairments.each) for source in one.interferers(scenario)]
    codes = np.array([new_code(source.samples, 1).samples for source in sources], np.int8)
    return Interferers(
        codes=codes.reshape(len(sources), len(scenario.code) + CHUNK + 1),
        amplitude=amplitude_for(truth.cn0_hz, scenario.sample_rate)
        * 10 ** (np.array([source.decibels for source in sources]) / 20),
        centre_hz=np.array([source.centre_hz for source in sources]),
        spread_hz=np.array([source.spread_hz for source in sources]),
        drawn=np.zeros((len(sources), 3)),
    )
