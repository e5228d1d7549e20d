"""A card from its opening to its closing: the survey of its path, the link, and the account of it all."""

import json
import platform
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pnacq import __version__
from pnacq.errors import InputError, RunError
from pnacq.experiments.card.cards import open_card, recording_notes
from pnacq.experiments.card.link import CardPlan
from pnacq.experiments.families.own import is_own, stored_name
from pnacq.experiments.options.card import CardOptions
from pnacq.experiments.results.base import plain
from pnacq.experiments.results.progress import progress
from pnacq.experiments.store.folder import amend_config, open_folder
from pnacq.hw.audio.band import Band
from pnacq.hw.audio.calibration import LinkCalibration, decibels
from pnacq.hw.audio.card import Card
from pnacq.hw.audio.link import DEFAULT_VOLUME
from pnacq.hw.audio.stream import list_devices
from pnacq.hw.audio.survey import Processing, Survey, probe_tape, survey
from pnacq.hw.audio.tape import Recorder, Tape
from pnacq.hw.audio.transmitter import Mix

ACCOUNT = "card.json"
SETTLING_S = 3.0  # For an input that adapts, before it is calibrated.


@dataclass
class Connection:
    """What is known of an open card so far."""

    plan: CardPlan
    card: Card
    files: list[Path] = field(default_factory=list)
    tapes: list[Tape] = field(default_factory=list)  # One after another.
    path: Survey | None = None  # A replay has none.
    band: Band | None = None  # The survey's, or else what the link's calibration shows of it.
    calibration: LinkCalibration | None = None  # The link's first.

    @property
    def tape(self) -> Tape:
        return self.tapes[-1]

    @property
    def volume(self) -> float:
        return self.plan.options.volume or DEFAULT_VOLUME

    @property
    def processing(self) -> Processing | None:
        return self.path.processing if self.path else None

    @property
    def clipped(self) -> int:
        return sum(tape.clipped for tape in self.tapes)

    def next_tape(self, recorder: Recorder | None = None) -> None:
        self.tapes.append(Tape(self.card, self.plan.link, recorder, self.tape.frames if self.tapes else 0))

    def account(self) -> dict[str, Any]:
        """All that may show why a run went wrong. None of it is sound."""
        card, band, found, rate = self.card, self.band, self.calibration, self.card.sample_rate_hz
        return {
            "card": card.name,
            "devices": [end._asdict() for end in card.ends],
            "sample_rate_hz": rate,
            "audio_s": self.tape.frames / rate if self.tapes else 0,
            "reopenings": card.reopenings,
            "flagged_at_s": [round(frame / rate, 3) for tape in self.tapes for frame in tape.flags],
            "clipped_samples": self.clipped,
            "peak_input_dbfs": decibels(max((tape.peak for tape in self.tapes), default=0) ** 2),
            "input_processing": self.processing,
            "band_hz": band and band.edges_hz,
            "link": {name: value for name, value in self.plan.link._asdict().items() if name != "bits"},
            "latency_s": found and found.latency_s,
            "drift_ppm": found and found.drift_ppm,
            "noise_dbfs": found and decibels(found.rest),
            "gain_db_by_hz": band
            and {round(hz): round(decibels(gain), 1) for hz, gain in zip(band.hertz, band.gain, strict=True)},
        }

    def faults(self) -> list[str]:
        """In words, what the survey found that the link cannot work with."""
        found, link = [], self.plan.link
        if self.band and self.band.lacks(link):
            low, high = (edge / 1000 for edge in link.band_hz)
            found.append(
                f"a missing band. The path carries {self.band.in_words()}, and the link needs {low:.1f} to "
                f"{high:.1f}. Leave out preset, carrier and chip-rate, in a CONFIG too, or use other devices."
            )
        if self.processing:
            found.append(
                f"the input has {self.processing}. Turn it off in the system's sound settings, with any "
                "other enhancement."
            )
        return found


