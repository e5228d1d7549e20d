"""Redraw every figure of the README and the docs: python docs/figures/draw.py [NAME ...]"""

import shutil
import sys
import tempfile
from pathlib import Path

import pnacq

HERE = Path(__file__).parent
CONFIGS = HERE.parents[1] / "configs"
REAL_LINK = {"cells": 200, "cells_per_chip": 2, "cn0": 38, "doppler": 5000}
# For each figure: the job that draws it, and the name that it has in the job's folder.
FIGURES = {
    "sweep": (pnacq.sweep, {}, "sweep.png"),
    "trace": (pnacq.trace, {"cells": 20, "prior": "triangular", "policy": "bayes-soft"}, "trace.png"),
    "joint-trace": (pnacq.trace, {"policy": "bayes-joint", **REAL_LINK, "seed": 4}, "trace.png"),
    "ranking": (pnacq.tune, {"cells": 1023}, "ranking.png"),
    "correlators": (pnacq.sweep, {"config": CONFIGS / "time-against-correlators.toml"}, "sweep.png"),
    "shortlist-capacity": (pnacq.sweep, {"config": CONFIGS / "shortlist-capacity.toml"}, "sweep.png"),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or FIGURES:
        job, options, drawn = FIGURES[name]
        with tempfile.TemporaryDirectory() as folder:
            print(job(**options, out=folder))
            shutil.copy(Path(folder) / drawn, HERE / f"{name}.png")
