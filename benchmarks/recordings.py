"""How well `pnacq.acquire` does: on the public recordings, on weak signals, and dwell by dwell.

PNACQ_DATA=FOLDER python benchmarks/recordings.py
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np

import pnacq

DATA = Path(os.environ["PNACQ_DATA"]) / "gnss"
FILES = json.loads((Path(__file__).parents[1] / "tests/reference/gnss-truth.json").read_text())["files"]
MAIN_LOBE = 0.9028  # its share of a rectangular chip's power


def acquire(name, **options):
    truth = FILES[name]
    given = {"format": truth["datatype"], "sample_rate": truth["sample_rate"], "carrier": truth["if_hz"]}
    return pnacq.acquire(DATA / name, **given | options)


def accuracy(parts):
    """Over each (start, duration) of the files that last 40 ms."""
    errors, missed, false = [], 0, 0
    for name, truth in FILES.items():
        rate, present = truth["sample_rate"], {f"gps:{one['prn']}": one for one in truth["satellites"]}
        for start, duration in parts if truth["samples"] >= 0.04 * rate else []:
            found = {one.code: one for one in acquire(name, start=start, duration=duration).detections}
            false += len(found.keys() - present.keys())
            for code, one in present.items():
                if code in found:
                    periods = (found[code].start_sample - one["start_sample"]) / rate * 1e3
                    rest = found[code].doppler_hz - one["doppler_hz"], found[code].cn0_dbhz - one["cn0_dbhz"]
                    errors.append((1023 * (periods - round(periods)), *rest))
                missed += code not in found and one["prn"] not in truth["marginal"]
    chips, hertz, decibels = np.abs(errors).max(axis=0)
    print(
        f"{1e3 * parts[0][1]:g} ms: {len(errors)} found, {missed} missed, {false} false; worst errors "
        f"{chips:.2f} chips, {hertz:.0f} Hz, {decibels:.1f} dB; mean {np.mean(errors, axis=0)[2]:+.1f} dB"
    )


def sensitivity(trials=40):
    rng = np.random.default_rng(1)
    for cn0 in (34, 36, 38, 40):
        found = false = 0
        for seed in range(trials):
            with tempfile.TemporaryDirectory() as folder:
                signal = {"cn0": cn0, "doppler": rng.uniform(-5e3, 5e3), "bit_periods": 20, "duration": 0.01}
                path = pnacq.generate(Path(folder, "a.sigmf-meta"), seed=100 * cn0 + seed, **signal).files[0]
                codes = [one.code for one in pnacq.acquire(path, doppler=5000).detections]
            found, false = found + ("gps:1" in codes), false + len(set(codes) - {"gps:1"})
        print(f"{cn0} dB-Hz in 10 ms: found in {found} of {trials}, {false} false")


def changing_signs(trials=50):
    """One code that is not GPS's, with its own data or with none."""
    rng = np.random.default_rng(1)
    for cn0, duration in ((35, 0.01), (36, 0.01), (37, 0.01), (30, 0.05), (31, 0.05)):
        counts = []
        for data in ({}, {"bit_periods": 1}):
            counts.append(0)
            for seed in range(trials):
                with tempfile.TemporaryDirectory() as folder:
                    both = {"code": "mseq:10", "duration": duration}
                    signal = {"cn0": cn0, "doppler": rng.uniform(-1e3, 1e3), "seed": seed} | data
                    path = pnacq.generate(Path(folder, "a.sigmf-meta"), **both, **signal).files[0]
                    counts[-1] += len(pnacq.acquire(path, doppler=1000, **both).detections)
        print(f"{cn0} dB-Hz in {1e3 * duration:g} ms, of {trials}: {counts[0]} steady, {counts[1]} with data")


def dwell_by_dwell():
    search = {"policy": "bayes-soft", "cells": 32}
    for name, code in zip(FILES, ("gps:5", "gps:31"), strict=False):
        result = acquire(name, code=code, trials=2000, **search)
        cn0, real = result.detections[0].cn0_dbhz, result.measured
        simulated = pnacq.simulate(code=code, cn0=cn0, **search).mean_time_s
        print(
            f"{code} in {name}, {cn0:.1f} dB-Hz: {1e3 * real.mean_time_s:.3f} ms, "
            f"{real.counts['wrong']} wrong in {real.trials}; simulated {1e3 * simulated:.3f} ms"
        )


def strong_signals():
    """The file and the options for each signal of 47 dB-Hz or more. A window must fit in its recording."""
    for name, truth in FILES.items():
        chips = 64 if truth["samples"] >= 0.04 * truth["sample_rate"] else 8
        inverted = {"rf": -1575.42e6} if truth["inverted"] else {}
        for one in truth["satellites"]:
            glonass = {"code": "glonass", "carrier": one.get("carrier_offset_hz")}
            if (one["cn0_dbhz"] or np.inf) >= 47:
                yield (
                    name,
                    {"cells": chips} | inverted | ({"code": f"gps:{one['prn']}"} if one["prn"] else glonass),
                )


def joint_search(trials=2000):
    """Against `simulate` at the main lobe's C/N0, at the whole signal's, and at that of equal mean energy."""
    search = {"policy": "bayes-joint", "trials": trials}
    for name, options in strong_signals():
        result = acquire(name, **search, **options)
        real, grid = result.measured, result.plan.grid
        link = real.design.scenario
        same = {key: getattr(link, key) for key in ("chip_rate", "doppler", "deadline", "cells_per_chip")}
        same |= {"code": link.code_name, "cells": link.timings, "bit_rate": link.impairments.bit_rate}
        # The areas under the squared correlation: of a chip's main lobe alone, and of the triangle.
        wider_db = 10 * np.log10(grid.leakage * grid.chips / (2 / 3))
        print(
            f"{link.code_name} on {result.carrier_hz:.10g} Hz in {name}, {link.timings} chips, "
            f"{link.cn0_dbhz:.1f} dB-Hz: {1e3 * real.mean_time_s:.3g} ms, "
            f"{real.counts['wrong']} wrong and {real.counts['late']} late in {trials}"
        )
        for more_db in (0, -10 * np.log10(MAIN_LOBE), wider_db):
            simulated = pnacq.simulate(cn0=link.cn0_dbhz + more_db, **search, **same)
            print(
                f"    simulated at {more_db:+.2f} dB: {1e3 * simulated.mean_time_s:.3g} ms, "
                f"{simulated.counts['late']} late; ratio {real.mean_time_s / simulated.mean_time_s:.2f}"
            )


if __name__ == "__main__":
    accuracy([(start, 0.01) for start in (0, 0.01, 0.02, 0.03)])
    accuracy([(0, 0.04)])
    sensitivity()
    changing_signs()
    dwell_by_dwell()
    joint_search()
