"""`send`, `run`, `wait` and `cancel`."""

import signal
import time
from collections.abc import Callable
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
from tmuxguard.cli.progress import progress
from tmuxguard.cli.render import describe_dialog
from tmuxguard.client.blocking import Turn
from tmuxguard.client.describing import describe_limit
from tmuxguard.core.errors import BlockedError, LimitedError, WaitTimeoutError, unsettling
from tmuxguard.core.events import Completion
from tmuxguard.core.values import Status

type _Result = Completion | BlockedError | LimitedError


def _options[F: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(verb: F) -> F:
        for option in reversed(options):
            verb = option(verb)
        return verb

    return decorate


_waiting = _options(
    click.option(
        "--timeout", type=DURATION, help="Stop waiting after this long. The turn goes on."
    ),
    click.option("--through-dialogs", is_flag=True, help="Wait on at a dialog, for someone else."),
    click.option("--through-limits", is_flag=True, help="Wait on at a usage limit, for hours."),
    json_option,
)
_queueing = _options(
    click.option("--no-wait", is_flag=True, help="Print the turn's id, and return."),
    click.option("--idempotency-key", metavar="KEY", help="The same key gives the same turn."),
    click.option("--ceiling", type=DURATION, help="End the turn after this long."),
    click.option("--stall-after", type=DURATION, help="Report a stall after this long."),
    _waiting,
)


@click.command(epilog=example('send api "Add a health check"', "send %7 - < review.md"))
@click.argument("agent")
@click.argument("text")
@click.option("--command", is_flag=True, help="Let the agent run TEXT, such as /clear.")
@_queueing
def send(
    agent: str,
    text: str,
    no_wait: bool,
    timeout: float | None,
    through_dialogs: bool,
    through_limits: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Send a follow-up, wait, and print the reply. TEXT `-` reads standard input.

    If the wait is given up before the prompt is typed, the prompt is withdrawn.
    """
    turn = guard().send(agent, read_text(text), **options)
    _follow(turn, timeout, through_dialogs, through_limits, no_wait=no_wait, as_json=as_json)


@click.command(epilog=example('run codex "Fix the failing test" --ceiling 20m -- --model o4'))
@click.argument("provider")
@click.argument("text")
@click.argument("args", nargs=-1)
@click.option("--cwd", metavar="DIR", help="Where to run. By default, here.")
@click.option("--resume", metavar="ID", help="Go on with this `conversation`.")
@click.option("--retries", type=click.IntRange(0), default=0, help="Start afresh after a timeout.")
@_queueing
def run(
    provider: str,
    text: str,
    no_wait: bool,
    timeout: float | None,
    through_dialogs: bool,
    through_limits: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run one headless turn, with no pane. ARGS, after `--`, go to the agent.

    Ctrl-C ends the agent and all that it started.
    """
    turn = guard().run(provider, read_text(text), **options)
    try:
        _follow(turn, timeout, through_dialogs, through_limits, no_wait=no_wait, as_json=as_json)
    except KeyboardInterrupt:
        with unsettling(f"{turn.id} may go on"):
            raise SystemExit(_report(turn.cancel(), as_json=as_json)) from None


@click.command(epilog=example("wait api", "wait api web --any --timeout 10m"))
@click.argument("subjects", metavar="TURN|AGENT...", nargs=-1, required=True)
@click.option("--any", "first", is_flag=True, help="Return with the first result.")
@_waiting
def wait(
    subjects: tuple[str, ...],
    first: bool,
    timeout: float | None,
    through_dialogs: bool,
    through_limits: bool,
    as_json: bool,
) -> None:
    """Wait for turns, and print what `send` would have.

    An AGENT means the last turn sent to it, else its open turn. Several give a labelled result
    each, and the worst exit status.
    """
    client, began = guard(), time.monotonic()
    turns = list(dict.fromkeys(client.turn(subject).id for subject in subjects))
    worst = 0
    for awaited in [turns] if first else [[turn] for turn in turns]:
        left = None if timeout is None else max(0, round(began + timeout - time.monotonic(), 3))
        result: _Result
        try:
            with progress() as update:
                result = client.wait_any(
                    awaited,
                    left,
                    through_dialogs=through_dialogs,
                    through_limits=through_limits,
                    progress=update,
                )
        except (BlockedError, LimitedError) as held:
            result = held
        except WaitTimeoutError as late:
            note(f"tmuxguard: {late}")
            worst = late.exit_code
            continue
        worst = max(worst, _report(result, as_json=as_json, labelled=len(turns) > 1))
    raise SystemExit(worst)


@click.command(epilog=example("cancel t-1f0c9a7b22de"))
@click.argument("turn")
@json_option
def cancel(turn: str, as_json: bool) -> None:
    """End a turn: take it out of the queue, or interrupt it."""
    ended = guard().turn(turn).cancel()
    if as_json:
        emit_json(ended)
    elif ended.status is not Status.CANCELLED:
        note(f"tmuxguard: {ended.turn} had already ended as {ended.status}")


def _follow(
    turn: Turn, timeout: float | None, dialogs: bool, limits: bool, *, no_wait: bool, as_json: bool
) -> None:
    if no_wait:
        emit_json(turn.queued) if as_json else emit(turn.id)
        return
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    result: _Result
    try:
        with unsettling(f"{turn.id} may have been typed"), progress() as update:
            result = turn.wait(
                timeout,
                through_dialogs=dialogs,
                through_limits=limits,
                withdraw=True,
                progress=update,
            )
    except (BlockedError, LimitedError) as held:
        result = held
    raise SystemExit(_report(result, as_json=as_json))


def _report(result: _Result, *, as_json: bool, labelled: bool = False) -> int:
    """Print a turn's result, and give its exit status."""
    event = result if isinstance(result, Completion) else result.event
    if as_json:
        emit_json(event)
    elif labelled:
        word = result.status if isinstance(result, Completion) else event.type
        emit(f"== {event.agent} {event.turn}: {word}")
    if not isinstance(result, Completion):
        if isinstance(result, BlockedError) and not as_json:
            note(describe_dialog(event.agent, result.dialog))
        elif isinstance(result, LimitedError) and not as_json:
            note(f"tmuxguard: {event.agent} is at its {describe_limit(result.retry_at)}")
        for remark in getattr(result, "__notes__", ()):
            note(f"tmuxguard: {remark}")
        return result.exit_code
    if not as_json:
        # What a turn said before it went wrong is in --json: a pipe must not take it for a reply.
        if result.status is Status.COMPLETED:
            emit(result.reply)
        else:
            cause = f": {result.error}" if result.error else ""
            note(f"tmuxguard: {result.turn} {result.status}{cause}")
    return result.status.exit_code
