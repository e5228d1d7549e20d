import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from pnacq.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder: `cli("predict", "--cells", 10)`."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return Outcome(main([str(word) for word in words]), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def data_folder():
    """Public recordings, which are not part of the repository."""
    if not os.environ.get("PNACQ_DATA"):
        pytest.skip("PNACQ_DATA does not name a folder of recordings (see docs/recordings.md)")
    return Path(os.environ["PNACQ_DATA"]).resolve()
