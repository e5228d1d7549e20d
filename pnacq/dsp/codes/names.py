"""Codes by name, as users type them: `gps:7`, `mseq:10:x^10+x^7+1`, `gold:7:0-3,9`."""

import difflib
import re
from itertools import islice

from pnacq.dsp.codes import families
from pnacq.dsp.codes.register import Chips, m_sequence, polynomial_text
from pnacq.errors import InputError

MAX_NAMES = 4096
_SPAN = re.compile(r"\s*(\d{1,9})\s*(?:[-–]\s*(\d{1,9})\s*)?")

# Each kind's function, and the fields that follow its name.
KINDS = {
    "mseq": (m_sequence, "mseq:DEGREE"),
    "gold": (families.gold, "gold:DEGREE:INDEX"),
    "kasami": (families.kasami, "kasami:DEGREE:INDEX"),
    "barker": (families.barker, "barker:LENGTH"),
    "gps": (families.gps_ca, "gps:PRN"),
    "glonass": (families.glonass, "glonass"),
}
CARRIERS_HZ = {"gps": 1575.42e6, "glonass": 1602e6}  # L1; for GLONASS, its channel 0


def is_built_in(name: str) -> bool:
    """Whether it starts as a built-in code's name does."""
    return _kind(name) in KINDS


def known_names(mistyped: str) -> str:
    """The end of a message about an unknown name."""
    close = difflib.get_close_matches(_kind(mistyped), KINDS, n=1)
    forms = ", ".join(form for _, form in KINDS.values())
    return f"did you mean {KINDS[close[0]][1]}?" if close else f"use {forms}"


def radio_frequency(name: str | None) -> float | None:
    """The carrier that a code of this name is sent on, if it has one."""
    return CARRIERS_HZ.get(_kind(name)) if name else None


def code_from_name(name: str) -> Chips:
    """One period of the code, as ±1.

    >>> code_from_name("GPS:1")[:10].tolist()
    [-1, -1, 1, 1, -1, 1, 1, 1, 1, 1]
    """
    kind, numbers = _parse(name)
    chips: Chips = KINDS[kind][0](*numbers)  # type: ignore[operator]
    return chips


def canonical_name(name: str) -> str:
    """
    >>> canonical_name(" GPS:07"), canonical_name("mseq:5:0x25")
    ('gps:7', 'mseq:5:x^5+x^2+1')
    """
    kind, numbers = _parse(name)
    if kind == "mseq" and len(numbers) == 2:
        return f"mseq:{numbers[0]}:{polynomial_text(numbers[1])}"
    return ":".join([kind, *map(str, numbers)])


def expand_names(names: str) -> list[str]:
    """The codes of a list, each once. The last field may be a range, and a bare number continues a name.

    >>> expand_names("gps:1-3,7, glonass")
    ['gps:1', 'gps:2', 'gps:3', 'gps:7', 'glonass']
    """
    found: dict[str, None] = {}
    stem = ""
    for item in filter(str.strip, names.split(",")):
        head, colon, last = item.rpartition(":")
        stem = head + colon or stem
        if not (stem and _SPAN.fullmatch(last)):
            found[canonical_name(item)] = None
            continue
        ends = numbers_of(last) if re.search("[-–]", last) else [last]
        if len(found) + len(ends) > MAX_NAMES:
            raise InputError(f"a list holds at most {MAX_NAMES} codes")
        found |= dict.fromkeys(canonical_name(f"{stem}{end}") for end in ends)
    if not found:
        raise InputError("no code is named: try gps:1-32 or mseq:10")
    return list(found)


def numbers_of(spans: str) -> list[int]:
    """
    >>> numbers_of("1-3, 7")
    [1, 2, 3, 7]
    """
    numbers: list[int] = []
    for item in filter(str.strip, spans.split(",")):
        if not (span := _SPAN.fullmatch(item)):
            raise InputError(f"{item[:60]!r} is neither a number nor a range such as 1-36")
        low, high = int(span[1]), int(span[2] or span[1])
        if low > high:
            raise InputError(f"the range {low}-{high} runs backwards: write {high}-{low}")
        if len(numbers) + high - low >= MAX_NAMES:
            raise InputError(f"a list holds at most {MAX_NAMES} codes")
        numbers += range(low, high + 1)
    return numbers


def family_names(name: str, limit: int = MAX_NAMES) -> list[str]:
    """The first `limit` other members of a Gold, Kasami or GPS code's family. Other codes have none.

    >>> family_names("kasami:4:1")
    ['kasami:4:0', 'kasami:4:2', 'kasami:4:3']
    """
    kind, numbers = _parse(name)
    if kind == "gps":
        stem, members = kind, range(1, families.GPS_SATELLITES + 1)
    elif kind in ("gold", "kasami"):
        size = families.gold_size if kind == "gold" else families.kasami_size
        stem, members = f"{kind}:{numbers[0]}", range(size(numbers[0]))
    else:
        return []
    return list(islice((f"{stem}:{member}" for member in members if member != numbers[-1]), limit))


def _kind(name: str) -> str:
    return re.split("[:,]", name)[0].strip().lower()


def _parse(name: str) -> tuple[str, list[int]]:
    kind, *fields = (field.strip() for field in name.lower().split(":"))
    if kind not in KINDS:
        raise InputError(f"unknown code {name[:60]!r}; {known_names(name)}")
    polynomial = [_polynomial(fields.pop())] if kind == "mseq" and len(fields) == 2 else []
    form = KINDS[kind][1]
    if len(fields) != form.count(":") or not all(re.fullmatch(r"\d{1,9}", field) for field in fields):
        raise InputError(f"{name[:60]!r} is not one code: write {form}")
    return kind, [*map(int, fields), *polynomial]


def _polynomial(words: str) -> int:
    if re.fullmatch(r"0x[0-9a-f]{1,8}|0o[0-7]{1,11}|0b[01]{1,32}", words):
        return int(words, 0)
    terms = [re.fullmatch(r"1|x(?:\^?(\d\d?))?", term) for term in words.replace(" ", "").split("+")]
    powers = {0 if term[0] == "1" else int(term[1] or 1) for term in terms if term}
    if len(powers) != len(terms):
        # Tables give plain digits in octal, and programs in decimal, so those are not guessed at.
        raise InputError(
            f"write the polynomial {words[:60]!r} like x^10+x^3+1, or with its base: 0x409, 0o2011"
        )
    return sum(1 << power for power in powers)
