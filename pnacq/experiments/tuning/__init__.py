"""The search for each policy's fastest design, and its confirmation."""
