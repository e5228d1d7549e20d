"""The command line: parse, call one library function, print."""

from pnacq.cli.app import main

__all__ = ["main"]
