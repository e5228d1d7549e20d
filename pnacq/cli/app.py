"""Run a command, and turn each failure into one line and an exit status."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from cyclopts import App, CycloptsError
from rich.console import Console

import pnacq
from pnacq.cli.commands import COMMANDS
from pnacq.errors import InputError, RunError

SUMMARY = "How long a spread-spectrum receiver takes to find its PN code: exact, simulated and live."


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices here are small: a pool of BLAS threads would only get in the workers' way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        _app(words[0] if words else "")(words, print_error=False, exit_on_error=False)
    except (InputError, CycloptsError) as error:
        return _fail(error, 2)
    except BrokenPipeError:
        return 1
    except (RunError, OSError) as error:
        return _fail(error, 1)
    except KeyboardInterrupt as stop:
        status = _fail(f"interrupted. {stop}", 1)
        if argv is None:
            os._exit(status)  # an orderly exit would wait for a thread that is still compiling
        return status
    except Exception as error:
        return _fail(f"{type(error).__name__}: {error}", 1)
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
    from pnacq.cli.signature import signature
    from pnacq.experiments.output.folder import default_folder

    model = getattr(import_module(f"pnacq.experiments.options.{name}"), f"{name.title()}Options")

    def handle(*positional: str | None, **given: Any) -> None:
        as_json = given.pop("json", False)
        given |= dict(zip((*model.positional, "config"), positional, strict=False))
        config = given.pop("config", None)
        if "out" in model.model_fields and not model.merge(config, given).keys() & {"out", "resume"}:
            given["out"] = default_folder(name)
        result = getattr(pnacq, name)(config=config, **given)
        if as_json:
            print(json.dumps(result.to_json(), allow_nan=False))
        else:
            # In a narrow terminal, lines that wrap read better than numbers that do.
            Console(width=max(Console().width, 80) if sys.stdout.isatty() else 120).print(result.report())

    shape = signature(model)
    handle.__dict__["__signature__"] = shape
    handle.__annotations__ = {slot.name: slot.annotation for slot in shape.parameters.values()}
    return handle


def _fail(cause: object, status: int) -> int:
    line = " ".join("".join(c if c.isprintable() else " " for c in str(cause)).split())
    print(f"pnacq: {line}", file=sys.stderr, flush=True)
    return status
