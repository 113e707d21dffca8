"""`attach`."""

import os
import sys

import click

from tmuxguard.cli.common import example, guard
from tmuxguard.core.errors import RefusedError


@click.command(epilog=example("attach api"))
@click.argument("agent")
@click.option("--home", hidden=True, help="The instance, for a viewer that came by ssh.")
def attach(agent: str, home: str | None) -> None:
    """Go to an agent's pane. Ctrl-b d comes back from one that tmuxguard started."""
    if home:
        os.environ["TMUXGUARD_HOME"] = home
    client = guard()
    found = client.agent(agent)
    argv, env, takes_terminal = client.channel.view(found.info)
    if takes_terminal and not sys.stdin.isatty():
        raise RefusedError(f"attach needs a terminal; `tmuxguard peek {agent}` prints the screen")
    found.peek()
    os.execvpe(argv[0], argv, env)
