"""The share of right locks with no options, through narrow sinks and in rooms, for docs/loopback.md.

python benchmarks/paths.py sinks [--trials N]                     # PulseAudio; about ten minutes
python benchmarks/paths.py rooms --response FILE... [--trials N]  # the modelled card
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

CARD = Path(__file__).parents[1] / "tests" / "virtual-card.sh"
SINK_RATES = 16000, 22050, 44100, 48000
TARGET = 0.99


def row(name, words, before=()):
    with tempfile.TemporaryDirectory() as out:
        command = [*before, sys.executable, "-m", "pnacq", "loopback", "--json", "--out", out, *words]
        found = json.loads(subprocess.check_output(list(map(str, command))))
    right, trials, (low, high) = found["counts"]["right"], found["trials"], found["link_band_hz"]
    print(
        f"| {name} | {found['preset']}, {low / 1000:.1f} to {high / 1000:.1f} kHz | {right} of {trials} | "
        f"{found['mean_time_s']:.2f} s | {found['discarded_trials']} |",
        *found["notes"][1:],
        flush=True,
    )
    return right >= TARGET * trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["sinks", "rooms"])
    parser.add_argument("--response", nargs="+", default=[], type=Path)
    parser.add_argument("--trials", type=int, default=500)
    asked = parser.parse_args()
    trials = ["--trials", asked.trials]
    if asked.part == "sinks":
        met = [
            row(f"{rate} Hz", trials, ["bash", CARD, "--server", "pulseaudio", "--rate", rate])
            for rate in SINK_RATES
        ]
    else:
        met = [row(each.name, ["--simulate", "--response", each, *trials]) for each in asked.response]
    sys.exit(not (met and all(met)))
