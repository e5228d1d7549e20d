"""Run a command, and turn each failure into one line and an exit status."""

import io
import json
import logging
import os
import secrets
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError
from rich.console import Console

import pnacq
from pnacq.cli.commands import COMMANDS
from pnacq.errors import InputError, RunError

SUMMARY = "How long a spread-spectrum receiver takes to find its PN code: exact, simulated and live."
CLOSED_PIPE = 141  # what a shell reports of a program that SIGPIPE has ended


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit by itself, with another status


class _Lines(logging.Handler):
    """To whatever stderr is at the time: a progress bar puts its own in place."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # the work goes on if no one reads them
            print(record.getMessage(), file=sys.stderr, flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` pnacq is the program, and the process's signals and streams are its own to set."""
    # The matrices here are small: a pool of BLAS threads would only get in the workers' way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if argv is not None:
        return _run(list(argv), leave_at_once=False)
    for stop in signal.Signals:
        # One that is ignored, as under nohup, stays so.
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    # Without a folder for its cache matplotlib uses a temporary one, and says so at length.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    status = _run(sys.argv[1:], leave_at_once=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


def _run(words: list[str], *, leave_at_once: bool) -> int:
    """Parse and run one command. Returns its exit status."""
    news, lines = logging.getLogger("pnacq"), _Lines()
    news.setLevel(logging.INFO)
    news.addHandler(lines)
    try:
        _app(words[0] if words else "")(words, console=_Console(), print_error=False, exit_on_error=False)
    except (InputError, CycloptsError) as error:
        return _fail(error, 2)
    except BrokenPipeError:
        return CLOSED_PIPE
    except (RunError, OSError) as error:
        return _fail(error, 1)
    except KeyboardInterrupt as stop:
        status = _fail(f"interrupted. {stop}", 1)
        if leave_at_once:
            os._exit(status)  # an orderly exit would wait for a thread that is still compiling
        return status
    except Exception as error:
        return _fail(f"{type(error).__name__}: {error}", 1)
    finally:
        news.removeHandler(lines)
    return 0


def _app(chosen: str) -> App:
    app = App(
        "pnacq", SUMMARY, version=pnacq.__version__, help_format="plaintext", result_action="return_none"
    )
    for rank, (name, command) in enumerate(COMMANDS.items()):
        # Only the chosen command's options are built: the others are just listed.
        handler = _handler(name) if name == chosen else lambda: None
        text = f"{command.summary}\n\nExample: pnacq {name} {command.example}"
        app.command(handler, name=name, help=text, sort_key=rank, suppress_keyboard_interrupt=False)
    app.suppress_keyboard_interrupt = False
    return app


def _handler(name: str) -> Callable[..., None]:
    """The function that cyclopts calls for a command, with a parameter for each of its options."""
    from pnacq.cli.signature import signature

    model = getattr(import_module(f"pnacq.experiments.options.{name}"), f"{name.title()}Options")

    def handle(*positional: str | None, **given: Any) -> None:
        as_json = given.pop("json", False)
        given |= dict(zip((*model.positional, "config"), positional, strict=False))
        config = given.pop("config", None)
        folders = model.merge(config, given).keys() & {"out", "resume"} & model.model_fields.keys()
        if "out" in model.model_fields and not folders:
            given["out"] = Path("results") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        result = getattr(pnacq, name)(config=config, **given)
        if as_json:
            for each in result if isinstance(result, Iterator) else [result]:
                print(json.dumps(each.to_json(), allow_nan=False), flush=True)
        elif isinstance(result, Iterator):
            for each in result:
                print(each, flush=True)
        else:
            # In a narrow terminal, lines that wrap read better than numbers that do.
            screen = Console()
            _Console(width=max(screen.width, 80) if screen.file.isatty() else 120).print(result.report())

    shape = signature(model)
    handle.__dict__["__signature__"] = shape
    handle.__annotations__ = {slot.name: slot.annotation for slot in shape.parameters.values()}
    return handle


def _fail(cause: object, status: int) -> int:
    """Print the cause as one line, and return `status`."""
    line = " ".join("".join(c if c.isprintable() else " " for c in str(cause)).split())
    with suppress(OSError):  # the terminal may be gone
        print(f"pnacq: {line}", file=sys.stderr, flush=True)
    return status
