"""Every command and snippet in the docs runs, and every CONFIG in configs/."""

import math
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from scipy import stats

import pnacq
from tests.agreement import CHANCE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    found = re.findall(r"^( *)```(\w+)\n(.*?)^\1```", page.read_text(encoding="utf-8"), re.S | re.M)
    return [(kind, re.sub(f"^{indent}", "", body, flags=re.M)) for indent, kind, body in found]


def commands(body, prompt=""):
    lines = body.replace("\\\n", " ").splitlines()
    return [
        shlex.split(line.removeprefix(prompt), comments=True)
        for line in lines
        if line.startswith(f"{prompt}pnacq ")
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_works_as_written(page, cli, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    shutil.copytree(ROOT / "configs", "configs")
    names = {}
    for kind, body in blocks(page):
        if kind == "python":
            exec(compile(body, page.name, "exec"), names)
        for words in commands(body) if kind == "sh" else []:
            status, _, err = cli(*words[1:])
            assert status == 0, f"{shlex.join(words)}: {err}"
        # These need a device, outside data or minutes. Their options must at least exist.
        for words in commands(body, "$ ") if kind == "console" else []:
            known = set(re.findall(r"--[\w-]+", cli(words[1], "--help").out))
            assert {word for word in words if word.startswith("--")} <= known, shlex.join(words)
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readmes_table_is_what_sweep_prints(cli):
    printed = {" ".join(line.split()) for line in cli("sweep").out.splitlines()}
    table = next(body for kind, body in blocks(PAGES[0]) if kind == "text")
    assert {" ".join(line.split()) for line in table.splitlines()} <= printed


@pytest.mark.parametrize("config", sorted(ROOT.glob("configs/*.toml")), ids=lambda config: config.name)
def test_a_config_runs(config, cli):
    """It gives the policies, cells and points that it names, and searches that end as it asks."""
    command, stated = (
        re.search(r"pnacq (\w+) configs/", config.read_text())[1],
        tomllib.loads(config.read_text()),
    )
    # Tuning at these sizes takes minutes; the scenario is what must hold.
    result = cli("sweep" if command == "sweep" else "simulate", config, "--trials", 20, "--json").json
    points = result.get("points") or [{"measured": [result], "exact": None}]
    measured = [each for point in points for each in point["measured"]]
    assert all(point["measured"] for point in points) and {each["trials"] for each in measured} == {20}
    policies = stated.get("policy", "first-yes")
    assert {each["policy"] for each in measured} == set([policies] if isinstance(policies, str) else policies)
    if isinstance(stated.get("cells"), int):
        assert {each["cells"] for each in measured} == {stated["cells"]}
    risk = pnacq.predict(config).p_wrong if command == "predict" else 1 - stated.get("success", 0.999)
    assert sum(each["counts"]["wrong"] for each in measured) <= stats.binom.isf(
        CHANCE, 20 * len(measured), risk
    )
    assert all(each["counts"]["right"] for each in measured)
    # At least as narrow as for an exponential time, whose mean of 20 follows a gamma law.
    low, high = stats.gamma.interval(1 - CHANCE / len(measured), 20, scale=1 / 20)
    for exact, each in ((point["exact"], each) for point in points for each in point["measured"]):
        if exact and not exact["approximation"] and exact["mean_time_s"] > (exact["std_time_s"] or math.inf):
            assert low < each["mean_time_s"] / exact["mean_time_s"] < high
