"""`attach`."""

from __future__ import annotations

import os
import sys

import click

from tmuxguard.cli.common import example, guard
from tmuxguard.client.viewing import view_command
from tmuxguard.core.errors import RefusedError


@click.command(epilog=example("attach api"))
@click.argument("agent")
def attach(agent: str) -> None:
    """Go to an agent's pane. Ctrl-b d comes back from one that tmuxguard started."""
    found = guard().agent(agent)
    argv, env, takes_terminal = view_command(found.info)
    if takes_terminal and not sys.stdin.isatty():
        raise RefusedError(f"attach needs a terminal; `tmuxguard peek {agent}` prints the screen")
    found.peek()
    os.execvpe(argv[0], argv, env)
