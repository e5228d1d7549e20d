"""Every policy's default design on a matrix of real links, as docs/real-link.md states it. Takes an hour.

python benchmarks/real_link.py [--policy NAME ...] [--link NAME ...] [--trials N] [--tune] [--waveform N]
    [--pulse boc]
"""

import argparse
import math
import sys
from contextlib import suppress

import pnacq
from pnacq.experiments.families import BUILT_IN
from pnacq.experiments.tuning.goal import Goal
from pnacq.experiments.tuning.search import tuned

USUAL = {"cells": 100, "cells_per_chip": 2, "cn0": 45}
LINKS = {
    "1-a-chip": {"cells_per_chip": 1},
    "2-a-chip": {},
    "4-a-chip": {"cells_per_chip": 4},
    "doppler": {"doppler": 10_000, "rf": 2.2e9},
    "bits": {"bit_rate": 2000},
    "fading": {"fading": 0.005},
    "echo": {"echo": "1.5:-3"},
    "bank": {"correlators": 8},
    "peaked": {"prior": "gaussian:8"},
}
CODES = (None, "gold:10:3")
STRONGER_DB, TIME_WITHIN, WRONG_WITHIN, OVER_TUNED = 10, 0.15, 2, 2


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def failures(measured):
    return f"{measured.trials - measured.tally.right}{' MISSED' * measured.misses_success}"


def ratio(seconds, measured, low, high):
    """Of a time to the measured one. Sampling error excuses no more than 10 %."""
    found, error = seconds / measured.mean_time_s, min(measured.tally.precision, 0.1)
    return f"{found:.2f}{' MISSED' * (not low * (1 - error) <= found <= high * (1 + error))}"


def false_locks(predicted, measured):
    """The expected count, which misses if no chance in the measured interval is within the factor."""
    low, high = measured.p_wrong_ci
    near = low / WRONG_WITHIN <= predicted.p_wrong <= high * WRONG_WITHIN
    return f"{predicted.p_wrong * measured.trials:.1f}{' MISSED' * (not near)}"


def results(options, asked):
    def simulate(**more):
        return pnacq.simulate(**options | {"trials": asked.trials, "workers": asked.workers} | more)

    measured = simulate()
    found = [f"{measured.mean_energy:.0f}", failures(measured), "-", "declines", "-", "-", "-"]
    if options["code"]:
        found[2] = f"holds to {measured.holds_up_to_dbhz}"
    else:
        found[2] = failures(simulate(true_cn0=USUAL["cn0"] + STRONGER_DB))
    with suppress(pnacq.InputError):
        predicted = pnacq.predict(**options)
        found[3] = ratio(predicted.mean_time_s, measured, 1 - TIME_WITHIN, 1 + TIME_WITHIN)
        found[4] = false_locks(predicted, measured)
    if asked.tune and not options["code"]:
        design = measured.design
        best = tuned(design.truth, design.family, Goal(design.success, None, {}, 1, asked.workers))
        found[5] = ratio(simulate(set=best.parameters).mean_time_s, measured, 1 / OVER_TUNED, math.inf)
    if asked.waveform and options["code"]:
        on_samples = simulate(level="waveform", trials=asked.waveform)
        low, high = on_samples.tally.ticks.interval(on_samples.trials, on_samples.design.tick_s, 1e-4)
        verdict = " MISSED" * (not low <= measured.mean_time_s <= high)
        found[6] = f"{measured.mean_time_s / on_samples.mean_time_s:.2f}{verdict}, {failures(on_samples)}"
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", nargs="+", default=[each.name for each in BUILT_IN])
    parser.add_argument("--link", nargs="+", default=list(LINKS), choices=list(LINKS))
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--waveform", type=int, default=0, help="trials on samples")
    parser.add_argument("--pulse", default="rect")
    parser.add_argument("--workers", type=int)
    asked, missed = parser.parse_args(), 0
    phases = {each.name: each.evidence.phase for each in BUILT_IN if each.evidence.needs_lasting_phase}
    columns = "policy", "link", "code", "T·L", "failures", "at +10 dB", "predicted time", "and false locks"
    columns += "tuned", "on samples"
    row(*columns)
    row(*["---"] * len(columns))
    for policy in asked.policy:
        for link in asked.link:
            for code in CODES:
                options = (
                    USUAL
                    | LINKS[link]
                    | {"pulse": asked.pulse}
                    | {"policy": policy, "code": code, "phase": phases.get(policy, "visit")}
                )
                try:
                    found = results(options, asked)
                except pnacq.InputError as reason:
                    found = [f"refused: {reason}"]
                missed += any("MISSED" in each for each in found)
                row(policy, link, code or "ideal", *found)
    print(f"\n{missed} rows miss a target.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
