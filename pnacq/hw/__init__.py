"""Front ends: where the samples of a dwell come from."""
