"""Does `pnacq loopback` start every time on PulseAudio, on a busy computer, and agree with theory?

    python benchmarks/starts.py [--starts 30] [--spinners N]

Each start is the whole command with a seed of its own, on a new private server: see docs/sound-cards.md.
Half have an input that is slow to start. It takes about 25 minutes, and exits with 1 on a miss.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from scipy import stats

CARD = Path(__file__).parents[1] / "tests" / "virtual-card.sh"
TRIALS, SUCCESS = 20, 0.9  # So low that there are false alarms and false locks to count.
CHANCE = 1e-3  # A figure disagrees if chance puts it so far out less often than this.


def start(seed, slow):
    """The command's result, or None if it failed."""
    with tempfile.TemporaryDirectory() as out:
        card = [CARD, "--server", "pulseaudio", *["--slow-start"] * slow]
        options = ["--trials", TRIALS, "--success", SUCCESS, "--seed", seed, "--out", out, "--json"]
        command = map(str, [*card, sys.executable, "-m", "pnacq", "loopback", *options])
        run = subprocess.run(list(command), capture_output=True, text=True)
    if run.returncode:
        print(f"  seed {seed} failed: {run.stderr.strip()}", flush=True)
        return None
    return json.loads(run.stdout)


def agrees(results):
    """Pools the runs, each against its own exact figures, and prints the comparison."""
    counts = {
        "alpha": [
            (r["scores"]["false_alarms"], r["scores"]["wrong_tests"], r["exact_alpha"]) for r in results
        ],
        "beta": [(r["scores"]["misses"], r["scores"]["true_tests"], r["exact_beta"]) for r in results],
        "p_wrong": [(r["counts"]["wrong"], r["trials"], 1 - r["exact"]["p_correct"]) for r in results],
    }
    figures = {}
    for name, rows in counts.items():
        hits, tests, chance = np.array(rows).T
        exact = np.average(chance, weights=tests)
        figures[name] = hits.sum() / tests.sum(), exact, math.sqrt(exact * (1 - exact) / tests.sum())
    figures["mean time, s"] = (
        np.mean([r["mean_time_s"] for r in results]),
        np.mean([r["exact"]["mean_time_s"] for r in results]),
        math.sqrt(sum(r["exact"]["std_time_s"] ** 2 / r["trials"] for r in results)) / len(results),
    )
    for name, (measured, exact, error) in figures.items():
        print(f"  {name}: {measured:.4g} ± {error:.2g}, exact {exact:.4g}")
    most = stats.norm.isf(CHANCE / 2)
    return all(abs(measured - exact) < most * error for measured, exact, error in figures.values())


def series(seeds, slow):
    print("With a slow start:" if slow else "With a prompt start:", flush=True)
    results, loads = [], []
    for seed in seeds:
        results += filter(None, [start(seed, slow)])
        loads.append(os.getloadavg()[0])
    print(f"  {len(results)} of {len(seeds)} succeeded, under a load of {min(loads):.1f} to {max(loads):.1f}")
    print(
        "  " + ", ".join(f"{sum(r[key] for r in results)} {key}" for key in ("glitches", "discarded_trials"))
    )
    return bool(results) and agrees(results) and len(results) == len(seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--starts", type=int, default=30, help="of each kind")
    parser.add_argument("--spinners", type=int, default=os.cpu_count(), help="default: one for each core")
    asked = parser.parse_args()
    print(f"{os.cpu_count()} cores, {asked.spinners} spinning processes")
    with ExitStack() as stack:
        for _ in range(asked.spinners):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(spinner.kill)
        seeds = range(1, 2 * asked.starts + 1)
        met = [series(seeds[: asked.starts], False), series(seeds[asked.starts :], True)]
    sys.exit(not all(met))
