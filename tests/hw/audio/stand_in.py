"""A stand-in for sounddevice on Windows and macOS, with a cable from any output to any input.

The lists follow PortAudio's source and its users' reports. Windows has each device once for each host API.
MME is the default, cuts names at 31 characters, and takes any rate. WASAPI takes only the mixer's, unless
it is asked to convert. WDM-KS has names of its own, some with line breaks. Settings for another host API
are refused, and so is an opening from another thread than the first.
"""

import threading
import time
from functools import partial
from types import SimpleNamespace

import numpy as np

MME, DIRECT_SOUND, WASAPI, WDM_KS = "MME", "Windows DirectSound", "Windows WASAPI", "Windows WDM-KS"
# Name, inputs, outputs and the mixer's rate. The first of each direction is the system's default.
ENDPOINTS = [
    ("Microphone Array (Realtek High Definition Audio)", 2, 0, 48000),
    ("Mikrofon (USB Audio CODEC )", 2, 0, 44100),
    ("Headset (Zoë's Buds Hands-Free AG Audio)", 1, 0, 16000),
    ("Speakers (Realtek High Definition Audio)", 0, 2, 48000),
    ("Högtalare (USB Audio CODEC )", 0, 2, 44100),
    ("Headset (Zoë's Buds Hands-Free AG Audio)", 0, 1, 16000),
    ("Digital Output (High Definition Audio Device)", 0, 2, 48000),
    ("Digital Output (High Definition Audio Device) [2]", 0, 2, 96000),
]
PINS = [
    ("Microphone Array (Realtek HD Audio Mic input)", 2, 0, 44100),
    ("Speakers (Realtek HD Audio output)", 0, 2, 48000),
    ("Headset (@System32\\drivers\\bthhfenum.sys,#2;%1 Hands-Free AG Audio%0\r\n;(Zoë's Buds))", 1, 0, 8000),
]
MAC = [
    ("MacBook Pro Microphone", 1, 0, 48000),
    ("MacBook Pro Speakers", 0, 2, 44100),
    ("Zoe\u0308\u2019s AirPods", 1, 0, 24000),
    ("Zoe\u0308\u2019s AirPods", 0, 2, 48000),
]
ROLES = {"input": 1, "output": 2}
CABLE_S, STALE = 0.08, 0.875


def windows():
    def with_mappers(input_name, output_name, cut):
        named = [(name[:cut], ins, outs, 44100) for name, ins, outs, _ in ENDPOINTS]
        return [(input_name, 2, 0, 44100), *named[:3], (output_name, 0, 2, 44100), *named[3:]]

    return {
        MME: with_mappers("Microsoft Sound Mapper - Input", "Microsoft Sound Mapper - Output", 31),
        DIRECT_SOUND: with_mappers("Primary Sound Capture Driver", "Primary Sound Driver", None),
        WASAPI: ENDPOINTS[3:] + ENDPOINTS[:3],
        WDM_KS: PINS,
    }


class PortAudioError(Exception):
    pass


