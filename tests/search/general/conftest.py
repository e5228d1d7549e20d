import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    return json.loads((Path(__file__).parents[2] / "reference/search-theory.json").read_text())
