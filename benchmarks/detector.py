"""The energy detector's speed beside that of `sdr`, in CPU time.

uv run --with sdr python benchmarks/detector.py
"""

import time
from functools import partial

import numpy as np
import sdr

from pnacq.dsp import detector


def cpu_seconds(call):
    call()
    calls, start = 0, time.process_time()
    while time.process_time() - start < 0.3:
        call()
        calls += 1
    return (time.process_time() - start) / calls


def our_pd(snr_db, alpha, looks):
    return detector.detection(detector.d_from_snr_db(snr_db), detector.threshold_for(alpha, looks), looks)


def our_snr_db(pd, alpha, looks):
    return detector.snr_db(detector.required_d(alpha, 1 - pd, looks))


def main():
    print(
        f"{'job':<10}{'looks':>6}{'values':>8}{'ours, us':>10}{'sdr, us':>10}{'ratio':>7}{'difference':>12}"
    )
    for looks in (1, 10):
        for size in (1, 100):
            alpha = 1e-6 if size == 1 else np.geomspace(1e-12, 1e-2, size)
            jobs = {
                "threshold": (
                    partial(detector.threshold_for, alpha, looks),
                    partial(sdr.threshold, alpha, n_nc=looks),
                ),
                "pd": (partial(our_pd, 5.0, alpha, looks), partial(sdr.p_d, 5.0, alpha, n_nc=looks)),
                "SNR": (partial(our_snr_db, 0.9, alpha, looks), partial(sdr.min_snr, 0.9, alpha, n_nc=looks)),
            }
            for name, (ours, theirs) in jobs.items():
                difference = np.max(np.abs(ours() / theirs() - 1))
                us, them = 1e6 * cpu_seconds(ours), 1e6 * cpu_seconds(theirs)
                speeds = f"{us:>10.1f}{them:>10.0f}{them / us:>7.0f}"
                print(f"{name:<10}{looks:>6}{size:>8}{speeds}{difference:>12.0e}")


if __name__ == "__main__":
    main()
