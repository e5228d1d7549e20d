"""Dwells a second through `pnacq.simulate`, beside the plain SimPy baseline in the same run.

    python benchmarks/search.py

Each figure is the best of three, taken in turn with the baseline's. Exits with 1 if a target is missed.
"""

import sys
import time

from baseline_search import ALPHA, D, dwells_per_second

import pnacq

SMITH = {"cells": 1023, "d": D, "alpha": ALPHA}
# The C/N0 at which a dwell of index D lasts 1023 samples, as the baseline's does.
ONE_PERIOD = SMITH | {"level": "waveform", "cn0": 43.2480}
SOFT = {"policy": "bayes-soft", "cells": 1023}
CASES = [
    ("compiled, statistic", "statistic", 35, SMITH | {"trials": 60_000}),
    ("compiled, waveform", "waveform", 3.3, ONE_PERIOD | {"trials": 250}),
    ("SimPy, waveform", "waveform", 0.5, ONE_PERIOD | {"trials": 50, "engine": "simpy"}),
    ("SimPy, statistic", "statistic", None, SMITH | {"trials": 150, "engine": "simpy"}),
    ("compiled bayes-soft", "statistic", 22, SOFT | {"trials": 30_000}),
]


def rate(settings, workers=1):
    start = time.perf_counter()
    measured = pnacq.simulate(**settings, workers=workers)
    return measured.mean_dwells * measured.trials / (time.perf_counter() - start)


def best_of_three(*timers):
    return [max(column) for column in zip(*([timer() for timer in timers] for _ in range(3)), strict=True)]


def main():
    rows = []
    for name, level, target, settings in CASES:
        rate(settings | {"trials": 1})  # compiles
        ours, plain = best_of_three(
            lambda s=settings: rate(s), lambda v=level: dwells_per_second(v, seconds=1)
        )
        rows.append((f"{name}, over the baseline", ours, ours / plain, target))
    many = SMITH | {"trials": 200_000}
    two, one = best_of_three(lambda: rate(many, workers=2), lambda: rate(many))
    rows.append(("two workers, over one", two, two / one, 1.8))
    large, small = best_of_three(
        lambda: rate(SOFT | {"cells": 2**20, "trials": 30}), lambda: rate(CASES[-1][-1])
    )
    rows.append(("bayes-soft, 2^20 cells over 1023", large, large / small, 1 / 3))

    print(f"{'':42}{'dwells/s':>12}{'ratio':>8}{'target':>8}")
    for name, speed, ratio, target in rows:
        verdict = f"{target:8.3g}{'' if ratio >= target else '  missed'}" if target else ""
        print(f"{name:42}{speed:12,.0f}{ratio:8.2f}{verdict}")
    return any(target and ratio < target for *_, ratio, target in rows)


if __name__ == "__main__":
    sys.exit(main())
