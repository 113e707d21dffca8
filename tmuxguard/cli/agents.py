"""`start`, `answer`, `interrupt`, `stop` and `peek`."""

from typing import Any

import click

from tmuxguard.cli.common import (
    DURATION,
    emit,
    emit_json,
    example,
    guard,
    json_option,
    note,
    read_text,
)
from tmuxguard.cli.render import describe_dialog
from tmuxguard.core.errors import BlockedError


@click.command(epilog=example("start claude --name api --trust", "start codex -- --model o4"))
@click.argument("provider")
@click.argument("args", nargs=-1)
@click.option("--name", help="By default, the provider's.")
@click.option("--cwd", metavar="DIR", help="Where to run. By default, here.")
@click.option("--trust", is_flag=True, help="Say yes if it asks whether to trust the folder.")
@click.option("--reuse", is_flag=True, help="If it already runs, use that one.")
@click.option("--timeout", type=DURATION, default="60s", help="How long to wait until it is ready.")
@json_option
def start(provider: str, as_json: bool, **options: Any) -> None:
    """Launch an agent, and print its name once it is idle or at a dialog.

    It gets your environment. ARGS, after `--`, go to the agent.
    """
    info = guard().start(provider, **options).info
    emit_json(info) if as_json else emit(info.name)
    if info.dialog:
        note(describe_dialog(info.name, info.dialog))
        raise SystemExit(BlockedError.exit_code)


@click.command(epilog=example("answer api 1", "answer api no --dialog d-5be1c07a"))
@click.argument("agent")
@click.argument("option")
@click.option("--dialog", metavar="ID", help="Refuse unless this is the dialog that shows.")
@click.option(
    "--text", "as_text", is_flag=True, help="OPTION is free text, whatever it looks like."
)
@json_option
def answer(agent: str, option: str, dialog: str | None, as_text: bool, as_json: bool) -> None:
    """Answer a dialog, and return once it has closed.

    OPTION is a number from 1, or a label or its first words. To a question that takes free text,
    anything else is that text.
    """
    answered = guard().agent(agent).answer(read_text(option), dialog=dialog, as_text=as_text)
    if as_json:
        emit_json(answered)


@click.command(epilog=example("interrupt api"))
@click.argument("agent")
@json_option
def interrupt(agent: str, as_json: bool) -> None:
    """End the agent's running turn. The pane stays usable, and the queue goes on."""
    ended = guard().agent(agent).interrupt()
    if as_json:
        emit_json(ended)
    elif ended is None:
        note(f"tmuxguard: {agent} was in no turn")


@click.command(epilog=example("stop api", "stop %7 --force"))
@click.argument("agent")
@click.option("--force", is_flag=True, help="Even in the middle of a turn.")
def stop(agent: str, force: bool) -> None:
    """End an agent and all that it started. A shell that you ran it from stays."""
    guard().agent(agent).stop(force=force)


@click.command(epilog=example("peek api"))
@click.argument("agent")
def peek(agent: str) -> None:
    """Print an agent's screen."""
    emit(guard().agent(agent).peek())
