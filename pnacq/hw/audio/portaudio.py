"""Finding devices and rates in PortAudio. Only the driver's process calls this."""

from typing import Any

from pnacq.errors import InputError, RunError

COMMON_RATES = (8000, 16000, 22050, 32000, 44100, 48000, 88200, 96000, 192000)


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
            "name": device["name"],
            "host_api": sd.query_hostapis(device["hostapi"])["name"],
            "inputs": device["max_input_channels"],
            "outputs": device["max_output_channels"],
            "sample_rate_hz": round(device["default_samplerate"]),
            "default_input": device["index"] == sd.default.device[0],
            "default_output": device["index"] == sd.default.device[1],
        }
        for device in sd.query_devices()
    ]


def choose(
    sd: Any, wanted_input: str | None, wanted_output: str | None, rate: int | None, plays: bool
) -> tuple[list[int], str, int]:
    """The devices' numbers, their names, and a rate that they share: by default their own."""
    wanted = {"input": wanted_input, "output": wanted_output} if plays else {"input": wanted_input}
    ends = {kind: _find(sd, kind, words) for kind, words in wanted.items()}
    name = " to ".join(dict.fromkeys(repr(device["name"]) for device in reversed(ends.values())))

    def works(rate: int) -> bool:
        try:
            for kind, device in ends.items():
                getattr(sd, f"check_{kind}_settings")(device["index"], 1, "float32", samplerate=rate)
        except sd.PortAudioError:
            return False
        return True

    own = [round(device["default_samplerate"]) for device in ends.values()]
    if shared := next(filter(works, [rate] if rate else [*own, 48000, 44100]), None):
        return [device["index"] for device in ends.values()], name, shared
    if offered := ", ".join(map(str, filter(works, sorted({*COMMON_RATES, *own})))):
        raise InputError(f"{name} cannot run at {rate or own[0]} samples/s: use --sample-rate {offered}")
    raise RunError(f"{name} opens at no rate: close other programs that use it, or see `pnacq devices`")


def _find(sd: Any, kind: str, words: str | None) -> Any:
    """By number, whole name or part of a name. Of equal names, the default host API's is taken."""
    devices = [device for device in sd.query_devices() if device[f"max_{kind}_channels"]]
    if words is None:
        default = sd.default.device[kind]
        if found := [device for device in devices if device["index"] == default]:
            return found[0]
        raise RunError(
            f"there is no default sound {kind}: connect one, name one from `pnacq devices` with --{kind}, "
            "or use `pnacq loopback --simulate`"
        )
    words = words.strip().casefold()
    if words.isdecimal():
        found = [device for device in devices if device["index"] == int(words)]
    else:
        found = [device for device in devices if words in device["name"].casefold()]
        found = [device for device in found if words == device["name"].casefold()] or found
        found = [device for device in found if device["hostapi"] == sd.default.hostapi] or found
    if len(found) != 1:
        count = f"{len(found)} sound {kind}s match" if found else f"no sound {kind} matches"
        raise InputError(f"{count} {words[:60]!r}: give --{kind} a number from `pnacq devices`")
    return found[0]
