"""Every policy's default design on a matrix of real links, as docs/real-link.md states it. Takes an hour.

python benchmarks/real_link.py [--policy NAME ...] [--link NAME ...] [--trials N] [--tune] [--waveform]
"""

import argparse
import sys
from contextlib import suppress

import pnacq
from pnacq.experiments.families import BUILT_IN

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
STRONGER_DB, TIME_WITHIN, OVER_TUNED = 10, 0.15, 2


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def failures(measured):
    return f"{measured.trials - measured.tally.right}{' MISSED' * measured.misses_success}"


def ratio(seconds, measured, low, high):
    """Of a time to the measured one, which misses only if no time in its interval would do."""
    least, most = measured.mean_time_s_ci
    return f"{seconds / measured.mean_time_s:.2f}{' MISSED' * (not low * least <= seconds <= high * most)}"


def results(options, asked):
    measured = pnacq.simulate(**options, trials=asked.trials)
    found = [f"{measured.mean_energy:.0f}", failures(measured), "-", "declines", "-", "-"]
    if options["code"]:
        found[2] = f"holds to {measured.holds_up_to_dbhz}"
    else:
        found[2] = failures(
            pnacq.simulate(**options, true_cn0=USUAL["cn0"] + STRONGER_DB, trials=asked.trials)
        )
    with suppress(pnacq.InputError):
        found[3] = ratio(pnacq.predict(**options).mean_time_s, measured, 1 - TIME_WITHIN, 1 + TIME_WITHIN)
    if asked.tune:
        found[4] = ratio(
            pnacq.tune(**options, trials=asked.trials).designs[0].mean_time_s, measured, 1 / OVER_TUNED, 9
        )
    if asked.waveform:
        on_samples = pnacq.simulate(**options, level="waveform", trials=asked.trials // 10)
        found[5] = f"{ratio(measured.mean_time_s, on_samples, 0.95, 1.05)}, {failures(on_samples)}"
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", nargs="+", default=[each.name for each in BUILT_IN])
    parser.add_argument("--link", nargs="+", default=list(LINKS), choices=list(LINKS))
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--waveform", action="store_true")
    asked, missed = parser.parse_args(), 0
    phases = {each.name: each.evidence.phase for each in BUILT_IN if each.evidence.needs_lasting_phase}
    columns = "policy", "link", "code", "T·L", "failures", "at +10 dB", "predicted", "tuned", "on samples"
    row(*columns)
    row(*["---"] * len(columns))
    for policy in asked.policy:
        for link in asked.link:
            for code in CODES:
                options = (
                    USUAL
                    | LINKS[link]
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
