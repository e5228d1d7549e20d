"""The library's functions, and those of doppler-dsp, for wide.py."""

import math
import time
from functools import partial

import numpy as np

from pnacq.dsp import cfar, codes, detector
from pnacq.search import candidate_list, first_yes, general, posterior, priors
from pnacq.search.calibration import calibrate_threshold
from pnacq.search.shortlist_exact import one_pass

LARGE = 2**20


def cpu_seconds(call, least=0.05):
    """Of one call. A quick one is repeated, and its first call is not counted."""
    count = 1
    while True:
        start = time.process_time()
        for _ in range(count):
            call()
        spent = time.process_time() - start
        if spent > (least if count > 1 else 0.5):
            return spent / count
        count *= 2 if spent > least / 2 else 4


def _d(values):
    return np.linspace(1, 8, values) if values > 1 else 5.0


def _alpha(values):
    return np.geomspace(1e-12, 1e-2, values) if values > 1 else 1e-6


def _prior(cells):
    return priors.gaussian(cells, cells / 10)


def _calibration(inverse_alpha):
    rng = np.random.default_rng(1)
    return calibrate_threshold(
        lambda level, dwells: rng.binomial(dwells, math.exp(-level)), 1 / inverse_alpha
    )


VALUES, CELLS = ("values", 1, 10**4), ("cells", 10, LARGE)
FUNCTIONS = {
    "detector.threshold_for": (*VALUES, lambda n: detector.threshold_for(_alpha(n), 10)),
    "detector.false_alarm": (*VALUES, lambda n: detector.false_alarm(4 * _d(n), 10)),
    "detector.detection": (*VALUES, lambda n: detector.detection(_d(n), 14.0)),
    "detector.required_d": (*VALUES, lambda n: detector.required_d(_alpha(n), 0.1)),
    "detector.alpha_for": (*VALUES, lambda n: detector.alpha_for(_d(n), 0.1)),
    "cfar.cfar_threshold": (*VALUES, lambda n: cfar.cfar_threshold(_alpha(n), 16)),
    "cfar.cfar_detection": (*VALUES, lambda n: cfar.cfar_detection(_d(n), 20.0, 16)),
    "codes.m_sequence": ("stages", 5, 24, codes.m_sequence),
    "codes.gold": ("stages", 5, 11, lambda n: codes.gold(n, 3)),
    "codes.kasami": ("stages", 6, 20, lambda n: codes.kasami(n, 3)),
    "codes.gps_ca": ("codes", 1, 32, lambda n: [codes.gps_ca(prn + 1) for prn in range(n)]),
    "priors.gaussian": (*CELLS, _prior),
    "posterior.update": (*CELLS, lambda n: posterior.update(_prior(n), n // 2, False, 1e-3, 0.1)),
    "first_yes.figures": (*CELLS, lambda n: first_yes.figures(_prior(n), 1e-3 / n, 0.1)),
    "first_yes.within": (*CELLS, lambda n: first_yes.within(_prior(n), 1e-3 / n, 0.1, n)),
    "first_yes.quantiles": (*CELLS, lambda n: first_yes.quantiles(_prior(n), 1e-3 / n, 0.1, [0.5, 0.99])),
    "first_yes.stop_distribution": (
        *CELLS,
        lambda n: first_yes.stop_distribution(_prior(n), 1e-3 / n, 0.1, n),
    ),
    "shortlist_exact.one_pass": (*CELLS, lambda n: one_pass(n, n // 10, 0.07, 0.7, 1e-2 / n, 0.9)),
    "candidate_list.indicators": (*CELLS, lambda n: candidate_list.indicators(n, 8, 5 / n, pd=0.9)),
    "calibration.calibrate_threshold": ("dwells a false alarm", 100, 10**5, _calibration),
    "general.solve": ("coins", 9, 243, lambda n: general.solve(general.bad_penny(n), general.minimax)),
    "general.alphabetic_tree": ("weights", 10, 4096, lambda n: general.alphabetic_tree(_prior(n))),
    "general.optimal_non_mixing": ("units", 10, 1000, lambda n: general.optimal_non_mixing(n, 0.05)),
    "general.noisy_bisection": (*CELLS, lambda n: general.noisy_bisection(lambda cut: cut > n // 3, n, 0.1)),
}


def own_rows():
    for name, (unit, small, large, call) in FUNCTIONS.items():
        few, many = (cpu_seconds(partial(call, size)) for size in (small, large))
        yield f"`{name}`", unit, small, 1e6 * few, large, 1e3 * many


def doppler_rows():
    """Errors are relative, against mpmath. A peer that takes no arrays is called in a loop."""
    from doppler import detection, wfm

    def row(name, ours, theirs, error=None):
        us, them = cpu_seconds(ours), cpu_seconds(theirs)
        errors = [f"{error(np.ravel(each())[0]):.0e}" if error else "-" for each in (ours, theirs)]
        return name, 1e6 * us, 1e6 * them, them / us, *errors

    def their_pd(d, looks, level):
        return [detection.marcum_q(looks, each * math.sqrt(looks), math.sqrt(2 * level)) for each in d]

    for size in (1, 1000):
        alpha, d, values = _alpha(size), _d(size), f", {size} values" * (size > 1)
        alphas, ds = np.ravel(alpha).tolist(), np.ravel(d).tolist()
        yield row(
            f"threshold, 10 looks{values}",
            partial(detector.threshold_for, alpha, 10),
            lambda alphas=alphas: [detection.det_threshold_noncoherent(each, 10) ** 2 / 2 for each in alphas],
            lambda level, alpha=alphas[0]: abs(_true_pd(0, 10, level) / alpha - 1),
        )
        for looks, level in ((1, 14.0), (10, 120.0)):
            yield row(
                f"pd, {looks} look{'s' * (looks > 1)}{values}",
                partial(detector.detection, d, level, looks),
                partial(their_pd, ds, looks, level),
                lambda pd, point=(ds[0], looks, level): abs(pd / _true_pd(*point) - 1),
            )
        yield row(
            f"required SNR{values}",
            partial(detector.required_d, alpha, 0.1),
            lambda alphas=alphas: [math.sqrt(2) * detection.det_snr(1, 0.9, each) for each in alphas],
            lambda d, alpha=alphas[0]: abs(_true_pd(d, 1, -math.log(alpha)) / 0.9 - 1),
        )
    for degree in (10, 16, 24):
        theirs = partial(lambda n: wfm.PN(seed=1, length=n).generate(2**n - 1), degree)
        yield row(f"m-sequence, {degree} stages", partial(codes.m_sequence, degree), theirs)
    yield row("Gold code, 10 stages", partial(codes.gold, 10, 3), lambda: wfm.Gold().generate(1023))


def _true_pd(d, looks, level):
    """A Poisson mixture of gamma laws, to 40 digits."""
    import mpmath

    with mpmath.workdps(40):
        mean = mpmath.mpf(float(d)) ** 2 * looks / 2
        tails = (mpmath.gammainc(looks + k, float(level), regularized=True) for k in range(400))
        return float(
            mpmath.exp(-mean) * sum(mean**k / mpmath.factorial(k) * tail for k, tail in enumerate(tails))
        )
