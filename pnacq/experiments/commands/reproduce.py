"""A paper's tables and figures, with its printed values beside ours."""

from importlib import import_module
from typing import Any

from pnacq.experiments.options.config import Config
from pnacq.experiments.options.reproduce import ReproduceOptions
from pnacq.experiments.papers.comparison import Reproduction
from pnacq.experiments.store.folder import claim_folder, settings_of, write_csv


def reproduce(paper: str | None = None, config: Config = None, **given: Any) -> Reproduction:
    """Recompute `paper`: "smith", "ogeran" or "kulik"."""
    options = ReproduceOptions.load(config, given | {"paper": paper})
    files = [claim_folder(options.out, settings_of(options))] if options.out else []
    module = import_module(f"pnacq.experiments.papers.{options.paper}")
    tables = module.tables()
    if options.out:
        from pnacq.experiments.figures.style import save

        files += [write_csv(options.out / f"{each.name}.csv", each.rows) for each in tables]
        files += [save(drawn, options.out / f"{name}.png") for name, drawn in module.figures().items()]
    return Reproduction(options.paper, options.title, tables, files)
