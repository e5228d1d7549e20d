from pnacq.experiments.options.base import Options


class DevicesOptions(Options):
    """There is nothing to choose."""
