"""Finding devices and rates in PortAudio. Only the driver's process calls this."""

import unicodedata
from typing import Any, NamedTuple

from pnacq.errors import InputError, RunError

COMMON_RATES = (8000, 16000, 22050, 32000, 44100, 48000, 88200, 96000, 192000)
WASAPI, CORE_AUDIO = "Windows WASAPI", "Core Audio"


class Port(NamedTuple):
    """A device, as the input or as the output."""

    role: str
    number: int
    name: str
    host_api: str
    sample_rate_hz: int

    def settings(self, sd: Any) -> dict[str, Any]:
        """What sounddevice needs to check it or to open it."""
        return {
            "device": self.number,
            "samplerate": self.sample_rate_hz,
            "channels": 1,
            "dtype": "float32",
            # WASAPI otherwise refuses every rate but that of the system's mixer.
            "extra_settings": sd.WasapiSettings(auto_convert=True) if self.host_api == WASAPI else None,
        }


def load() -> Any:
    try:
        import sounddevice
    except OSError:
        raise RunError(
            "the PortAudio library is missing: install it (Debian, Ubuntu: apt install libportaudio2; "
            "Fedora: dnf install portaudio), or use `pnacq loopback --simulate`"
        ) from None
    return sounddevice


def list_devices(sd: Any) -> list[dict[str, Any]]:
    return [
        {
            "number": device["index"],
            "name": _one_line(device["name"]),
            "host_api": sd.query_hostapis(device["hostapi"])["name"],
            "inputs": device["max_input_channels"],
            "outputs": device["max_output_channels"],
            "sample_rate_hz": round(device["default_samplerate"]),
            "default_input": device["index"] == sd.default.device[0],
            "default_output": device["index"] == sd.default.device[1],
        }
        for device in sd.query_devices()
    ]


def choose(sd: Any, wanted: dict[str, str | None], rate: int | None) -> list[Port]:
    """A port for each role in `wanted`, which has the user's words for it, if any.

    Each runs at its own rate, unless `rate` is given. That one the input must take; the output need not.
    """
    matches = {role: _matches(sd, role, words) for role, words in wanted.items() if words is not None}
    ranked = _ranked_host_apis(sd, list(matches.values()))
    chosen = {role: _single(role, wanted[role], found, ranked) for role, found in matches.items()}
    host_api = next((device["hostapi"] for device in chosen.values()), sd.default.hostapi)
    return [_at_rate(sd, role, chosen.get(role) or _default(sd, role, host_api), rate) for role in wanted]


def card_name(ports: list[Port]) -> str:
    return " to ".join(dict.fromkeys(repr(port.name) for port in reversed(ports)))


def _matches(sd: Any, role: str, words: str) -> list[Any]:
    """The devices with this number, or else this whole name, or else this in their name."""
    devices = [device for device in sd.query_devices() if device[f"max_{role}_channels"]]
    key = _key(words)
    if key.isdecimal():
        found = [device for device in devices if device["index"] == int(key)]
    else:
        found = [device for device in devices if key in _key(device["name"])]
        found = [device for device in found if key == _key(device["name"])] or found
    if not found:
        raise InputError(
            f"no sound {role} matches {words[:60]!r}: give --{role} a number from `pnacq devices`"
        )
    return found


def _ranked_host_apis(sd: Any, matches: list[list[Any]]) -> list[int]:
    """Windows lists a device once for each host API. The best has both devices, then is the default.

    WASAPI comes next. DirectSound only imitates it, and WDM-KS shuts other programs out.
    """
    names = [host_api["name"] for host_api in sd.query_hostapis()]

    def faults(index: int) -> tuple[bool, ...]:
        has_all = all(any(device["hostapi"] == index for device in found) for found in matches)
        return not has_all, index != sd.default.hostapi, names[index] != WASAPI

    return sorted(range(len(names)), key=faults)


def _single(role: str, words: str | None, found: list[Any], ranked: list[int]) -> Any:
    best = min((device["hostapi"] for device in found), key=ranked.index)
    first, *others = found = [device for device in found if device["hostapi"] == best]
    if others:
        choices = ", ".join(f"{device['index']} for {_one_line(device['name'])!r}" for device in found)
        raise InputError(f"{len(found)} sound {role}s match {words!r}: give --{role} {choices}")
    return first


def _default(sd: Any, role: str, host_api: int) -> Any:
    """This host API's default device, or else the system's."""
    for number in sd.query_hostapis(host_api)[f"default_{role}_device"], sd.default.device[role]:
        if number >= 0:
            return sd.query_devices(number)
    raise RunError(
        f"there is no default sound {role}: connect one, name one from `pnacq devices` with --{role}, "
        "or use `pnacq loopback --simulate`"
    )


def _at_rate(sd: Any, role: str, device: Any, asked: int | None) -> Port:
    own, host_api = round(device["default_samplerate"]), sd.query_hostapis(device["hostapi"])["name"]
    port, refusals = Port(role, device["index"], _one_line(device["name"]), host_api, own), []

    def works(rate: int) -> bool:
        try:
            getattr(sd, f"check_{role}_settings")(**port._replace(sample_rate_hz=rate).settings(sd))
        except sd.PortAudioError as error:
            refusals.append(str(error))
            return False
        return True

    rate = next(filter(works, [asked or own, own, 48000, 44100, *reversed(COMMON_RATES)]), None)
    if rate is None:
        raise cannot_open(port, refusals[0])
    if asked and rate != asked and role == "input":
        offered = ", ".join(map(str, filter(works, sorted({*COMMON_RATES, own}))))
        raise InputError(f"{port.name!r} cannot run at {asked} samples/s: use --sample-rate {offered}")
    return port._replace(sample_rate_hz=rate)


def cannot_open(port: Port, words: str) -> RunError:
    permitted = "the privacy settings allow it, " * (port.role == "input")
    return RunError(
        f'the {port.role} {port.name!r} will not open, and PortAudio says "{_one_line(words)}": '
        f"check that it is plugged in, its server runs, {permitted}and no other program holds it"
    )


def _one_line(name: str) -> str:
    """WDM-KS names can hold line breaks, and MME's can end in a space."""
    return " ".join(name.split())


def _key(name: str) -> str:
    """A name as it is compared. A terminal may have wrapped it, and macOS writes curly apostrophes."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return "".join(plain.split())
