"""The sound card's targets, live on the default card. Without one:

    tests/virtual-card.sh python benchmarks/loopback.py [theory] [policies] [endurance]
    python benchmarks/loopback.py listening [--response FILE]...

Each part takes as long as its sound: about 1, 8 and 10 minutes. With --simulate they take less, and
the CPU figures include the model. Needs Linux or macOS, for `resource`.
`listening` needs no card: it compares the policies of --listen on modelled sound, in some minutes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
import soundfile
from scipy import signal

import pnacq
from pnacq.experiments.card.link import plan_link
from pnacq.experiments.card.listen import design_for_heard, listening_settings, trials_in
from pnacq.experiments.engine import step
from pnacq.experiments.options.loopback import LoopbackOptions
from pnacq.hw.audio.link import PRESETS, waveform
from pnacq.hw.audio.listening import CELLS_PER_CHIP, Overheard
from pnacq.hw.audio.model import resampled

LINK = {"code": "mseq:5", "chip_rate": 12000, "cn0": 33}
RATE_HZ = 48000
ECHO_SAMPLES = 42  # a path 30 cm longer
# Seconds in one listening, and how many there are. Each has its own noise and timing within a cell.
LISTENINGS = {"cable": (10, 4), "room": (40, 3)}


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


def played(link, seconds, rng, ppm=0, hz=0, echo_db=None, response=None):
    """The code from another device, in white noise. Its strongest path has the preset's C/N0."""
    sound = waveform(link, RATE_HZ / (1 + ppm * 1e-6), RATE_HZ * seconds, start=rng.uniform(0, RATE_HZ))
    sound = np.fft.irfft(np.roll(np.fft.rfft(sound), round(hz * seconds)))
    if echo_db:
        sound += 10 ** (echo_db / 20) * np.roll(sound, ECHO_SAMPLES)
    if response:
        taps, rate = soundfile.read(response, always_2d=True)
        code, sound = sound, signal.fftconvolve(sound, resampled(taps[:, 0], rate, RATE_HZ))[: len(sound)]
        sound /= np.abs(signal.correlate(sound, signal.hilbert(code))).max() / len(sound)
    return 0.01 * (sound + rng.normal(0, np.sqrt(10 ** (-link.cn0_dbhz / 10) * RATE_HZ / 2), len(sound)))


def searches(preset, **channel):
    """For each policy, on the same sound: the seconds of each search, and whether its lock was right."""
    link, (seconds, count) = PRESETS[preset], LISTENINGS[preset]
    found = {"bayes-soft": [], "bayes-joint": []}
    for seed in range(1, count + 1):
        sound, heard = played(link, seconds, np.random.default_rng(seed), **channel), None
        for policy, rows in found.items():
            plan = plan_link(
                LoopbackOptions(listen=True, preset=preset, policy=policy, seed=seed), CELLS_PER_CHIP
            )
            heard = heard or Overheard(sound, RATE_HZ, link, listening_settings(plan)["doppler"])
            design = design_for_heard(plan, heard)
            records = trials_in(heard, design, plan.options)[0]
            rows += [(each[step.TICKS] * design.tick_s, each[step.RIGHT]) for each in records]
    return found


def listening(responses):
    """Sound for each right lock counts the searches that never ended too."""
    cases = [(preset, channel) for preset in PRESETS for channel in ({}, {"ppm": 100}, {"hz": 15})]
    cases += [
        *(("cable", {"echo_db": db}) for db in (-6, -13)),
        *(("room", {"response": each}) for each in responses),
    ]
    for preset, channel in cases:
        for policy, rows in searches(preset, **channel).items():
            times, right = np.array(rows).T
            error = times.std() / np.sqrt(len(rows))
            print(
                f"{preset} {channel} {policy}: {times.mean():.3f} s ± {error:.3f}, "
                f"{len(rows) - right.sum():.0f} of {len(rows)} wrong, "
                f"{np.prod(LISTENINGS[preset]) / right.sum():.3f} s of sound for each right lock",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (theory, policies, endurance)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*parts, "listening"]))
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--response", action="append", default=[], help="a room's, for listening")
    asked = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for name in asked.parts or parts:
        if name == "listening":
            listening(asked.response)
        else:
            parts[name](asked.simulate)
