"""The sound card's targets, live on the default card. Without one:

    tests/virtual-card.sh python benchmarks/loopback.py [theory] [policies] [endurance]

Each part takes as long as its sound: about 1, 8 and 10 minutes. With --simulate they take less, and
the CPU figures include the model. Needs Linux or macOS, for `resource`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time

import psutil

import pnacq

LINK = {"code": "mseq:5", "chip_rate": 12000, "cn0": 33}


def cpu_seconds(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def timed(**options):
    """The result, and the shares of a core that the receiver and the driver's process took."""
    kinds = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    before = [cpu_seconds(kind) for kind in kinds]
    result = pnacq.loopback(**options)
    shares = [(cpu_seconds(kind) - spent) / result.audio_s for kind, spent in zip(kinds, before, strict=True)]
    return result, "receiver {:.1%} and driver {:.1%} of a core".format(*shares)


def theory(simulate):
    for words in ([], ["--success", "0.9"]):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "pnacq", "loopback", "--json", "--out", out, *words]
            began = time.monotonic()
            found = json.loads(subprocess.check_output(command + ["--simulate"] * simulate))
        exact = found["exact"]
        print(f"loopback {' '.join(words)}: {found['trials']} trials in {time.monotonic() - began:.0f} s")
        print(f"  delay {found['latency_s'] * found['sample_rate_hz']:.3f} samples")
        for name, expected in {
            "measured_alpha": found["exact_alpha"],
            "measured_beta": found["exact_beta"],
            "mean_dwells": exact["mean_dwells"],
            "p_correct": exact["p_correct"],
        }.items():
            low, high = found[f"{name}_ci"]
            print(f"  {name} {found[name]:.4g} ({low:.4g} to {high:.4g}), exact {expected:.4g}")


def policies(simulate, success=0.99, trials=2500):
    """At 0.99, so that a few minutes hold enough false locks to count."""
    times = {}
    for tuned in pnacq.tune(
        policy=["first-yes", "bayes-visit"], success=success, min_dwell=0.00033, **LINK
    ).designs:
        result, cpu = timed(policy=tuned.policy, set=tuned.parameters, trials=trials, simulate=simulate)
        times[tuned.policy] = result.mean_time_s
        print(
            f"{tuned.policy}: {result.mean_time_s:.4f} s, {result.counts['wrong']} of {trials} wrong; {cpu}"
        )
    print(f"bayes-visit is {times['first-yes'] / times['bayes-visit']:.2f} times as fast (target: 3)")


def endurance(simulate, trials=3850):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pnacq", "loopback", "--trials", str(trials), "--out", out]
        run = psutil.Popen(command + ["--simulate"] * simulate, stdout=subprocess.DEVNULL)
        began, before = time.monotonic(), None
        while True:
            try:
                run.wait(5 if simulate else 60)
                break
            except psutil.TimeoutExpired:
                both = [run, *run.children()]
            now = time.monotonic(), *(sum(each.cpu_times()[:2]) for each in both)
            memory = " + ".join(f"{each.memory_info().rss / 2**20:.1f}" for each in both)
            line = f"{now[0] - began:4.0f} s: receiver + driver {memory} MiB"
            if before:
                wall, *spent = (late - early for late, early in zip(now, before, strict=True))
                line += (
                    ", " + " + ".join(f"{each / wall:.1%}" for each in spent) + " of a core (target: 10 %)"
                )
            print(line, flush=True)
            before = now


if __name__ == "__main__":
    parts = {part.__name__: part for part in (theory, policies, endurance)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--simulate", action="store_true")
    asked = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for name in asked.parts or parts:
        parts[name](asked.simulate)
