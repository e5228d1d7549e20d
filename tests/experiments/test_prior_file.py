import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnacq import InputError
from pnacq.experiments import text_file
from pnacq.experiments.prior_file import read_prior


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("prior") / "prior.csv"

    def write_and_read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_prior(path)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n0.125\n0\n0.375",
        "\ufeffweight\r\n0.5\r\n\r\n0.125\r\n0\r\n0.375\r\n\r\n",
        "4\r1\r0\r3\r",
        "0,5\n0,125\n0\n0,375\n",
        '"0,5"\n"0,125"\n"0"\n"0,375"\n',
        "50%\n12.5 %\n0\n37.5%\n",
        "50%\n12,5%\n0%\n37,5%\n",
        "5E-01\n1.25e-1\n+0\n.375\n",
        "cell,weight\n1,4\n2,1\n3,0\n4,3\n",
        "Nr,Anzahl\n1,4\n2,1\n3,0\n4,3\n",
        "0,0.5\n1,0.125\n2,0\n3,0.375\n",
        "Prior of 4 cells, March;;\n;;\nZelle;Gewicht;\n1;0,5;\n2;0,125;\n3;0;\n4;0,375;\n;;\n",
        "Cells:,4\ncell,weight\n1,4\n2,1\n3,0\n4,3\nTotal,8\n",
        "Prior;\n1;4\n2;1\n3;0\n4;3\n",
        "sep=;\n1;4\n2;1\n3;0\n4;3\n",
        "weight\tcell\n3\t4\n4\t1\n0\t3\n1\t2\n",
        "# cell weight\n  -2   0.5\n  -1   0.125\n   0   0\n   1   0.375\n",
        'cell,p,note\n1,4,"likely, by far"\n2,1\n3,0,none\n4,3,\n',
        ",cell,count\n0,1,4\n1,2,1\n2,3,0\n3,4,3\n",
        'cell,count\n1,"4,000,000"\n2,"1,000,000"\n3,0\n4,"3,000,000"\n',
        "1;2.000,0\n2;500,0\n3;0\n4;1.500,0\n",
        "cell;count\n1;2 000\n2;500\n3;0\n4;1\xa0500\n",
        "0.5  # the likeliest cell\n0.125\n0 # blocked\n0.375\n",
        '"0","4"\n"1","1"\n"2","0"\n"3","3"\n',
        '"","x"\n"1",4\n"2",1\n"3",0\n"4",3\n',
        "name,weight\nA,4\nB,1\nC,0\nD,3\n",
    ],
)
def test_ordinary_files_give_the_same_prior(read, text):
    assert read(text) == pytest.approx([0.5, 0.125, 0, 0.375], rel=1e-15)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,30\n2,50\n3,20\n", "row 1: '1,30' may be a cell number and a weight"),
        ("10,30\n20,50\n40,20\n", "row 1: .* decimal comma"),
        ("weight\n1,234\n987\n", "row 2: .* thousands mark"),
        ("1.234\n987\n", "row 1: .* thousands mark"),
        ("1;0,5\n2;0.5\n", "row 2: .* decimal mark"),
        ("50%\n0.5\n", "row 2: .* no % sign"),
        ("1\n\n-2\n", "row 3: '-2' is negative"),
        ("\u22121\n2\n", "row 1: .* negative"),
        ("O.5\n0.25\n0.25\n", "row 1: 'O.5' is neither"),
        ("weight\nnan\n1\n2\n", "row 2"),
        ("about 0.3\n0.5\n0.2\n", "row 1"),
        ("weight\nunknown\n0.5\n0.2\n", "row 2"),
        ('weight\n""\n0.5\n0.2\n', "row 2"),
        ('0.1\n""\n0.2\n', "row 2: .* empty"),
        ("cell\n1\n2\n3\n", "row 1: .* cell numbers"),
        ("#DIV/0!\n1\n2\n", "row 1"),
        ("1\n#N/A\n2\n", "row 2: .* not a number"),
        ("1\ninf\n", "row 2: .* not a number"),
        ("1\n1e999\n", "row 2: .* too large"),
        ("1\n1_0\n", "row 2: .* not a number"),
        ("cell,weight\n1,\n2,0.5\n", "row 2: .* empty"),
        ("cell,weight\n1,\n2,\n", "row 2"),
        ("cell,weight\n1,0.5\n3,0.5\n", "row 3: .* give cell 2 a row"),
        ("cell,weight\n1,0.5\n1,0.5\n", "row 3: .* repeats"),
        ("cell,weight\n1,0,5\n2,0,25\n", "row 2"),
        ("0.3,0.2\n0.1,0.4\n", "row 1: .* not a cell number"),
        ("cell,count,percent\n1,3,75\n2,1,25\n", "which column"),
        ("0.2,0.3,0.5\n", "one weight a row"),
        ("0.2\n0.3\n0.5\n1\n", "row 4: .* total"),
        ("33.3%\n33.3%\n33.3%\n100%\n", "row 4: .* total"),
        ("30\n50\n40\n\n120\n", "row 5: .* total"),
        ("0.5 (the likeliest cell)\n0.3\n0.2\n", "row 1: .* neither"),
        ("0.5 or so, at the peak\n0.3\n0.2\n", "row 1: .* neither"),
        ("0\n0\n", "all zero"),
        ("weight\n", "no weights"),
        ("", "no weights"),
        ("1\n2\n".encode("utf-16"), "UTF-8"),
        ("1\n2\n".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_last_half_is_no_total(read):
    assert read("0.125\n0.125\n0.25\n0.5\n").tolist() == [0.125, 0.125, 0.25, 0.5]


def test_chances_of_single_cells_have_no_total(tmp_path):
    (tmp_path / "beta.csv").write_text("0.1\n0.1\n0.1\n0.3\n")
    assert read_prior(tmp_path / "beta.csv", normalise=False).tolist() == [0.1, 0.1, 0.1, 0.3]


@given(
    st.lists(st.sampled_from([0, 0.5, 1, 1.5, 2, 2.25, 3, 12.5, 250]), min_size=2, max_size=6).filter(any),
    st.sampled_from([None, ",", ";", "\t", " "]),
    st.sampled_from(".,"),
    st.sampled_from(["", "My prior\n", "My prior, second try\n"]),
)
def test_a_file_is_read_right_or_refused(read, weights, delimiter, point, title):
    rows = [f"{weight:g}".replace(".", point) for weight in weights]
    rows = [f"{cell}{delimiter}{row}" if delimiter else row for cell, row in enumerate(rows, 1)]
    try:
        prior = read(title + "\n".join(rows))
    except InputError as error:
        assert "row" in str(error)
    else:
        assert prior == pytest.approx(np.array(weights) / sum(weights))


def test_missing_and_oversized_files(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot read"):
        read_prior(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="text file"):
        read_prior(tmp_path)
    monkeypatch.setattr(text_file, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="at most"):
        read("1\n2\n3\n")
