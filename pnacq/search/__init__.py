"""Priors, policies and exact analysis, in probabilities and likelihoods alone. No I/O."""
