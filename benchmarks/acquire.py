"""`pnacq.acquire` beside baseline_acquire.py, on its job, in the same run.

    PNACQ_DATA=FOLDER python benchmarks/acquire.py

Our time includes reading the file, refining and subtracting. The baseline's is its search alone.
Exits with status 1 if a target is missed. The figure for two workers needs two idle cores.
"""

import sys
import time
from functools import partial

import baseline_acquire as baseline
import numpy as np

import pnacq

FILE = baseline.DATA / "L1_20211125_004000_12MHz_I.bin"
MOST_CPU = {10: 0.2, 40: 0.2}
MOST_LOSS_DB, LEAST_SPEED_UP = 0.5, 1.7


def ours(milliseconds, workers=1):
    options = {"format": "ri8", "sample_rate": baseline.RATE, "carrier": baseline.CARRIER}
    return pnacq.acquire(FILE, duration=milliseconds / 1e3, workers=workers, **options)


def best_times(jobs, clock, repeats):
    """The jobs take turns, so that a busy machine slows them alike."""
    times = np.zeros((repeats, len(jobs)))
    for repeat, job in np.ndindex(times.shape):
        start = clock()
        jobs[job]()
        times[repeat, job] = clock() - start
    return times.min(axis=0)


def baseline_power(samples, code, found):
    """The baseline's statistic, at our timing and Doppler."""
    index = np.arange(baseline.PERIOD)
    replica = np.roll(code[index * 1023 // baseline.PERIOD], found.start_sample)
    carrier = np.exp(-2j * np.pi * (baseline.CARRIER + found.doppler_hz) * index / baseline.RATE)
    return np.sum(np.abs((samples.reshape(-1, baseline.PERIOD) * replica * carrier).sum(axis=1)) ** 2)


def main():
    codes, met = baseline.gps_codes(), []
    for milliseconds, target in MOST_CPU.items():
        samples = np.fromfile(FILE, "i1", milliseconds * baseline.PERIOD).astype("f4")
        peaks = baseline.search(samples, codes)
        found = {int(one.code[4:]): one for one in ours(milliseconds).detections}
        nine = sorted(peaks, key=peaks.get)[-9:]
        loss = max(
            10 * np.log10(peaks[prn][0] / baseline_power(samples, codes[prn], found[prn])) for prn in nine
        )
        jobs = [partial(baseline.search, samples, codes), partial(ours, milliseconds)]
        theirs, mine = best_times(jobs, time.process_time, 5)
        print(
            f"{milliseconds} ms: {mine:.3f} s of CPU against {theirs:.3f} s, a ratio of {mine / theirs:.3f} "
            f"(target {target}); the worst of nine peaks loses {loss:.2f} dB (target {MOST_LOSS_DB})"
        )
        met += [mine / theirs <= target, loss <= MOST_LOSS_DB]
    one, two = best_times([partial(ours, 40, 1), partial(ours, 40, 2)], time.perf_counter, 15)
    print(f"40 ms: two workers are {one / two:.2f} times as fast as one (target {LEAST_SPEED_UP})")
    return int(not all([*met, one / two >= LEAST_SPEED_UP]))


if __name__ == "__main__":
    sys.exit(main())
