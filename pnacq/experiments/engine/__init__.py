"""Two engines that run the same dwells: SimPy, the reference, and numba, for many trials."""
