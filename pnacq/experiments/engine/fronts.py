"""Build the simulated front end of a design, with fresh state."""

import math

import numpy as np

from pnacq.dsp import losses
from pnacq.dsp.codes import code_from_name, family_names
from pnacq.dsp.waveform import amplitude_for
from pnacq.experiments.design import Design
from pnacq.experiments.engine.assemble import dwell_table, tick_seconds
from pnacq.experiments.scenario import Scenario
from pnacq.hw.front_end import FrontEnd
from pnacq.hw.simulated.channel import Channel, Grid, Motion, new_channel
from pnacq.hw.simulated.impaired_statistic import MAX_SLICES, ImpairedStatistic
from pnacq.hw.simulated.impaired_waveform import ImpairedWaveform, Interferers
from pnacq.hw.simulated.statistic import CodedStatistic, Statistic
from pnacq.hw.simulated.transmitter import CHUNK, Code, Transmitter, new_code, new_transmitter
from pnacq.hw.simulated.waveform import Waveform
from pnacq.kernel import state


def simulated_front(design: Design, level: str) -> FrontEnd:
    scenario, given, dwells = design.scenario, design.scenario.options, dwell_table(design)
    transmitter = new_transmitter(given.phase, scenario.strengths, design.cell_gain)
    if level == "statistic":
        d = np.array([stage.d for stage in design.stages]) * math.sqrt(scenario.efficiency)
        if scenario.impaired:
            lobes = design.sidelobes
            power = [lobes.power(design.samples(stage.d)) if lobes else 0.0 for stage in design.stages]
            buffers = state(complex, MAX_SLICES), state(float)
            channel = _channel(design, transmitter, coded=given.code is not None)
            return ImpairedStatistic(channel, dwells, d, d * np.sqrt(power), tick_seconds(design), *buffers)
        if given.code is None:
            return Statistic(transmitter, dwells, d)
        return CodedStatistic(transmitter, dwells, d, _code(scenario))

    amplitude = amplitude_for(scenario.cn0_hz, scenario.sample_rate)
    if not scenario.impaired:
        return Waveform(
            transmitter, dwells, amplitude, _code(scenario), state(complex, CHUNK), state(float, CHUNK)
        )
    input_rms, noise_rms = math.sqrt(scenario.input_power), scenario.efficiency**-0.5
    if given.bits:
        noise_rms *= math.sqrt(losses.quantiser(given.bits) * losses.quantiser_power(given.bits)) / input_rms
    return ImpairedWaveform(
        _channel(design, transmitter, coded=True),
        dwells,
        amplitude,
        _code(scenario),
        scenario.sample_rate,
        _interferers(scenario),
        given.bits or 0,
        input_rms,
        noise_rms,
        state(complex, CHUNK),
        state(complex, CHUNK),
        state(float),
    )


def _code(scenario: Scenario) -> Code:
    return new_code(scenario.code, scenario.samples_per_chip // scenario.cells_per_chip)


def _channel(design: Design, transmitter: Transmitter, coded: bool) -> Channel:
    scenario, given = design.scenario, design.scenario.options
    period = len(scenario.code) / scenario.samples_per_chip if coded else math.inf
    grid = Grid(
        scenario.timings, scenario.cells_per_chip, period, design.bins, design.bin_hz, design.pull_in_hz
    )
    motion = Motion(
        math.nan if scenario.timing_offset is None else scenario.timing_offset,
        math.nan if given.frequency_offset is None else given.frequency_offset,
        given.code_drift,
        given.linewidth,
        given.bit_rate,
        1 / (given.fading or math.inf),
    )
    delays, decibels = np.array([(0.0, 0.0), *given.echo]).T.copy()
    return new_channel(transmitter, grid, motion, delays, 10 ** (decibels / 20))


def _interferers(scenario: Scenario) -> Interferers:
    given = scenario.options
    names = family_names(given.code, given.users) if given.code and given.users else []
    chips = [np.repeat(code_from_name(name), scenario.samples_per_chip) for name in names]
    # Each user has a frequency of its own: within the Doppler span, or else a fraction of a code line.
    spread = given.doppler or scenario.sample_rate / len(scenario.code) / 2
    sources = [(given.users_db, 0.0, spread)] * len(names)
    if given.jammer_db is not None:
        chips.append(np.ones_like(scenario.code))
        sources.append((given.jammer_db, scenario.jammer_hz, 0.0))
    codes = np.array([new_code(each, 1).samples for each in chips], np.int8)
    decibels, centres, spreads = np.array(sources).reshape(-1, 3).T.copy()
    amplitudes = amplitude_for(scenario.true_cn0_hz, scenario.sample_rate) * 10 ** (decibels / 20)
    codes = codes.reshape(len(chips), len(scenario.code) + CHUNK + 1)
    return Interferers(codes, amplitudes, centres, spreads, np.zeros((len(chips), 3)))