class Computer:
    """`ppm` is how much faster the input's clock runs.

    The `dying` streams end by themselves after each of `lives_s` in turn. Only so many `openings` succeed.
    An input that is opened again begins with a block of STALE samples.
    For the first `prompt_s` macOS asks for permission: an input then "blocks" or gives "zeros".
    """

    PortAudioError, WasapiSettings = PortAudioError, SimpleNamespace

    def __init__(self, system, ppm=0, lives_s=(), dying="input", openings=99, prompt=None, prompt_s=0):
        self.devices, self.host_apis = [], []
        for api, rows in (windows() if system == "windows" else {"Core Audio": MAC}).items():
            first, defaults = len(self.devices), {}
            for role, column in ROLES.items():
                usable = [first + place for place, row in enumerate(rows) if row[column]]
                defaults[f"default_{role}_device"] = usable[1 if api == MME else 0]
            keys = "name", "max_input_channels", "max_output_channels", "default_samplerate"
            for index, row in enumerate(rows, first):
                self.devices.append(
                    dict(zip(keys, row, strict=True), index=index, hostapi=len(self.host_apis))
                )
            self.host_apis.append({"name": api, **defaults})
        numbers = {role: self.host_apis[0][f"default_{role}_device"] for role in ROLES}
        self.default = SimpleNamespace(hostapi=0, device=numbers | dict(enumerate(numbers.values())))
        self.check_input_settings = partial(self.check, "input")
        self.check_output_settings = partial(self.check, "output")
        self.InputStream, self.OutputStream = partial(Stream, self, "input"), partial(Stream, self, "output")
        self.ppm, self.lives_s, self.dying, self.openings = ppm, list(lives_s), dying, openings
        self.prompt, self.allowed_at = prompt, time.monotonic() + prompt_s
        self.streams, self.thread, self.clock = {}, threading.current_thread(), None

    def query_devices(self, index=None):
        return self.devices if index is None else self.devices[index]

    def query_hostapis(self, index=None):
        return self.host_apis if index is None else self.host_apis[index]

    def check(self, role, device, samplerate, channels, dtype, extra_settings):
        device = self.devices[device]
        api = self.host_apis[device["hostapi"]]["name"]
        if extra_settings and api != WASAPI:
            raise PortAudioError("Incompatible host API specific stream info [PaErrorCode -9984]")
        if channels > device[f"max_{role}_channels"]:
            raise PortAudioError("Invalid number of channels [PaErrorCode -9998]")
        converts = api not in (WASAPI, WDM_KS) or (extra_settings and extra_settings.auto_convert)
        if samplerate != device["default_samplerate"] and not converts:
            raise PortAudioError("Invalid sample rate [PaErrorCode -9997]")

    def tick(self):
        """One thread calls both streams, so that a busy machine delays them alike."""
        while True:
            due = [
                each for each in list(self.streams.values()) if each.active and each.due < time.monotonic()
            ]
            if due:
                min(due, key=lambda each: each.due).step()
            else:
                time.sleep(0.005)


class Stream:
    def __init__(self, computer, role, callback, blocksize, latency, **settings):
        computer.check(role, **settings)
        assert threading.current_thread() is computer.thread
        computer.openings -= role == "input"
        if computer.openings < 0:
            raise PortAudioError("Error opening InputStream: Device unavailable [PaErrorCode -9985]")
        self.computer, self.role, self.callback, self.block = computer, role, callback, blocksize
        self.rate = settings["samplerate"] * (1 + computer.ppm * 1e-6 * (role == "input"))
        self.latency, self.active, self.frames, self.sound = latency, False, 0, np.zeros(2**18)
        self.life_s = computer.lives_s.pop(0) if computer.lives_s and role == computer.dying else np.inf

    def start(self):
        computer = self.computer
        if self.role == "input" and computer.prompt == "blocks":
            time.sleep(max(computer.allowed_at - time.monotonic(), 0))
        self.began, self.stale = time.monotonic(), self.role == "input" and "input" in computer.streams
        self.allowed = self.began >= computer.allowed_at
        self.active, computer.streams[self.role] = True, self
        if not computer.clock:
            computer.clock = threading.Thread(target=computer.tick, daemon=True)
            computer.clock.start()

    def abort(self):
        self.active = False

    close = abort

    @property
    def due(self):
        """An input's block comes when it is over. An output's is asked for when there is room for it."""
        return self.began + (self.frames + self.block) / self.rate - self.latency * (self.role == "output")

    def step(self):
        frames, samples = self.frames + np.arange(self.block), np.zeros((self.block, 1), np.float32)
        if self.role == "input" and self.allowed and (output := self.computer.streams.get("output")):
            samples[:, 0] = output.at(self.began + frames / self.rate - CABLE_S)
        if self.stale and self.allowed and not self.frames:
            samples[:] = STALE
        self.callback(samples, self.block, None, None)
        self.sound[frames % len(self.sound)] = samples[:, 0]
        self.frames += self.block
        self.active &= self.frames < self.life_s * self.rate

    def at(self, times):
        """What this output plays at these times, by a sinc in a Gaussian window."""
        places = (times - self.began) * self.rate
        near = np.floor(places).astype(int)[:, None] + np.arange(-11, 13)
        lags = (places[:, None] - near).astype(np.float32)
        known = (near >= 0) & (near < self.frames)
        return np.sum(self.sound[near % len(self.sound)] * known * np.sinc(lags) * np.exp(-(lags**2) / 30), 1)
