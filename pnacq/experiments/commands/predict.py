"""`pnacq predict`: one design, by calculation."""

from dataclasses import replace
from typing import Any

from pnacq.errors import InputError
from pnacq.experiments.commands import shared_config
from pnacq.experiments.exact import NotCalculable
from pnacq.experiments.exact.strong_signal import holds_up_to_dbhz
from pnacq.experiments.options.config import Config
from pnacq.experiments.options.predict import PredictOptions
from pnacq.experiments.results.prediction import Prediction, prediction
from pnacq.experiments.solve import design_from


def predict(config: Config = None, **given: Any) -> Prediction:
    """Calculate what a design does.

    >>> round(predict(cells=10, d=5).mean_energy, 3)
    191.622
    """
    design = design_from(shared_config.load(PredictOptions, config, given))
    try:
        return replace(prediction(design, quantiles=True), holds_up_to_dbhz=holds_up_to_dbhz(design))
    except NotCalculable as reason:
        raise InputError(f"there are no exact figures for {reason}: use simulate") from None
