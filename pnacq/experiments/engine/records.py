"""What every caller of an engine must check in the records that it returns."""

import numpy as np

from pnacq.arrays import Floats
from pnacq.errors import InputError
from pnacq.experiments.engine.step import OUT_OF_RANGE, VERDICT


def refuse_out_of_range(policy: str, records: Floats) -> None:
    """For one record, or one a row. Compiled code cannot raise, so it reports this as a verdict."""
    if np.any(records[..., VERDICT] == OUT_OF_RANGE):
        raise InputError(f"{policy} chose a cell, a number of cells or a stage that does not exist")
