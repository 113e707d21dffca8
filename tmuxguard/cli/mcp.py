"""`mcp`."""

import signal

import click

from tmuxguard.cli.common import example
from tmuxguard.cli.extras import needing, only_guard
lazy from tmuxguard.mcp.server import build_server, serve


@click.command(epilog=example("mcp", "-L work mcp --allow-answer"))
@click.option(
    "--allow-answer", is_flag=True, help="Let it answer other agents' dialogs, and trust folders."
)
@click.option("--allow-args", is_flag=True, help="Let it pass launch arguments to other agents.")
def mcp(allow_answer: bool, allow_args: bool) -> None:
    """Serve MCP over stdio, so that an agent can hand work to other agents.

    The agent runs this command. For Claude Code: `claude mcp add tmuxguard -- tmuxguard mcp`.
    """
    with needing("mcp"):
        server = build_server(only_guard(), allow_answer=allow_answer, allow_args=allow_args)

    # The SDK reads standard input in a thread, which would outlast a KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    serve(server)
