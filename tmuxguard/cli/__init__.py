"""The `tmuxguard` command. Results go to standard output, and progress to standard error."""

import atexit
import gc
import importlib
import io
import os
import sys
from contextlib import suppress
from typing import Any

import click

from tmuxguard.cli.common import LOCAL, Options, example
from tmuxguard.core.errors import GuardError, RefusedError
from tmuxguard.core.text import printable
from tmuxguard.version import VERSION
lazy from tmuxguard.cli.completion import offer_names

# Each verb's module is imported only when it is used: start-up is most of a short command's time.
VERBS = frozendict(
    start="agents",
    ls="ls",
    send="turns",
    wait="turns",
    run="turns",
    answer="agents",
    interrupt="agents",
    cancel="turns",
    stop="agents",
    peek="agents",
    attach="attach",
    events="journal",
    log="journal",
    explain="explain",
    doctor="doctor",
    dash="dash",
    statusline="statusline",
    notify="notify",
    demo="demo",
    record="recording",
    replay="recording",
    serve="serve",
    mcp="mcp",
    daemon="daemon",
    completion="completion",
    relay="relay",
)
SEVERAL_HOSTS = ("ls", "dash")
# These look at this machine's own files, installation or screen.
THIS_MACHINE_ONLY = ("doctor", "demo", "record", "replay", "notify", "completion", "relay")
# None of these is an outcome of a turn.
IO_ERROR, INTERRUPTED, NO_READER = 74, 130, 141


def _add_hosts(ctx: click.Context, _: click.Parameter, hosts: tuple[str, ...]) -> None:
    if ctx.obj:
        ctx.obj = ctx.obj._replace(hosts=ctx.obj.hosts + hosts)


_MORE_HOSTS = click.Option(
    ["--host"],
    multiple=True,
    metavar="HOST",
    callback=_add_hosts,
    expose_value=False,
    help=f"A machine to show, by ssh. Repeat it for more; `{LOCAL}` is this one.",
)


def _prepare_streams() -> None:
    """A closed stream acts as /dev/null, and text that output cannot encode is replaced."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        verb: click.Command = getattr(
            importlib.import_module(f"{__name__}.{VERBS[cmd_name]}"), cmd_name
        )
        if cmd_name in SEVERAL_HOSTS and _MORE_HOSTS not in verb.params:
            verb.params.append(_MORE_HOSTS)
        if ctx.resilient_parsing:
            offer_names(verb)
        return verb

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        # Not click's `token_normalize_func`, which would also make -L and -S lower case.
        verb = args[0].lower()
        try:
            return super().resolve_command(ctx, [verb, *args[1:]] if verb in VERBS else args)
        except click.NoSuchCommand:  # click suggests only from the commands that it has loaded
            raise click.NoSuchCommand(verb, possibilities=VERBS, ctx=ctx) from None

    def invoke(self, ctx: click.Context) -> Any:
        _prepare_streams()
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except (GuardError, KeyboardInterrupt) as error:
            if said := "; ".join(filter(None, [str(error), *getattr(error, "__notes__", ())])):
                click.echo(f"tmuxguard: {printable(said)}", err=True)
            ctx.exit(getattr(error, "exit_code", INTERRUPTED))
        except OSError as error:
            with suppress(OSError):  # or what is left unwritten fails again at exit
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                ctx.exit(NO_READER)
            click.echo(f"tmuxguard: {printable(str(error))}", err=True)
            ctx.exit(IO_ERROR)


@click.group(
    "tmuxguard",
    cls=Verbs,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example("start claude --name api", 'send api "Add a health check"'),
)
@click.option("-L", "socket_name", metavar="NAME", help="Your tmux server, by name.")
@click.option("-S", "socket_path", type=click.Path(readable=False), help="The same, by its socket.")
@click.option("--host", "hosts", multiple=True, metavar="HOST", help="Another machine, by ssh.")
@click.option("--remote-program", metavar="COMMAND", help="How to run tmuxguard on HOST.")
@click.version_option(VERSION, prog_name="tmuxguard")
@click.pass_context
def main(ctx: click.Context, /, **given: Any) -> None:
    """Send follow-ups to coding agents that live in tmux, and get exactly one true completion.

    An AGENT is a name from `ls`, or a target on your tmux server such as %3 or work:1.0.
    """
    atexit.register(gc.freeze)  # the last collection is a tenth of a short command's time
    ctx.obj = options = Options(**given)
    verb = ctx.invoked_subcommand
    if verb not in SEVERAL_HOSTS and options.only_host() != LOCAL and verb in THIS_MACHINE_ONLY:
        raise RefusedError(
            f"`{verb}` works only on the machine where it runs;"
            f" use `ssh {options.only_host()} tmuxguard {verb}`"
        )
