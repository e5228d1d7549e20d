"""Progress on stderr: a bar in a terminal, which is wiped when the work ends, and lines that stay."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress

# The command line prints its lines, on a pipe too. In Python, `logging.basicConfig(level="INFO")` does.
news = logging.getLogger("pnacq")


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each amount of work done."""
    console = Console(stderr=True)
    console.quiet = not console.is_terminal  # older rich ends even a disabled bar with a new line
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(description, total=total))
