"""`dash`."""

import os
import sys

import click

from tmuxguard.cli.common import async_guards, example
from tmuxguard.core.errors import RefusedError
lazy from tmuxguard.dashboard.running import show


@click.command(epilog=example("dash", "dash --host local --host build"))
def dash() -> None:
    """Show every agent, those that need you first, with a live view of the selected one.

    The keys are listed at the foot. Opening or closing it changes no turn.
    """
    if not on_terminal():
        raise RefusedError("dash needs a terminal; `tmuxguard ls` prints the list")
    raise SystemExit(show(async_guards()))


def on_terminal() -> bool:
    """Textual reads standard input and draws on standard error."""
    streams = (sys.stdin, sys.stdout, sys.stderr)
    return all(stream and stream.isatty() for stream in streams) and os.getenv("TERM") != "dumb"
