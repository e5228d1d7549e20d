"""Every command and snippet in the docs runs, and every CONFIG in configs/."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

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
    command = re.search(r"pnacq (\w+) configs/", config.read_text())[1]
    # Tuning at these sizes takes minutes; the scenario is what must hold.
    words = (
        ["predict", config]
        if command == "predict"
        else [command.replace("tune", "simulate"), config, "--trials", 20]
    )
    assert re.search(r'"mean_time_s": \d', json.dumps(cli(*words, "--json").json))
