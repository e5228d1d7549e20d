import json

import numpy as np
import pytest

from pnacq.hw.audio.link import PRESETS, waveform
from pnacq.hw.audio.tape import Recorder


@pytest.fixture(scope="session")
def overheard():
    """Writes what `loopback --listen --record` would keep of two seconds of the cable's code."""

    def write(path):
        notes = {"listen": True, "policy": "bayes-soft", "preset": "cable", "code": "mseq:5", "cells": 62}
        notes |= {"chip_rate": 12000.0, "carrier": 9000.0, "doppler": 0.0}
        code = waveform(PRESETS["cable"], 48000, 96000, start=1234.5)
        sound = 0.01 * (code + np.random.default_rng(1).normal(0, 3, len(code)))
        recorder = Recorder(path, 48000, json.dumps(notes))
        recorder.write(np.column_stack([sound, 0 * sound, 0 * sound]).astype(np.float32))
        recorder.close()

    return write
