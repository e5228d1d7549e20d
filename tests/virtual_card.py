"""Starts tests/virtual-card.sh for a test, and points this process and its children at it."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("virtual-card.sh")
SERVERS = {
    "jack": ("jackd", "jackd2"),
    "pulseaudio": ("pactl", "pulseaudio pulseaudio-utils libasound2-plugins"),
}
# The card lasts until this command's stdin closes, which it does even if pytest is killed.
HOLD = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


@contextmanager
def virtual_card(rate=48000, server="jack", slow_start=False):
    """Yields the audio server's process id."""
    program, packages = SERVERS[server]
    if not (sys.platform == "linux" and shutil.which(program) and ctypes.util.find_library("portaudio")):
        reason = f"this virtual sound card needs Linux and: apt install libportaudio2 {packages}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    options = ["--server", server, "--rate", str(rate), *["--slow-start"] * slow_start]
    command = ["bash", SCRIPT, *options, sys.executable, "-c", HOLD]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
        pytest.MonkeyPatch.context() as patch,
    ):
        line = holder.stdout.readline()
        assert line, "the virtual card did not start"
        settings = json.loads(line)
        for name, value in settings.items():
            if name.startswith(("JACK_", "ALSA_", "PULSE_")):
                patch.setenv(name, value)
        yield int(settings["VIRTUAL_CARD_PID"])
