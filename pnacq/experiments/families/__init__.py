"""The policies. Each belongs to a family, which answers for it: no other code asks which policy it has."""

from pnacq.errors import InputError, suggestion
from pnacq.experiments.families import bayes, first_yes, joint, maximum, serial, shortlist
from pnacq.experiments.families.base import Family
from pnacq.experiments.families.own import is_own, own_family

BUILT_IN: tuple[Family, ...] = (
    first_yes.FIRST_YES,
    serial.SINGLE_DWELL,
    serial.DOUBLE_DWELL,
    serial.TRIPLE_DWELL,
    serial.M_OF_N,
    serial.TONG,
    serial.SPRT,
    serial.SPRT_VISIT,
    shortlist.SHORTLIST,
    maximum.MAXIMUM,
    bayes.BAYES_HARD,
    bayes.BAYES_SOFT,
    bayes.BAYES_VISIT,
    bayes.BAYES_HELD,
    bayes.BAYES_KNOWN,
    bayes.BAYES_GROUP,
    joint.BAYES_JOINT,
)
POLICIES = {family.name: family for family in BUILT_IN}


def built_in(policy: object) -> Family | None:
    """By its name, in any letter case."""
    return POLICIES.get(str(policy).strip().lower().replace("_", "-"))


def family_of(policy: str | type) -> Family:
    """By a built-in policy's name, FILE.py:CLASS, or a user's class."""
    if is_own(policy):
        return own_family(policy)
    if family := built_in(policy):
        return family
    hint = suggestion(str(policy).strip().replace("_", "-"), POLICIES)
    raise InputError(f"unknown policy {policy!r}{hint or ': see --help'}")
