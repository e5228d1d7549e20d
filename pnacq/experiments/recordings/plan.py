"""Settle and check the FFT search of a recording."""

from typing import NamedTuple

from pnacq.dsp.acquisition import MIN_CHIPS, SearchGrid, Signal
from pnacq.dsp.baseband import check_carrier
from pnacq.errors import InputError
from pnacq.experiments.options.acquire import AcquireOptions
from pnacq.experiments.recordings.modulation import Modulation, modulation_of
from pnacq.hw.recording import MAX_SAMPLES, Recording

RADIO_SPAN_HZ, GLONASS_SPAN_HZ = 5000.0, 6000.0
# Of the carrier: any two clocks, or a source that moves at 0.85 m/s.
AUDIO_SPAN = 0.0025
# Samples transformed: at most, and about as many as one core does in a second.
MAX_WORK, WORK_A_SECOND = 2e11, 3e8
# Resampling the recording, in rows' worth of that work.
STRETCH_COST = 40
# Of a row whose looks start where the code does.
ALIGNED_COST = 1.5
# A hundredth of slack lets a file of nominally one period through.
NEARLY = 0.99
# Fewer samples a chip than this are more likely a mistake of units than a narrow band.
LEAST_SAMPLES_A_CHIP = 0.1
# A cheap receiver's clock, and the frequency on the air that it is taken to scale if that is unknown.
CHEAP_CLOCK, USUAL_RF_HZ = 1e-4, 1.6e9
# The share by which a satellite's motion changes its code's rate, at most.
ORBIT_DRIFT = 4e-6
# These of the GPS family are SBAS satellites, whose sign changes every second period.
SBAS = range(120, 159)


class RecordingPlan(NamedTuple):
    """A search that is checked and ready to run. `part` holds the numbers of the samples to read."""

    recording: Recording
    part: range
    modulation: Modulation
    grid: SearchGrid
    notes: list[str]
    # Where to look if that holds nothing: the span each way, and whether in later parts of the file.
    widest_hz: float
    goes_on: bool
    # The length of a part that neither the end nor a break cuts short.
    wanted_s: float

    @property
    def duration_s(self) -> float:
        return len(self.part) / self.recording.rate_hz

    @property
    def start_s(self) -> float:
        return self.part.start / self.recording.rate_hz

    def unexplained_drift(self, signal: Signal) -> float:
        """The share by which a code runs faster than any drift that its Doppler implies."""
        return min((signal.drift - drift * signal.doppler_hz for drift in self.grid.drifts), key=abs)

    @property
    def work(self) -> float:
        """About how many samples the search transforms."""
        grid, codes = self.grid, len(self.modulation.codes)
        samples = self.duration_s * grid.rate_hz
        stretches = 2 * grid.span_hz * sum(map(abs, grid.drifts)) * samples
        a_row = ALIGNED_COST * (samples + grid.size) if grid.aligned else samples
        layer = a_row * (len(grid.rows) + stretches) * codes + STRETCH_COST * stretches * samples
        others = len(grid.other_stretches(round(samples))) - 1
        return layer + others * (layer + STRETCH_COST * samples)


