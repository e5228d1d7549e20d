"""What is simulated, as plain data: the scenario that a receiver assumes, the truth, and a design."""
