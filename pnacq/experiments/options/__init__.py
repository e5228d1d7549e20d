"""What each command accepts: one validated model for the command line, a CONFIG and Python.

They lie below the commands because five of those share a CONFIG, and so that `--help` loads no engine.
"""
