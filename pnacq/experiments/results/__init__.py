"""The typed results that several commands share, and how they print."""
