from pnacq.experiments.options.design import DesignOptions


class PredictOptions(DesignOptions):
    pass
