"""Any two of d, alpha and beta give the third, on a link whose losses depend on the look."""

from pnacq.dsp.cfar import EnergyLaw
from pnacq.dsp.detector import OperatingPoint
from pnacq.dsp.largest_bin import any_bin_chance, one_bin_chance
from pnacq.errors import InputError
from pnacq.experiments.families.first_yes import FIRST_YES
from pnacq.experiments.model.design import Design
from pnacq.experiments.model.truth import Truth

BIN_ROUNDS = 3  # the bins of an FFT follow from d, and d from the threshold that they need
HIGHEST_D = 1e5
D_STEP, HALVINGS = 1.01, 40  # in the search for the d that makes up for its losses


def operating_point(
    truth: Truth | None, law: EnergyLaw, d: float | None, alpha: float | None, beta: float | None, looks: int
) -> tuple[float, OperatingPoint]:
    """d before the link's losses, and the point after them."""
    if truth is None or d == 0 or not truth.scenario.impaired:
        return (found := law.operating_point(d, alpha, beta, looks)).d, found
    if d is None:
        d = law.operating_point(None, alpha, beta, looks).d
        for _ in range(BIN_ROUNDS if truth.scenario.parallel else 1):
            one_bin = one_bin_chance(alpha or 0.0, bins_tested(truth, d))
            d = _d_that_leaves(law.operating_point(None, one_bin, beta, looks).d, truth, looks)
        beta = None
    bins = bins_tested(truth, d)
    point = law.operating_point(
        _expected_d(truth, d, looks), alpha and one_bin_chance(alpha, bins), beta, looks
    )
    return d, point._replace(alpha=alpha or any_bin_chance(point.alpha, bins))


def bins_tested(truth: Truth, d: float) -> int:
    """By a first stage's threshold, in one cell."""
    return single_dwell(truth, d, 1).stages[0].bins


def single_dwell(truth: Truth, d: float, looks: int) -> Design:
    return Design(truth, FIRST_YES, {"d": d, "looks": looks}, sampled=False).but()


def _expected_d(truth: Truth, d: float, looks: int) -> float:
    design = single_dwell(truth, d, looks)
    return design.expected_d(design.stages[0])


def _d_that_leaves(wanted: float, truth: Truth, looks: int) -> float:
    """The least d of which the impairments leave `wanted`. A longer look loses more, and may leave less."""
    low = high = wanted
    while high and _expected_d(truth, high, looks) < wanted:
        low, high = high, high * D_STEP
        if high > HIGHEST_D:
            raise InputError(
                f"that pd takes d = {wanted:.3g} after the losses, and no look of any length keeps so much: "
                "add --looks, or raise --cn0"
            )
    for _ in range(HALVINGS if low < high else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if _expected_d(truth, middle, looks) < wanted else (low, middle)
    return high
