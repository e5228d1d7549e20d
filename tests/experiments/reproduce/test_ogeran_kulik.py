import json
from pathlib import Path

from pytest import approx

REFERENCES = Path(__file__).parents[2] / "reference"


def reproduced(cli, paper, figure):
    result = cli("reproduce", paper, "--json", "--out", "out").json
    assert Path("out", figure).read_bytes().startswith(b"\x89PNG")
    return {table["name"]: table for table in result["tables"]}


def test_ogeran(cli):
    tables = reproduced(cli, "ogeran", "bulls-and-cows.png")
    reference = json.loads((REFERENCES / "search-theory.json").read_text())["bulls_and_cows"]
    rows = [row for places in (3, 4, 5) for row in tables[f"table-{places}"]["rows"]]
    wanted = [row for row in reference["sequential"] if "printed_mean" in row for _ in ("printed", "ours")]
    for row, want in zip(rows, wanted, strict=True):
        assert [count for key, count in row.items() if key.isdigit() and count] == want["printed_frequencies"]
        assert round(row["mean"], 6) == want["printed_mean"]
    assert all(tables[f"table-{places}"]["note"].startswith("3 of 3") for places in (3, 4, 5))
    example = reference["non_sequential"][1]
    for source in ("printed", "ours"):
        rows = tables["agreements"]["rows"]
        assert [row[f"k {source}"] for row in rows] == example["printed_k_values"]
        assert [row[f"targets {source}"] for row in rows] == example["printed_k_multiplicities"]
        assert tables["design-length"]["rows"][0][source] == example["printed_n_star"]


def test_kulik(cli):
    tables = reproduced(cli, "kulik", "figure-3.png")
    reference = json.loads((REFERENCES / "candidate-list.json").read_text())
    for number in (1, 2, 4):
        rows, table = reference[f"table_{number}"]["rows"], tables[f"table-{number}"]
        assert table["rows"] == [
            {"capacity": row["L"], "printed": row["printed"], "ours": approx(row["value"], rel=1e-10)}
            for row in rows
        ]
        assert table["note"].startswith(f"{len(rows)} of {len(rows)}")
    examiners = tables["examiners"]["rows"][1]
    assert examiners["printed"] == examiners["ours"] == reference["reviewers"]["printed"]
