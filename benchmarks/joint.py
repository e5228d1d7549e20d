"""The joint search against its rivals and its targets, as docs/joint-search.md states them.

python benchmarks/joint.py [ranking] [levels] [gps] [speed] [tune]

All of it takes about half an hour. It fails if a target is missed.
"""

import logging
import math
import sys
import time

import pnacq

JOB = {"cells": 200, "cells_per_chip": 2, "cn0": 38, "doppler": 5000, "doppler_search": "parallel"}
GPS = JOB | {"cells": None, "code": "gps:1", "bit_rate": 50}
JOINT = {"policy": "bayes-joint"}
missed = []


def target(name, value, most):
    print(f"{name}: {value:.4g} (at most {most:.4g}){'' if value <= most else ' MISSED'}", flush=True)
    missed.extend([name] * (not value <= most))


def tuned(link, policy="bayes-joint"):
    """The options of the tuned design."""
    return link | {
        "policy": policy,
        "set": pnacq.tune(**link, policy=policy, trials=100).designs[0].parameters,
    }


def line(name, measured):
    failures = measured.trials - measured.tally.right
    energy = 2 * measured.design.scenario.cn0_hz * measured.mean_time_s
    print(
        f"{name}: {energy:.0f} ± {measured.tally.precision:.1%}, {failures} of {measured.trials} fail",
        flush=True,
    )
    missed.extend([name] * measured.misses_success)
    return energy


def table(ranking):
    best = ranking.designs[0]
    for each in ranking.designs:
        weaker = f"{each.weaker.mean_time_s / each.mean_time_s:.1f}" if each.weaker else "-"
        ratio, precision = each.mean_time_s / best.mean_time_s, each.measured.tally.precision
        print(
            f"| `{each.policy}` | {each.mean_energy:.0f} ± {precision:.0%} | {ratio:.2f} | {weaker} |",
            flush=True,
        )


def ranking():
    table(pnacq.tune(**JOB))


def levels():
    design = tuned(JOB)
    usual = line("as designed", pnacq.simulate(**design, trials=20_000))
    target("energy", usual, 1800)
    for gain in (-3, 3, 6, 10):
        energy = line(f"{gain:+} dB", pnacq.simulate(**design, true_cn0=38 + gain, trials=10_000))
        if gain < 0:
            target("time at -3 dB, over that as designed", energy / usual, 3)
    still = tuned({name: value for name, value in JOB.items() if "doppler" not in name})
    target("energy without Doppler", line("no Doppler", pnacq.simulate(**still, trials=20_000)), 1000)


def gps():
    energies = {}
    for policy, trials in (("bayes-joint", 2000), ("triple-dwell", 4000)):
        design = tuned(GPS, policy)
        energies[policy] = line(policy, pnacq.simulate(**design, trials=trials))
        line(f"{policy} on samples", pnacq.simulate(**design, level="waveform", trials=200))
    target("bayes-joint over triple-dwell", energies["bayes-joint"] / energies["triple-dwell"], 0.5)


def cpu_seconds(trials, **options):
    """Of one trial, once compiled."""
    pnacq.simulate(**options, trials=1, workers=1)
    start = time.process_time()
    measured = pnacq.simulate(**options, trials=trials, workers=1)
    return (time.process_time() - start) / trials, measured


def speed():
    serial = JOB | {"doppler_search": "serial"}
    joint, rival = (cpu_seconds(1000, **each)[0] for each in (JOB | JOINT, tuned(serial, "bayes-visit")))
    print(f"A trial takes {1e3 * joint:.2f} ms, and one of serial bayes-visit {1e3 * rival:.2f} ms.")
    target("CPU time over serial bayes-visit's", joint / rival, 2)
    for chips, trials in ((1023, 400), (10_230, 150)):
        seconds = cpu_seconds(trials, **JOB | JOINT | {"cells": 2 * chips})[0]
        target(f"CPU time at {chips} chips, over 100", seconds / joint, chips * math.log(chips, 100) / 100)


def tune():
    for policy in ("bayes-joint", "triple-dwell", "sprt-visit", None):
        pnacq.tune(**GPS | {"cells": 20}, policy=policy, trials=10)  # to compile
        start = time.perf_counter()
        found = pnacq.tune(**GPS, policy=policy)
        target(f"wall seconds to tune {policy or 'all'}", time.perf_counter() - start, 30 if policy else 240)
    table(found)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pnacq").setLevel("INFO")
    sections = {each.__name__: each for each in (ranking, levels, gps, speed, tune)}
    for name in sys.argv[1:] or sections:
        sections[name]()
    sys.exit(bool(missed))
