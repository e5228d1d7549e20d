"""The two ways in which a job fails with a message for its user."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; the command exits with status 2."""


class RunError(RuntimeError):
    """Good input, but the job could not be finished. The command exits with status 1."""
