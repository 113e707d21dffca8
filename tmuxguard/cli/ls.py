"""`ls`. Scripts poll `ls --json`, so that passes the daemon's rows on without decoding them."""

import os

import click

from tmuxguard.cli.common import DURATION, emit_json, example, global_options, guard, json_option
from tmuxguard.client.channel import Channel
from tmuxguard.client.transport import Blocking, finish
from tmuxguard.instance import Instance, user_server
from tmuxguard.operations.base import Operation
lazy from tmuxguard.cli.hosts import list_hosts
lazy from tmuxguard.cli.listing import COLUMNS, print_agents, row_of


class _Rows(Operation[object], name="agents"):
    """The declared `Agents`, less the import of the dataclasses that its result is made of."""


@click.command(epilog=example("ls", "-L work ls --json", "ls --host local --host build"))
@click.option("--timeout", type=DURATION, default="6s", help="A host this slow is shown as down.")
@json_option
def ls(timeout: float, as_json: bool) -> None:
    """List every agent and headless run."""
    options = global_options()
    if options.hosts:
        list_hosts(COLUMNS, row_of, timeout, as_json=as_json)
    elif as_json:
        server = user_server(options.socket_name, options.socket_path, os.environ)
        emit_json(finish(Channel(Blocking(), Instance(), server).call(_Rows())))
    else:
        print_agents(guard().agents())
