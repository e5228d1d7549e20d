"""Code generation beside the sdr and komm packages, which are no dependencies of pnacq.

uv run --with sdr --with komm python benchmarks/codes.py
"""

import time
import timeit
from functools import partial

import komm
import sdr

from pnacq.dsp.codes import gold, kasami, m_sequence


def milliseconds(job):
    job()
    return 1e3 * min(timeit.repeat(job, number=1, repeat=3, timer=time.process_time))


def komm_m_sequence(degree):
    return komm.LFSRSequence.maximum_length_sequence(degree).polar_sequence


if __name__ == "__main__":
    jobs = {
        f"mseq:{n}": [partial(m_sequence, n), partial(sdr.m_sequence, n, output="bipolar")]
        for n in (10, 16, 24)
    }
    for degree in (10, 16):
        jobs[f"mseq:{degree}"].append(partial(komm_m_sequence, degree))
    jobs["gold:10:3"] = [partial(gold, 10, 3), partial(sdr.gold_code, 1023, 3)]
    jobs["kasami:10:3"] = [partial(kasami, 10, 3), partial(sdr.kasami_code, 1023, 3)]
    for name, makers in jobs.items():
        timed = zip(("pnacq", "sdr", "komm"), map(milliseconds, makers), strict=False)
        print(f"{name}:", ", ".join(f"{maker} {spent:.3g} ms" for maker, spent in timed))
