"""Files of spreading codes, as people write them."""

import numpy as np
import pytest

from pnacq.dsp.codes import code_from_name
from pnacq.errors import InputError
from pnacq.experiments.code_file import read_codes
from pnacq.experiments.options.code import codes_of, one_code


@pytest.fixture
def written(tmp_path):
    def write(text, name="mine.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def in_hex(bits):
    return f"0x{int(''.join(map(str, bits)), 2):0{len(bits) // 4}X}"


def bits_of(name):
    return (code_from_name(name) < 0).astype(int).tolist()


SPELLINGS = [("0", "1"), ("1", "-1"), ("+1", "\u22121"), ("1.0", "-1.000e+00"), ('"0"', '"1"'), ("+", "-")]
HEADS = ["", "\ufeff", "# 2 codes, 0101\n", "Gold code 1\n\nchip\n", '"# one, two",,\n']


@pytest.mark.parametrize("seed", range(40))
def test_any_spelling_gives_the_chips_that_were_written(written, seed):
    rng = np.random.default_rng(seed)

    def any_of(choices):
        return choices[rng.integers(len(choices))]

    bits = rng.integers(2, size=(any_of([1, 1, 3, 5]), 4 * rng.integers(5, 8)))
    spelt, gap = any_of(SPELLINGS), any_of([",", ", ", ";", "\t", " ", " | "])
    rows = [[spelt[bit] for bit in code] for code in bits]
    rows = any_of(
        [rows, rows, [[in_hex(code)] for code in bits], [["".join(map(str, code))] for code in bits]]
    )
    if len(bits) == 1 and rng.random() < 0.5:
        rows = [[chip] for chip in rows[0]]
    if len(rows) > 1 and rng.random() < 0.4:
        rows = [[str(number), *row] for number, row in enumerate(rows, 1)]
    end = any_of(["\n", "\r\n", f"{gap}\n", " # a remark\n", "\n\n"])
    text = any_of(HEADS) + "".join(gap.join(row) + end for row in rows)
    assert read_codes(written(text)).tolist() == (1 - 2 * bits).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "0x3A",
        "0x3, 0xa",
        "0b00111010",
        "0011 1010",
        "++---+-+",
        "[1, 1, -1, -1, -1, 1, -1, 1]",
        "0,0;0,0;1,0;1,0;1,0;0,0;1,0;0,0",
        "1,00\n1,00\n-1,00\n-1,00\n-1,00\n1,00\n-1,00\n1,00",
        "1,0x3A",
        "Report\n======\n2024-01-01\nPRN 1\n0E+00\n0\n1\n1\n1\n0\n1\n0",
        "chip,Remarks\n0,seen 1 time\n0\n1\n1,\n1\n0\n1\n0",
        "code,notes\n0,0,1,1,1,0,1,0",
        ",0,1,2,3,4,5,6,7\n0,0,1,1,1,0,1,0",
        ",0,1,2,3,4,5,6,7\n0,0,0,1,1,1,0,1,0",
        "prn,a,b,c,d,e,f,g,h\n1,0,0,1,1,1,0,1,0",
        "PRN code\n0,0,1,1,1,0,1,0",
        ",chip\n0,0\n1,0\n2,1\n3,1\n4,1\n5,0\n6,1\n7,0",
    ],
)
def test_other_forms_of_one_code(written, text):
    assert read_codes(written(text)).tolist() == [[1, 1, -1, -1, -1, 1, -1, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no chips found"),
        ("F5D710130573541B", "hexadecimal after 0x"),
        ("0xF5G7\n0xF5D7", "row 1: .* no chip"),
        ("l\n0\n1\n1", "row 1: .* no chip"),
        ("PRN1,0,1,1,0\n1,1,0,0", "row 1: .* no chip"),
        ("0\n1\n#N/A\n1", "row 3: .* no chip"),
        ("chip\nabout 1\n0\n1", "row 2: .* may be a slip"),
        ("chip\ninf\n0\n1", "row 2: .* may be a slip"),
        ("chip\n-\n1\n-1", "row 2: .* mixes bare signs"),
        ("0010111" * 3, "repeats after 7 of its 21 chips"),
        ("0,1,2,1,0", "'2', which is no chip"),
        ("0,1,,1,0", "a chip missing"),
        ('0\n1\n""\n1', "row 3: .* a chip missing"),
        ("0,1,-1,1", "both 0 and -1"),
        ("1,1,1,1", "all alike"),
        ("1", "2 to 16777216 chips"),
        ("01101001\n01101010\n011", "row 3: .* has 3 chips, where row 1 has 8"),
        ("0xF5D7\n0x5D7", "row 2: .* has 12 chips"),
        ("0xF5, 0x7, 0x3A", "leading zeros"),
        ("0,1,1\n1,0,1\n" * 20, "a code in each column"),
        ("0,0x3A\n1,0x4B\n2,0x5C", "a numbering other than 1, 2, 3"),
        ("# PRN\n0\n1\n1\n0\n1\n0\n0\n" * 2, "row 10: .* may begin another code"),
        (",0,1,2,3\n0,0,1,1,1\n1,1,0,0,0", "a numbering other than 1, 2, 3"),
        (str([bits_of("gold:5:1"), bits_of("gold:5:2")]), "may be several codes"),
        ("[0 0 1 0 1 1 1; 0 1 1 1 0 0 1];", "may be several codes"),
        (str([in_hex([1, *bits_of("mseq:8")]), in_hex([0, *bits_of("mseq:8")])]), "may be several codes"),
        ("\n".join(map(str, [0, *bits_of("gps:7")])), "row 1: .* may be a header"),
        (in_hex([*bits_of("gps:7"), 0]), "1024 chips, or 1023 and padding"),
        (in_hex([0, *bits_of("mseq:7")]), "128 chips, or 127 and padding"),
        (in_hex([0, 1, 1] * 3410 + [0, 0]), "10232 chips, or 10230 and padding"),
    ],
    ids=lambda text: text[:20],
)
def test_what_has_two_readings_or_none_is_refused(written, text, cause):
    with pytest.raises(InputError, match=f"mine.txt.*{cause}"):
        read_codes(written(text))


