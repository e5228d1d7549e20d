"""The two ways in which a job fails with a message for its user."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; the command exits with status 2."""


class RunError(RuntimeError):
    """Good input, but the job could not be finished. The command exits with status 1."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, if any is near."""
    close = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
