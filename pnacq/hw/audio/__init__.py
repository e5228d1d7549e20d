"""The sound card as a front end: the link, real and modelled cards, calibration and the receiver."""
