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
# The card lasts until this command's stdin closes, which it does even if pytest is killed.
HOLD = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


@contextmanager
def virtual_card(rate=48000):
    """Yields the audio server's process id."""
    if not (sys.platform == "linux" and shutil.which("jackd") and ctypes.util.find_library("portaudio")):
        reason = "the virtual sound card needs Linux, jackd and PortAudio: apt install jackd2 libportaudio2"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    command = ["bash", SCRIPT, "--rate", str(rate), sys.executable, "-c", HOLD]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
        pytest.MonkeyPatch.context() as patch,
    ):
        line = holder.stdout.readline()
        assert line, "the virtual card did not start"
        settings = json.loads(line)
        for name, value in settings.items():
            if name.startswith(("JACK_", "ALSA_")):
                patch.setenv(name, value)
        yield int(settings["VIRTUAL_CARD_PID"])