def plan_search(options: AcquireOptions) -> RecordingPlan:
    """Settle the defaults and check everything, reading no samples."""
    recording = options.open(options.file)
    modulation = modulation_of(options, recording.is_audio, "gps:1-32")
    period = modulation.period_s
    periods = max(1, round((options.coherent or period) / period))
    wanted = options.duration or max(
        _usual_duration(modulation, recording, options.policy is not None), periods * period
    )
    part = recording.part(options.start, wanted)
    held, notes = len(part) / recording.rate_hz, []
    if held < NEARLY * periods * period:
        cause = "--duration is" if wanted < NEARLY * periods * period else f"{recording.path} is"
        need = f"a period of {next(iter(modulation.codes))}" if periods == 1 else "one coherent sum"
        hint = ""
        if part.stop in recording.breaks and wanted >= NEARLY * periods * period:
            after = part.stop / recording.rate_hz
            hint = f". It has a break at sample {part.stop}: to search after it, give --start {after:.12g}"
        raise InputError(
            f"{cause} too short: {held:.3g} s, where {need} takes {periods * period:.4g} s{hint}"
        )
    if part.stop in recording.breaks and held < NEARLY * wanted:
        notes.append(f"The search stops at sample {part.stop}, where the recording has a break.")
    elif options.duration and held < NEARLY * wanted:
        notes.append(f"The file holds only {held:g} s of the {wanted:g} s asked for.")
    if recording.rate_hz < LEAST_SAMPLES_A_CHIP * modulation.chip_rate_hz:
        raise InputError(
            f"{recording.rate_hz:.10g} samples/s hold too little of {modulation.chip_rate_hz:.10g} chips/s: "
            "check --sample-rate and --chip-rate, which are in Hz"
        )
    check_carrier(modulation.carrier_hz, recording.rate_hz, not recording.is_complex)
    span = _usual_span(modulation, recording) if options.doppler is None else options.doppler
    if span > recording.rate_hz / 2:
        raise InputError(f"--doppler is the span each way, and at most half the sample rate, not {span:g} Hz")
    if options.rf is not None:
        modulation = _sent_on(options.rf, modulation, span)
    # A mixer shifts audio without drift. A radio's spectrum may be inverted, and its drift with it.
    drifts = (modulation.drift, 0.0 if recording.is_audio else -modulation.drift)
    grid = SearchGrid(
        chips=modulation.chips,
        chip_rate_hz=modulation.chip_rate_hz,
        span_hz=span,
        periods=periods,
        shape=modulation.shape,
        bandwidth_hz=recording.rate_hz,
        drifts=drifts,
        rate_error=0 if recording.is_audio or modulation.drift else ORBIT_DRIFT,
        steady=all(map(_has_slow_data, modulation.codes)),
    )
    if grid.cells < MIN_CHIPS:
        raise InputError(
            f"a code of under {MIN_CHIPS} chips, or samples, has too few timings to tell a peak from noise"
        )
    if options.every and options.every * recording.rate_hz < 1:
        raise InputError(f"--every is in seconds, and {options.every:g} is less than a sample")
    widest = span
    if options.doppler is None and not recording.is_audio:
        on_air = 1 / abs(modulation.drift) if modulation.drift else USUAL_RF_HZ
        widest = min(span + CHEAP_CLOCK * on_air, recording.rate_hz / 2)
    goes_on = options.duration is None and options.every is None
    plan = RecordingPlan(recording, part, modulation, grid, notes, widest, goes_on, wanted)
    _check_work(plan)
    return plan


def _has_slow_data(code: str) -> bool:
    family, _, number = code.partition(":")
    return family == "gps" and number.isdigit() and int(number) not in SBAS


def _sent_on(rf: float, modulation: Modulation, span_hz: float) -> Modulation:
    if 0 < abs(rf) < max(modulation.chip_rate_hz / 2, 10 * span_hz):
        raise InputError(f"rf = {rf:g} is in Hz: 0, or at least half the chip rate and ten times the Doppler")
    return modulation._replace(drift=1 / rf if rf else 0.0)


def _usual_duration(modulation: Modulation, recording: Recording, sequential: bool) -> float:
    """One correlator needs far more signal than the FFT does."""
    if recording.is_audio:
        return max(1.0, 2 * modulation.period_s) * (1 + sequential)
    periods = min(10, 2**22 // modulation.chips)
    return max(
        min(0.5, MAX_SAMPLES / 8 / recording.rate_hz) * sequential, 0.01, periods * modulation.period_s
    )


def _usual_span(modulation: Modulation, recording: Recording) -> float:
    """The default Doppler span each way, in Hz."""
    if recording.is_audio:
        return AUDIO_SPAN * abs(modulation.carrier_hz)
    span = GLONASS_SPAN_HZ if "glonass" in modulation.codes else RADIO_SPAN_HZ
    # A slow or very long code would make thousands of rows of that.
    return min(span, modulation.chip_rate_hz / 8, 100 / modulation.period_s)


def _check_work(plan: RecordingPlan) -> None:
    """Refuse a search that would take too much memory or time."""
    samples, rows = max(plan.duration_s * plan.grid.rate_hz, len(plan.part)), len(plan.grid.rows)
    if samples > MAX_SAMPLES:
        most = plan.duration_s * MAX_SAMPLES / samples
        raise InputError(
            f"at most {MAX_SAMPLES} samples are searched at once: keep --duration under {most:.3g} s"
        )
    if plan.work > MAX_WORK or rows > 2**17:
        raise InputError(
            f"that search is too large, with {rows} Doppler rows and about "
            f"{plan.work / WORK_A_SECOND:.0f} s of work: narrow --doppler or --code, or shorten --duration"
        )
