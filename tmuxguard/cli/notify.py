"""`notify`: ready commands for the `notify` setting. An agent's words are only ever shown."""

import html
import json
import subprocess
import sys

import click

from tmuxguard.cli.common import example, guard
from tmuxguard.client.describing import describe_limit, one_line
from tmuxguard.core.errors import RefusedError, UnavailableError
from tmuxguard.core.events import Blocked, Completion, Event, Limited, TurnStalled, decode_event
from tmuxguard.core.text import format_duration
from tmuxguard.tmux.syntax import literal

_SHOWN_MILLISECONDS = 5000
_APPLESCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)


@click.command(epilog=example("notify desktop < event.json", "-L work notify tmux < event.json"))
@click.argument(
    "places", nargs=-1, required=True, type=click.Choice(["desktop", "tmux"], case_sensitive=False)
)
def notify(places: tuple[str, ...]) -> None:
    """Show the event on standard input on the desktop, or in each attached tmux client.

    It is meant for config.toml: notify = "tmuxguard notify desktop tmux"
    """
    try:
        title, body = _describe(decode_event(json.loads(sys.stdin.buffer.read())))
    except ValueError, TypeError, LookupError, AttributeError:
        raise RefusedError("standard input must hold one event, as `events` prints it") from None
    faults = []
    for place in places:
        try:
            (_on_desktop if place == "desktop" else _in_tmux)(one_line(title), one_line(body))
        except UnavailableError as error:
            faults.append(str(error))
    if faults:
        raise UnavailableError("; ".join(faults))


def _describe(event: Event) -> tuple[str, str]:
    who = f"tmuxguard: {event.agent}"
    match event:
        case Blocked(dialog=dialog):
            return f"{who} needs you", f"{dialog.question} {dialog.detail}"
        case Limited():
            return f"{who} is paused", f"It is at its {describe_limit(event.retry_at)}"
        case TurnStalled():
            return f"{who} has stalled", f"No progress for {format_duration(event.silent_for)}"
        case Completion():
            return f"{who} {event.status.replace('_', ' ')}", event.error or event.reply
    return who, event.type


def _on_desktop(title: str, body: str) -> None:
    if sys.platform == "darwin":
        _run("osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), title, body)
    else:
        # notify-send reads backslash escapes in the body, and the desktop reads markup.
        shown = html.escape(body, quote=False).replace("\\", "\\\\")
        _run("notify-send", "--app-name=tmuxguard", "--", title, shown)


def _in_tmux(title: str, body: str) -> None:
    # tmux expands the text as a format and as a time, and takes a last ";" for a separator.
    text = literal(f"{title}: {body} " if body else f"{title} ").replace("%", "%%")
    channel = guard().channel
    for socket in (channel.server, str(channel.instance.tmux_socket)):
        tmux = ("tmux", "-N", "-u", "-S", socket)
        listing = ("list-clients", "-F", "#{?client_control_mode,,#{client_name}}")
        for client in _run(*tmux, *listing, may_fail=True).split():
            delay = str(_SHOWN_MILLISECONDS)
            _run(*tmux, "display-message", "-d", delay, "-c", client, "--", text, may_fail=True)


def _run(*argv: str, may_fail: bool = False) -> str:
    """A tmux server need not exist, and a client can detach at any time."""
    encoded = [word.encode(errors="replace") for word in argv]
    try:
        done = subprocess.run(encoded, capture_output=True, errors="replace", check=False)
    except OSError as error:
        raise UnavailableError(f"cannot run {argv[0]}: {error.strerror}") from None
    if done.returncode and not may_fail:
        raise UnavailableError(f"{argv[0]} failed: {one_line(done.stderr)}")
    return done.stdout