def test_a_random_code_of_1024_chips_is_not_taken_for_a_padded_one(written):
    assert read_codes(written(in_hex(np.random.default_rng(0).integers(2, size=1024)))).shape == (1, 1024)


def test_a_title_says_that_a_leading_0_is_a_chip(written):
    assert read_codes(written("\n".join(map(str, ["chip", 0, *bits_of("mseq:7")])))).shape == (1, 128)


def test_rows_are_counted_in_codes_and_name_them(written):
    path = written("# three\n0x3A\n\n# next\n0x4B\n0x5C\n", "a, b/mine.txt")
    assert [code.name for code in codes_of([str(path)])] == ["mine.txt:1", "mine.txt:2", "mine.txt:3"]
    picked = list(codes_of([f"{path}:3,1-2", "2", "gps:1,2"]))
    assert [code.name for code in picked] == ["mine.txt:3", "mine.txt:1", "mine.txt:2", "gps:1", "gps:2"]
    assert picked[0].chips.tolist() == [1, -1, 1, -1, -1, -1, 1, 1]
    assert one_code(str(written("0x3A"))).name == "mine.txt"


def test_a_file_does_not_pass_for_the_built_in_code_of_its_name(written, monkeypatch):
    monkeypatch.chdir(written("0x3A\n0x4B", "gps").parent)
    assert (one_code("gps:2").chips.size, one_code("./gps:2").name) == (1023, "./gps:2")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("mine.txt:0", "codes 1 to 2, and has no code 0"),
        ("mine.txt:3", "has no code 3"),
        ("mine.txt:2-1", "runs backwards"),
        ("mine.txt:1-", "neither a number nor a range"),
        ("mine.txt", "not one code: pick one, as in mine.txt:1"),
        ("mine.txt:1,other/mine.txt:1", "two different codes would be called mine.txt:1"),
        ("gsp:1", "no file 'gsp'; did you mean gps:PRN"),
        ("x" * 5000, "unknown code"),
        ("other", "a code is a text file"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_choice_is_refused(written, monkeypatch, given, cause):
    monkeypatch.chdir(written("0x3A\n0x4B").parent)
    written("0x5C\n0x4B", "other/mine.txt")
    with pytest.raises(InputError, match=cause):
        one_code(given)
