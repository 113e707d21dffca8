"""The `tmuxguard` command. Results go to standard output, and progress to standard error."""

from __future__ import annotations

import importlib
from typing import Any

import click

import tmuxguard
from tmuxguard.cli.common import Options, example
from tmuxguard.core.errors import GuardError
from tmuxguard.core.text import printable

# Each verb's module is imported only when it is used: start-up is most of a short command's time.
VERBS = {
    "start": "agents",
    "ls": "agents",
    "send": "turns",
    "wait": "turns",
    "run": "turns",
    "answer": "agents",
    "interrupt": "agents",
    "cancel": "turns",
    "stop": "agents",
    "peek": "agents",
    "attach": "attach",
    "events": "journal",
    "log": "journal",
    "explain": "explain",
    "doctor": "doctor",
    "dash": "dash",
    "statusline": "statusline",
    "demo": "demo",
    "record": "recording",
    "replay": "recording",
    "serve": "serve",
    "mcp": "mcp",
    "daemon": "daemon",
}
INTERRUPTED = 130


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        verb: click.Command = getattr(
            importlib.import_module(f"{__name__}.{VERBS[cmd_name]}"), cmd_name
        )
        return verb

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (GuardError, KeyboardInterrupt) as error:
            if said := "; ".join(filter(None, [str(error), *getattr(error, "__notes__", ())])):
                click.echo(f"tmuxguard: {printable(said)}", err=True)
            ctx.exit(getattr(error, "exit_code", INTERRUPTED))


@click.group(
    "tmuxguard",
    cls=Verbs,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example("start claude --name api", 'send api "Add a health check"'),
)
@click.option("-L", "socket_name", metavar="NAME", help="Your tmux server, by name.")
@click.option("-S", "socket_path", metavar="PATH", help="Your tmux server, by its socket.")
@click.version_option(tmuxguard.__version__, prog_name="tmuxguard")
@click.pass_context
def main(ctx: click.Context, socket_name: str | None, socket_path: str | None) -> None:
    """Send follow-ups to coding agents that live in tmux, and get exactly one true completion.

    An AGENT is a name from `ls`, or a target on your tmux server such as %3 or work:1.0.
    """
    ctx.obj = Options(socket_name, socket_path)