@contextmanager
def open_connection(plan: CardPlan, command: CardOptions) -> Iterator[Connection]:
    """Its last tape is the link's. `command` has the options to save. An error cuts the sound."""
    options = plan.options
    _check_recording(plan)
    try:
        card = open_card(options)
    except RunError as refusal:
        if _claim(plan, command):
            _write_account(plan, refusal, _devices_on_offer())
        raise
    connection, error = Connection(plan, card), None
    with ExitStack() as stack:
        try:
            if not plan.is_open:
                plan.link.check(card.sample_rate_hz)
            connection.files += _claim(plan, command)
            if not (options.listen or options.replay):
                _fit_to_path(connection)
            if options.out:
                amend_config(connection.files[0], _link_settings(connection.plan))
            recorder = None
            if options.record:
                notes = recording_notes(
                    connection.plan.options.model_copy(update=_link_settings(connection.plan))
                )
                recorder = stack.enter_context(closing(Recorder(options.record, card.sample_rate_hz, notes)))
            connection.next_tape(recorder)
            yield connection
        except BaseException as raised:
            error = raised
            if isinstance(raised, RunError) and (faults := connection.faults()):
                raised.args = (f"{raised}. Perhaps because of {' Also: '.join(faults)[:-1]}",)
            raise
        finally:
            card.close(at_once=bool(error))
            if connection.files:
                connection.files.append(_write_account(plan, error, connection.account()))


def _write_account(plan: CardPlan, error: BaseException | None, facts: dict[str, Any]) -> Path:
    assert plan.options.out
    software = {"pnacq": __version__, "python": platform.python_version(), "system": platform.platform()}
    account = {"error": error and (str(error) or type(error).__name__), "software": software} | facts
    path = plan.options.out / ACCOUNT
    path.write_text(json.dumps(plain(account), indent=1), "utf-8")
    return path


def _devices_on_offer() -> dict[str, Any]:
    with suppress(RunError):
        return {"devices_on_offer": list_devices()}
    return {}


def _fit_to_path(connection: Connection) -> None:
    """Survey the path, settle the link, and tune the card to it."""
    card = connection.card
    connection.tapes.append(probe_tape(card, connection.plan.link))
    with progress("Measuring the path", None):
        path = survey(connection.tape, connection.volume)
        connection.path, connection.band = path, path.band
        if connection.plan.is_open:
            connection.plan = connection.plan.fitting(path, card.sample_rate_hz)
        connection.plan.link.check(card.sample_rate_hz)
        card.tune(connection.plan.link)
        if path.processing:
            connection.next_tape()
            connection.tape.change(Mix(0.0, connection.volume))
            connection.tape.wait(SETTLING_S)


def _check_recording(plan: CardPlan) -> None:
    record, out = plan.options.record, plan.options.out
    if record is None:
        return
    if record.suffix.lower() != ".wav":
        raise InputError(f"--record writes a WAV file: end {record} in .wav")
    if record.exists():
        raise InputError(f"{record} exists, and is never overwritten: choose another --record")
    if not record.parent.is_dir() and record.parent != out:
        raise InputError(f"cannot record to {record}: there is no such folder")
    recording_notes(plan.options)


def _claim(plan: CardPlan, command: CardOptions) -> list[Path]:
    """Save the settings as they were given. The CONFIG comes first."""
    changes: dict[str, Any] = {"record": None}
    if (rival := plan.options.rival) and is_own(rival):
        changes["rival"] = stored_name(rival)
    return open_folder(plan.options.out, command.model_copy(update=changes), plan.truth)


def _link_settings(plan: CardPlan) -> dict[str, Any]:
    """Those that spell the link out. A C/N0 that is only measured is None."""
    options = plan.options
    link = {name: getattr(options, name) for name in ("preset", "chip_rate", "carrier")}
    link["cn0"] = None if options.no_noise or options.listen else options.cn0
    return link if plan.asked.code else link | {"code": options.code}
