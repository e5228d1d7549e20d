"""Write a PN signal to a file, with the truth beside it."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Group, RenderableType

from pnacq.dsp.baseband import check_carrier
from pnacq.dsp.synthesis import Sender
from pnacq.errors import InputError
from pnacq.experiments.code_file import code_text
from pnacq.experiments.options.base import flag
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.generate import GenerateOptions
from pnacq.experiments.recordings.modulation import Modulation, check_chip_rate, modulation_of
from pnacq.experiments.results.base import Result, footer, table
from pnacq.experiments.results.progress import progress
from pnacq.hw.audio.link import DEFAULT_VOLUME, PRESETS
from pnacq.hw.datatypes import BEST_RMS, Datatype, datatype
from pnacq.hw.recording import is_audio
from pnacq.hw.suffixes import is_sigmf, sound_format, suffix_of
from pnacq.hw.writing import LOSSY, check_size, files_of, format_for, new_files, write_json, write_recording

CN0_DBHZ = 45.0
PIECE = 2**16  # samples made at a time
DATA_BITS = 2**16  # after which the data repeat
MAX_LOOP_S = 600


@dataclass(frozen=True)
class SentSignal:
    """The truth of one signal in the file. Without noise it has no C/N0."""

    code: str
    start_sample: float
    doppler_hz: float
    cn0_dbhz: float | None


@dataclass(frozen=True)
class Generated(Result):
    """What was written. The file of the truth holds the same."""

    format: str
    sample_rate_hz: float
    samples: int
    duration_s: float
    carrier_hz: float
    chip_rate_hz: float
    roll_off: float | None
    bit_periods: int | None
    seed: int
    signals: list[SentSignal]
    files: list[Path]
    # The command that finds the signals again.
    acquire: str

    def report(self) -> RenderableType:
        title = f"{self.duration_s:g} s of {self.format} at {self.sample_rate_hz:.10g} samples/s"
        rows = [(one.code, f"{one.start_sample:.10g}", one.doppler_hz, one.cn0_dbhz) for one in self.signals]
        notes = [f"Wrote {', '.join(map(str, self.files))}. To read it back:", self.acquire]
        return Group(
            table(title, ["code", "start sample", "Doppler (Hz)", "C/N0 (dB-Hz)"], rows), footer(notes)
        )


def generate(file: str | Path | None = None, config: Config = None, **given: Any) -> Generated:
    """Write `file`, whose suffix says in what form, and `file` + ".truth.json". Neither may exist."""
    options = GenerateOptions.load(config, given | {"file": file})
    sound = sound_format(options.file) or options.preset
    name = format_for(options.file, options.format, "ri16_le" if sound else "cf32_le")
    kind = datatype(name, options.bit_order, options.coding)
    rate = options.sample_rate or (48e3 if sound else 4e6)
    audio = is_audio(kind.is_complex, rate)
    modulation = modulation_of(options, audio, "gps:1")
    _check_band(modulation, rate, kind)
    rng = np.random.default_rng(options.seed)
    truths, levels = _truths(options, modulation, rate, rng)
    samples = _length(options, modulation, rate, audio, max(1, 8 // kind.bits))
    check_size(options.file, samples * kind.bits // 8)
    senders = [_sender(truth, modulation, options.bit_periods, kind, rate, rng) for truth in truths]
    files = files_of(options.file)
    chips_file = files[0].with_name(files[0].name + ".code.txt")
    if any(isinstance(each, tuple) for each in options.code or ()):
        # Chips from Python go in a file, which the command line can name.
        options = options.model_copy(update={"code": [str(chips_file)]})
        files.append(chips_file)
    files.append(files[0].with_name(files[0].name + ".truth.json"))
    command = _acquire_command(options, files[0], kind, rate, modulation, truths)
    result = Generated(
        format=LOSSY.get(suffix_of(options.file), kind.name),
        sample_rate_hz=rate,
        samples=samples,
        duration_s=samples / rate,
        carrier_hz=modulation.carrier_hz,
        chip_rate_hz=modulation.chip_rate_hz,
        roll_off=modulation.shape.roll_off,
        bit_periods=options.bit_periods,
        seed=options.seed,
        signals=truths,
        files=files,
        acquire=command,
    )
    with new_files(files) as drafts:
        pieces = _pieces(senders, levels, rate, samples, kind, None if options.no_noise else rng)
        about = f"A synthetic PN signal: {', '.join(modulation.codes)}"
        write_recording(drafts / options.file.name, kind, rate, pieces, about)
        if chips_file in files:
            rows = "".join(f"{code_text(chips)}\n" for chips in modulation.codes.values())
            (drafts / chips_file.name).write_text(rows, encoding="utf-8")
        write_json(drafts / files[-1].name, result.to_json())
    return result


def _check_band(modulation: Modulation, rate: float, kind: Datatype) -> None:
    """Refuse a signal that samples of this rate and kind cannot hold."""
    carrier = abs(modulation.carrier_hz)
    check_carrier(modulation.carrier_hz, rate, not kind.is_complex)
    check_chip_rate(modulation, rate)
    half = modulation.chip_rate_hz * modulation.shape.half_band
    if not kind.is_complex and carrier and not half <= carrier <= rate / 2 - half:
        raise InputError(
            f"the signal reaches {half:g} Hz each side of {carrier:g} Hz, and real samples hold only 0 to "
            f"{rate / 2:g} Hz: change --carrier, --chip-rate or --sample-rate"
        )


def _truths(
    options: GenerateOptions, modulation: Modulation, rate: float, rng: np.random.Generator
) -> tuple[list[SentSignal], list[float]]:
    """Each signal's truth, and its C/N0, which sets its level even where there is no noise."""
    count = len(modulation.codes)

    def each(name: str, default: list[float]) -> list[float]:
        values: list[float] = getattr(options, name) or default
        if len(values) not in (1, count):
            raise InputError(f"{flag(name)} has {len(values)} values for {count} codes")
        return values * (count // len(values))

    levels = each("cn0", [PRESETS[options.preset].cn0_dbhz if options.preset else CN0_DBHZ])
    starts = each("start_sample", np.floor(rng.random(count) * modulation.period_s * rate).tolist())
    truths = []
    for name, start, doppler, level in zip(
        modulation.codes, starts, each("doppler", [0.0]), levels, strict=True
    ):
        if abs(doppler) > modulation.chip_rate_hz / 4:
            raise InputError(
                f"a Doppler of {doppler:g} Hz is over a quarter of the chip rate: move --carrier"
            )
        first = start % (modulation.chips * rate / modulation.chip_rate_at(doppler))
        cn0 = None if options.no_noise else level
        truths.append(SentSignal(name, int(first) if first % 1 == 0 else first, doppler, cn0))
    return truths, levels


def _length(options: GenerateOptions, modulation: Modulation, rate: float, audio: bool, a_byte: int) -> int:
    """Samples to write, in whole bytes of `a_byte`. A preset's are rounded up to play in a loop."""
    samples = (options.duration or max(5.0 if audio else 0.1, 2 * modulation.period_s)) * rate
    if options.preset is None or any(options.doppler or ()):
        return a_byte * max(1, round(samples / a_byte))
    # A loop has no seam if it holds whole code periods, whole carrier cycles and whole samples.
    exact_rate, chip_rate, carrier = map(
        Fraction, map(str, (rate, modulation.chip_rate_hz, modulation.carrier_hz))
    )
    loop = math.lcm(
        (chip_rate / modulation.chips / exact_rate).denominator, (carrier / exact_rate).denominator, a_byte
    )
    if loop > MAX_LOOP_S * rate:
        raise InputError(
            f"these rates repeat together only after {loop / rate:.0f} s: choose rounder ones for a loop"
        )
    return loop * math.ceil(samples / loop - 1e-9)


def _sender(
    truth: SentSignal,
    modulation: Modulation,
    bit_periods: int | None,
    kind: Datatype,
    rate: float,
    rng: np.random.Generator,
) -> Sender:
    """One signal's source, with a random phase and, if asked for, random data."""
    frequency = modulation.carrier_hz + truth.doppler_hz
    # Real samples with no carrier are the chips themselves: at 45 degrees they keep their power.
    phase = rng.uniform(0, 2 * np.pi) if frequency or kind.is_complex else np.pi / 4
    chip_rate = modulation.chip_rate_at(truth.doppler_hz)
    # Where every chip's edge falls on a sample, the least drift would move them all by a whole one.
    on_samples = (
        modulation.shape.has_edges and rate % modulation.chip_rate_hz == 0 and truth.start_sample % 1 == 0
    )
    start = truth.start_sample - on_samples / 2
    sender = Sender(modulation.codes[truth.code], chip_rate, frequency, start, phase, modulation.shape)
    if bit_periods is None:
        return sender
    return sender._replace(bits=rng.choice(np.array([-1, 1], np.int8), DATA_BITS), bit_periods=bit_periods)


def _pieces(
    senders: list[Sender],
    levels: list[float],
    rate: float,
    samples: int,
    kind: Datatype,
    rng: np.random.Generator | None,
) -> Iterator[NDArray[Any]]:
    """The sum, at an RMS that suits the format. Without `rng` there is no noise."""
    # With N0 = 1, each real part has noise of power rate / 2.
    powers, parts = 10 ** (np.array(levels) / 10), 1 + kind.is_complex
    gain = BEST_RMS.get(kind.number.bits, DEFAULT_VOLUME) / math.sqrt(
        powers.sum() / parts + (rate / 2 if rng else 0)
    )
    with progress("Writing", samples) as advance:
        for first in range(0, samples, PIECE):
            count = min(PIECE, samples - first)
            total = np.zeros(count, complex)
            for sender, power in zip(senders, powers, strict=True):
                total += gain * math.sqrt(power) * sender.samples(rate, first, count)
            piece = total if kind.is_complex else math.sqrt(2) * total.real
            if rng:
                piece += rng.normal(0, gain * math.sqrt(rate / 2), parts * count).view(piece.dtype)
            yield piece
            advance(count)


def _acquire_command(
    options: GenerateOptions,
    path: Path,
    kind: Datatype,
    rate: float,
    modulation: Modulation,
    truths: list[SentSignal],
) -> str:
    """The command line that finds these signals in the file."""
    given = options.model_dump(
        include={"preset", "carrier", "chip_rate", "pulse", "roll_off"}, exclude_none=True
    )
    flags = {"code": ",".join(map(str, options.code or modulation.codes))} | given
    if widest := max(abs(truth.doppler_hz) for truth in truths):
        flags["doppler"] = widest
    if not (sound_format(path) or is_sigmf(path)):
        flags |= {"format": kind.name, "sample_rate": rate}
        flags |= options.model_dump(include={"bit_order", "coding"}, exclude_defaults=True)
    words = ["pnacq", "acquire", f"./{path}" if str(path).startswith("-") else str(path)]
    for name, value in flags.items():
        words += [flag(name), f"{value:.12g}" if isinstance(value, float) else value]
    return shlex.join(words + ["--iq"] * (kind.is_complex and sound_format(path) is not None))
